// A scripted model on loopback, in the wire formats of Anthropic, OpenAI and Gemini.
// It makes each call of the script in turn, and then says "done". A call is { name, args }, or { name, input } for text.
import http from "node:http";
import zlib from "node:zlib";

function anthropic(call, id, model) {
  const usage = { input_tokens: 100, output_tokens: 1 };
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], stop_reason: null, usage };
  const block = call ? { type: "tool_use", id: `toolu_${id}`, name: call.name, input: {} } : { type: "text", text: "" };
  const delta = call ? { type: "input_json_delta", partial_json: JSON.stringify(call.args) } : { type: "text_delta", text: "done" };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: { output_tokens: 7 } },
    { type: "message_stop" },
  ];
}

function openai(call, id) {
  let item = { type: "message", role: "assistant", id: `msg_${id}`, content: [{ type: "output_text", text: "done" }] };
  if (call?.input) item = { type: "custom_tool_call", call_id: `call_${id}`, name: call.name, input: call.input };
  else if (call) item = { type: "function_call", call_id: `call_${id}`, name: call.name, arguments: JSON.stringify(call.args) };
  const usage = { input_tokens: 100, output_tokens: 7, total_tokens: 107 };
  return [
    { type: "response.created", response: { id: `resp_${id}` } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: `resp_${id}`, usage } },
  ];
}

function chat(call, id, model) {
  const calls = call && [{ index: 0, id: `call_${id}`, type: "function", function: { name: call.name, arguments: JSON.stringify(call.args) } }];
  const delta = { role: "assistant", content: call ? null : "done", tool_calls: calls };
  const chunk = { id: `chat_${id}`, object: "chat.completion.chunk", created: 1, model };
  const usage = { prompt_tokens: 100, completion_tokens: 7, total_tokens: 107 };
  return [
    { ...chunk, choices: [{ index: 0, delta, finish_reason: null }] },
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }], usage },
  ];
}

function gemini(call) {
  const part = call ? { functionCall: { name: call.name, args: call.args } } : { text: "done" };
  return {
    candidates: [{ index: 0, finishReason: "STOP", content: { role: "model", parts: [part] } }],
    usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 7, totalTokenCount: 107 },
  };
}

/** Resolves to the model's address, and the list that gathers the body of each turn. */
export async function startModel(script) {
  const turns = [];
  const server = http.createServer(async (request, response) => {
    const unpack = { zstd: zlib.zstdDecompressSync, gzip: zlib.gunzipSync }[request.headers["content-encoding"]];
    const raw = Buffer.concat(await Array.fromAsync(request));
    const body = raw.length > 0 ? JSON.parse(unpack ? unpack(raw) : raw) : {};
    const path = request.url.split("?")[0];
    const json = (value, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    const stream = (events, end = "") =>
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .end(events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`).join("") + end);
    const next = () => script[turns.push(body) - 1];
    // Requests without tools are for titles and routing.
    const nextIfTurn = () => (body.tools?.length ? next() : undefined);

    if (path.endsWith("/v1/messages") && body.stream) return stream(anthropic(nextIfTurn(), turns.length, body.model));
    if (path.endsWith("/responses") && request.method === "POST") return stream(openai(next(), turns.length));
    if (path.endsWith("/chat/completions")) {
      const events = chat(nextIfTurn(), turns.length, body.model);
      if (body.stream) return stream(events, "data: [DONE]\n\n");
      return json({ ...events[1], object: "chat.completion", choices: [{ ...events[1].choices[0], message: events[0].choices[0].delta }] });
    }
    if (path.endsWith(":streamGenerateContent")) return stream([gemini(nextIfTurn())]);
    if (path.endsWith(":generateContent")) return json(gemini());
    if (/count_?tokens$/i.test(path)) return json({ input_tokens: 1, totalTokens: 1 });
    return json({ error: { message: "not scripted" } }, 404);
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return { url: `http://127.0.0.1:${server.address().port}`, turns };
}
