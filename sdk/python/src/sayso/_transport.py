"""Requests to the server."""

import functools
import json
import os
import re
import ssl
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from http.client import HTTPException
from pathlib import PurePath
from typing import Any, TypedDict
from urllib import request
from urllib.parse import quote, urlencode
from uuid import UUID

from ._child import shared_child


class SaysoError(Exception):
    """The server could not be reached, or turned the request away."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Connection(TypedDict, total=False):
    server: str | None
    """`SAYSO_SERVER` by default. With neither, the binary is started as a child."""
    token: str | None
    """`SAYSO_TOKEN` by default."""
    timeout: float | None
    """In seconds. By default 5 for a check that needs no consent, 10 for a look-up, and else 45."""
    private_network: bool | None
    """Allows `http://` to another machine. `SAYSO_PRIVATE_NETWORK=1` does too."""


def owner_path(owner: str, *parts: str, **fields: object) -> str:
    # Anything else would need a guess at its text, and `None` would become an owner that many share.
    if not isinstance(owner, str):
        raise SaysoError("invalid", f"the owner must be a str, not {type(owner).__name__}")
    path = "/".join(quote(part, safe="") for part in (owner, *parts))
    query = urlencode({name: value for name, value in fields.items() if value is not None})
    return f"/v1/owners/{path}?{query}".removesuffix("?")


def _plain(value: Any) -> object:
    """The usual values that JSON has no form for."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal | PurePath):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        # An approval is for exactly these arguments, and a set's order differs between processes.
        return sorted(value, key=repr)
    if isinstance(value, Collection) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it holds a value of the type {type(value).__name__}")


def _encode(body: object) -> bytes:
    try:
        return json.dumps(body, allow_nan=False, default=_plain).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise SaysoError("invalid", f"it cannot be sent as JSON ({error})") from error


def is_safe_address(url: str) -> bool:
    """Whoever could read the token could also forge a `proceed`."""
    near = r"http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)"
    return url.startswith("https://") or re.match(near, url) is not None


@functools.cache
def _tls(*roots: str | None) -> ssl.SSLContext:
    """Loading the roots takes longer than many checks. `roots` are the variables that say where they are."""
    return ssl.create_default_context()


def _opener(url: str) -> request.OpenerDirector:
    """It follows no redirect, and only an encrypted request may pass through a proxy."""
    opener = request.OpenerDirector()
    if url.startswith("https:"):
        opener.add_handler(request.ProxyHandler())
        opener.add_handler(request.HTTPSHandler(context=_tls(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.UnknownHandler())
    return opener


@dataclass(frozen=True)
class Transport:
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    timeout: float | None = None
    private_network: bool | None = None

    def send(self, path: str, body: object = None, *, method: str | None = None, patience: float | None = None) -> Any:
        """A POST if there is a body, else a GET. Only the API's own paths give JSON."""
        timeout = self.timeout or patience or (10 if body is None and method is None else 45)
        try:
            url, token = self._locate()
            # The error for a bad header would quote the token.
            if re.search("[^!-~]", token):
                raise SaysoError("unauthorized", "the token has characters that no token has")
            data = None if body is None else _encode(body)
            headers = {
                "Authorization": f"Bearer {token}",
                "Content-Type": "application/json",
            }
            with _opener(url).open(
                request.Request(url + path, data, headers, method=method), timeout=timeout
            ) as response:
                status, text = response.status, response.read()
            if status == 200:
                return json.loads(text) if path.startswith("/v1/") else text.decode()
        except (OSError, HTTPException, TypeError, ValueError) as error:
            raise SaysoError("unavailable", str(error)) from error
        try:
            refusal = json.loads(text)["error"]
            code, message = refusal["code"], refusal["message"]
        except (KeyError, TypeError, ValueError):
            code, message = "unavailable", f"HTTP {status}"
        raise SaysoError(code, message)

    def _locate(self) -> tuple[str, str]:
        if url := self.server or os.environ.get("SAYSO_SERVER"):
            is_private = self.private_network
            if is_private is None:
                is_private = os.environ.get("SAYSO_PRIVATE_NETWORK", "").strip() == "1"
            if not (is_safe_address(url) or (is_private and url.startswith("http://"))):
                raise ValueError(
                    "the server must start with https://, or with http:// for this machine alone, "
                    "unless SAYSO_PRIVATE_NETWORK=1"
                )
            return url.rstrip("/"), (self.token or os.environ.get("SAYSO_TOKEN", "")).strip()
        # A private ledger would have none of the owners' grants, and nobody would see its questions.
        if os.environ.get("SAYSO_TOKEN", "").strip() or (self.token and not self.token.startswith("sayso_consent_")):
            raise ValueError("there is a token and no server; set SAYSO_SERVER, or leave the token out")
        child = shared_child()
        return child.url, self.token or child.token
