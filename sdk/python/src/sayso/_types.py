"""What an application declares, and what the server answers. Field names are the server's."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar
from uuid import UUID

T = TypeVar("T")
Items = Collection[str | int | UUID]


class Stakes(TypedDict, total=False):
    capability: str
    """What must be granted. The tool's name by default."""
    read: bool
    stakes: Literal["low", "high"]
    reversibility: Literal["easy", "hard"]


class Amount(TypedDict):
    value: NotRequired[float | Decimal | str]
    """In whole units, such as dollars."""
    each: NotRequired[Collection[float | Decimal | str]]
    """In place of `value`, one for each item, so that part of the batch can be approved."""
    unit: str


@dataclass(frozen=True)
class Approved:
    """A call that its owner has approved. If there are `items`, act on those alone."""

    owner: str
    job: str
    action: str
    items: list[Any] | None


class Declaration(Stakes, total=False):
    """What the application's code says of a tool. One that says nothing is high and hard."""

    items: Callable[[Any], Items]
    """The things that a call affects, from its arguments. Without this, limits count its longest list."""
    amount: Callable[[Any], Amount]
    """What a call moves, from its arguments. Limits with a `unit` add it up."""
    label: str | Callable[[Any], str]
    """What a call does, in words for the customer."""
    run: Callable[[Any, Approved], object]
    """Carries out an approved call for `run_approved`, given its arguments."""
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
    amount: Amount
    label: str
    """What it does, in words for the customer."""
    trace_id: str
    request_id: str
    chat: Literal["pause", "ask", "resume"] | None
    """For adapters: where the call stands in a conversation that can wait for its owner."""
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
    denied: bool = False
    """The owner has already said no to that question."""
    observed: dict[str, str] | None = None
    """Why it would have been held, by a server that only observes."""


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


@dataclass(frozen=True)
class Carried:
    owner: str
    question: str
    status: Literal["done", "failed", "skipped"]
    """`skipped` did not start. `failed` raised, and may have done some of it."""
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
    sentence: str
    """For the customer."""
    choices: list[Any]
    """The items of which some can be approved alone. It is empty if the call cannot be divided."""
    part: str | None
    """Once it has been divided, the question of the part that was wanted."""
    approved_by: str | None
    trace_id: str | None
    request_id: str | None


class Part(TypedDict):
    id: str
    item: str
    undoable: bool
    undo: Literal["requested", "claimed", "done", "failed"] | None
    stalled: bool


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
    stalled: bool
    """A worker took its undo and never reported. The owner can ask again."""
    would_hold: Literal["needs_consent", "over_limit"] | None
    parts: list[Part]
    """The items that can be undone one by one."""


class Notice(TypedDict):
    id: str
    job: str
    title: str
    details: Details | None
    created_at: int
    unusual: bool
    items: list[Item]
    sentence: str
    """For the customer."""
    trace_id: str | None
    request_id: str | None


class Limit(TypedDict):
    max: float
    per: Literal["grant", "run", "day", "week", "month"]
    unit: NotRequired[str]
    """With a unit, such as `USD`, it limits amounts and not the count."""


class CountedLimit(Limit):
    used: float
    left: float


class Grant(TypedDict):
    id: str
    job: str
    capabilities: list[str]
    sentence: str
    granted_by: str | None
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


class Event(TypedDict):
    """It holds the record that it is about, as that stands when it is read."""

    cursor: str
    type: str
    owner: str
    job: str
    at: int
    id: str
    message: str | None
    """What to mail the customer, or `None` if this is no news to them."""
    question: NotRequired[Question]
    notice: NotRequired[Notice]
    grant: NotRequired[Grant]
