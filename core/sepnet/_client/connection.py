"""Requests to one server, with timeouts and a limited number of retries."""

import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx
import orjson
from httpx_retries import Retry, RetryTransport

from .._errors import InputError, SepnetError, TooLargeError

_PASSING = frozenset({429, 502, 503, 504})
_FIRST_PAUSE = 0.25
_MAX_PAUSE = 8
_JITTER = 0.25


class _Retry(Retry):
    """When to try again: after a growing pause, and never before `Retry-After`.

    The library alone would cut a long `Retry-After` short, and let a short one stop the growth.
    """

    def sleep(self, response: httpx.Response | Exception) -> None:
        asked = 0.0
        if isinstance(response, httpx.Response):
            with suppress(ValueError):
                asked = self.parse_retry_after(response.headers.get("Retry-After", ""))
            if asked > self.max_backoff_wait:
                raise _refusal(response)
        time.sleep(max(asked, min(self.backoff_strategy(), _MAX_PAUSE)))


@dataclass
class _Attempt(httpx.BaseTransport):
    """One try, through a whole client.

    A plain transport would ignore the environment's proxies, and leave the body to be read after
    the retries.
    """

    client: httpx.Client

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self.client.send(request)


@dataclass
class Connection:
    """The way to one server. It opens its sockets when they are first needed."""

    url: str
    api_key: str | None = field(repr=False)
    timeout: float
    retries: int

    def __getstate__(self) -> dict[str, Any]:
        """The settings alone, since another process opens its own sockets."""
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
        request_id: str = "",
    ) -> bytes:
        """The body of the answer to a GET, or to a POST of `body`.

        Every attempt has the same id, which a decision log shows.
        """
        method = "GET" if body is None else "POST"
        headers = {"X-Request-Id": request_id or uuid.uuid4().hex}
        request = self._http.build_request(
            method, path, params=query, content=body, headers=headers
        )
        retry = _Retry(
            total=max(0, self.retries),
            allowed_methods=[method],
            status_forcelist=_PASSING.union(also_passing),
            retry_on_exceptions=[httpx.TransportError],
            backoff_factor=_FIRST_PAUSE / 2,  # which is doubled before the first pause
            backoff_jitter=_JITTER,
            max_backoff_wait=max(self.timeout, _MAX_PAUSE),
        )
        try:
            answer = RetryTransport(_Attempt(self._http), retry).handle_request(request)
        except httpx.TransportError as fault:
            raise self._unreachable(fault) from None
        if not answer.is_success:
            raise _refusal(answer)
        return answer.content

    @cached_property
    def _http(self) -> httpx.Client:
        headers = {"Accept": "application/json"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        return httpx.Client(base_url=self.url, headers=headers, timeout=self.timeout)

    def _unreachable(self, fault: httpx.TransportError) -> SepnetError:
        server = self._http.base_url.copy_with(userinfo=b"")
        if isinstance(fault, httpx.TimeoutException):
            error = SepnetError(f"{server} gave no answer in {self.timeout:g} s.", code="timeout")
        else:
            error = SepnetError(f"Cannot reach {server}: {fault}.", code="unreachable")
        error.status = 503
        return error


def _refusal(answer: httpx.Response) -> SepnetError:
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
