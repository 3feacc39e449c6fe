// The client for an application's own pages, where a customer says yes or no. Workers must never import it, or hold its key.

import { fromHex, toHex, utf8, variable } from "./platform.js";
import { type Connection, SaysoError, ownerPath, query, send } from "./transport.js";
import type { Items, Limit, Notice, Question, Standing } from "./types.js";

/** PKCS #8 for an Ed25519 key, up to its seed. */
const KEY_PREFIX = "302e020100300506032b657004220420";

export interface ConsentOptions extends Omit<Connection, "token"> {
  owner: string;
  /** From `sayso token consent`. `SAYSO_CONSENT_KEY` by default. */
  key?: string;
  /** The person who is saying yes, where a team shares the owner. It is signed with each yes. */
  by?: string;
  /** For the times in sentences, such as `Europe/Berlin`. UTC by default. */
  timeZone?: string;
}

export interface Terms {
  job: string;
  capability: string;
  limits?: Limit[];
  /** How long it lasts. A day by default. */
  seconds?: number;
  /** Words for the customer: "`jobLabel` may `label` without asking". */
  jobLabel?: string;
  label?: string;
}

/** A yes that is not yet signed. Show `sentence` to the customer. */
export interface Proposal {
  sentence: string;
  statement: string;
}

/** What `<sayso-panel>` posts. None of it is believed. */
export interface PanelRequest {
  do: "show" | "agree" | "revoke" | "approve" | "deny" | "undo";
  seal?: string;
  zone?: string;
  statement?: string;
  id?: string;
  items?: unknown[];
}

export function consentOf(options: ConsentOptions): Consent {
  return new Consent(options);
}

export class Consent {
  readonly #connection: Connection;
  readonly #owner: string;
  readonly #seed: string;
  readonly #person: { by?: string; time_zone?: string };

  constructor({ owner, key = variable("SAYSO_CONSENT_KEY") ?? "", by, timeZone, ...connection }: ConsentOptions) {
    const [, token, seed] = /^(sayso_consent_\w+)\.([\da-f]{64})$/i.exec(key.trim()) ?? [];
    if (!seed) throw new SaysoError("invalid", "set SAYSO_CONSENT_KEY to what `sayso token consent` printed");
    this.#connection = { ...connection, token };
    this.#owner = owner;
    this.#seed = seed;
    this.#person = { by, time_zone: timeZone };
  }

  /** Stores nothing. Keep the proposal on your server until the customer agrees, for at most an hour. */
  async propose(terms: Terms): Promise<Proposal> {
    return this.#propose(terms);
  }

  #propose({ jobLabel, ...terms }: Terms, zone?: string): Promise<Proposal> {
    const { by, time_zone = zone } = this.#person;
    return this.#post(["statements"], { grant: { ...terms, by, time_zone, job_label: jobLabel } });
  }

  /** Resolves to the id of the grant, if it is one. It replaces the owner's last for that job and capability. */
  async sign({ statement }: Proposal): Promise<string | null> {
    const key = await crypto.subtle.importKey("pkcs8", fromHex(KEY_PREFIX + this.#seed), "Ed25519", false, ["sign"]);
    const signature = toHex(await crypto.subtle.sign("Ed25519", key, utf8(`sayso\n${statement}`)));
    return (await this.#post<{ grant: string | null }>(["consents"], { statement, signature })).grant;
  }

  /** Proposes and signs at once, and resolves to the grant's id. */
  async grant(terms: Terms): Promise<string> {
    return (await this.sign(await this.propose(terms)))!;
  }

  /** Each held action then proceeds once, when it is next tried or `runApproved` finds it. */
  async approve(...questions: string[]): Promise<void> {
    await this.sign(await this.#post(["statements"], { approve: { questions, ...this.#person } }));
  }

  /** Approves these items of a held batch, and denies the rest. Resolves to the part's own question, for `runApproved`. */
  async approvePart(question: string, items: readonly unknown[]): Promise<string> {
    const { id, state } = await this.#post<Question>(["questions", question, "narrow"], { items });
    if (state !== "approved") await this.approve(id);
    return id;
  }

  async resume(job?: string): Promise<void> {
    await this.sign(await this.#post(["statements"], { resume: { job, by: this.#person.by } }));
  }

  async deny(question: string, reason?: string): Promise<void> {
    await this.#post(["questions", question, "deny"], { reason });
  }

  async answer(question: string, text: string): Promise<void> {
    await this.#post(["questions", question, "answer"], { text });
  }

  async stop(stop: { reason: string; job?: string; target?: string }): Promise<void> {
    await this.#post(["stop"], stop);
  }

  async revoke(what: { grant: string } | { all: true }): Promise<string[]> {
    return (await this.#post<{ revoked: string[] }>(["revoke"], what)).revoked;
  }

  /** Asks for an action, a whole notice, or some `items` of a batch to be taken back. A worker's `runUndos` does it. */
  async undo(id: string, items?: Items): Promise<string[]> {
    return (await this.#post<{ requested: string[] }>(["undo"], { id, items: items?.map(String) })).requested;
  }

  async questions(filter: { job?: string; state?: Question["state"] | "all"; limit?: number } = {}): Promise<Question[]> {
    return (await this.#get<{ questions: Question[] }>("questions", filter)).questions;
  }

  async notices(filter: { job?: string; limit?: number } = {}): Promise<Notice[]> {
    return (await this.#get<{ notices: Notice[] }>("notices", filter)).notices;
  }

  async standing(filter: { job?: string; capability?: string } = {}): Promise<Standing> {
    return this.#get("grants", filter);
  }

  /** All that is kept of this owner. */
  async export(): Promise<Record<string, unknown>> {
    return this.#get("export", {});
  }

  /** Erases all that is kept of this owner, for good. */
  async erase(): Promise<void> {
    await send(this.#connection, ownerPath(this.#owner), null);
  }

  /** The script of `<sayso-panel>`. Serve it at the address whose POSTs you give to `panel`. */
  async panelScript(): Promise<string> {
    return send(this.#connection, "/panel.js");
  }

  /** Answers a POST from `<sayso-panel>`, with JSON. `offers` are the grants that this owner may agree to. */
  async panel(request: PanelRequest, offers: Terms[] = []): Promise<object> {
    const { seal, statement = "", id = "", items } = request;
    try {
      if (request.do === "show") return await this.#shown(offers, request.zone);
      // Another site can send a request in the customer's name, but cannot read what the panel was shown.
      const isSealed = await crypto.subtle.verify("HMAC", await this.#sealKey(), fromHex(String(seal)), this.#sealed(statement));
      if (!isSealed) throw new SaysoError("forbidden", "this page is out of date; load it again");
      if (request.do === "agree") await this.sign({ statement, sentence: "" });
      else if (request.do === "revoke") await this.revoke({ grant: id });
      else if (request.do === "approve") await (items ? this.approvePart(id, items) : this.approve(id));
      else if (request.do === "deny") await this.deny(id);
      else if (request.do === "undo") await this.undo(id);
      else throw new SaysoError("invalid", "the panel cannot do that");
      return {};
    } catch (error) {
      // The rest are the operator's to read.
      if (error instanceof SaysoError && ["invalid", "forbidden", "not_found", "conflict"].includes(error.code)) return { error: error.message };
      throw error;
    }
  }

  async #shown(offered: Terms[], zone?: string): Promise<object> {
    const key = await this.#sealKey();
    const seal = async (statement: string) => toHex(await crypto.subtle.sign("HMAC", key, this.#sealed(statement)));
    const offer = async (terms: Terms) => {
      // A browser may know a zone that the server does not.
      const proposal = await this.#propose(terms, zone).catch(() => this.#propose(terms));
      return { ...proposal, seal: await seal(proposal.statement) };
    };
    const lists = [this.questions({ limit: 500 }), this.questions({ state: "denied", limit: 10 }), this.notices()] as const;
    const [open, denied, notices, { grants }, offers] = await Promise.all([...lists, this.standing(), Promise.all(offered.map(offer))]);
    return { seal: await seal(""), open, denied, notices, grants, offers };
  }

  #sealKey() {
    return crypto.subtle.importKey("raw", fromHex(this.#seed), { name: "HMAC", hash: "SHA-256" }, false, ["sign", "verify"]);
  }

  #sealed(statement: string) {
    return utf8(`sayso panel\n${this.#owner}\n${statement}`);
  }

  #get<T>(list: string, filter: Record<string, string | number | undefined>): Promise<T> {
    return send(this.#connection, ownerPath(this.#owner, list) + query(filter));
  }

  #post<T>(path: string[], body: object): Promise<T> {
    return send(this.#connection, ownerPath(this.#owner, ...path), body);
  }
}
