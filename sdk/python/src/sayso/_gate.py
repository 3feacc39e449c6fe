"""Checking actions, reporting how they went, and taking them back."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, Literal, Unpack, cast

from ._transport import Connection, SaysoError, Transport, owner_path
from ._types import Declaration, Details, Question, Result, Standing, T, Verdict

_log = logging.getLogger("sayso")
_REPEATED = {
    "duplicate": "sayso [duplicate]: this has already been done. Do not do it again.",
    "unknown": "sayso [unknown]: this was started before, and may have been done. Do not do it again.",
}
_UNAVAILABLE = (
    "sayso [unavailable]: the owner's gate could not decide, and silence is no. Do not look for a way around it."
)


_FREE_CHECK_SECONDS = 5
# What a declaration can work out from a call's arguments.
_DERIVED = ("items", "amount", "label")


@functools.cache
def _warn_once(warning: str) -> None:
    _log.warning("sayso: %s", warning)


class NotDone(Exception):
    """Raise this inside `act` when it is certain that nothing happened. Its key can then be used again."""


class Options(Connection, total=False):
    run: str | None
    """What a limit per run counts by."""
    trace_id: str | None
    request_id: str | None
    """Your own ids, for every action that names none."""
    declared: Mapping[str, Declaration]
    """By the name of the tool."""


class Gate:
    def __init__(self, owner: str, job: str, **options: Unpack[Options]) -> None:
        self.owner, self.job = owner, job
        self.run = options.pop("run", None)
        self.declared = options.pop("declared", {})
        self._ids = {"trace_id": options.pop("trace_id", None), "request_id": options.pop("request_id", None)}
        self._transport = Transport(**cast(Connection, options))

    def is_free(self, tool: str, **details: Unpack[Details]) -> bool:
        """Whether the declarations let this action proceed with no consent."""
        said: dict[str, Any] = {**self.declared.get(tool, {}), **details}
        is_slight = (said.get("stakes"), said.get("reversibility")) == ("low", "easy")
        leaves = (said.get("provenance") or {}).get("leaves_workspace")
        return not leaves and (is_slight or said.get("read") is True)

    def _stated(self, tool: str, details: Details) -> dict[str, Any]:
        declaration: dict[str, Any] = {**self.declared.get(tool, {})}
        body = {name: value for name, value in declaration.items() if not callable(value)}
        body |= {name: value for name, value in details.items() if value is not None or name not in _DERIVED}
        for name in _DERIVED:
            if name not in body and name in declaration and "arguments" in details:
                body[name] = declaration[name](details["arguments"])
        if "items" in declaration and body.get("items") is None and details.get("count") is None:
            raise ValueError(f"`items` of {tool} gave no list")
        return self._ids | body | {"tool": tool, "job": self.job, "run": self.run}

    def check(self, tool: str, **details: Unpack[Details]) -> Verdict:
        """Act only on `proceed`, which is already counted. Any failure is a refusal."""
        try:
            patience = _FREE_CHECK_SECONDS if self.is_free(tool, **details) and not details.get("key") else None
            body = self._stated(tool, details)
            reply = self._transport.send(owner_path(self.owner, "check"), body, patience=patience)
            if observed := reply.get("observed"):
                _warn_once(observed["warning"])
            if reply["status"] not in ("proceed", "held", "refused", *_REPEATED):
                raise ValueError("the server's reply is no verdict")
            reply["message"] = _REPEATED.get(reply["status"], reply.get("message"))
            return Verdict(**{name: reply[name] for name in Verdict.__dataclass_fields__ if reply.get(name)})
        except Exception as error:  # noqa: BLE001 - silence is no
            reason = f"The cause: {error}."
            return Verdict(
                status="refused",
                code="unavailable",
                reason=reason,
                message=f"{_UNAVAILABLE} {reason}",
            )

    def act(self, tool: str, work: Callable[[], T], **details: Unpack[Details]) -> Result[T]:
        """Runs `work` only if the action may proceed, and reports that it is done.

        If `work` returns a dict, its `undo` or `undo_each` is kept for the tool's undo handler. If `work`
        raises, so does this, and the action's key is `unknown` from then on.
        """
        verdict = self.check(tool, **details)
        if not verdict:
            return Result(**asdict(verdict))
        return replace(self.carry_out(verdict.action, work), observed=verdict.observed)

    def carry_out(self, action: str | None, work: Callable[[], T]) -> Result[T]:
        """The second half of `act`, for an action that has been allowed. It checks nothing."""
        try:
            value = work()
            if inspect.iscoroutine(value):
                value.close()
                raise NotDone("this work is asynchronous, so it needs connect_async")
        except NotDone:
            self.report(action, "failed")
            raise
        return self.finish(action, value)

    def ensure_read(self, tool: str) -> None:
        """For adapters: stops a run that has a tool whose calls no hook sees, unless that is declared as a read."""
        if self.declared.get(tool, {}).get("read") is not True:
            raise SaysoError(
                "invalid",
                f"sayso cannot check calls to {tool}; make it a function tool, or declare it as a read",
            )

    def finish(self, action: str | None, value: T) -> Result[T]:
        """Reports an action as done, with the `undo` or `undo_each` of what it returned."""
        returned = value if isinstance(value, Mapping) else {}
        reported = self.report(action, "done", returned.get("undo"), returned.get("undo_each"))
        return Result(status="done", action=action, value=value, reported=reported)

    def report(
        self, action: str | None, status: Literal["done", "failed"], undo: object = None, undo_each: object = None
    ) -> bool:
        """Says how an action from `check` went. Returns whether the server has all of it, and logs why if not."""
        if action is None:
            return True

        def post(**tokens: object) -> SaysoError | None:
            try:
                path = owner_path(self.owner, "actions", action, "outcome")
                self._transport.send(path, {"status": status, **tokens})
            except SaysoError as error:
                return error
            return None

        if isinstance(undo_each, Mapping):
            undo_each = {str(item): token for item, token in undo_each.items()}
        elif isinstance(undo_each, list | tuple | set):
            undo_each = {str(item): item for item in undo_each}
        # Repeating a report is harmless.
        error = post(undo=undo, undo_each=undo_each) and post(undo=undo, undo_each=undo_each)
        if error is None:
            return True
        lost = "has no outcome on record"
        # If only the undo is at fault, the action can still be recorded as done.
        if error.code in ("invalid", "too_large") and post() is None:
            lost = "cannot be undone, because its undo was not stored"
        _log.error("sayso: %s of %s %s: %s", action, self.owner, lost, error)
        return False

    def ask(self, text: str, default: str) -> Question:
        """Records a doubt. Asking again gives the same question, with the owner's reply."""
        body = {"job": self.job, "run": self.run, "text": text, "default": default}
        return cast(Question, self._transport.send(owner_path(self.owner, "questions"), body))

    def question(self, id: str) -> Question:
        return cast(Question, self._transport.send(owner_path(self.owner, "questions", id)))

    def question_of(self, tool: str, **details: Unpack[Details]) -> Question | None:
        """The latest question that held this action. It changes nothing."""
        try:
            stated = self._stated(tool, details)
        except Exception:  # noqa: BLE001 - what the declarations look up may be gone, and a paused call is found without
            stated = {**details, "tool": tool, "job": self.job}
        reply = self._transport.send(owner_path(self.owner, "question-of"), stated)
        return cast(Question | None, reply["question"])

    def standing(self, capability: str | None = None) -> Standing:
        """The grants and stops in force for this job. It reserves nothing."""
        return cast(
            Standing,
            self._transport.send(owner_path(self.owner, "grants", job=self.job, capability=capability)),
        )


class AsyncGate:
    """A `Gate` whose requests leave the event loop free."""

    def __init__(self, blocking: Gate) -> None:
        self.blocking = blocking

    async def check(self, tool: str, **details: Unpack[Details]) -> Verdict:
        return await asyncio.to_thread(self.blocking.check, tool, **details)

    async def act(self, tool: str, work: Callable[[], Awaitable[T]], **details: Unpack[Details]) -> Result[T]:
        verdict = await self.check(tool, **details)
        if not verdict:
            return Result(**asdict(verdict))
        try:
            value = await work()
        except NotDone:
            await self.report(verdict.action, "failed")
            raise
        return replace(await self.finish(verdict.action, value), observed=verdict.observed)

    async def finish(self, action: str | None, value: T) -> Result[T]:
        return await asyncio.to_thread(self.blocking.finish, action, value)

    async def report(
        self, action: str | None, status: Literal["done", "failed"], undo: object = None, undo_each: object = None
    ) -> bool:
        return await asyncio.to_thread(self.blocking.report, action, status, undo, undo_each)

    async def question(self, id: str) -> Question:
        return await asyncio.to_thread(self.blocking.question, id)

    async def question_of(self, tool: str, **details: Unpack[Details]) -> Question | None:
        return await asyncio.to_thread(self.blocking.question_of, tool, **details)

    async def ask(self, text: str, default: str) -> Question:
        return await asyncio.to_thread(self.blocking.ask, text, default)

    async def standing(self, capability: str | None = None) -> Standing:
        return await asyncio.to_thread(self.blocking.standing, capability)


def connect(owner: str, job: str, **options: Unpack[Options]) -> Gate:
    """`owner` is whoever must say yes, such as a customer's id."""
    return Gate(owner, job, **options)


def connect_async(owner: str, job: str, **options: Unpack[Options]) -> AsyncGate:
    return AsyncGate(Gate(owner, job, **options))
