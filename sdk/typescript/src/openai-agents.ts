// For OpenAI Agents: `run(guard(gate, agent), input)`.

import type { Agent, FunctionTool, Handoff, RunContext, RunState, Tool, ToolInputGuardrailDefinition, ToolOutputGuardrailDefinition } from "@openai/agents";
import { getCurrentSpan } from "@openai/agents";
import { type AdapterOptions, type Decide, type GateFor, answers, checkOrPause, gateOf, parsed, withQuestions } from "./chat.js";
import { type Gate, doneWith } from "./gate.js";
import type { Question, Verdict } from "./types.js";

type AnyAgent = Agent<any, any>;

/** A call that was allowed. If it broke off, some of its work may have been done. */
interface UnderWay {
  action: string | null;
  /** `undefined` where an error would not be seen. */
  hasBrokenOff?: boolean;
}

/** What the SDK gives the model in place of a tool's error or timeout, unless the tool has words of its own. */
const BROKE_OFF = /^(An error occurred while running the tool|Tool '.*' timed out)/;

/** A tool's error function turns its error into an ordinary result. Only the current span is told, even with tracing off. */
function watch(action: string | null): UnderWay {
  const span = getCurrentSpan();
  if (!span) return { action };
  const [call, setError] = [{ action, hasBrokenOff: false }, span.setError.bind(span)];
  span.setError = (error) => {
    call.hasBrokenOff = true;
    setError(error);
  };
  return call;
}

/**
 * A copy of `agent` that checks every call: to its own tools, its MCP servers' and those of each agent that it hands
 * off to. The original is unchanged. A function for a gate is given the run's `context`.
 */
export function guard<A extends AnyAgent>(gate: GateFor, agent: A, { pause = false }: AdapterOptions = {}): A {
  return new Guard(gate, pause).agent(agent) as A;
}

function actionOf({ name, namespace, arguments: text }: { name: string; namespace?: string; arguments: string }) {
  return { tool: namespace ? `${namespace}.${name}` : name, arguments: parsed(text) };
}

function waiting(gate: Gate, state: RunState<any, any>) {
  const calls = state.getInterruptions().flatMap((item) => (item.rawItem.type === "function_call" ? [{ item, action: actionOf(item.rawItem) }] : []));
  return withQuestions(gate, calls);
}

/** What a run waits for. Show each `sentence`. */
export async function paused(gate: Gate, state: RunState<any, any>): Promise<Question[]> {
  return (await waiting(gate, state)).map(({ question }) => question);
}

/** The state with which the same turn goes on, or `undefined` while a question is open. */
export async function resume<State extends RunState<any, any>>(gate: Gate, state: State, decide?: Decide): Promise<State | undefined> {
  const calls = await waiting(gate, state);
  const given = await answers(gate, calls.map(({ question }) => question), decide);
  given?.forEach(({ approved, reason }, at) => (approved ? state.approve(calls[at]!.item) : state.reject(calls[at]!.item, { message: reason })));
  return given && state;
}

class Guard {
  /** Each original's guarded copy. A copy is its own, so nothing is checked twice. */
  readonly #copies = new WeakMap<object, object>();
  /** In each run, by the call's id: verdicts that its guardrail has yet to use, and actions that are under way. */
  readonly #runs = new WeakMap<object, { verdicts: Map<string, Verdict>; actions: Map<string, UnderWay> }>();

  constructor(
    private readonly gates: GateFor,
    private readonly pause: boolean,
  ) {}

  agent(original: AnyAgent): AnyAgent {
    return (this.#copies.get(original) as AnyAgent | undefined) ?? this.#fit(this.#remember(original, original.clone({})));
  }

  #fit(copy: AnyAgent): AnyAgent {
    const { clone, getAllTools, getEnabledHandoffs } = Object.getPrototypeOf(copy) as AnyAgent;
    const guardHandoffs = () => {
      copy.handoffs = copy.handoffs.map((next) => ("onInvokeHandoff" in next ? this.#handoff(next) : this.agent(next)));
    };
    // The runner asks for these on every turn, so whatever is added later is covered.
    copy.getAllTools = async (...given) => (await getAllTools.apply(copy, given)).map((tool) => this.#tool(tool, given[0]));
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

  #tool(tool: Tool<any>, run?: RunContext<any>): Tool<any> {
    if (this.#copies.has(tool)) return this.#copies.get(tool) as Tool<any>;
    if (tool.type === "function") {
      const inputGuardrails = [...(tool.inputGuardrails ?? []), this.#check];
      const outputGuardrails = [this.#report, ...(tool.outputGuardrails ?? [])];
      const timeoutErrorFunction: typeof tool.timeoutErrorFunction =
        tool.timeoutErrorFunction &&
        ((run, error, details) => {
          this.#of(run).actions.delete(details?.toolCall?.callId ?? "");
          return tool.timeoutErrorFunction!(run, error, details);
        });
      return this.#remember(tool, { ...tool, ...(this.pause && this.#pausing(tool)), inputGuardrails, outputGuardrails, timeoutErrorFunction });
    }
    if (gateOf(this.gates, run?.context).declarationOf(tool.name).read) return tool;
    throw new Error(`sayso cannot check calls to ${tool.name}; make it a function tool, or declare it as a read`);
  }

  #pausing(tool: FunctionTool<any, any, any>): Pick<FunctionTool<any, any, any>, "invoke" | "needsApproval"> {
    return {
      // With an `invoke` that it does not know, the SDK asks about the arguments as the model wrote them, as a pause keeps them.
      invoke: (...given) => tool.invoke(...given),
      needsApproval: async (run, input, id = "") => {
        const action = { tool: qualifiedName(tool), arguments: input };
        const verdict = await checkOrPause(gateOf(this.gates, run.context), action, await tool.needsApproval(run, input, id));
        if (verdict) this.#of(run).verdicts.set(id, verdict);
        else this.#of(run).verdicts.delete(id);
        return !verdict;
      },
    };
  }

  #of(run: object) {
    if (!this.#runs.has(run)) this.#runs.set(run, { verdicts: new Map(), actions: new Map() });
    return this.#runs.get(run)!;
  }

  readonly #check: ToolInputGuardrailDefinition<any> = {
    type: "tool_input",
    name: "sayso",
    run: async ({ context, toolCall }) => {
      const [{ verdicts, actions }, chat] = [this.#of(context), this.pause ? ("resume" as const) : undefined];
      const verdict = verdicts.get(toolCall.callId) ?? (await gateOf(this.gates, context.context).check({ ...actionOf(toolCall), chat }));
      verdicts.delete(toolCall.callId);
      if (verdict.status !== "proceed") return { behavior: { type: "rejectContent", message: verdict.message } };
      actions.set(toolCall.callId, watch(verdict.action));
      return { behavior: { type: "allow" } };
    },
  };

  readonly #report: ToolOutputGuardrailDefinition<any> = {
    type: "tool_output",
    name: "sayso",
    run: async ({ context, toolCall, output }) => {
      const { action = null, hasBrokenOff } = this.#of(context).actions.get(toolCall.callId) ?? {};
      const mayBeError = typeof output === "string" && (hasBrokenOff === undefined || BROKE_OFF.test(output));
      if (!hasBrokenOff && !mayBeError) await gateOf(this.gates, context.context).report(action, doneWith(output));
      return { behavior: { type: "allow" } };
    },
  };

  #remember<T extends object>(original: object, copy: T): T {
    this.#copies.set(original, copy).set(copy, copy);
    return copy;
  }
}

/** The SDK keeps a tool's namespace under a symbol that it does not export. */
function qualifiedName(tool: { name: string }): string {
  const key = Object.getOwnPropertySymbols(tool).find(({ description }) => description === "functionToolNamespace");
  return key ? `${Reflect.get(tool, key)}.${tool.name}` : tool.name;
}
