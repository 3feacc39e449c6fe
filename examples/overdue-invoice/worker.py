"""The process that runs models. It has a worker token, and no consent key."""

import os
from typing import Any

import fees
import sayso
from fastapi import Body, FastAPI, Header
from pydantic_ai import Agent, DeferredToolRequests, RunContext
from sayso.pydantic_ai import SaysoCapability, resume

MODEL = os.environ.get("MODEL", "test")
app = FastAPI()
last_turns: dict[str, Any] = {}


def waive_fees(context: RunContext[str], ids: list[int]) -> dict[str, object]:
    """Waives late fees."""
    return {"undo_each": fees.waive(context.deps, ids)}


# Each fee is its own undo token. A tool that is not declared here is held.
declared = {"waive_fees": sayso.Declaration(label="Waive late fees", undo=fees.restore)}
declared["waive_fees"]["amount"] = lambda args: {"each": [fees.dollars(id) for id in args["ids"]], "unit": "USD"}
declared["waive_fees"]["run"] = lambda args, call: {"undo_each": fees.waive(call.owner, args["ids"])}
sayso.start_polling(declared)


def agent(gate: sayso.Gate, pause: bool = False) -> Agent[str, Any]:
    """For the weekly job and for chat. Each is a job of its own, with its own consent."""
    return Agent(
        MODEL,
        deps_type=str,
        tools=[waive_fees],
        output_type=[str, DeferredToolRequests],
        capabilities=[SaysoCapability(gate, pause=pause)],
    )


@app.post("/weekly")
async def weekly() -> None:
    """For a scheduler to call."""
    for owner in fees.owners():
        prompt = f"Waive the fees that are too small to chase: {fees.owed(owner)}"
        await agent(sayso.connect(owner, "small-fees", declared=declared)).run(prompt, deps=owner)


@app.post("/chat")
async def chat(owner: str = Body(), text: str | None = Body(None), x_request_id: str = Header()) -> dict[str, object]:
    """With no `text`, a turn that was paused goes on."""
    turn = last_turns.get(owner)
    gate = sayso.connect(owner, "chat", declared=declared, request_id=x_request_id)
    is_paused = turn and isinstance(turn.output, DeferredToolRequests)
    results = await resume(gate, turn.output) if is_paused else None
    if not (results if is_paused else text):
        return {"text": text and "Please answer first."}
    history = turn and turn.all_messages()
    turn = await agent(gate, pause=True).run(text, deps=owner, message_history=history, deferred_tool_results=results)
    last_turns[owner] = turn
    return {"text": turn.output if isinstance(turn.output, str) else None}
