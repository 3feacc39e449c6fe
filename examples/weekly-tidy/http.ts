// Just enough of a web framework: JSON in and out, on loopback.

import { readFileSync } from "node:fs";
import { type IncomingMessage, createServer } from "node:http";
import { text } from "node:stream/consumers";

type Route = (body: any, request: IncomingMessage, raw: string) => unknown;

export function serve(port: number, routes: Record<string, Route>): void {
  createServer(async (request, response) => {
    if (request.method === "GET") return response.end(readFileSync(new URL("page.html", import.meta.url)));
    try {
      // Another site's form cannot send this type.
      if (request.headers["content-type"] !== "application/json") throw new Error("send JSON");
      const raw = await text(request);
      response.end(JSON.stringify((await routes[request.url!]!(JSON.parse(raw), request, raw)) ?? null));
    } catch (error) {
      response.writeHead(400).end(JSON.stringify({ text: String(error), questions: [] }));
    }
  }).listen(port, "127.0.0.1");
}
