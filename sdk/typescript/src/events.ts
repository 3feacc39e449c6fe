// What has happened to every customer: read by cursor, or received as a webhook.

import { fromBase64, utf8, variable } from "./platform.js";
import { type Connection, SaysoError, query, send } from "./transport.js";
import type { SaysoEvent } from "./types.js";

const TOLERANCE_SECONDS = 5 * 60;

/** Every event after a cursor, up to the present. Keep each one's `cursor` once you have dealt with it. */
export async function* events(options: Connection & { after?: string } = {}): AsyncGenerator<SaysoEvent> {
  let page = { events: [] as SaysoEvent[], cursor: options.after, more: true };
  while (page.more) {
    page = await send(options, `/v1/events${query({ after: page.cursor, limit: 200 })}`);
    yield* page.events;
  }
}

type Received = { get(name: string): string | null } | Record<string, string | string[] | undefined>;

/** The event in a webhook's raw body. It throws unless the server signed that within five minutes. */
export async function verifyEvent(body: string, headers: Received, secret = variable("SAYSO_WEBHOOK_SECRET")): Promise<SaysoEvent> {
  if (!secret) throw new SaysoError("invalid", "set SAYSO_WEBHOOK_SECRET to the server's");
  const header = (name: string) => String(typeof headers.get === "function" ? headers.get(name) : (headers as Record<string, unknown>)[name]);
  const key = await crypto.subtle.importKey("raw", fromBase64(secret.replace(/^whsec_/, "")), { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
  const [time, signature] = [header("webhook-timestamp"), /^v1,([\w+/]{43}=)$/.exec(header("webhook-signature"))?.[1]];
  const isRecent = Math.abs(Date.now() / 1000 - Number(time)) <= TOLERANCE_SECONDS;
  if (!signature || !isRecent || !(await crypto.subtle.verify("HMAC", key, fromBase64(signature), utf8(`${header("webhook-id")}.${time}.${body}`)))) {
    throw new SaysoError("unauthorized", "this is not an event that the server signed in the last five minutes");
  }
  return JSON.parse(body);
}
