"""Requests to the server."""

import json
import os
import re
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, TypedDict
from urllib import request
from urllib.parse import quote, urlencode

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
    timeout: float


def owner_path(owner: str, *parts: str, **fields: object) -> str:
    # Anything else would need a guess at its text, and `None` would become an owner that many share.
    if not isinstance(owner, str):
        raise SaysoError(
            "invalid", f"the owner must be a str, not {type(owner).__name__}"
        )
    path = "/".join(quote(part, safe="") for part in (owner, *parts))
    query = urlencode(
        {name: value for name, value in fields.items() if value is not None}
    )
    return f"/v1/owners/{path}?{query}".removesuffix("?")


def _opener(url: str) -> request.OpenerDirector:
    """It follows no redirect, and only an encrypted request may pass through a proxy."""
    opener = request.OpenerDirector()
    if url.startswith("https:"):
        opener.add_handler(request.ProxyHandler())
        opener.add_handler(request.HTTPSHandler())
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.UnknownHandler())
    return opener


@dataclass(frozen=True)
class Transport:
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    timeout: float = 45

    def send(self, path: str, body: object = None) -> Any:
        """A POST if there is a body, else a GET."""
        try:
            url, token = self._locate()
            # The error for a bad header would quote the token.
            if re.search("[^!-~]", token):
                raise SaysoError(
                    "unauthorized", "the token has characters that no token has"
                )
            data = None if body is None else json.dumps(body, allow_nan=False).encode()
            headers = {
                "Authorization": f"Bearer {token}",
                "Content-Type": "application/json",
            }
            with _opener(url).open(
                request.Request(url + path, data, headers), timeout=self.timeout
            ) as response:
                status, text = response.status, response.read()
            if status == 200:
                return json.loads(text)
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
            return url.rstrip("/"), (
                self.token or os.environ.get("SAYSO_TOKEN", "")
            ).strip()
        child = shared_child()
        return child.url, self.token or child.token
