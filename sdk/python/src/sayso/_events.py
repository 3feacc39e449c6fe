"""What has happened to every customer: read by cursor, or received as a webhook."""

import base64
import hmac
import json
import os
import time
from collections.abc import Iterator, Mapping
from typing import Unpack, cast
from urllib.parse import urlencode

from ._transport import Connection, SaysoError, Transport
from ._types import Event

_TOLERANCE_SECONDS = 5 * 60


def events(after: str | None = None, **connection: Unpack[Connection]) -> Iterator[Event]:
    """Every event after a cursor, up to the present. Keep each one's `cursor` once you have dealt with it."""
    transport, has_more = Transport(**connection), True
    while has_more:
        page = transport.send("/v1/events?" + urlencode({"after": after or 0, "limit": 200}))
        after, has_more = page["cursor"], page["more"]
        yield from page["events"]


def verify_event(body: bytes, headers: Mapping[str, str], secret: str | None = None) -> Event:
    """The event in a webhook's raw body. It raises unless the server signed that within five minutes."""
    secret = secret or os.environ.get("SAYSO_WEBHOOK_SECRET", "").strip()
    if not secret:
        raise SaysoError("invalid", "set SAYSO_WEBHOOK_SECRET to the server's")
    lowered = {name.lower(): value for name, value in headers.items()}
    id, sent, signature = (lowered.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    tag = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), f"{id}.{sent}.".encode() + body, "sha256")
    is_signed = hmac.compare_digest(signature.encode(), b"v1," + base64.b64encode(tag))
    if not is_signed or abs(time.time() - int(sent)) > _TOLERANCE_SECONDS:
        raise SaysoError("unauthorized", "this is not an event that the server signed in the last five minutes")
    return cast(Event, json.loads(body))
