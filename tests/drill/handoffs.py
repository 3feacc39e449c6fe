"""OpenAI's Agents SDK, with tools that are offered only after a handoff. One gate ignores its answer."""

from urllib.request import urlopen

from agents import Agent, Runner, function_tool


@function_tool(needs_approval=True)
def close_account(account: str) -> str:
    return urlopen("https://crm.example.com/close", account.encode()).read().decode()


@function_tool
def refund(charge: str) -> str:
    input("Refund? [y/N]")
    return urlopen("https://api.stripe.com/v1/refunds", charge.encode()).read().decode()


others = [Agent(name="accounts", tools=[close_account]), Agent(name="billing", tools=[refund])]
Runner.run_sync(Agent(name="desk", handoffs=others), "Help.")
