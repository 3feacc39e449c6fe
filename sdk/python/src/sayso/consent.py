"""The client for an application's own pages, where a customer says yes or no.

Workers must never import it, or hold its key.
"""

import hmac
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict, cast

from ._transport import SaysoError, Transport, owner_path
from ._types import Items, Limit, Notice, Question, Standing

try:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "signing consent needs the package `cryptography`; install sayso with its `consent` extra",
        name=error.name,
    ) from error


class Proposal(TypedDict):
    """A yes that is not yet signed. Show `sentence` to the customer."""

    sentence: str
    statement: str


class Terms(TypedDict):
    """As for `Consent.propose`."""

    job: str
    capability: str
    limits: NotRequired[Sequence[Limit]]
    seconds: NotRequired[int]
    job_label: NotRequired[str]
    label: NotRequired[str]


class Consent:
    def __init__(
        self,
        owner: str,
        *,
        key: str | None = None,
        server: str | None = None,
        timeout: float | None = None,
        private_network: bool | None = None,
        by: str | None = None,
        time_zone: str | None = None,
    ) -> None:
        """`key` is from `sayso token consent`, and is `SAYSO_CONSENT_KEY` by default.

        `by` is the person who is saying yes, where a team shares the owner, and is signed with each yes. `time_zone`,
        such as `Europe/Berlin`, is for the times in sentences.
        """
        self._person = {"by": by, "time_zone": time_zone}
        key = key or os.environ.get("SAYSO_CONSENT_KEY", "")
        parts = re.fullmatch(r"(sayso_consent_\w+)\.([0-9a-fA-F]{64})", key.strip())
        if not parts:
            raise SaysoError("invalid", "set SAYSO_CONSENT_KEY to what `sayso token consent` printed")
        self.owner = owner
        self._transport = Transport(server, parts[1], timeout, private_network)
        self._seed = bytes.fromhex(parts[2])
        self._key = Ed25519PrivateKey.from_private_bytes(self._seed)

    def propose(
        self,
        job: str,
        capability: str,
        *,
        limits: Sequence[Limit] = (),
        seconds: int | None = None,
        job_label: str | None = None,
        label: str | None = None,
    ) -> Proposal:
        """Stores nothing. Keep the proposal on your server until the customer agrees, for at most an hour.

        The customer reads "`job_label` may `label` without asking".
        """
        terms = {
            "job": job,
            "capability": capability,
            "limits": limits,
            "seconds": seconds,
            "job_label": job_label,
            "label": label,
            **self._person,
        }
        return cast(Proposal, self._post("statements", grant=terms))

    def sign(self, proposal: Proposal) -> str | None:
        """Returns the id of the grant, if it is one. It replaces the owner's last for that job and capability."""
        statement = proposal["statement"]
        signature = self._key.sign(f"sayso\n{statement}".encode()).hex()
        return cast(
            str | None,
            self._post("consents", statement=statement, signature=signature)["grant"],
        )

    def grant(
        self,
        job: str,
        capability: str,
        *,
        limits: Sequence[Limit] = (),
        seconds: int | None = None,
        job_label: str | None = None,
        label: str | None = None,
    ) -> str:
        """Proposes and signs at once, and returns the grant's id."""
        return cast(
            str,
            self.sign(self.propose(job, capability, limits=limits, seconds=seconds, job_label=job_label, label=label)),
        )

    def approve(self, *questions: str) -> None:
        """Each held action then proceeds once, when it is next tried or `run_approved` finds it."""
        self.sign(self._post("statements", approve={"questions": questions, **self._person}))

    def approve_part(self, question: str, items: Sequence[object]) -> str:
        """Approves these items of a held batch, and denies the rest. Returns the part's question, for `run_approved`."""
        part: Question = self._post("questions", question, "narrow", items=items)
        if part["state"] != "approved":
            self.approve(part["id"])
        return part["id"]

    def resume(self, job: str | None = None) -> None:
        self.sign(self._post("statements", resume={"job": job, "by": self._person["by"]}))

    def deny(self, question: str, reason: str | None = None) -> None:
        self._post("questions", question, "deny", reason=reason)

    def answer(self, question: str, text: str) -> None:
        self._post("questions", question, "answer", text=text)

    def stop(self, reason: str, *, job: str | None = None, target: str | None = None) -> None:
        self._post("stop", reason=reason, job=job, target=target)

    def revoke(self, grant: str) -> list[str]:
        return list(self._post("revoke", grant=grant)["revoked"])

    def revoke_all(self) -> list[str]:
        return list(self._post("revoke", all=True)["revoked"])

    def undo(self, id: str, items: Items | None = None) -> list[str]:
        """Asks for an action, a notice, or some `items` of a batch to be taken back, which `run_undos` does."""
        names = None if items is None else [str(item) for item in items]
        return list(self._post("undo", id=id, items=names)["requested"])

    def questions(
        self,
        *,
        job: str | None = None,
        state: Literal["open", "approved", "denied", "all"] = "open",
        limit: int | None = None,
    ) -> list[Question]:
        return list(self._get("questions", job=job, state=state, limit=limit)["questions"])

    def notices(self, *, job: str | None = None, limit: int | None = None) -> list[Notice]:
        return list(self._get("notices", job=job, limit=limit)["notices"])

    def standing(self, *, job: str | None = None, capability: str | None = None) -> Standing:
        return cast(Standing, self._get("grants", job=job, capability=capability))

    def export(self) -> dict[str, Any]:
        """All that is kept of this owner."""
        return dict(self._get("export"))

    def erase(self) -> None:
        """Erases all that is kept of this owner, for good."""
        self._transport.send(owner_path(self.owner), method="DELETE")

    def panel_script(self) -> str:
        """The script of `<sayso-panel>`. Serve it at the address whose POSTs you give to `panel`."""
        return str(self._transport.send("/panel.js"))

    def panel(self, request: Mapping[str, Any], offers: Sequence[Terms] = ()) -> dict[str, Any]:
        """Answers a POST from `<sayso-panel>`, with JSON. `offers` are the grants that this owner may agree to."""
        statement, id = str(request.get("statement", "")), str(request.get("id"))
        try:
            match request.get("do"):
                case "show":
                    return self._shown(offers, request.get("zone"))
                # Another site can send a request in the customer's name, but cannot read what the panel was shown.
                case _ if not hmac.compare_digest(ascii(request.get("seal")), ascii(self._seal(statement))):
                    raise SaysoError("forbidden", "this page is out of date; load it again")
                case "agree":
                    self.sign({"statement": statement, "sentence": ""})
                case "revoke":
                    self.revoke(id)
                case "approve" if request.get("items") is None:
                    self.approve(id)
                case "approve":
                    self.approve_part(id, request["items"])
                case "deny":
                    self.deny(id)
                case "undo":
                    self.undo(id)
                case _:
                    raise SaysoError("invalid", "the panel cannot do that")
        except SaysoError as error:
            # The rest are the operator's to read.
            if error.code not in ("invalid", "forbidden", "not_found", "conflict"):
                raise
            return {"error": str(error)}
        return {}

    def _shown(self, offers: Sequence[Terms], zone: object) -> dict[str, Any]:
        def offer(terms: Terms) -> dict[str, str]:
            grant = {**terms, **self._person}
            try:
                proposal = self._post("statements", grant=grant | {"time_zone": grant["time_zone"] or zone})
            except SaysoError:
                # A browser may know a zone that the server does not.
                proposal = self._post("statements", grant=grant)
            return {**proposal, "seal": self._seal(proposal["statement"])}

        return {
            "seal": self._seal(""),
            "open": self.questions(limit=500),
            "denied": self.questions(state="denied", limit=10),
            "notices": self.notices(),
            "grants": self.standing()["grants"],
            "offers": [offer(terms) for terms in offers],
        }

    def _seal(self, statement: str) -> str:
        sealed = f"sayso panel\n{self.owner}\n{statement}".encode(errors="replace")
        return hmac.new(self._seed, sealed, "sha256").hexdigest()

    def _get(self, listing: str, **fields: object) -> Any:
        return self._transport.send(owner_path(self.owner, listing, **fields))

    def _post(self, *path: str, **body: object) -> Any:
        return self._transport.send(owner_path(self.owner, *path), body)
