"""Requests to one server, with timeouts and a limited number of retries."""

import random
import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import orjson

from .._errors import InputError, SepnetError, TooLargeError

if TYPE_CHECKING:
    import httpx

_PASSING = frozenset({429, 502, 503, 504})
_FIRST_PAUSE = 0.25
_MAX_PAUSE = 8


@dataclass
class Connection:
    url: str
    api_key: str | None = field(repr=False)
    timeout: float
    retries: int

    def __getstate__(self) -> dict[str, Any]:
        """Another process opens its own sockets."""
        return {name: value for name, value in vars(self).items() if name != "_http"}

    def close(self) -> None:
        if http := vars(self).pop("_http", None):
            http.close()

    __del__ = close

    def ask(
        self,
        path: str,
        query: Mapping[str, Any],
        body: bytes | None = None,
        also_passing: Collection[int] = (),
    ) -> bytes:
        """With a body it is a POST. Every attempt has the same id, which a decision log shows."""
        import httpx

        method = "GET" if body is None else "POST"
        headers = {"X-Request-Id": uuid.uuid4().hex}
        for attempt in count():
            pause = min(_MAX_PAUSE, _FIRST_PAUSE * 2**attempt) * random.uniform(0.75, 1.25)
            try:
                answer = self._http.request(
                    method, path, params=query, content=body, headers=headers
                )
            except httpx.TransportError as fault:
                error = self._unreachable(fault, isinstance(fault, httpx.TimeoutException))
            else:
                if answer.is_success:
                    return answer.content
                error = _refusal(answer)
                if error.status not in _PASSING and error.status not in also_passing:
                    raise error
                pause = max(pause, _retry_after(answer))
            if attempt >= self.retries or pause > max(self.timeout, _MAX_PAUSE * 1.25):
                raise error
            time.sleep(pause)
        raise AssertionError

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        headers = {"Accept": "application/json"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        return httpx.Client(base_url=self.url, headers=headers, timeout=self.timeout)

    def _unreachable(self, fault: Exception, is_timeout: bool) -> SepnetError:
        server = self._http.base_url.copy_with(userinfo=b"")
        if is_timeout:
            error = SepnetError(f"{server} gave no answer in {self.timeout:g} s.", code="timeout")
        else:
            error = SepnetError(f"Cannot reach {server}: {fault}.", code="unreachable")
        error.status = 503
        return error


def _refusal(answer: "httpx.Response") -> SepnetError:
    """The error that a local model would raise."""
    status = answer.status_code
    kind = {413: TooLargeError, 422: InputError}.get(status, SepnetError)
    try:
        details = orjson.loads(answer.content)
        error = kind(details.pop("error"), **details)
    except (ValueError, KeyError, TypeError, AttributeError):  # a proxy's own page
        error = kind(f"The server answered {status} {answer.reason_phrase}.", code="http_error")
    error.status = status
    return error


def _retry_after(answer: "httpx.Response") -> float:
    """The header holds seconds, or a date."""
    text = answer.headers.get("Retry-After", "")
    with suppress(ValueError):
        return (
            float(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
        )
    return 0
