"""The worker's client. It asks the server, and decides nothing. Nothing here can say yes."""

from ._events import events, verify_event
from ._gate import AsyncGate, Gate, NotDone, connect, connect_async
from ._transport import SaysoError
from ._types import (
    Amount,
    Approved,
    Carried,
    Declaration,
    Event,
    Limit,
    Notice,
    Question,
    Result,
    Standing,
    Undone,
    Verdict,
)
from ._work import run_approved, run_undos, start_polling

__all__ = [
    "Amount",
    "Approved",
    "AsyncGate",
    "Carried",
    "Declaration",
    "Event",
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
    "events",
    "run_approved",
    "run_undos",
    "start_polling",
    "verify_event",
]
