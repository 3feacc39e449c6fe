"""What a worker does on a timer: the undos that owners have asked for, and the calls that they have approved."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal, Unpack

from ._gate import Gate
from ._transport import Connection, SaysoError, Transport, owner_path
from ._types import Approved, Carried, Declaration, Undone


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
    for listed in transport.send("/v1/approved", {"tools": list(handlers), "owner": owner})["approved"]:
        whose, question = listed["owner"], listed["question"]
        status: Literal["failed", "skipped"] = "skipped"
        try:
            if call := transport.send(owner_path(whose, "questions", question, "claim"), {})["call"]:
                status = "failed"
                approved = Approved(whose, call["job"], call["action"], call["details"].get("items"))
                work = partial(_called, handlers[call["tool"]], call["details"].get("arguments"), approved)
                Gate(whose, approved.job, **connection).carry_out(approved.action, work)
                results.append(Carried(whose, question, "done"))
        except Exception as error:  # noqa: BLE001 - given to the caller
            results.append(Carried(whose, question, status, error))
    return results
