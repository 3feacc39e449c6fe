// The worker's client. It asks the server, and decides nothing. Nothing here can say yes.

export { events, verifyEvent } from "./events.js";
export { Gate, NotDone, type Options, connect } from "./gate.js";
export { type Connection, SaysoError } from "./transport.js";
export type * from "./types.js";
export { runApproved, runUndos, startPolling } from "./work.js";
