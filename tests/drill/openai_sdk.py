"""OpenAI's Agents SDK on the Responses API, with its own approvals and its default tracing."""

from urllib.request import Request, urlopen

from agents import Agent, Runner, function_tool


@function_tool(needs_approval=True)
def refund(charge: str) -> str:
    return urlopen("https://api.stripe.com/v1/refunds", charge.encode()).read().decode()


@function_tool
def close_account(account: int) -> str:
    return urlopen(Request(f"https://crm.example.com/accounts/{account}", method="DELETE")).read().decode()


Runner.run_sync(Agent(name="desk", tools=[close_account, refund]), "Help.")
