import { consult } from "./core.js";

function door(cwd) {
  const briefings = new Map();
  const call = (tool, session, id, input) => ({ cwd, session_id: session, tool_name: tool, tool_use_id: id, tool_input: input });
  return {
    async before(...tool) {
      const { deny, ask } = await consult("PreToolUse", call(...tool));
      if (deny ?? ask) throw new Error(deny ?? ask);
    },
    async after(output, tool, session, id, input) {
      const { briefing: news } = await consult("PostToolUse", { ...call(tool, session, id, input), tool_response: output });
      if (news) briefings.set(session, { briefing: `${(await briefings.get(session))?.briefing ?? ""}\n${news}` });
    },
    async briefing(session) {
      if (!briefings.has(session)) briefings.set(session, consult("SessionStart", { cwd, session_id: session }));
      return (await briefings.get(session)).briefing;
    },
  };
}

export default {
  id: "sayso",
  // Version 1.
  async server({ directory }) {
    const { before, after, briefing } = door(directory);
    return {
      "tool.execute.before": ({ tool, sessionID, callID }, { args }) => before(tool, sessionID, callID, args),
      "tool.execute.after": ({ tool, sessionID, callID, args }, result) => after(result?.output, tool, sessionID, callID, args),
      async "experimental.chat.system.transform"({ sessionID }, { system }) {
        const text = await briefing(sessionID);
        if (text) system.push(text);
      },
    };
  },
  // Version 2.
  async setup(context) {
    const { before, after, briefing } = door(context.location.directory);
    await context.tool.hook("execute.before", ({ tool, sessionID, id, input }) => before(tool, sessionID, id, input));
    await context.tool.hook("execute.after", async ({ tool, sessionID, id, input, result }) => {
      await after(result?.content, tool, sessionID, id, input);
    });
    await context.session.hook("context", async ({ sessionID, system }) => {
      const text = await briefing(sessionID);
      if (text) system.push({ type: "text", text });
    });
  },
};
