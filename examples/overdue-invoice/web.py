"""The customer's pages. It has the consent key, and runs no model."""

from typing import Annotated, Any
from uuid import uuid4

import httpx
import sayso
from fastapi import Body, FastAPI, Request, Response
from sayso.consent import Consent

# A real application takes these from its login, for each request.
OWNER, PERSON = "customer-1", "kim@example.com"
PAGE = """<!doctype html><html lang="en"><title>Invoices</title><h1>Invoices</h1>
<script type="module" src="/sayso"></script><sayso-panel chat="/chat"></sayso-panel>"""

app = FastAPI()
consent = Consent(OWNER, by=PERSON)
offer = {"job": "small-fees", "capability": "waive_fees", "limits": [{"max": 20, "per": "month", "unit": "USD"}]}
offers = [offer | {"seconds": 90 * 86400, "job_label": "Billing", "label": "waive small late fees"}]


@app.get("/")
def page() -> Response:
    return Response(PAGE, media_type="text/html")


@app.post("/chat")
def chat(said: Annotated[dict[str, str], Body()]) -> Any:
    body, headers = {"owner": OWNER, "text": said.get("text")}, {"x-request-id": str(uuid4())}
    return httpx.post("http://127.0.0.1:3001/chat", json=body, headers=headers, timeout=120).json()


@app.api_route("/sayso", methods=["GET", "POST"])
def panel(asked: Annotated[dict[str, Any] | None, Body()] = None) -> Any:
    return consent.panel(asked, offers) if asked else Response(consent.panel_script(), media_type="text/javascript")


@app.post("/events")
async def mail(request: Request) -> None:
    if (event := sayso.verify_event(await request.body(), request.headers))["message"]:
        print(f"Mail to {event['owner']}: {event['message']}", flush=True)


app.get("/account")(consent.export)
app.delete("/account")(consent.erase)
