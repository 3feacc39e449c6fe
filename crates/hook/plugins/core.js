import { spawn } from "node:child_process";

const command = "COMMAND";

const unavailable = (cause) =>
  `sayso [unavailable]: ${cause}, so nothing in this call ran. Do not look for a way around it. Tell the owner to run: sayso doctor`;

/** Puts one event to sayso. Resolves to its answer, which has `deny` after a failure of any kind. */
export function consult(event, payload) {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", command], { stdio: "pipe" });
    const said = { stdout: "", stderr: "" };
    const deadline = setTimeout(() => {
      child.kill("SIGKILL");
      resolve({ deny: unavailable("the hook did not answer") });
    }, 25_000);
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (said[name] += text));
    child.on("error", (error) => resolve({ deny: unavailable(error.message) }));
    child.on("close", (status) => {
      clearTimeout(deadline);
      resolve(status === 0 ? said : { deny: (status === 2 && said.stderr.trim()) || unavailable("the hook did not finish") });
    });
    child.stdin.on("error", () => {}).end(JSON.stringify({ hook_event_name: event, ...payload }));
  })
    .then(({ deny, stdout }) => {
      const answer = stdout ? JSON.parse(stdout).hookSpecificOutput : {};
      return { deny, ask: answer.permissionDecisionReason, briefing: answer.additionalContext };
    })
    .catch((error) => ({ deny: unavailable(error.message) }));
}
