"""For the Claude Agent SDK: `ClaudeAgentOptions(hooks=hooks(gate))`."""

from collections.abc import Mapping

from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from ._chat import Decide, GateFor, answers, awaited, gate_of, parsed

_DECIDE_SECONDS = 3600


def hooks(
    gate: GateFor, others: Mapping[HookEvent, list[HookMatcher]] | None = None, *, decide: Decide | None = None
) -> dict[HookEvent, list[HookMatcher]]:
    """Checks every call, to built-in tools too. One that may proceed still meets the SDK's own rules.

    With `decide`, the turn waits at a held call until that returns, and then the call is checked again.
    """
    allowed: dict[tuple[str, str | None], str] = {}

    async def check(call: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        if call["hook_event_name"] != "PreToolUse":
            raise ValueError("sayso's hook belongs under PreToolUse")
        owners, tool, arguments = gate_of(gate, call), call["tool_name"], call["tool_input"]
        verdict = await owners.check(tool, arguments=arguments, chat="pause" if decide else None)
        if decide and (question := awaited(verdict)):
            await answers(owners, [await owners.question(question)], decide)
            verdict = await owners.check(tool, arguments=arguments, chat="resume")
        if verdict:
            if verdict.action:
                allowed[call["session_id"], tool_use_id] = verdict.action
            return {}
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": verdict.message,
            }
        }

    async def report(call: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        action = allowed.pop((call["session_id"], tool_use_id), None)
        if call["hook_event_name"] == "PostToolUse":
            await gate_of(gate, call).finish(action, _returned(call["tool_response"]))
        return {}

    own: dict[HookEvent, HookMatcher] = {
        "PreToolUse": HookMatcher(hooks=[check], on_failure="block", timeout=_DECIDE_SECONDS if decide else None),
        "PostToolUse": HookMatcher(hooks=[report]),
        "PostToolUseFailure": HookMatcher(hooks=[report]),
    }
    merged = dict(others or {})
    return merged | {event: [*merged.get(event, []), matcher] for event, matcher in own.items()}


def _returned(response: object) -> object:
    """A tool's result is blocks of text, of which the first may be JSON."""
    match response:
        case [{"text": text}, *_]:
            return parsed(text)
    return parsed(response)
