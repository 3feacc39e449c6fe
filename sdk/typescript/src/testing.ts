// The real gate on a scratch ledger, for an application's tests. It needs the binary and OpenSSH.

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { binary, startChild } from "./child.js";
import { type Consent, consentOf } from "./consent.js";
import { type Gate, type Options, connect } from "./index.js";

export interface TestKit {
  /** For `runUndos`, or a `connect` of your own. */
  connection: { server: string; token: string };
  /** Points code that reads the environment at this gate. */
  env: { SAYSO_SERVER: string; SAYSO_TOKEN: string; SAYSO_CONSENT_KEY: string };
  connect(options: Options): Gate;
  consentOf(owner: string, person?: { by?: string; timeZone?: string }): Consent;
  /** Ends the server, and removes its ledger. */
  close(): Promise<void>;
}

/** `capabilities` is the application's closed list: what its customers can grant. */
export async function testKit(...capabilities: [string, ...string[]]): Promise<TestKit> {
  const home = await mkdtemp(join(tmpdir(), "sayso-test-"));
  const remove = () => rm(home, { recursive: true, force: true });
  try {
    const [passphrase, signer, askpass] = [randomUUID(), join(home, "signer"), join(home, "askpass")];
    const { PATH } = process.env;
    const env = { PATH, HOME: home, SAYSO_HOME: home, SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: "force" };
    const run = async (program: string, ...words: string[]) => (await promisify(execFile)(program, words, { env })).stdout;
    await writeFile(askpass, `#!/bin/sh\necho ${passphrase}\n`, { mode: 0o700 });
    await run("ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", signer);
    await run(binary(), "init", "--key", signer);
    const key = (await run(binary(), "token", "consent", "tests", ...capabilities, "--yes")).trim();
    const { url: server, token, process: child } = await startChild(env);
    const exited = once(child, "exit");
    return {
      connection: { server, token },
      env: { SAYSO_SERVER: server, SAYSO_TOKEN: token, SAYSO_CONSENT_KEY: key },
      connect: (options) => connect({ ...options, server, token }),
      consentOf: (owner, person) => consentOf({ ...person, owner, server, key }),
      async close() {
        child.ref();
        child.stdin?.end();
        await exited;
        await remove();
      },
    };
  } catch (error) {
    await remove();
    throw error;
  }
}
