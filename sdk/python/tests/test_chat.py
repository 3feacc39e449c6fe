"""Each real SDK, with one agent for every owner: a held call pauses, and the same turn goes on once it is answered."""

import asyncio
import unittest

import agents
import pydantic_ai
import test_adapters
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from pydantic_ai.models.test import TestModel
from sayso import langchain, langgraph, openai_agents, testing
from sayso import pydantic_ai as for_pydantic

ran = test_adapters.ran
CALL = {"name": "wipe", "args": {"id": 7}, "id": "1"}


def wipe(id: int, soft: bool = True) -> dict[str, int]:
    """Deletes a record."""
    ran.append("wipe")
    return {"undo": id}


def mail() -> str:
    """Sends a message."""
    ran.append("mail")
    return "sent"


class ChatTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.kit = cls.enterClassContext(testing.kit("wipe", "mail"))

    def gate(self, owner):
        return self.kit.connect(owner, "chat", declared={"mcp__app__look": {"read": True}})

    def runs_once_after_a_yes(self, chat, undoable=True):
        """`chat` returns what the model was told."""
        consent, refuser = self.kit.consent_of(self.id()), self.kit.consent_of(f"{self.id()} no")
        ran.clear()
        told = asyncio.run(chat(refuser.owner, lambda question: refuser.deny(question["id"], "not today")))
        self.assertIn("not today", str(told))
        self.assertIn("not today", str(asyncio.run(chat(refuser.owner, self.fail))))
        self.assertEqual([ran.count("wipe"), refuser.questions()], [0, []])
        asyncio.run(chat(self.id(), lambda question: consent.approve(question["id"])))
        self.assertEqual(ran.count("wipe"), 1)
        items = [item for notice in consent.notices() for item in notice["items"] if "wipe" in item["tool"]]
        self.assertEqual([(item["outcome"], item["undoable"]) for item in items], [("done", undoable)])
        self.assertEqual(consent.questions(), [])

    def with_pydantic_ai(self, tool):
        agent = pydantic_ai.Agent(
            TestModel(),
            tools=[tool],
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[for_pydantic.SaysoCapability(self.gate, pause=True)],
        )

        async def chat(owner, decide):
            first = await agent.run("go", deps=owner)
            if isinstance(first.output, str):
                return first.all_messages()
            self.assertEqual(len(await for_pydantic.paused(self.gate(owner), first.output)), 1)
            if decide != self.fail:
                self.assertIsNone(await for_pydantic.resume(self.gate(owner), first.output))
            results = await for_pydantic.resume(self.gate(owner), first.output, decide)
            second = await agent.run(message_history=first.all_messages(), deferred_tool_results=results, deps=owner)
            return second.all_messages()

        self.runs_once_after_a_yes(chat)

    def test_pydantic_ai(self):
        self.with_pydantic_ai(wipe)

    def test_pydantic_ai_with_a_tool_that_also_requires_approval(self):
        self.with_pydantic_ai(pydantic_ai.Tool(wipe, requires_approval=True))

    def test_openai_agents(self):
        async def chat(owner, decide):
            model = ScriptedModel([[function_call("wipe", {"id": 7}, call_id="1")], [assistant_message("over")]])
            agent = agents.Agent(name="a", model=model, tools=[agents.function_tool(wipe)])
            agent = openai_agents.guard(self.gate, agent, pause=True)
            first = await agents.Runner.run(agent, "go", context=owner)
            if decide == self.fail:
                return first.to_input_list()
            stored = first.to_state()
            self.assertEqual(len(await openai_agents.paused(self.gate(owner), stored)), 1)
            state = await openai_agents.resume(self.gate(owner), stored, decide)
            return (await agents.Runner.run(agent, state)).to_input_list()

        self.runs_once_after_a_yes(chat)

    async def with_graph(self, graph, owner, decide):
        options = {"config": {"configurable": {"thread_id": "1"}}, "context": owner}
        first = graph.invoke({"messages": ["go"]}, **options)
        if decide == self.fail:
            return first["messages"]
        self.assertEqual(len(langgraph.paused(first)), 1)
        return await graph.ainvoke(await langgraph.resume(self.gate(owner), first, decide), **options)

    def test_langchain(self):
        def chat(owner, decide):
            model = test_adapters.ChatModel(messages=iter([AIMessage("", tool_calls=[CALL]), AIMessage("over")]))
            middleware = [langchain.SaysoMiddleware(self.gate, pause=True)]
            agent = create_agent(model, [wipe], middleware=middleware, checkpointer=InMemorySaver())
            return self.with_graph(agent, owner, decide)

        self.runs_once_after_a_yes(chat)

    def test_langgraph_makes_a_call_beside_the_held_one_only_once(self):
        def chat(owner, decide):
            asking = {"messages": [AIMessage("", tool_calls=[{"name": "mail", "args": {}, "id": "0"}, CALL])]}
            graph = StateGraph(MessagesState).add_node("model", lambda _: asking).set_entry_point("model")
            graph.add_node("tools", langgraph.tool_node(self.gate, [wipe, mail], pause=True)).add_edge("model", "tools")
            return self.with_graph(graph.compile(InMemorySaver()), owner, decide)

        for owner in (self.id(), f"{self.id()} no"):
            self.kit.consent_of(owner).grant("chat", "mail")
        self.runs_once_after_a_yes(chat)
        self.assertEqual(ran.count("mail"), 3)

    def test_claude_agent_sdk(self):
        def chat(owner, decide):
            return test_adapters.run_claude(lambda _: self.gate(owner), decide=decide)

        self.runs_once_after_a_yes(chat, undoable=False)
