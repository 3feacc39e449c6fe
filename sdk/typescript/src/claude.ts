// For the Claude Agent SDK: `hooks: hooks(gate)`.

import type { HookCallback, HookInput, Options } from "@anthropic-ai/claude-agent-sdk";
import { type Decide, type GateFor, answers, awaited, gateOf, parsed } from "./chat.js";
import { doneWith } from "./gate.js";

type Hooks = NonNullable<Options["hooks"]>;

const DECIDE_SECONDS = 3600;

/**
 * Checks every call, to built-in tools too. One that may proceed still meets the SDK's own permission rules.
 * With `decide`, the turn waits at a held call until that returns, and then the call is checked again.
 */
export function hooks(gates: GateFor<HookInput>, others: Hooks = {}, { decide }: { decide?: Decide } = {}): Hooks {
  const allowed = new Map<string, string>();
  const check: HookCallback = async (input) => {
    if (input.hook_event_name !== "PreToolUse") throw new Error("sayso's hook belongs under PreToolUse");
    const [gate, action] = [gateOf(gates, input), { tool: input.tool_name, arguments: input.tool_input }];
    let verdict = await gate.check({ ...action, chat: decide && "pause" });
    const question = awaited(verdict);
    if (question && decide) {
      await answers(gate, [await gate.question(question)], decide);
      verdict = await gate.check({ ...action, chat: "resume" });
    }
    if (verdict.status === "proceed") {
      if (verdict.action) allowed.set(`${input.session_id} ${input.tool_use_id}`, verdict.action);
      return {};
    }
    return {
      hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason: verdict.message },
    };
  };
  const report: HookCallback = async (input) => {
    const call = `${input.session_id} ${"tool_use_id" in input && input.tool_use_id}`;
    const action = allowed.get(call) ?? null;
    allowed.delete(call);
    if (input.hook_event_name === "PostToolUse") await gateOf(gates, input).report(action, doneWith(returned(input.tool_response)));
    return {};
  };
  return {
    ...others,
    PreToolUse: [...(others.PreToolUse ?? []), { hooks: [check], onFailure: "block", timeout: decide && DECIDE_SECONDS }],
    PostToolUse: [...(others.PostToolUse ?? []), { hooks: [report] }],
    PostToolUseFailure: [...(others.PostToolUseFailure ?? []), { hooks: [report] }],
  };
}

/** A tool's result is blocks of text, of which the first may be JSON. */
function returned(response: unknown): unknown {
  return parsed(Array.isArray(response) ? response[0]?.text : response);
}
