"""For OpenAI Agents: `Runner.run(guard(gate, agent), input)`."""

import copy
import functools
import inspect
import re
import weakref
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    RunContextWrapper,
    RunState,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool import ToolErrorFunction

from ._chat import Decide, GateFor, answers, awaited, gate_of, parsed
from ._gate import AsyncGate, Gate
from ._types import Question, Verdict

_Part = TypeVar("_Part")
_Context = TypeVar("_Context")
# What the SDK gives the model in place of a tool's error or timeout. Some of the work may have been done.
_BROKE_OFF = re.compile("An error occurred while running the tool|Tool '.*' timed out")


def guard(gate: GateFor, agent: Agent[_Context], *, pause: bool = False) -> Agent[_Context]:
    """A copy of `agent` that checks every call.

    That covers its own tools, its MCP servers' and those of each agent that it hands off
    to. The original is unchanged. A function for a gate is given the run's `context`.
    """
    return _Guard(gate, pause).agent(agent)


async def _waiting(gate: AsyncGate, state: RunState[Any, Any]) -> list[tuple[ToolApprovalItem, Question]]:
    found = []
    for item in state.get_interruptions():
        if question := await gate.question_of(item.qualified_name or "", arguments=parsed(item.arguments)):
            found.append((item, question))
    return found


async def paused(gate: Gate | AsyncGate, state: RunState[Any, Any]) -> list[Question]:
    """What a run waits for. Show each `sentence`."""
    return [question for _, question in await _waiting(gate_of(gate), state)]


async def resume(
    gate: Gate | AsyncGate, state: RunState[Any, Any], decide: Decide | None = None
) -> RunState[Any, Any] | None:
    """The state with which the same turn goes on, or `None` while a question is open."""
    waiting = await _waiting(gate_of(gate), state)
    given = await answers(gate_of(gate), [question for _, question in waiting], decide)
    if given is None:
        return None
    for (item, _), answer in zip(waiting, given, strict=True):
        if answer.approved:
            state.approve(item)
        else:
            state.reject(item, rejection_message=answer.reason)
    return state


@dataclass
class _Calls:
    """One tool's calls in one turn, by their ids."""

    guard: object
    gate: AsyncGate
    original: FunctionTool
    pause: bool
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    actions: dict[str, str | None] = field(default_factory=dict)

    async def needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], id: str) -> bool:
        tool, setting = self.original.qualified_name, self.original.needs_approval
        wish = setting(context, arguments, id) if callable(setting) else setting
        is_asked = await wish if inspect.isawaitable(wish) else wish
        if is_asked and self.gate.blocking.is_free(tool):
            return True
        verdict = await self.gate.check(tool, arguments=arguments, chat="ask" if is_asked else "pause")
        if awaited(verdict):
            return True
        self.verdicts[id] = verdict
        return False

    def watching(self, explain: ToolErrorFunction | None) -> ToolErrorFunction | None:
        """A tool's error function turns its error into an ordinary result, which must not be reported as done."""
        if explain is None:
            return None

        def watched(context: RunContextWrapper[Any], error: Exception) -> Any:
            self.actions.pop(getattr(context, "tool_call_id", ""), None)
            return explain(context, error)

        return watched

    async def check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = data.context
        verdict = self.verdicts.pop(call.tool_call_id, None)
        if verdict is None:
            verdict = await self.gate.check(
                call.qualified_tool_name, arguments=parsed(call.tool_arguments), chat="resume" if self.pause else None
            )
        if not verdict:
            return ToolGuardrailFunctionOutput.reject_content(verdict.message)
        self.actions[call.tool_call_id] = verdict.action
        return ToolGuardrailFunctionOutput.allow()

    async def report(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        action = self.actions.pop(data.context.tool_call_id, None)
        if not (isinstance(data.output, str) and _BROKE_OFF.match(data.output)):
            await self.gate.finish(action, data.output)
        return ToolGuardrailFunctionOutput.allow()


class _Guard:
    def __init__(self, gates: GateFor, pause: bool) -> None:
        self._gates, self._pause = gates, pause
        # Each original is kept beside its copy, so that its id is not used again.
        self._copies: dict[int, tuple[object, object]] = {}

    def _copy(self, original: _Part) -> tuple[_Part, bool]:
        """Also says whether the copy is new. A copy is its own, so nothing is checked twice."""
        if known := self._copies.get(id(original)):
            return cast(_Part, known[1]), False
        made = copy.copy(original)
        self._copies[id(original)] = self._copies[id(made)] = (original, made)
        return made, True

    def agent(self, original: Agent[Any]) -> Agent[Any]:
        agent, is_new = self._copy(original)
        if not is_new:
            return agent
        kind = type(original)

        # The runner asks on every turn, so whatever is added later is covered.
        async def get_all_tools(this: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
            self._guard_handoffs(this)
            gate = gate_of(self._gates, run_context.context)
            return [self._tool(gate, tool) for tool in await kind.get_all_tools(this, run_context)]

        # With a class of its own, its clones are guarded too.
        agent.__class__ = type(kind.__name__, (kind,), {"get_all_tools": get_all_tools})
        # A run that is resumed finds its agents through the handoffs.
        self._guard_handoffs(agent)
        return agent

    def _guard_handoffs(self, agent: Agent[Any]) -> None:
        agent.handoffs = [self._handoff(to) if isinstance(to, Handoff) else self.agent(to) for to in agent.handoffs]

    def _handoff(self, original: Handoff[Any, Any]) -> Handoff[Any, Any]:
        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return self.agent(await original.on_invoke_handoff(context, arguments))

        handoff, is_new = self._copy(original)
        if is_new:
            handoff.on_invoke_handoff = invoke
            if target := original._agent_ref and original._agent_ref():
                handoff._agent_ref = weakref.ref(self.agent(cast(Agent[Any], target)))
        return handoff

    def _tool(self, gate: AsyncGate, original: Tool) -> Tool:
        if not isinstance(original, FunctionTool):
            gate.blocking.ensure_read(original.name)
            return original
        checks = (getattr(one.guardrail_function, "__self__", None) for one in original.tool_input_guardrails or [])
        if any(isinstance(calls, _Calls) and calls.guard is self for calls in checks):
            return original
        calls, tool = _Calls(self, gate, original, self._pause), copy.copy(original)
        tool.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(calls.check, "sayso")]
        tool.tool_output_guardrails = [ToolOutputGuardrail(calls.report, "sayso"), *(tool.tool_output_guardrails or [])]
        tool._failure_error_function = calls.watching(tool._failure_error_function)
        tool.timeout_error_function = calls.watching(tool.timeout_error_function)
        if self._pause:
            invoke = tool.on_invoke_tool
            # With an invoker that it knows, the SDK would pause, unasked, at every call that leaves a default out.
            tool.needs_approval, tool.on_invoke_tool = calls.needs_approval, functools.partial(invoke)
        return tool
