"""For Pydantic AI: `Agent(capabilities=[SaysoCapability(gate)])`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_core import to_jsonable_python

from ._chat import Decide, GateFor, answers, awaited, gate_of
from ._gate import AsyncGate, Gate, NotDone
from ._types import Details, Question


@dataclass
class SaysoCapability(AbstractCapability[Any]):
    """Checks every call, to tools and to output functions. A function for a gate is given the run's `deps`."""

    gate: GateFor
    pause: bool = False
    """A held call ends the run with `DeferredToolRequests`, which must be one of the agent's output types."""
    _under_way: dict[tuple[str | None, str], str | None] = field(default_factory=dict, init=False, repr=False)

    def get_ordering(self) -> CapabilityOrdering:
        # Last, so that it sees the final arguments.
        return CapabilityOrdering(position="innermost")

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        gate, details = gate_of(self.gate, ctx.deps), Details(arguments=to_jsonable_python(args))
        if self.pause:
            details["chat"] = "resume" if ctx.tool_call_approved else "pause"
        verdict = await gate.check(tool_def.name, **details)
        if details.get("chat") == "pause" and (question := awaited(verdict)):
            raise ApprovalRequired({"sayso": await gate.question(question)})
        if not verdict:
            raise SkipToolExecution(verdict.message)
        self._under_way[ctx.run_id, call.tool_call_id] = verdict.action
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        gate, place = gate_of(self.gate, ctx.deps), (ctx.run_id, call.tool_call_id)
        try:
            result = await handler(args)
            await gate.finish(self._under_way.get(place), result)
        except NotDone:
            await gate.report(self._under_way.get(place), "failed")
            raise
        finally:
            self._under_way.pop(place, None)
        return result

    async def before_output_process(self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any) -> Any:
        if output_context.has_function:
            verdict = await gate_of(self.gate, ctx.deps).check(
                output_context.function_name or "output",
                arguments=to_jsonable_python(output),
            )
            if not verdict:
                raise ModelRetry(verdict.message)
        return output

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # The model's provider runs these.
        for tool in request_context.model_request_parameters.native_tools:
            gate_of(self.gate, ctx.deps).blocking.ensure_read(tool.kind)
        return request_context


async def _waiting(gate: AsyncGate, requests: DeferredToolRequests) -> dict[str, Question]:
    for call in requests.approvals:
        metadata, tool = requests.metadata.setdefault(call.tool_call_id, {}), call.tool_name
        # A tool that requires approval pauses before any check, so its question is asked here.
        if "sayso" not in metadata and not gate.blocking.is_free(tool):
            arguments = requests.validated_args[call.tool_call_id]
            question = await gate.question_of(tool, arguments=arguments)
            if not question or question["state"] not in ("open", "approved"):
                asked = await gate.check(tool, arguments=arguments, chat="ask")
                question = await gate.question(asked.question) if asked.question else None
            metadata["sayso"] = question
    return {id: metadata["sayso"] for id, metadata in requests.metadata.items() if metadata.get("sayso")}


async def paused(gate: Gate | AsyncGate, requests: DeferredToolRequests) -> list[Question]:
    """What a run waits for. Show each `sentence`, and keep `requests` as this leaves it."""
    return list((await _waiting(gate_of(gate), requests)).values())


async def resume(
    gate: Gate | AsyncGate, requests: DeferredToolRequests, decide: Decide | None = None
) -> DeferredToolResults | None:
    """The `deferred_tool_results` with which the same turn goes on, or `None` while a question is open."""
    waiting = await _waiting(gate_of(gate), requests)
    given = await answers(gate_of(gate), waiting.values(), decide)
    if given is None:
        return None
    return DeferredToolResults(
        approvals={id: one.approved or ToolDenied(one.reason) for id, one in zip(waiting, given, strict=True)}
    )
