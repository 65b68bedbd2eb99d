"""What the parameters of a prediction come to. It is worked out once for each query and key."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from typing import Any, NamedTuple

from sepnet import SepnetError
from sepnet._choice import steered_limits
from sepnet._errors import InputError, quote
from sepnet._pareto import PhiValue
from sepnet._runtime import Predictor, TradeOff
from sepnet._task import Bounds, find_policy
from .._errors import HttpError
from .control import Steps
from .keyring import Key
from .queries import PredictQuery, parse_predict_query

RowPolicies = frozenset[str] | None
"""What `row_policies` gives for a request's body."""

_CACHED_PLANS = 1_024


class Plan(NamedTuple):
    """How to answer the requests that have one query."""

    asked: PredictQuery
    trade_off: TradeOff
    steps: Mapping[str, Steps]
    """Of each live policy that it uses."""
    latency: float | None
    """The shortest of those policies' latencies, in seconds."""


class Search:
    """A plan that takes scoring rays. All the requests with its query share it."""

    def __init__(self, start: Callable[[], Future[Plan]]) -> None:
        self._start = start
        self._future: Future[Plan] | None = None
        self._waiters = 0

    def found(self) -> Plan | None:
        future = self._future
        if not (future and future.done()):
            return None
        fault = None if future.cancelled() else future.exception()
        if isinstance(fault, InputError):
            raise copy(fault)  # the cached one would gather every request's traceback
        return None if future.cancelled() or fault else future.result()

    async def wait(self) -> Plan:
        if found := self.found():
            return found
        if not self._future or self._future.done():
            self._future = self._start()
        future = self._future
        self._waiters += 1
        try:
            await asyncio.wait([waiting := asyncio.wrap_future(future)])
            waiting.exception()  # or asyncio would log it as never retrieved
            return self.found() or future.result()
        finally:
            self._waiters -= 1
            if not self._waiters:
                future.cancel()  # which stops only a search that has not begun


class Planner:
    """One model's cache of plans. `search` runs a function of the model in a child process."""

    def __init__(
        self,
        predictor: Predictor,
        search: Callable[[Key, Callable[[Predictor, Any], Plan]], Future[Plan]],
    ) -> None:
        self._predictor = predictor
        self._search = search
        self.plan = lru_cache(_CACHED_PLANS)(self._plan)
        self.of_policies: dict[str, Plan] = {}
        """At the phi that training found. The predictor has cached their rays."""
        for name in predictor.manifest.policies:
            with suppress(SepnetError):  # a request for it is told why
                query = PredictQuery.model_validate({"policy": name})
                phi, bounds = self._read(query)
                self.of_policies[name] = _planned(query, phi, bounds, None, predictor, None)

    def check_version(self, version: str | None) -> None:
        predictor = self._predictor
        if version is not None and version != predictor.version:
            found = f"Model {quote(predictor.name)} is at version {predictor.version}"
            raise HttpError(f"{found}, not {quote(version)}.", 409, "version_conflict")

    def preview(self, text: bytes, key: Key) -> float | None:
        """Refuse a query that would be wrong with any body, and return its likely latency."""
        query = parse_predict_query(text)
        key.check_query(query)
        policies, default = self._predictor.manifest.policies, self._predictor.default_policy
        if query.policy is not None:
            key.policy_for(query.policy, None, policies, default)
        _, bounds = self._read(query)
        self._predictor.task.ray(query.ray)
        if query.ray is not None or (bounds and not bounds.keeps_ray):
            default = None
        if len(key.policies) == 1:
            (default,) = key.policies
        plan = self.of_policies.get(query.policy or default or "")
        return plan.latency if plan else None

    def _plan(self, text: bytes, named: RowPolicies, key: Key) -> Plan | Search:
        predictor = self._predictor
        policies = predictor.manifest.policies
        query = parse_predict_query(text)
        key.check_query(query)
        policy = key.policy_for(query.policy, named, policies, predictor.default_policy)
        query = query.model_copy(update={"policy": policy})
        phi, bounds = self._read(query)
        for name in sorted(named or ()):
            find_policy(name, policies)
        planned = partial(_planned, query, phi, bounds, named)
        if self._takes_search(query, phi, bounds, named):
            return Search(partial(self._search, key, planned))
        return planned(predictor, None)

    def _read(self, query: PredictQuery) -> tuple[PhiValue, Bounds | None]:
        self.check_version(query.version)
        phi = self._predictor.manifest.phi.resolve(query.alpha, query.lambda_)
        return phi, self._predictor.bounds(query.bounds())

    def _takes_search(
        self, query: PredictQuery, phi: PhiValue, bounds: Bounds | None, named: RowPolicies
    ) -> bool:
        """Whether rays would have to be scored, which takes too long for the event loop."""
        if query.ray is not None:
            return query.snap
        policies: Collection[str | None]
        if bounds and not bounds.keeps_ray:
            policies = [bounds.policy]  # None, for bounds that are not stored
        elif named is not None:
            policies = named
        else:
            default = self._predictor.default_policy
            policies = [default] if default else []
        is_usual = phi == self._predictor.manifest.phi.found and not query.allow
        is_found = is_usual and self.of_policies.keys() >= {*policies}
        return query.snap or (bool(policies) and not is_found)


def _planned(
    query: PredictQuery,
    phi: PhiValue,
    bounds: Bounds | None,
    named: RowPolicies,
    predictor: Predictor,
    _: None,
) -> Plan:
    trade_off = predictor.resolve(phi, query.ray, bounds, query.snap, named)
    steps, latencies = {}, []
    for name in filter(None, [trade_off.policy, *trade_off.policy_rays]):
        own = predictor.bounds({"policy": name, "allow": trade_off.allow or None})
        if own and own.is_live:
            limits = steered_limits(own, predictor.task)
            steps[name] = Steps(predictor.selector.steps(own, phi), limits)
            latencies += [own.latency_ms / 1e3] if own.latency_ms else []
    return Plan(query, trade_off, steps, min(latencies, default=None))
