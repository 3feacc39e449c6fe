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

export interface Declaration extends Stakes {
  /** The things that a call affects, from its arguments. Limits count them. Without this, they count its longest list. */
  items?: (args: any) => Items;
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
  provenance?: { made_by_this_run?: boolean; leaves_workspace?: boolean };
  /** Names the work, not the attempt. A key proceeds once. */
  key?: string;
}

/** Why an action did not run. `message` is written for a model. */
export type NotRun =
  | { status: "held"; code: "needs_consent" | "over_limit"; reason: string; message: string; question: string }
  | { status: "refused"; code: "never" | "stopped" | "unavailable"; reason: string; message: string }
  | { status: "duplicate" | "unknown"; action: string; message: string };

export type Verdict = { status: "proceed"; action: string | null } | NotRun;

/** If `reported` is false there is no undo, the key may be `unknown`, and a process warning says why. */
export type Result<T> = { status: "done"; action: string | null; value: T; reported: boolean } | NotRun;

/** What a check said of its action, with secrets redacted. */
export type Details = Pick<Action, "arguments" | "items" | "provenance">;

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
}

export interface Notice {
  id: string;
  job: string;
  title: string;
  details: Details | null;
  created_at: number;
  unusual: boolean;
  items: {
    id: string;
    summary: string;
    tool: string | null;
    count: number;
    grant: string | null;
    question: string | null;
    outcome: "allowed" | "done" | "failed";
    undoable: boolean;
    undo: "requested" | "claimed" | "done" | "failed" | null;
  }[];
}

export interface Limit {
  max: number;
  per: "grant" | "run" | "day" | "week";
}

export interface Standing {
  grants: {
    id: string;
    job: string;
    capabilities: string[];
    sentence: string;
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
