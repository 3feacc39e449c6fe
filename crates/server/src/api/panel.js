// <sayso-panel>: where a customer opts in, answers and undoes. It posts to the address that this script came from.
// It has no styles of its own. With chat="/path" it also holds a plain conversation.

const element = (name, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
};

async function post(url, body) {
  const reply = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
  return reply.json();
}

const UNDO_STATES = { requested: "being undone", claimed: "being undone", done: "undone", failed: "could not be undone" };

class Panel extends HTMLElement {
  #lists = element("div");
  #alert = element("p", { role: "alert" });
  #log = element("div", { role: "log" });
  #seal;

  connectedCallback() {
    const input = element("input", { ariaLabel: "Message", required: true });
    const onsubmit = (event) => {
      event.preventDefault();
      const text = input.value;
      input.value = "";
      this.#log.append(element("p", {}, element("b", {}, text)));
      this.#attempt(() => this.#say({ text }));
    };
    const chat = [this.#log, element("form", { onsubmit }, input, " ", element("button", {}, "Send"))];
    this.replaceChildren(...(this.hasAttribute("chat") ? chat : []), this.#alert, this.#lists);
    this.refresh();
  }

  /** Call it when your own chat has paused. */
  refresh() {
    return this.#attempt(() => {});
  }

  async #attempt(work) {
    const failed = (error) => (this.#alert.textContent = `That did not work: ${error.message}`);
    [this.#alert.textContent, this.#lists.inert] = ["", true];
    await Promise.resolve().then(work).catch(failed);
    await this.#show().catch(failed);
    this.#lists.inert = false;
  }

  async #say(said) {
    const { text } = await post(this.getAttribute("chat"), said);
    if (text) this.#log.append(element("p", {}, text));
  }

  async #ask(request) {
    const reply = await post(import.meta.url, { seal: this.#seal, ...request });
    if (reply.error) throw new Error(reply.error);
    return reply;
  }

  #button(label, work) {
    return element("button", { onclick: () => this.#attempt(work) }, label);
  }

  async #show() {
    const shown = await this.#ask({ do: "show", zone: Intl.DateTimeFormat().resolvedOptions().timeZone });
    this.#seal = shown.seal;
    const section = (title, rows) => {
      const list = rows.map((row) => element("li", {}, ...row.flatMap((part) => [part, " "])));
      return rows.length === 0 ? [] : [element("section", { ariaLabel: title }, element("h2", {}, title), element("ul", {}, ...list))];
    };
    const held = (questions) => questions.filter(({ tool, part }) => tool && !part).map((question) => this.#question(question));
    const notices = shown.notices.flatMap(({ sentence, items }) => items.map((item) => [sentence, ...this.#undos(item)]));
    const grants = shown.grants.map(({ id, sentence }) => [sentence, this.#button("Turn off", () => this.#ask({ do: "revoke", id }))]);
    const offers = shown.offers.map(({ sentence, ...offer }) => [sentence, this.#button("Agree", () => this.#ask({ do: "agree", ...offer }))]);
    this.#lists.replaceChildren(
      ...section("Waiting for you", held(shown.open)),
      ...section("You said no", held(shown.denied)),
      ...section("Done for you", notices),
      ...section("You have allowed", grants),
      ...section("You can allow", offers),
    );
  }

  #question(question) {
    const { id, state, sentence, details } = question;
    const answer = async (request) => {
      await this.#ask({ id, ...request });
      this.dispatchEvent(new CustomEvent("answered", { detail: question, bubbles: true }));
      if (this.hasAttribute("chat")) await this.#say({});
    };
    // The label is the application's. A yes is for the call's own arguments, so they are at hand.
    const exact = element("details", {}, element("summary", {}, "Details"), element("pre", {}, details ? JSON.stringify(details, null, 2) : question.action));
    if (state === "denied") return [sentence, this.#button("Approve after all", () => answer({ do: "approve" })), exact];
    const items = question.choices.every((item) => typeof item !== "object") ? question.choices : [];
    const boxes = items.map(() => element("input", { type: "checkbox", checked: true }));
    const approve = () => {
      const chosen = items.filter((_, at) => boxes[at].checked);
      return answer({ do: "approve", items: chosen.length < items.length ? chosen : undefined });
    };
    const choices = boxes.map((box, at) => element("label", {}, box, String(items[at])));
    return [sentence, ...choices, this.#button("Approve", approve), this.#button("Deny", () => answer({ do: "deny" })), exact];
  }

  #undos(action) {
    return (action.parts.length > 0 ? action.parts : [action]).flatMap(({ id, item = "", undoable, undo, stalled }) => [
      ...(undo ? [`(${`${item} ${stalled ? "may not have been undone" : UNDO_STATES[undo]}`.trim()})`] : []),
      ...(undoable && (!undo || undo === "failed" || stalled) ? [this.#button(`Undo ${item}`.trim(), () => this.#ask({ do: "undo", id }))] : []),
    ]);
  }
}

customElements.define("sayso-panel", Panel);
