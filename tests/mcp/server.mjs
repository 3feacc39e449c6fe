// A fixture MCP server. usage: server.mjs stdio|http both|handshake LOG
// It appends each message that it gets to LOG. Over HTTP it takes a free loopback port, and prints its address.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import readline from "node:readline";
import { callTool, elicit, failure, image, inRounds, listTools, resource, text } from "./tools.mjs";

const [transport, generations, log] = process.argv.slice(2);
const STATELESS = "2026-07-28";
const META = "io.modelcontextprotocol/";
const serverInfo = { name: "fixture", version: "1" };
const capabilities = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };
const prompt = (...parts) => ({ messages: parts.map((content) => ({ role: "user", content })) });
const metaOf = (message) => message.params?.["_meta"] ?? {};
const versionOf = (message) => (generations === "both" ? metaOf(message)[`${META}protocolVersion`] : undefined);

const prompts = {
  test_simple_prompt: () => prompt(text("A prompt.")),
  test_prompt_with_arguments: (params) => prompt(text(JSON.stringify(params.arguments))),
  test_prompt_with_embedded_resource: (params) => prompt(resource(params.arguments.resourceUri), text("Read this.")),
  test_prompt_with_image: () => prompt(image, text("Look at this.")),
  test_input_required_result_prompt: inRounds([{ user_context: elicit({ context: { type: "string" } }) }], prompt(text("Thanks."))),
};

const common = {
  "tools/list": () => (process.env.STALLED_LIST ? new Promise(() => {}) : { tools: listTools() }),
  "tools/call": callTool,
  "prompts/list": () => ({ prompts: Object.keys(prompts).map((name) => ({ name, description: name })) }),
  "prompts/get": (params) => prompts[params.name](params),
  "resources/list": () => ({ resources: [{ uri: "test://static-text", name: "text", description: "Some text" }] }),
  "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: "test://template/{id}/data", name: "data" }] }),
  "resources/read"({ uri }) {
    if (uri.includes("nonexistent")) throw failure(-32602, "there is no such resource", { uri });
    return { contents: [{ uri, mimeType: "text/plain", ...(uri.endsWith("binary") ? { blob: image.data } : { text: uri }) }] };
  },
  "completion/complete": () => ({ completion: { values: [] } }),
};
const stateless = { ...common, "server/discover": () => ({ supportedVersions: [STATELESS], capabilities }) };
const handshake = {
  ...common,
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities, serverInfo }),
  ...Object.fromEntries(["ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"].map((name) => [name, () => ({})])),
};

const asked = new Map();
const sessions = new Set();

/** Resolves to the response, if the message needs one. `send` carries what comes before it. */
async function answer(message, headers, send) {
  if (!message.method) return void asked.get(message.id)?.(message.result);
  if (message.id === undefined) return undefined;
  const version = versionOf(message);
  const ask = (request, id = randomUUID()) =>
    new Promise((resolve) => {
      asked.set(id, resolve);
      send({ id, ...request });
    });
  try {
    if (version && version !== STATELESS) throw failure(-32022, "unsupported version", { supported: [STATELESS], requested: version });
    const method = (version ? stateless : handshake)[message.method];
    if (!method) throw failure(-32601, "there is no such method");
    const result = await method(message.params ?? {}, { headers, send, ask, sessions });
    const caching = /list|read|discover/.test(message.method) && { ttlMs: 60_000, cacheScope: "private" };
    const extra = version && { resultType: "complete", ...caching, _meta: { [`${META}serverInfo`]: serverInfo } };
    return { id: message.id, result: { ...extra, ...result } };
  } catch ({ code = -32603, message: cause, data }) {
    return { id: message.id, error: { code, message: cause, data } };
  }
}

const encode = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });
function read(line) {
  fs.appendFileSync(log, `${line}\n`);
  return JSON.parse(line);
}

const unwrap = (value) => value?.replace(/^=\?base64\?(.*)\?=$/, (_, encoded) => Buffer.from(encoded, "base64").toString());

/** The status, code and text with which a request is turned away. */
function faultOf(message, headers) {
  const [version, announced] = [versionOf(message), headers["mcp-protocol-version"]];
  if (!version && !(announced === STATELESS && generations === "both")) {
    if (message.method === "initialize" || sessions.has(headers["mcp-session-id"])) return undefined;
    return [headers["mcp-session-id"] ? 404 : 400, -32000, "there is no such session"];
  }
  if (!version || !metaOf(message)[`${META}clientCapabilities`]) return [400, -32602, "_meta is incomplete"];
  const name = message.params.name ?? message.params.uri;
  const agrees = announced === version && headers["mcp-method"] === message.method && unwrap(headers["mcp-name"]) === name;
  return agrees ? undefined : [400, -32020, "a header does not match"];
}

async function serve(request, response) {
  const { headers } = request;
  const json = (status, message) => response.writeHead(status, { "content-type": "application/json" }).end(encode(message));
  const stream = () => response.headersSent || response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  if (!/^(127\.0\.0\.1|localhost):/.test(headers.host)) return response.writeHead(403).end();
  if (request.method === "DELETE") return response.writeHead(sessions.delete(headers["mcp-session-id"]) ? 200 : 404).end();
  if (request.method === "GET") return sessions.has(headers["mcp-session-id"]) ? stream() : response.writeHead(405).end();

  const message = read(Buffer.concat(await Array.fromAsync(request)).toString());
  const [status, code, cause] = faultOf(message, headers) ?? [];
  if (status) return json(status, { id: code === -32000 ? null : message.id, error: { code, message: cause } });
  if (message.method === "initialize") {
    response.setHeader("mcp-session-id", randomUUID());
    sessions.add(response.getHeader("mcp-session-id"));
  }
  const send = (event) => {
    stream();
    response.write(`event: message\ndata: ${encode(event)}\n\n`);
  };
  const reply = await answer(message, headers, send);
  if (!reply) return response.writeHead(202).end();
  if (versionOf(message) && !response.headersSent) {
    return json({ "-32601": 404, "-32021": 400, "-32022": 400 }[reply.error?.code] ?? 200, reply);
  }
  send(reply);
  return response.end();
}

if (transport === "http") {
  const server = http.createServer((request, response) => serve(request, response).catch(() => response.destroy()));
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/mcp`));
} else {
  const send = (message) => console.log(encode(message));
  readline.createInterface({ input: process.stdin }).on("line", async (line) => {
    const reply = await answer(read(line), {}, send);
    if (reply) send(reply);
  });
}
