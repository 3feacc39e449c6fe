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
  async propose({ jobLabel, ...terms }: Terms): Promise<Proposal> {
    return this.#post(["statements"], { grant: { ...terms, ...this.#person, job_label: jobLabel } });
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

  async questions(filter: { job?: string; state?: "open" | "all"; limit?: number } = {}): Promise<Question[]> {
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

  #get<T>(list: string, filter: Record<string, string | number | undefined>): Promise<T> {
    return send(this.#connection, ownerPath(this.#owner, list) + query(filter));
  }

  #post<T>(path: string[], body: object): Promise<T> {
    return send(this.#connection, ownerPath(this.#owner, ...path), body);
  }
}
