"""The process that runs models. It has a worker token, and no consent key."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import fees
import sayso
from fastapi import Body, FastAPI
from pydantic_ai import Agent, DeferredToolRequests, RunContext
from sayso.pydantic_ai import SaysoCapability, paused, resume

declared: dict[str, sayso.Declaration] = {
    "fee.waive": {
        "label": "Waive late fees",
        "run": lambda _, call: fees.waive(call.owner, call.items),
        "undo": fees.restore,
    },
    "waive_fee": {"capability": "fee.waive", "label": lambda args: f"Waive fee {args['id']}", "undo": fees.restore},
}


def chat_gate(owner: str) -> sayso.Gate:
    return sayso.connect(owner, "chat", declared=declared)


agent = Agent(
    os.environ.get("MODEL", "test"),
    deps_type=str,
    output_type=[str, DeferredToolRequests],
    capabilities=[SaysoCapability(chat_gate, pause=True)],
)


@agent.tool
def waive_fee(context: RunContext[str], id: int) -> dict[str, object]:
    """Waives one late fee."""
    return fees.waive(context.deps, [id])


def waive_small_fees(owner: str) -> None:
    """The key makes it a weekly job, however often it is tried."""
    if small := {id: dollars for id, dollars in fees.owed(owner).items() if dollars < 5}:
        sayso.connect(owner, "small-fees", declared=declared).act(
            "fee.waive",
            partial(fees.waive, owner, list(small)),
            items=list(small),
            amount={"value": sum(small.values()), "unit": "USD"},
            key=f"{datetime.now(UTC):%G-W%V}",
        )


def work() -> None:
    for (owner,) in fees.sql("SELECT DISTINCT owner FROM fees"):
        waive_small_fees(owner)
    for result in [*sayso.run_approved(declared), *sayso.run_undos(declared)]:
        if result.error:
            logging.getLogger("fees").error("%s: %s", result.owner, result.error)


@asynccontextmanager
async def working(_: FastAPI) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            try:
                await asyncio.to_thread(work)
            except sayso.SaysoError:
                logging.getLogger("fees").exception("sayso cannot be reached")
            await asyncio.sleep(float(os.environ.get("WORK_SECONDS", "60")))

    task = asyncio.create_task(repeat())
    yield
    task.cancel()


app = FastAPI(lifespan=working)
last_turns: dict[str, Any] = {}


@app.post("/chat")
async def chat(owner: str = Body(), text: str | None = Body(None)) -> dict[str, object]:
    """With no `text`, the turn that was paused goes on."""
    gate, turn = chat_gate(owner), last_turns.get(owner)
    is_paused = turn and isinstance(turn.output, DeferredToolRequests)
    results = await resume(gate, turn.output) if is_paused else None
    if results or not is_paused:
        history = turn and turn.all_messages()
        turn = last_turns[owner] = await agent.run(
            text, deps=owner, message_history=history, deferred_tool_results=results
        )
    if isinstance(turn.output, str):
        return {"text": turn.output, "questions": []}
    return {"text": "", "questions": await paused(gate, turn.output)}
