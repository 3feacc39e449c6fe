"""When the billing service says that an invoice is overdue, an agent writes to whoever owes it."""

import os
from dataclasses import dataclass

import sayso
from fastapi import FastAPI
from pydantic_ai import Agent, RunContext


@dataclass
class Invoice:
    id: str
    account: str
    payer: str


outbox: list[tuple[str, str]] = []
app = FastAPI()
agent = Agent(os.environ.get("MODEL", "test"), deps_type=Invoice)


@agent.tool
def send_email(context: RunContext[Invoice], text: str) -> str:
    """Sends the reminder."""
    # The consent is for one reminder to this payer, so the model chooses only the words.
    if any(invoice == context.deps.id for invoice, _ in outbox):
        return "already sent"
    outbox.append((context.deps.id, f"To: {context.deps.payer}\n\n{text}"))
    return "sent"


@app.post("/webhooks/invoice-overdue")
async def invoice_overdue(invoice: Invoice) -> dict[str, str | None]:
    gate = sayso.connect_async(owner=invoice.account, job="overdue-invoices")
    result = await gate.act(
        "invoice.remind",
        lambda: agent.run(f"Send a polite reminder of {invoice.id}.", deps=invoice),
        arguments={"invoice": invoice.id, "to": invoice.payer},
        key=f"remind-{invoice.id}",
    )
    return {"status": result.status, "question": result.question}
