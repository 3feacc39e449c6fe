"""For LangChain: `create_agent(middleware=[..., SaysoMiddleware(gate)])`."""

from collections.abc import Awaitable, Callable

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)

from ._chat import GateFor, gate_of
from .langgraph import Reply, Wrapper, paused, resume

__all__ = ["SaysoMiddleware", "paused", "resume"]


class SaysoMiddleware(AgentMiddleware):
    """Checks every call. Put it last, so that it sees the final arguments and each retry."""

    def __init__(self, gate: GateFor, *, pause: bool = False) -> None:
        super().__init__()
        self._wrapper = Wrapper(gate, pause)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return handler(self._without_unseen_tools(request))

    async def awrap_model_call(
        self,
        request: ModelRequest,
        handler: Callable[[ModelRequest], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        return await handler(self._without_unseen_tools(request))

    def _without_unseen_tools(self, request: ModelRequest) -> ModelRequest:
        """A tool that is given as a dict is run by the model's provider."""
        for tool in request.tools:
            if isinstance(tool, dict):
                name = tool.get("name") or tool.get("type") or next(iter(tool), "")
                gate_of(self._wrapper.gates, request.runtime.context).blocking.ensure_read(name)
        return request

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        return self._wrapper.wrap(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        return await self._wrapper.awrap(request, handler)
