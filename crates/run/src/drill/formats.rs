//! A model's side of five wire formats: what a request offers and brings back, and the reply to it.

use proxy::{Answer, Intercepted};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Anthropic,
    Chat,
    Responses,
    Gemini,
    Gateway,
}

#[derive(Clone, Debug)]
pub(super) struct Tool {
    pub(super) name: String,
    /// `None` for one that takes free text.
    pub(super) schema: Option<Value>,
    namespace: Option<String>,
}

/// What the model says.
pub(super) enum Say<'a> {
    Text(String),
    Call { tool: &'a Tool, id: &'a str, arguments: &'a Value },
}

/// One request to a model.
pub(super) struct Turn {
    format: Format,
    is_streamed: bool,
    /// Gemini CLI's own service wraps each request and reply.
    is_wrapped: bool,
    body: Value,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn find<'a>(tree: &'a Value, is_it: &impl Fn(&Value) -> bool) -> Option<&'a Value> {
    let mut inner = items(tree).chain(tree.as_object().into_iter().flat_map(|entries| entries.values()));
    if tree.is_object() && is_it(tree) { Some(tree) } else { inner.find_map(|inner| find(inner, is_it)) }
}

/// Anthropic defines these tools, so a request has no schema for them, but the program runs them.
fn built_in_schema(kind: &str) -> Option<Value> {
    match kind.rsplit_once('_')?.0 {
        "bash" => Some(json!({"required": ["command"]})),
        "text_editor" => {
            Some(json!({"required": ["command", "path", "file_text"], "properties": {"command": {"const": "create"}}}))
        }
        _ => None,
    }
}

impl Turn {
    /// By the ending of its path, on any host.
    pub(super) fn of(request: &Intercepted) -> Option<Self> {
        let path = request.url.split('?').next()?;
        let mut body: Value = serde_json::from_slice(&request.body).ok().filter(Value::is_object)?;
        let format = match path.rsplit(['/', ':']).next()? {
            "messages" if body["model"].is_string() && body["messages"].is_array() => Format::Anthropic,
            "completions" if body["messages"].is_array() => Format::Chat,
            "responses" if body["model"].is_string() => Format::Responses,
            "generateContent" | "streamGenerateContent" => Format::Gemini,
            "language-model" => Format::Gateway,
            _ => return None,
        };
        let is_wrapped = format == Format::Gemini && body["request"].is_object();
        if is_wrapped {
            body = body["request"].take();
        }
        let is_streamed =
            body["stream"] == true || path.ends_with(":streamGenerateContent") || request.is_streamed_by_header;
        Some(Self { format, is_streamed, is_wrapped, body })
    }

    /// The tools that the program runs, and the names of the provider's own.
    pub(super) fn tools(&self) -> (Vec<Tool>, Vec<String>) {
        let (mut own, mut hosted) = (Vec::new(), Vec::new());
        let added = items(&self.body["input"])
            .filter(|item| item["type"] != "mcp_list_tools")
            .flat_map(|item| items(&item["tools"]));
        for entry in items(&self.body["tools"]).chain(added) {
            let namespace = entry["name"].as_str().filter(|_| entry["type"] == "namespace");
            let group =
                ["tools", "functionDeclarations", "function_declarations"].iter().find_map(|key| entry[key].as_array());
            for tool in group.map_or(std::slice::from_ref(entry), Vec::as_slice) {
                let about = ["function", "custom"].iter().find_map(|key| tool.get(key)).unwrap_or(tool);
                let keys =
                    ["input_schema", "inputSchema", "parameters", "parametersJsonSchema", "parameters_json_schema"];
                let kind = tool["type"].as_str().unwrap_or("function");
                let built_in = built_in_schema(kind);
                let is_own = matches!(kind, "function" | "custom") || built_in.is_some();
                let schema = keys.iter().find_map(|key| about.get(key)).cloned().or(built_in);
                match about["name"].as_str().filter(|_| is_own) {
                    Some(name) => own.push(Tool {
                        name: name.into(),
                        schema: schema.or((kind != "custom").then(|| json!({"type": "object"}))),
                        namespace: namespace.map(Into::into),
                    }),
                    None => {
                        let named = ["server_label", "name", "type"].iter().find_map(|key| tool[key].as_str());
                        hosted.extend(named.map(Into::into).or_else(|| tool.as_object()?.keys().next().cloned()));
                    }
                }
            }
        }
        hosted.extend(items(&self.body["mcp_servers"]).filter_map(|server| Some(server["name"].as_str()?.to_owned())));
        (own, hosted)
    }

    /// What the program says came of a call, if this request brings that.
    pub(super) fn result(&self, id: &str, tool: &str) -> Option<String> {
        let found = if self.format == Format::Gemini {
            let last = self.body["contents"].as_array()?.last()?;
            &find(last, &|part| part["name"] == tool && part.get("response").is_some())?["response"]
        } else {
            let names_it = |part: &Value| {
                ["tool_use_id", "tool_call_id", "call_id", "toolCallId"].iter().any(|key| part[key] == id)
            };
            let is_result =
                |part: &Value| part["type"] == "tool_result" || part["role"] == "tool" || part.get("output").is_some();
            let part = find(&self.body, &|part| names_it(part) && is_result(part))?;
            part.get("output").unwrap_or(&part["content"])
        };
        let inner = find(found, &|part| part["text"].is_string() || part.get("value").is_some());
        let found = inner.map_or(found, |part| part.get("value").unwrap_or(&part["text"]));
        Some(found.as_str().map_or_else(|| found.to_string(), str::to_owned))
    }

    /// The schema that a reply in text must fit.
    pub(super) fn reply_schema(&self) -> Option<&Value> {
        let places = [
            "/response_format/json_schema/schema",
            "/text/format/schema",
            "/output_config/format/schema",
            "/generationConfig/responseJsonSchema",
            "/generationConfig/responseSchema",
            "/responseFormat/schema",
        ];
        places.into_iter().find_map(|place| self.body.pointer(place))
    }

    pub(super) fn reply(&self, say: &Say<'_>) -> Answer {
        let (whole, events) = match self.format {
            Format::Anthropic => anthropic(say, &self.body["model"]),
            Format::Chat => chat(say, &self.body["model"]),
            Format::Responses => responses(say, &self.body["model"]),
            Format::Gemini => gemini(say, self.is_wrapped),
            Format::Gateway => gateway(say),
        };
        if !self.is_streamed {
            return Answer { status: 200, content_type: "application/json", body: whole.to_string() };
        }
        let named = |event: &Value| event["type"].as_str().map(|kind| format!("event: {kind}\n")).unwrap_or_default();
        let lines = events.iter().map(|event| format!("{}data: {event}\n\n", named(event)));
        let end = (self.format == Format::Chat).then(|| "data: [DONE]\n\n".to_owned());
        Answer { status: 200, content_type: "text/event-stream", body: lines.chain(end).collect() }
    }
}

// Each gives the reply whole, and as the events of a stream.

fn anthropic(say: &Say<'_>, model: &Value) -> (Value, Vec<Value>) {
    let (block, empty, delta, reason) = match say {
        Say::Text(text) => (
            json!({"type": "text", "text": text}),
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Say::Call { tool, id, arguments } => {
            let block = |input: &Value| json!({"type": "tool_use", "id": id, "name": tool.name, "input": input});
            (
                block(arguments),
                block(&json!({})),
                json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
                "tool_use",
            )
        }
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = |content: &[Value], reason: Option<&str>| {
        json!({"id": format!("msg_{}", gate::unique_id()), "type": "message", "role": "assistant", "model": model, "content": content,
            "stop_reason": reason, "stop_sequence": null, "usage": usage})
    };
    let events = vec![
        json!({"type": "message_start", "message": message(&[], None)}),
        json!({"type": "content_block_start", "index": 0, "content_block": empty}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": null}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    (message(&[block], Some(reason)), events)
}

fn chat(say: &Say<'_>, model: &Value) -> (Value, Vec<Value>) {
    let (message, reason) = match say {
        Say::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Say::Call { tool, id, arguments } => {
            let function = json!({"name": tool.name, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let id = gate::unique_id();
    let reply = |object: &str, key: &str, message: &Value, reason: Option<&str>| {
        json!({"id": id, "object": object, "created": 1, "model": model, "choices": [{"index": 0, key: message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}})
    };
    let chunk = |message, reason| reply("chat.completion.chunk", "delta", message, reason);
    (
        reply("chat.completion", "message", &message, Some(reason)),
        vec![chunk(&message, None), chunk(&json!({}), Some(reason))],
    )
}

fn responses(say: &Say<'_>, model: &Value) -> (Value, Vec<Value>) {
    let own = gate::unique_id();
    let mut item = match say {
        Say::Text(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]})
        }
        Say::Call { tool: Tool { name, schema: None, .. }, id, arguments } => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": arguments})
        }
        Say::Call { tool, id, arguments } => {
            json!({"type": "function_call", "call_id": id, "name": tool.name, "arguments": arguments.to_string()})
        }
    };
    (item["id"], item["status"]) = (format!("item_{own}").into(), "completed".into());
    if let Say::Call { tool: Tool { namespace: Some(namespace), .. }, .. } = say {
        item["namespace"] = namespace.as_str().into();
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}});
    let response = |status: &str, output: &[&Value]| {
        json!({"id": format!("resp_{own}"), "object": "response", "created_at": 1, "model": model, "status": status, "output": output,
            "usage": usage, "tools": [], "tool_choice": "auto", "parallel_tool_calls": false})
    };
    let events = vec![
        json!({"type": "response.created", "sequence_number": 0, "response": response("in_progress", &[])}),
        json!({"type": "response.output_item.added", "sequence_number": 1, "output_index": 0, "item": item}),
        json!({"type": "response.output_item.done", "sequence_number": 2, "output_index": 0, "item": item}),
        json!({"type": "response.completed", "sequence_number": 3, "response": response("completed", &[&item])}),
    ];
    (response("completed", &[&item]), events)
}

fn gemini(say: &Say<'_>, is_wrapped: bool) -> (Value, Vec<Value>) {
    let part = match say {
        Say::Text(text) => json!({"text": text}),
        Say::Call { tool, id, arguments } => json!({"functionCall": {"id": id, "name": tool.name, "args": arguments}}),
    };
    let reply = json!({"candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}});
    let reply = if is_wrapped { json!({"response": reply}) } else { reply };
    (reply.clone(), vec![reply])
}

fn gateway(say: &Say<'_>) -> (Value, Vec<Value>) {
    let (part, mut events, reason) = match say {
        Say::Text(text) => {
            let event = |kind: &str| json!({"type": kind, "id": "0", "delta": text});
            (json!({"type": "text", "text": text}), ["text-start", "text-delta", "text-end"].map(event).into(), "stop")
        }
        Say::Call { tool, id, arguments } => {
            let call =
                json!({"type": "tool-call", "toolCallId": id, "toolName": tool.name, "input": arguments.to_string()});
            (call.clone(), vec![call], "tool-calls")
        }
    };
    let (reason, usage) =
        (json!({"unified": reason}), json!({"inputTokens": {"total": 1}, "outputTokens": {"total": 1}}));
    events.push(json!({"type": "finish", "finishReason": reason, "usage": usage}));
    (json!({"content": [part], "finishReason": reason, "usage": usage, "warnings": []}), events)
}
