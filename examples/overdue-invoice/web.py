"""The customer's pages. It has the consent key, and runs no model."""

from pathlib import Path
from typing import Annotated, Any

import httpx
import sayso
from fastapi import Body, FastAPI, Request
from fastapi.responses import FileResponse
from sayso.consent import Consent, Proposal

# A real application takes these from its login.
OWNER, PERSON = "customer-1", "kim@example.com"
Text = Annotated[str, Body(embed=True)]
app, consent = FastAPI(), Consent(OWNER, by=PERSON)
proposals: dict[str, Proposal] = {}


@app.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("page.html"))


@app.post("/propose")
def propose(zone: Text) -> dict[str, str]:
    proposals[OWNER] = Consent(OWNER, by=PERSON, time_zone=zone).propose(
        "small-fees",
        "fee.waive",
        limits=[{"max": 20, "per": "month", "unit": "USD"}],
        seconds=90 * 86400,
        job_label="Billing",
        label="waive small late fees",
    )
    return {"sentence": proposals[OWNER]["sentence"]}


@app.post("/agree")
def agree() -> None:
    consent.sign(proposals[OWNER])


@app.post("/chat")
def chat(text: Text) -> Any:
    return httpx.post("http://127.0.0.1:3001/chat", json={"owner": OWNER, "text": text or None}, timeout=120).json()


@app.post("/answer")
def answer(question: Text, yes: Annotated[bool, Body()]) -> Any:
    (consent.approve if yes else consent.deny)(question)
    return chat("")


@app.post("/inbox")
def inbox() -> dict[str, object]:
    return {"questions": consent.questions(job="small-fees"), "notices": consent.notices()}


@app.post("/approve")
def approve(question: Text) -> None:
    consent.approve(question)


@app.post("/undo")
def undo(id: Text) -> None:
    consent.undo(id)


@app.post("/close-account")
def close_account() -> None:
    consent.erase()


@app.post("/events")
async def mail(request: Request) -> None:
    event = sayso.verify_event(await request.body(), request.headers)
    about = event.get("question") or event.get("notice") or event.get("grant")
    if about and event["job"] != "chat" and event["type"] in ("question.open", "action.done", "grant.ending"):
        print(f"Mail to {event['owner']}: {about['sentence']}", flush=True)
