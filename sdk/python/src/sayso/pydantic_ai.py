"""For Pydantic AI: `Agent(capabilities=[SaysoCapability(gate)])`."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_core import to_jsonable_python

from ._gate import AsyncGate, Gate, as_async


@dataclass
class SaysoCapability(AbstractCapability[Any]):
    """Checks every call."""

    gate: Gate | AsyncGate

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
        verdict = await as_async(self.gate).check(
            tool_def.name, arguments=to_jsonable_python(args)
        )
        if not verdict:
            raise SkipToolExecution(verdict.message)
        return args
