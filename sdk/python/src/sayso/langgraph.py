"""For LangGraph: `graph.add_node("tools", tool_node(gate, tools))`."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.types import Command, interrupt

from ._chat import Decide, GateFor, answers, awaited, gate_of, parsed
from ._gate import AsyncGate, Gate, NotDone
from ._types import Details, Question, Verdict

Reply = ToolMessage | Command[Any]


@dataclass(frozen=True)
class Wrapper:
    """Stands around each call of a tool. A function for a gate is given the run's `context`."""

    gates: GateFor
    pause: bool

    def _stated(self, request: ToolCallRequest) -> tuple[AsyncGate, str, Details]:
        gate, call = gate_of(self.gates, request.runtime.context), request.tool_call
        # Other middleware may have put another tool in place of the one that the model named.
        tool, details = request.tool.name if request.tool else call["name"], Details(arguments=call["args"])
        if self.pause and not gate.blocking.is_free(tool):
            # A node that was paused starts again from its top, so a key keeps its other calls from being made twice.
            task = f"{request.runtime.config['metadata']['langgraph_checkpoint_ns']} {call['id']}"
            details |= {"key": f"call {hashlib.sha256(task.encode()).hexdigest()}", "chat": "pause"}
        return gate, tool, details

    def wrap(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        gate, tool, details = self._stated(request)
        verdict = gate.blocking.check(tool, **details)
        if not verdict:
            question = awaited(verdict) if self.pause else None
            return _denied(request, verdict, gate.blocking.question(question) if question else None)
        try:
            reply = handler(request)
        except NotDone:
            gate.blocking.report(verdict.action, "failed")
            raise
        gate.blocking.finish(*_ending(verdict, reply))
        return reply

    async def awrap(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]) -> Reply:
        gate, tool, details = self._stated(request)
        verdict = await gate.check(tool, **details)
        if not verdict:
            question = awaited(verdict) if self.pause else None
            return _denied(request, verdict, await gate.question(question) if question else None)
        try:
            reply = await handler(request)
        except NotDone:
            await gate.report(verdict.action, "failed")
            raise
        await gate.finish(*_ending(verdict, reply))
        return reply


def _denied(request: ToolCallRequest, verdict: Verdict, pausing: Question | None) -> ToolMessage:
    if pausing:
        # Once it is resumed, this returns: the owner has not said yes, or the check would have passed.
        # The check has already stored the question in the ledger.
        interrupt({"sayso": pausing})
    call = request.tool_call
    return ToolMessage(verdict.message, name=call["name"], tool_call_id=call["id"], status="error")


def _ending(verdict: Verdict, reply: Reply) -> tuple[str | None, object]:
    """The action to report as done, and what it returned. A tool that broke off may have done some of it."""
    if not isinstance(reply, ToolMessage):
        return verdict.action, None
    return None if reply.status == "error" else verdict.action, reply.artifact or parsed(reply.content)


def tool_node(gate: GateFor, tools: Sequence[Any], *, pause: bool = False, **options: Any) -> ToolNode:
    """A `ToolNode` that checks every call."""
    wrapper = Wrapper(gate, pause)
    # ax-audit-ignore:comm-no-approval-gate, the wrapper puts every call to the gate
    return ToolNode(tools, wrap_tool_call=wrapper.wrap, awrap_tool_call=wrapper.awrap, **options)


def _waiting(result: Mapping[str, Any]) -> dict[str, Question]:
    pauses = result.get("__interrupt__", ())
    return {one.id: one.value["sayso"] for one in pauses if isinstance(one.value, dict) and "sayso" in one.value}


def paused(result: Mapping[str, Any]) -> list[Question]:
    """What a run waits for. Show each `sentence`."""
    return list(_waiting(result).values())


async def resume(
    gate: Gate | AsyncGate, result: Mapping[str, Any], decide: Decide | None = None
) -> Command[Any] | None:
    """The input with which the same turn goes on, or `None` while a question is open."""
    given = await answers(gate_of(gate), paused(result), decide)
    if given is None:
        return None
    return Command(resume={id: {"approved": one.approved} for id, one in zip(_waiting(result), given, strict=True)})
