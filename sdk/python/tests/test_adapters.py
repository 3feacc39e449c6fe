"""Each real SDK, with a model that calls `look`, which is declared as a read, and `wipe`, which is only registered."""

import asyncio
import json
import os
import subprocess
import unittest

import agents
import claude_agent_sdk as claude
import pydantic_ai
import sayso
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel
from sayso import testing
from sayso.claude import hooks
from sayso.langchain import SaysoMiddleware
from sayso.openai_agents import guard
from sayso.pydantic_ai import SaysoCapability

NAMES = ["look", "wipe"]
ran = []
agents.set_tracing_disabled(True)


def look() -> str:
    """Lists the records."""
    ran.append("look")
    return "three"


def wipe() -> str:
    """Deletes the records."""
    ran.append("wipe")
    return "gone"


class ChatModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def langchain_agent(gate):
    calls = [AIMessage("", tool_calls=[{"name": name, "args": {}, "id": name}]) for name in NAMES]
    model = ChatModel(messages=iter([*calls, AIMessage("done")]))
    return create_agent(model, [look, wipe], middleware=[SaysoMiddleware(gate)])


def scripted(names):
    return ScriptedModel(
        [
            *([function_call(name, {}, call_id=name)] for name in names),
            [assistant_message("done")],
        ]
    )


async def run_claude(gate, **options):
    def tool(function):
        async def call(_):
            return {"content": [{"type": "text", "text": function()}]}

        return claude.tool(function.__name__, function.__doc__, {})(call)

    script = json.dumps([{"name": f"mcp__app__{name}", "args": {}} for name in NAMES])
    model = await asyncio.create_subprocess_exec(
        "node",
        os.environ["SCRIPTED_MODEL"],
        script,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    guarding = hooks(gate, **options)
    options = claude.ClaudeAgentOptions(
        env={
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": (await model.stdout.readline()).decode().strip(),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": os.environ["TMPDIR"],
        },
        mcp_servers={"app": claude.create_sdk_mcp_server("app", tools=[tool(look), tool(wipe)])},
        allowed_tools=["mcp__app"],
        hooks=guarding,
    )
    try:
        async with claude.ClaudeSDKClient(options) as client:
            await client.query("go")
            return [message async for message in client.receive_response()]
    finally:
        await model.communicate(b"")


class AdapterTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.kit = cls.enterClassContext(testing.kit("wipe", "mcp__app__wipe"))

    def wipes_only_with_consent(self, run, prefix=""):
        """`run` returns what the model was told."""
        gate = self.kit.connect(self.id(), "work", declared={f"{prefix}look": {"read": True}})
        ran.clear()
        self.assertIn("sayso [needs_consent]", str(run(gate)))
        self.assertEqual(ran, ["look"])

        self.kit.consent_of(self.id()).grant("work", f"{prefix}wipe", limits=[{"max": 1, "per": "grant"}])
        ran.clear()
        run(gate)
        self.assertCountEqual(ran, NAMES)

        ran.clear()
        failing = sayso.connect(self.id(), "work", server=self.kit.server, token="wrong")
        self.assertIn("sayso [unavailable]", str(run(failing)))
        self.assertEqual(ran, [])

    def test_langchain(self):
        self.wipes_only_with_consent(lambda gate: langchain_agent(gate).invoke({"messages": ["go"]}))

    def test_langchain_async(self):
        self.wipes_only_with_consent(lambda gate: asyncio.run(langchain_agent(gate).ainvoke({"messages": ["go"]})))

    def test_pydantic_ai(self):
        def run(gate):
            agent = pydantic_ai.Agent(TestModel(), tools=[look, wipe], capabilities=[SaysoCapability(gate)])
            return agent.run_sync("go").output

        self.wipes_only_with_consent(run)

    def test_pydantic_ai_checks_an_output_function(self):
        gate = self.kit.connect(self.id(), "work")
        agent = pydantic_ai.Agent(TestModel(), output_type=wipe, capabilities=[SaysoCapability(gate)])
        ran.clear()
        self.assertRaises(pydantic_ai.UnexpectedModelBehavior, agent.run_sync, "go")
        self.assertEqual(ran, [])
        self.kit.consent_of(self.id()).grant("work", "wipe")
        self.assertEqual(agent.run_sync("go").output, "gone")

    def test_a_tool_that_the_provider_runs_must_be_declared_as_a_read(self):
        def langchain(gate):
            model = ChatModel(messages=iter([AIMessage("done")]))
            tools = [{"type": "code_execution"}]
            agent = create_agent(model, tools, middleware=[SaysoMiddleware(gate)])
            agent.invoke({"messages": ["go"]})

        def pydantic(gate):
            native = NativeTool(pydantic_ai.CodeExecutionTool())
            done = pydantic_ai.ModelResponse([pydantic_ai.TextPart("done")])
            model = FunctionModel(lambda *_: done)
            agent = pydantic_ai.Agent(model, capabilities=[native, SaysoCapability(gate)])
            agent.run_sync("go")

        for run in (langchain, pydantic):
            with self.assertRaisesRegex(sayso.SaysoError, "calls to code_execution"):
                run(self.kit.connect("a", "work"))
            declared = {"code_execution": {"read": True}}
            run(self.kit.connect("a", "work", declared=declared))

    def test_claude_agent_sdk(self):
        self.wipes_only_with_consent(lambda gate: asyncio.run(run_claude(gate)), "mcp__app__")

    def test_openai_agents_with_a_tool_added_later(self):
        def run(gate):
            agent = guard(
                gate,
                agents.Agent(name="a", model=scripted(NAMES), tools=[agents.function_tool(look)]),
            ).clone()
            agent.tools.append(agents.function_tool(wipe))
            return asyncio.run(agents.Runner.run(agent, "go")).to_input_list()

        self.wipes_only_with_consent(run)

    def test_openai_agents_behind_two_handoffs(self):
        def run(gate):
            model = scripted(["transfer_to_b", "transfer_to_c", *NAMES])
            c = agents.Agent(
                name="c",
                model=model,
                tools=[agents.function_tool(look), agents.function_tool(wipe)],
            )
            a = agents.Agent(
                name="a",
                model=model,
                handoffs=[agents.Agent(name="b", model=model, handoffs=[agents.handoff(c)])],
            )
            c.handoffs.append(a)
            return asyncio.run(agents.Runner.run(guard(gate, a), "go")).to_input_list()

        self.wipes_only_with_consent(run)

    def test_openai_agents_stops_at_a_tool_that_cannot_be_checked(self):
        agent = agents.Agent(
            name="a",
            model=scripted([]),
            tools=[agents.LocalShellTool(executor=self.fail)],
        )
        with self.assertRaisesRegex(sayso.SaysoError, "cannot check calls to local_shell"):
            asyncio.run(agents.Runner.run(guard(self.kit.connect("shell", "work"), agent), "go"))

    def test_openai_agents_does_not_report_a_failure_that_a_tool_words_for_itself(self):
        consent = self.kit.consent_of(self.id())
        consent.grant("work", "wipe")

        async def breaks():
            raise OSError

        async def hangs():
            await asyncio.Event().wait()

        def outcome(work, pause, **settings):
            tool = agents.function_tool(work, name_override="wipe", failure_error_function=lambda *_: "No.", **settings)
            agent = agents.Agent(name="a", model=scripted(["wipe"]), tools=[tool])
            asyncio.run(agents.Runner.run(guard(self.kit.connect(self.id(), "work"), agent, pause=pause), "go"))
            return consent.notices()[0]["items"][0]["outcome"]

        for pause in (False, True):
            late = outcome(hangs, pause, timeout=0.01, timeout_error_function=lambda *_: "Late.")
            self.assertEqual([outcome(breaks, pause), late, outcome(wipe, pause)], ["allowed", "allowed", "done"])
