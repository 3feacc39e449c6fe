// For the Claude Agent SDK: `hooks: hooks(gate)`.

import type { HookCallback, Options } from "@anthropic-ai/claude-agent-sdk";
import type { Gate } from "./index.js";

type Hooks = NonNullable<Options["hooks"]>;

/** Checks every call, to built-in tools too. One that may proceed still meets the SDK's own permission rules. */
export function hooks(gate: Gate, others: Hooks = {}): Hooks {
  const check: HookCallback = async (input) => {
    if (input.hook_event_name !== "PreToolUse") throw new Error("sayso's hook belongs under PreToolUse");
    const verdict = await gate.check({ tool: input.tool_name, arguments: input.tool_input });
    if (verdict.status === "proceed") return {};
    return {
      hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason: verdict.message },
    };
  };
  return { ...others, PreToolUse: [...(others.PreToolUse ?? []), { hooks: [check], onFailure: "block" }] };
}
