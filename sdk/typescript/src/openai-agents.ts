// For OpenAI Agents: `run(guard(gate, agent), input)`.

import type { Agent, Handoff, Tool, ToolInputGuardrailDefinition } from "@openai/agents";
import type { Gate } from "./index.js";

type AnyAgent = Agent<any, any>;

/**
 * A copy of `agent` that checks every call: to its own tools, its MCP servers' and those of each agent that it hands
 * off to. The original is unchanged, so that one agent can serve many owners.
 */
export function guard<A extends AnyAgent>(gate: Gate, agent: A): A {
  return new Guard(gate).agent(agent) as A;
}

class Guard {
  /** Each original's guarded copy. A copy is its own, so nothing is checked twice. */
  readonly #copies = new WeakMap<object, object>();

  constructor(private readonly gate: Gate) {}

  agent(original: AnyAgent): AnyAgent {
    return (this.#copies.get(original) as AnyAgent | undefined) ?? this.#fit(this.#remember(original, original.clone({})));
  }

  #fit(copy: AnyAgent): AnyAgent {
    const { clone, getAllTools, getEnabledHandoffs } = Object.getPrototypeOf(copy) as AnyAgent;
    const guardHandoffs = () => {
      copy.handoffs = copy.handoffs.map((next) => ("onInvokeHandoff" in next ? this.#handoff(next) : this.agent(next)));
    };
    // The runner asks for these on every turn, so whatever is added later is covered.
    copy.getAllTools = async (...given) => (await getAllTools.apply(copy, given)).map((tool) => this.#tool(tool));
    copy.getEnabledHandoffs = (context) => {
      guardHandoffs();
      return getEnabledHandoffs.call(copy, context);
    };
    copy.clone = (changes) => this.agent(clone.call(copy, changes));
    // A run that is resumed finds its agents through this list.
    guardHandoffs();
    return copy;
  }

  #handoff(original: Handoff<any, any>): Handoff<any, any> {
    if (this.#copies.has(original)) return this.#copies.get(original) as Handoff<any, any>;
    const onInvokeHandoff: Handoff<any, any>["onInvokeHandoff"] = async (...given) =>
      this.agent(await original.onInvokeHandoff(...given));
    const copy = this.#remember(original, original.clone({ onInvokeHandoff }));
    copy.agent = this.agent(original.agent);
    return copy;
  }

  #tool(tool: Tool<any>): Tool<any> {
    if (this.#copies.has(tool)) return this.#copies.get(tool) as Tool<any>;
    if (tool.type === "function") {
      return this.#remember(tool, { ...tool, inputGuardrails: [...(tool.inputGuardrails ?? []), this.#guardrail] });
    }
    if (this.gate.declarationOf(tool.name).read) return tool;
    throw new Error(`sayso cannot check calls to ${tool.name}; make it a function tool, or declare it as a read`);
  }

  readonly #guardrail: ToolInputGuardrailDefinition<any> = {
    type: "tool_input",
    name: "sayso",
    run: async ({ toolCall: { name, namespace, arguments: text } }) => {
      const verdict = await this.gate.check({ tool: namespace ? `${namespace}.${name}` : name, arguments: parsed(text) });
      return { behavior: verdict.status === "proceed" ? { type: "allow" } : { type: "rejectContent", message: verdict.message } };
    },
  };

  #remember<T extends object>(original: object, copy: T): T {
    this.#copies.set(original, copy).set(copy, copy);
    return copy;
  }
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
