"""Who is calling, and what they may do."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address

from sepnet._errors import InputError, listing, quote
from .._errors import HttpError
from .._keys import digest_of, read_keys
from .._observability import Metrics, log
from .._settings import Settings
from .queries import PredictQuery

_FOR_ANY_KEY = frozenset({"policy", "version", "reasons"})


@dataclass(frozen=True, eq=False, slots=True)
class Key:
    """A caller's rights. On a server without keys, everyone has the one key that has no name."""

    name: str | None
    policies: tuple[str, ...] = ()
    """If there are any, it only predicts, and only with these."""
    models: tuple[str, ...] = ()
    is_admin: bool = False

    def reaches(self, model: str | None) -> bool:
        return not self.models or model in self.models

    def forbidden(self, cause: str) -> HttpError:
        return HttpError(f"The key {quote(self.name)} {cause}", 403, "forbidden")

    def only_predicts(self, advice: str = "") -> HttpError:
        allowed = f"may only predict, with the policy {listing(self.policies)}."
        return HttpError(
            f"The key {quote(self.name)} {allowed} {advice}".strip(), 403, "only_predicts"
        )

    def require_admin(self, what: str) -> None:
        if self.is_admin:
            return
        if self.name is not None:
            raise self.forbidden(f"is no admin key, which {what} needs.")
        raise HttpError(
            f"This server listens beyond loopback, so {what} needs an admin key, and it has no "
            "keys. Start it with --keys or SEPNET_API_KEYS.",
            403,
            "forbidden",
        )

    def check_query(self, query: PredictQuery) -> None:
        """Refuse the parameters of a prediction that are not this key's to give."""
        if self.policies:
            given = query.model_dump(by_alias=True, exclude_defaults=True).keys() - _FOR_ANY_KEY
            if given:
                raise self.only_predicts(f"Leave out {listing(sorted(given))}.")
        if query.trial:
            self.require_admin("a trial")

    def policy_for(
        self,
        asked: str | None,
        by_row: Collection[str] | None,
        stored: Collection[str],
        default: str | None,
    ) -> str | None:
        """The policy of a request, if it may have it. No message names another caller's policy.

        `by_row` are the policies that its rows name, which is empty if they bring rays.
        """
        if not self.policies:
            return asked
        if by_row is not None and not by_row:
            raise self.only_predicts("Leave out the rays.")
        own = [name for name in self.policies if name in stored]
        named = {*(by_row or ()), *([] if asked is None else [asked])}
        if not named.issubset(self.policies):
            raise self.only_predicts()
        if lacking := named.difference(own) if own else self.policies:
            raise self.forbidden(f"has the policy {listing(lacking)}, which this model lacks.")
        if named or default in own or len(own) == 1:
            return asked if named else default if default in own else own[0]
        message = f"Name one of the policies {listing(own)} with `policy`."
        raise InputError(message, code="no_trade_off", policies=own)


class Keyring:
    """The keys of SEPNET_API_KEYS and of the file, which is followed as it changes."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        listed = filter(str.strip, settings.api_keys.split(","))
        self._fixed = {
            digest_of(secret.encode()): Key(f"env-{number}", is_admin=True)
            for number, secret in enumerate(listed, start=1)
        }
        self._path = settings.keys
        self._metrics = metrics
        self._fault: str | None = None
        self._stored = read_keys(self._path) if self._path else {}
        self._index()
        is_open = not (self._fixed or self._path)
        self.anyone = Key(None, is_admin=_is_loopback(settings.host)) if is_open else None
        """Every caller's key, on a server that has none."""

    def find(self, authorization: bytes) -> Key | None:
        """The key in that header. How long a hash takes to look up tells nothing of a key."""
        scheme, _, token = authorization.partition(b" ")
        return self._by_digest.get(digest_of(token)) if scheme.lower() == b"bearer" else None

    def refresh(self) -> None:
        """Read the file again. A damaged one changes nothing, and a deleted one holds no keys."""
        assert self._path is not None
        fault = None
        try:
            stored = read_keys(self._path)
        except InputError as refusal:
            fault = str(refusal)
            stored = {} if refusal.code == "missing_file" else self._stored
        if fault and fault != self._fault:
            log(logging.ERROR, "Keys unreadable", cause=fault)
        self._fault = fault
        self._metrics.keys_unreadable.set(bool(fault))
        if stored != self._stored:
            self._stored = stored
            self._index()
            log(logging.INFO, "Keys changed", keys=[*stored])

    def _index(self) -> None:
        self._by_digest = self._fixed | {
            each.sha256: Key(name, each.policies, each.models, each.admin and not each.policies)
            for name, each in self._stored.items()
        }


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
