import { consult } from "./core.js";

const session = (context) => ({ cwd: context.cwd, session_id: context.sessionManager.getSessionId() });

const call = ({ toolName, toolCallId, input }, context) => ({
  ...session(context),
  permission_mode: context.hasUI ? "default" : "headless",
  tool_name: toolName,
  tool_use_id: toolCallId,
  tool_input: input,
});

export default function (pi) {
  let briefing;
  pi.on("session_start", async (_, context) => {
    ({ briefing } = await consult("SessionStart", session(context)));
  });
  pi.on("before_agent_start", ({ systemPrompt }) => (briefing ? { systemPrompt: `${systemPrompt}\n\n${briefing}` } : undefined));
  pi.on("tool_call", async (event, context) => {
    const { deny, ask } = await consult("PreToolUse", call(event, context));
    const reason = deny ?? (ask && !(await context.ui.confirm("Allow this once?", ask)) && ask);
    return reason ? { block: true, reason } : undefined;
  });
  pi.on("tool_result", async (event, context) => {
    const name = event.isError ? "PostToolUseFailure" : "PostToolUse";
    const { briefing: news } = await consult(name, { ...call(event, context), tool_response: event.content });
    return news ? { content: [...event.content, { type: "text", text: news }] } : undefined;
  });
}
