"""What a worker does on a timer: the undos that owners have asked for, and the calls that they have approved."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

from ._gate import Gate
from ._transport import Connection, SaysoError, Transport, owner_path
from ._types import Approved, Carried, Declaration, Undone

# The server keeps amounts to four places.
_ROUNDING = 0.0001


def _called(handler: Callable[..., object], *given: object) -> object:
    returned = handler(*given)
    return asyncio.run(returned) if inspect.iscoroutine(returned) else returned


def run_undos(
    declared: Mapping[str, Declaration],
    owner: str | None = None,
    **connection: Unpack[Connection],
) -> list[Undone]:
    """Carries out the undos that owners have asked for. Without `owner`, every owner's."""
    handlers = {tool: declaration["undo"] for tool, declaration in declared.items() if "undo" in declaration}
    if not handlers:
        raise SaysoError("invalid", "no declared tool has an undo handler")
    transport, results = Transport(**connection), []
    for claimed in transport.send("/v1/undos/claim", {"tools": list(handlers), "owner": owner})["undos"]:
        result = Undone(claimed["owner"], claimed["action"], "done")
        try:
            _called(handlers[claimed["tool"]], claimed["token"], result.owner)
        except Exception as error:  # noqa: BLE001 - given to the caller
            result = Undone(result.owner, result.action, "failed", error)
        try:
            transport.send(
                owner_path(result.owner, "actions", result.action, "undone"),
                {"status": result.status},
            )
        except SaysoError as error:
            # The rest are claimed too, and nobody else would carry them out.
            result = replace(result, error=result.error or error)
        results.append(result)
    return results


def _ensure_no_larger(question: Mapping[str, Any], declared: Mapping[str, Declaration]) -> None:
    """An approval lasts for days, and is for the amount that was shown. The application's data may have moved on."""
    details, amount_of = question["details"] or {}, declared[question["tool"]].get("amount")
    if not (callable(amount_of) and "amount" in details and "arguments" in details):
        return
    approved, now = details["amount"], dict[str, Any](amount_of(details["arguments"]))
    each = list(now["each"]) if "each" in now else [now["value"]]
    # The arguments of a part may still describe the whole.
    if "items" in details and len(approved.get("each", each)) < len(each):
        return
    total = sum(map(float, each))
    if not (total <= approved["value"] + _ROUNDING * len(each) and now["unit"].upper() == approved["unit"].upper()):
        change = f"{approved['value']} {approved['unit']} was approved, and it is now {total} {now['unit']}"
        raise SaysoError("conflict", f"{change}; make the call again")


def run_approved(
    declared: Mapping[str, Declaration],
    owner: str | None = None,
    **connection: Unpack[Connection],
) -> list[Carried]:
    """Carries out each approved call once, as it was stored. Without `owner`, every owner's."""
    handlers = {tool: declaration["run"] for tool, declaration in declared.items() if "run" in declaration}
    if not handlers:
        raise SaysoError("invalid", "no declared tool has a run handler")
    transport, results = Transport(**connection), []
    has_amounts = any("amount" in declared[tool] for tool in handlers)
    for listed in transport.send("/v1/approved", {"tools": list(handlers), "owner": owner})["approved"]:
        whose, question = listed["owner"], listed["question"]
        status: Literal["failed", "skipped"] = "skipped"
        try:
            if has_amounts:
                _ensure_no_larger(transport.send(owner_path(whose, "questions", question)), declared)
            if call := transport.send(owner_path(whose, "questions", question, "claim"), {})["call"]:
                status = "failed"
                approved = Approved(whose, call["job"], call["action"], call["details"].get("items"))
                work = partial(_called, handlers[call["tool"]], call["details"].get("arguments"), approved)
                Gate(whose, approved.job, **connection).carry_out(approved.action, work)
                results.append(Carried(whose, question, "done"))
        except Exception as error:  # noqa: BLE001 - given to the caller
            results.append(Carried(whose, question, status, error))
    return results


def start_polling(
    declared: Mapping[str, Declaration], owner: str | None = None, seconds: float = 2, **connection: Unpack[Connection]
) -> Callable[[], None]:
    """Calls `run_approved` and `run_undos` every few seconds, on a daemon thread, and logs each failure.

    What it returns stops that, once the work under way is over.
    """
    handlers = {name for declaration in declared.values() for name in declaration} & {"run", "undo"}
    if not handlers:
        raise SaysoError("invalid", "no declared tool has a run or an undo handler")
    stopping = threading.Event()

    def failures() -> Iterator[str]:
        try:
            for call in run_approved(declared, owner, **connection) if "run" in handlers else ():
                if call.error:
                    yield f"{call.question} of {call.owner}: {call.error!r}"
            for undo in run_undos(declared, owner, **connection) if "undo" in handlers else ():
                if undo.error:
                    yield f"the undo of {undo.action} of {undo.owner}: {undo.error!r}"
        except SaysoError as error:
            yield f"polling failed: {error}"

    def poll() -> None:
        told: set[str] = set()
        while not stopping.wait(seconds):
            # One that lasts is told once.
            earlier, told = told, set(failures())
            for failure in told - earlier:
                logging.getLogger("sayso").error("sayso: %s", failure)

    thread = threading.Thread(target=poll, name="sayso", daemon=True)
    thread.start()

    def stop() -> None:
        stopping.set()
        thread.join()

    return stop
