
// The pages are plain forms. This keeps lists still while they are worked through, and up to date.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const list = one("#questions");

async function load(url, options) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(60_000), ...options });
  return { ok: reply.ok, page: new DOMParser().parseFromString(await reply.text(), "text/html") };
}

const faultIn = (page) => all("h1, .fault", page).map((part) => part.textContent.replace(/\.?$/, ".")).join(" ");

/** Ignores taps for a moment, after anything has changed under the finger. */
function steady(part) {
  part.classList.remove("settling");
  part.getBoundingClientRect();
  part.classList.add("settling");
}

function toast(receipt) {
  one(".toast")?.remove();
  receipt.classList.add("toast");
  receipt.append(element("button", { textContent: "×", ariaLabel: "Close", onclick: () => receipt.remove() }));
  document.body.append(receipt);
  if (receipt.matches(".easy")) setTimeout(() => receipt.remove(), 5000);
}

const warn = (textContent, id = "") => toast(element("div", { className: "receipt hard", role: "alert", textContent, id }));

/** Moves each line into the card that it settles, which keeps its size. */
function settle(lines, isWanted = () => true) {
  for (const line of lines) {
    const card = document.getElementById(line.dataset.settles);
    if (!card || !isWanted(card)) continue;
    const [holder, typed] = [element("ul"), one("[name=answer]", card)?.value.trim()];
    holder.append(line);
    if (typed && !line.textContent.includes(typed)) holder.append(element("li", { textContent: `You typed: ${typed}` }));
    if (list || one(".card + .card")) card.style.height = `${card.getBoundingClientRect().height}px`;
    card.replaceChildren(holder);
    card.classList.add("settled");
    delete card.dataset.open;
    steady(card);
  }
  showSelection();
}

addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!form.matches("[data-in-place]") || submitter?.getAttribute("formmethod") === "get") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form, submitter));
    const { page } = await load(submitter?.getAttribute("formaction") ?? form.action, { method: "POST", body });
    const receipt = one("#receipt", page);
    if (!receipt) return warn(faultIn(page) || "That did not work.");
    if (receipt.matches(".easy") && form.elements.reason) form.elements.reason.value = "";
    // The bar of selected questions goes, and uncovers whatever was beneath it.
    if (form.id === "chosen") steady(document.body);
    // The cards may be out of view, so the toast names them too.
    const lines = all("[data-settles]", receipt);
    const named = (wanted) => lines.filter((line) => line.matches(wanted)).map((line) => line.dataset.settles).join(", ");
    const [done, amiss] = [named(":not(.amiss)"), named(".amiss")];
    settle(lines);
    const textContent = [done, amiss && `Already settled: ${amiss}`].filter(Boolean).join(". ");
    one("ul", receipt).prepend(element("li", { textContent, hidden: !textContent }));
    one("#waiting").replaceWith(one("#waiting", page));
    toast(receipt);
  } catch {
    warn("The server did not answer, so this may not have been done. It is safe to try again.");
  } finally {
    form.ariaBusy = null;
  }
});

const picks = (box) => all(".pick input", document.getElementById(box.dataset.selects));

function showSelection() {
  for (const box of all("[data-selects]")) {
    const chosen = picks(box).filter((pick) => pick.checked).length;
    box.checked = chosen > 0 && chosen === picks(box).length;
    box.indeterminate = chosen > 0 && !box.checked;
  }
  if (list) one("#chosen output").value = all(".pick :checked").length;
}

addEventListener("change", ({ target }) => {
  if (target.dataset.selects) for (const pick of picks(target)) pick.checked = target.checked;
  if (target.matches(".filters select")) target.form.requestSubmit();
  showSelection();
});

/** Calls `work` again and again while the page is in view, and says so when the page has fallen behind. */
function repeat(milliseconds, work) {
  let isBusy = false;
  async function once() {
    if (document.hidden || isBusy) return;
    isBusy = true;
    const trouble = await work().catch(() => "The server does not answer.");
    if (!trouble) one("#behind")?.remove();
    else if (!one(".toast")) warn(`This page is no longer kept up to date. ${trouble}`, "behind");
    isBusy = false;
  }
  setInterval(once, milliseconds);
  document.addEventListener("visibilitychange", once);
}

async function fetchNews() {
  const shown = all("[data-open]").map((card) => card.id);
  const { ok, page } = await load(`${list.dataset.news}&q=${shown.join("+")}`);
  if (!ok) return faultIn(page);
  one("#waiting").replaceWith(one("#waiting", page));
  settle(all("[data-settles]", page), (card) => card.matches("[data-open]"));
  const arrived = all("article", page).filter((card) => !document.getElementById(card.id));
  if (arrived.length === 0) return "";
  one(".empty", list)?.remove();
  one("#arrived").hidden = false;
  one("#arrived").append(...arrived);
  steady(one("main"));
  showSelection();
  if (arrived[0].getBoundingClientRect().top > innerHeight && !one(".toast")) {
    const note = element("div", { className: "receipt easy", role: "status" });
    note.append(element("a", { href: `#${arrived[0].id}`, textContent: `New: ${arrived.map((card) => card.id).join(", ")}` }));
    toast(note);
  }
  return "";
}

// The inbox comes back as it was left: its place, what was typed, and what was selected.
const address = new URL(location.href);
const isAfterChange = address.searchParams.has("done");
if (isAfterChange) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
if (list) {
  const stateOf = (field) => (field.type === "checkbox" ? "checked" : "value");
  const left = JSON.parse(sessionStorage.inbox ?? "{}");
  for (const field of all("[data-keep]")) field[stateOf(field)] ||= left.fields?.[field.dataset.keep] ?? "";
  showSelection();
  if (isAfterChange && left.top > 0 && left.search === address.search && !one(".banner.final")) {
    if (one("#receipt")) toast(one("#receipt"));
    // Cards have gone, so the place is that of the first which is left of those that were in view or below.
    const [id, top] = left.cards.find(([known]) => document.getElementById(known)) ?? [];
    if (id) scrollBy(0, document.getElementById(id).getBoundingClientRect().top - (top < innerHeight ? top : innerHeight / 3));
  }
  addEventListener("pagehide", () => {
    const fields = Object.fromEntries(all("[data-keep]").map((field) => [field.dataset.keep, field[stateOf(field)]]));
    const boxes = all("article[id]").map((card) => [card.id, card.getBoundingClientRect()]);
    const cards = boxes.filter(([, box]) => box.bottom > 0).map(([id, box]) => [id, box.top]);
    sessionStorage.inbox = JSON.stringify({ fields: { ...left.fields, ...fields }, cards, top: scrollY, search: address.search });
  });
  repeat(4000, fetchNews);
}

if (one("[data-live]")) {
  repeat(2000, async () => {
    const live = one("[data-live]");
    if (!live) return "";
    const { ok, page } = await load(location.href);
    const now = page.getElementById(live.id);
    if (ok && now.textContent !== live.textContent) live.replaceWith(now);
    return ok ? "" : faultIn(page);
  });
}

// A part that is slow to make. If this fails, its link stays.
for (const link of all("a[data-load]")) {
  const show = ({ page }) => link.parentElement.replaceWith(page.getElementById(link.dataset.load) ?? faultIn(page));
  load(link.href).then(show, () => {});
}

// The grant form shows only the scopes that narrow something ticked.
const grant = one("form#grant");
function showScopes() {
  const wanted = all("[data-scope]:checked").flatMap((box) => box.dataset.scope.split(" "));
  for (const field of all("[data-dimension]")) field.hidden = !wanted.includes(field.dataset.dimension);
}
if (grant) {
  grant.addEventListener("change", showScopes);
  addEventListener("pageshow", showScopes);
}
