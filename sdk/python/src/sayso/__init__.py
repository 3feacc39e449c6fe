"""The worker's client. It asks the server, and decides nothing. Nothing here can say yes."""

from ._gate import AsyncGate, Gate, NotDone, connect, connect_async, run_undos
from ._transport import SaysoError
from ._types import (
    Declaration,
    Limit,
    Notice,
    Question,
    Result,
    Standing,
    Undone,
    Verdict,
)

__all__ = [
    "AsyncGate",
    "Declaration",
    "Gate",
    "Limit",
    "NotDone",
    "Notice",
    "Question",
    "Result",
    "SaysoError",
    "Standing",
    "Undone",
    "Verdict",
    "connect",
    "connect_async",
    "run_undos",
]
