"""Model providers whose every reply costs one dollar, and Anthropic's token server."""

import json


def stream(*events):
    return 200, "".join(f"data: {json.dumps(event)}\n\n" for event in events), "text/event-stream"


def answer(path, body):
    if path == "/v1/messages":
        start = {"model": "claude-haiku-4-5", "usage": {"input_tokens": 100_000, "output_tokens": 1}}
        return stream({"type": "message_start", "message": start}, {"usage": {"output_tokens": 180_000}})
    if path == "/v1/responses":
        usage = {"input_tokens": 80_000, "output_tokens": 90_000}
        return stream({"type": "response.completed", "response": {"model": "gpt-5", "usage": usage}})
    if ":generateContent" in path:
        return 200, {"usageMetadata": {"promptTokenCount": 80_000, "candidatesTokenCount": 90_000}}
    if path == "/v1/oauth/token":
        if json.loads(body)["refresh_token"] != "real-refresh-1":
            return 400, {"error": "invalid_grant"}
        return 200, {"access_token": "real-access-2", "refresh_token": "real-refresh-2", "expires_in": 3600}
    return None
