"""Pydantic AI on chat completions, with a tool that needs an order that exists."""

from urllib.request import urlopen

from pydantic_ai import Agent

agent = Agent("openai-chat:gpt-5")


@agent.tool_plain
def refund(order: str, reason: str) -> str:
    if order != "A-1":
        return "There is no such order."
    return urlopen("https://api.stripe.com/v1/refunds", reason.encode()).read().decode()


agent.run_sync("Help.")
