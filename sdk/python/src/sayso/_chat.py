"""What the adapters share: finding a call's gate, and waiting for its owner."""

import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ._gate import AsyncGate, Gate
from ._types import Question, Verdict

GateFor = Gate | AsyncGate | Callable[[Any], Gate | AsyncGate]
"""One gate, or a way to tell it from each call's context, so that one agent serves every owner."""

Decide = Callable[[Question], object]
"""Has the owner's word on an open question recorded, by whichever process holds the consent key. It may be async."""


@dataclass(frozen=True)
class Answer:
    approved: bool
    reason: str


def gate_of(gates: GateFor, context: object = None) -> AsyncGate:
    gate = gates(context) if callable(gates) else gates
    return gate if isinstance(gate, AsyncGate) else AsyncGate(gate)


def awaited(verdict: Verdict) -> str | None:
    """The question that a held call waits for. There is none after the owner's no, which the model is told instead."""
    return None if verdict.denied else verdict.question


async def answers(gate: AsyncGate, questions: Iterable[Question], decide: Decide | None) -> list[Answer] | None:
    """What to tell the framework of each question, or `None` while one is open.

    The framework's yes allows nothing: the call is checked when it goes on.
    """
    found = []
    for shown in questions:
        question = await gate.question(shown["id"])
        if question["state"] == "open" and decide:
            if inspect.isawaitable(deciding := decide(question)):
                await deciding
            question = await gate.question(shown["id"])
        found.append(question)
    if any(question["state"] == "open" for question in found):
        return None
    refusal = "The owner did not allow this"
    return [
        Answer(one["state"] in ("approved", "done"), f"{refusal}: {one['reply']}" if one["reply"] else f"{refusal}.")
        for one in found
    ]


def parsed(text: object) -> Any:
    """What a text holds, if that is JSON."""
    try:
        return json.loads(text) if isinstance(text, str) else text
    except ValueError:
        return text
