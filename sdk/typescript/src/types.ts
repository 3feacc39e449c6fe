// What an application declares, and what the server answers. Field names are the server's.

/** What the application's code says of a tool. One that says nothing is high and hard, and needs its capability. */
export interface Stakes {
  /** What must be granted. The tool's name by default. */
  capability?: string;
  read?: boolean;
  stakes?: "low" | "high";
  reversibility?: "easy" | "hard";
}

export type Items = readonly (string | number)[];

/** In whole units, such as dollars. A decimal may be a string. With `each`, one for each item, part can be approved. */
export type Amount = { unit: string } & ({ value: number | string } | { each: readonly (number | string)[] });

export interface Declaration extends Stakes {
  /** The things that a call affects, from its arguments. Limits count them. Without this, they count its longest list. */
  items?: (args: any) => Items;
  /** What a call moves, from its arguments. Limits with a `unit` add it up. */
  amount?: (args: any) => Amount;
  /** What a call does, in words for the customer. */
  label?: string | ((args: any) => string);
  /** Carries out an approved call for `runApproved`. If `items` are given, act on those alone. */
  run?: (args: any, call: { owner: string; job: string; action: string; items?: any[] }) => unknown;
  /** Takes an action back, given the `undo` that it returned. */
  undo?: (token: any, action: { owner: string; job: string; action: string }) => unknown;
}

export type Declarations = Readonly<Record<string, Declaration>>;

export interface Action extends Stakes {
  tool: string;
  /** Shown to the owner. An approval is for exactly these. */
  arguments?: unknown;
  items?: Items;
  count?: number;
  amount?: Amount;
  /** What it does, in words for the customer. */
  label?: string;
  /** Your own ids, which come back on its question and its notice. */
  trace_id?: string;
  request_id?: string;
  /** For adapters: where the call stands in a conversation that can wait for its owner. */
  chat?: "pause" | "ask" | "resume";
  provenance?: { made_by_this_run?: boolean; leaves_workspace?: boolean };
  /** Names the work, not the attempt. A key proceeds once. */
  key?: string;
}

/** Why an action did not run. `message` is written for a model. `denied` says that the owner has already said no. */
export type NotRun =
  | { status: "held"; code: "needs_consent" | "over_limit"; reason: string; message: string; question: string; denied?: true }
  | { status: "refused"; code: "never" | "stopped" | "unavailable"; reason: string; message: string }
  | { status: "duplicate" | "unknown"; action: string; message: string };

/** `observed` says why it would have been held, by a server that only observes. */
export type Verdict = { status: "proceed"; action: string | null; observed?: { code: string; reason: string; warning: string } } | NotRun;

/** `undoEach` has a token for each item of a batch, so that one can be undone alone. */
export type Outcome = { status: "done"; undo?: unknown; undoEach?: unknown } | { status: "failed" };

/** If `reported` is false there is no undo, the key may be `unknown`, and a process warning says why. */
export type Result<T> = { status: "done"; action: string | null; value: T; reported: boolean } | NotRun;

/** What a check said of its action, with secrets redacted. */
export type Details = Pick<Action, "arguments" | "items" | "provenance" | "label"> & { amount?: { value: number; unit: string; each?: number[] } };

export interface Question {
  id: string;
  job: string;
  state: "open" | "approved" | "denied" | "answered" | "done" | "failed" | "lapsed" | "withdrawn";
  text: string;
  default: string;
  code: string | null;
  tool: string | null;
  action: string | null;
  details: Details | null;
  reply: string | null;
  attempts: number;
  created_at: number;
  updated_at: number;
  /** For the customer. */
  sentence: string;
  /** The items of which some can be approved alone. It is empty if the call cannot be divided. */
  choices: unknown[];
  /** Once it has been divided, the question of the part that was wanted. */
  part: string | null;
  approved_by: string | null;
  trace_id: string | null;
  request_id: string | null;
}

export interface Notice {
  id: string;
  job: string;
  title: string;
  details: Details | null;
  created_at: number;
  unusual: boolean;
  /** For the customer. */
  sentence: string;
  trace_id: string | null;
  request_id: string | null;
  items: {
    id: string;
    summary: string;
    tool: string | null;
    count: number;
    grant: string | null;
    question: string | null;
    outcome: "allowed" | "done" | "failed";
    undoable: boolean;
    undo: UndoState;
    /** A worker took its undo and never reported. The owner can ask again. */
    stalled: boolean;
    would_hold: "needs_consent" | "over_limit" | null;
    /** The items that can be undone one by one. */
    parts: { id: string; item: string; undoable: boolean; undo: UndoState; stalled: boolean }[];
  }[];
}

export type UndoState = "requested" | "claimed" | "done" | "failed" | null;

export interface Limit {
  max: number;
  per: "grant" | "run" | "day" | "week" | "month";
  /** With a unit, such as `USD`, it limits amounts and not the count. */
  unit?: string;
}

export interface Standing {
  grants: {
    id: string;
    job: string;
    capabilities: string[];
    sentence: string;
    granted_by: string | null;
    expires: number;
    limits: (Limit & { used: number; left: number })[];
  }[];
  stops: { id: string; job: string | null; target: string | null; reason: string }[];
}

export interface Undone {
  owner: string;
  action: string;
  status: "done" | "failed";
  /** What the handler threw, or why the server was not told. */
  error?: unknown;
}

export interface Carried {
  owner: string;
  question: string;
  /** `skipped` did not start. `failed` threw, and may have done some of it. */
  status: "done" | "failed" | "skipped";
  error?: unknown;
}

/** It holds the record that it is about, as that stands when it is read. */
export interface SaysoEvent {
  cursor: string;
  type:
    | `question.${Question["state"]}`
    | "notice.created"
    | `action.${"done" | "failed"}`
    | `undo.${"requested" | "done" | "failed"}`
    | "grant.ending";
  owner: string;
  job: string;
  at: number;
  id: string;
  /** What to mail the customer, or `null` if this is no news to them. */
  message: string | null;
  question?: Question;
  notice?: Notice;
  grant?: Standing["grants"][number];
}
