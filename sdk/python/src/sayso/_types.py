"""What an application declares, and what the server answers. Field names are the server's."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar
from uuid import UUID

T = TypeVar("T")
Items = Collection[str | int | UUID]


class Stakes(TypedDict, total=False):
    capability: str
    """What must be granted. The tool's name by default."""
    read: bool
    stakes: Literal["low", "high"]
    reversibility: Literal["easy", "hard"]


class Declaration(Stakes, total=False):
    """What the application's code says of a tool. One that says nothing is high and hard."""

    items: Callable[[Any], Items]
    """The things that a call affects, from its arguments. Without this, limits count its longest list."""
    undo: Callable[[Any, str], object]
    """Takes an action back, given the `undo` that it returned and its owner."""


class Provenance(TypedDict, total=False):
    made_by_this_run: bool
    leaves_workspace: bool


class Details(Stakes, total=False):
    arguments: Any
    """Shown to the owner. An approval is for exactly these."""
    items: Items
    count: int
    provenance: Provenance
    key: str
    """Names the work, not the attempt. A key proceeds once."""


@dataclass(frozen=True, kw_only=True)
class _Answer:
    action: str | None = None
    code: str | None = None
    reason: str = ""
    message: str = ""
    """Why it did not run, written for a model."""
    question: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verdict(_Answer):
    status: Literal["proceed", "held", "refused", "duplicate", "unknown"]

    def __bool__(self) -> bool:
        return self.status == "proceed"


@dataclass(frozen=True, kw_only=True)
class Result(_Answer, Generic[T]):
    status: Literal["done", "held", "refused", "duplicate", "unknown"]
    value: T | None = None
    reported: bool = False
    """If false there is no undo, the key may be `unknown`, and the logger `sayso` says why."""

    def __bool__(self) -> bool:
        return self.status == "done"


@dataclass(frozen=True)
class Undone:
    owner: str
    action: str
    status: Literal["done", "failed"]
    error: Exception | None = None


class Question(TypedDict):
    id: str
    job: str
    state: Literal["open", "approved", "denied", "answered", "done", "failed", "lapsed", "withdrawn"]
    text: str
    default: str
    code: str | None
    tool: str | None
    action: str | None
    details: Details | None
    reply: str | None
    attempts: int
    created_at: int
    updated_at: int


class Item(TypedDict):
    id: str
    summary: str
    tool: str | None
    count: int
    grant: str | None
    question: str | None
    outcome: Literal["allowed", "done", "failed"]
    undoable: bool
    undo: Literal["requested", "claimed", "done", "failed"] | None


class Notice(TypedDict):
    id: str
    job: str
    title: str
    details: Details | None
    created_at: int
    unusual: bool
    items: list[Item]


class Limit(TypedDict):
    max: int
    per: Literal["grant", "run", "day", "week"]


class CountedLimit(Limit):
    used: int
    left: int


class Grant(TypedDict):
    id: str
    job: str
    capabilities: list[str]
    sentence: str
    expires: int
    limits: list[CountedLimit]


class Stop(TypedDict):
    id: str
    job: str | None
    target: str | None
    reason: str


class Standing(TypedDict):
    grants: list[Grant]
    stops: list[Stop]
