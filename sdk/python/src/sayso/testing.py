"""The real gate on a scratch ledger, for an application's tests. It needs the binary, OpenSSH and the `consent` extra."""

import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from ._child import Child, binary
from ._gate import Gate, Options
from .consent import Consent


@dataclass(frozen=True)
class Kit:
    server: str
    token: str
    consent_key: str

    @property
    def env(self) -> dict[str, str]:
        """Points code that reads the environment at this gate."""
        return {
            "SAYSO_SERVER": self.server,
            "SAYSO_TOKEN": self.token,
            "SAYSO_CONSENT_KEY": self.consent_key,
        }

    def connect(self, owner: str, job: str, **options: Unpack[Options]) -> Gate:
        options["server"], options["token"] = self.server, self.token
        return Gate(owner, job, **options)

    def consent_of(self, owner: str, *, by: str | None = None, time_zone: str | None = None) -> Consent:
        return Consent(owner, key=self.consent_key, server=self.server, by=by, time_zone=time_zone)


@contextmanager
def kit(capability: str, *more: str) -> Iterator[Kit]:
    """The capabilities are the application's closed list: what its customers can grant."""
    with TemporaryDirectory(prefix="sayso-test-") as home:
        passphrase, signer, askpass = (
            secrets.token_hex(),
            f"{home}/signer",
            Path(home, "askpass"),
        )
        askpass.write_text(f"#!/bin/sh\necho {passphrase}\n")
        askpass.chmod(0o700)
        env = {"PATH": os.environ["PATH"], "HOME": home, "SAYSO_HOME": home}
        env |= {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}

        def run(*words: str) -> str:
            done = subprocess.run(
                words,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            if done.returncode != 0:
                raise OSError(f"{words[0]} failed: {done.stderr}")
            return done.stdout.strip()

        run(
            "ssh-keygen",
            "-q",
            "-t",
            "ed25519",
            "-a",
            "1",
            "-N",
            passphrase,
            "-f",
            signer,
        )
        run(binary(), "init", "--key", signer)
        key = run(binary(), "token", "consent", "tests", capability, *more, "--yes")
        with closing(Child(env)) as child:
            yield Kit(child.url, child.token, key)
