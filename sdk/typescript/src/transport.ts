// Requests to the server.

import { sharedChild } from "#child";
import { variable } from "./platform.js";

export interface Connection {
  /** `SAYSO_SERVER` by default. With neither, the binary is started as a child. */
  server?: string;
  /** `SAYSO_TOKEN` by default. */
  token?: string;
  /** For each request. By default 5,000 for a check that needs no consent, 10,000 for a look-up, and else 45,000. */
  timeoutMilliseconds?: number;
  /** Allows `http://` to another machine. `SAYSO_PRIVATE_NETWORK=1` does too. */
  privateNetwork?: boolean;
}

/** The server could not be reached, or turned the request away. `code` is the server's own, or `unavailable`. */
export class SaysoError extends Error {
  override name = "SaysoError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error ? `${error.message}: ${error.cause.message}` : error.message;
}

/** A path under one owner. */
export function ownerPath(owner: string, ...parts: string[]): string {
  // Every object would be the same owner, and an address would lose the dots.
  if ([owner, ...parts].some((part) => !["string", "number", "bigint"].includes(typeof part) || /^\.{0,2}$/.test(part))) {
    throw new SaysoError("invalid", "an owner or an id must be a string, and not empty, `.` or `..`");
  }
  return `/v1/owners/${[owner, ...parts].map(encodeURIComponent).join("/")}`;
}

export function query(fields: Record<string, string | number | undefined>): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}

/** Whoever could read the token could also forge a `proceed`. */
export function isSafeAddress(url: string): boolean {
  return /^(https:\/\/|http:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$))/.test(url);
}

async function locate({ server, token, privateNetwork }: Connection): Promise<{ url: string; token: string }> {
  const url = server || variable("SAYSO_SERVER");
  if (!url) {
    // A private ledger would have none of the owners' grants, and nobody would see its questions.
    if (variable("SAYSO_TOKEN") || (token && !token.startsWith("sayso_consent_"))) {
      throw new SaysoError("unavailable", "there is a token and no server; set SAYSO_SERVER, or leave the token out");
    }
    const child = await sharedChild();
    return { url: child.url, token: token || child.token };
  }
  const isPrivate = (privateNetwork ?? variable("SAYSO_PRIVATE_NETWORK") === "1") && url.startsWith("http://");
  if (!isPrivate && !isSafeAddress(url)) {
    const rule = "the server must start with https://, or with http:// for this machine alone, unless SAYSO_PRIVATE_NETWORK=1";
    throw new SaysoError("unavailable", rule);
  }
  return { url: url.replace(/\/+$/, ""), token: (token ?? variable("SAYSO_TOKEN") ?? "").trim() };
}

/** Left to itself, JSON writes every Set and Map as `{}`. */
function plain(_: string, value: unknown): unknown {
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  return typeof value === "bigint" ? String(value) : value;
}

function encode(body: object): string {
  try {
    return JSON.stringify(body, plain);
  } catch (error) {
    throw new SaysoError("invalid", `it cannot be sent as JSON (${describe(error).split("\n")[0]})`);
  }
}

/** A POST if there is a body, a DELETE if that is `null`, and else a GET. Only the API's own paths give JSON. */
export async function send<T>(connection: Connection, path: string, body?: object | null, patience = body !== undefined ? 45_000 : 10_000): Promise<T> {
  try {
    const { url, token } = await locate(connection);
    // The error for a bad header would quote the token.
    if (/[^!-~]/.test(token)) throw new SaysoError("unauthorized", "the token has characters that no token has");
    const response = await fetch(url + path, {
      ...(body && { method: "POST", body: encode(body) }),
      ...(body === null && { method: "DELETE" }),
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      // Edge runtimes lack "error". Any status but 200 is one below.
      redirect: "manual",
      signal: AbortSignal.timeout(connection.timeoutMilliseconds ?? patience),
    });
    if (response.status === 200) return (await (path.startsWith("/v1/") ? response.json() : response.text())) as T;
    const reply = (await response.json().catch(() => null)) as { error?: { code?: string; message?: string } } | null;
    throw new SaysoError(reply?.error?.code ?? "unavailable", reply?.error?.message ?? `HTTP ${response.status}`);
  } catch (error) {
    throw error instanceof SaysoError ? error : new SaysoError("unavailable", describe(error));
  }
}
