// Just enough of a web framework, on loopback. A route is named like "POST /chat".

import { type IncomingHttpHeaders, createServer } from "node:http";
import { text } from "node:stream/consumers";

/** It gives a `Response`, or something to send as JSON. */
type Route = (request: { json: any; raw: string; headers: IncomingHttpHeaders }) => unknown;

export const typed = (type: string, body: string) => new Response(body, { headers: { "content-type": `${type}; charset=utf-8` } });

export function serve(port: number, routes: Record<string, Route>): void {
  createServer(async (request, response) => {
    try {
      const [route, raw, headers] = [routes[`${request.method} ${request.url}`], await text(request), request.headers];
      if (!route) return response.writeHead(404).end();
      // Another site's form cannot send this type.
      if (request.method === "POST" && headers["content-type"] !== "application/json") return response.writeHead(415).end();
      const given = await route({ json: raw && JSON.parse(raw), raw, headers });
      const reply = given instanceof Response ? given : Response.json(given ?? {});
      response.setHeaders(reply.headers).end(await reply.text());
    } catch (error) {
      console.error(error);
      response.writeHead(500).end();
    }
  }).listen(port, "127.0.0.1");
}
