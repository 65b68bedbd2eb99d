"""Why a row was passed to a person: how unsure or how costly its guess is, against the cut-off."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._documents import Deferral
from .._inputs import Record
from .._pareto import PhiValue
from .._runtime import Predictor
from .._tables import as_table, text_of
from .._task import Costs, Target


def deferral_of(
    predictor: Predictor,
    target: Target,
    record: Record,
    answer: Array,
    ray: Sequence[float],
    phi: PhiValue,
) -> Deferral:
    """The cut-off is read off the held-out rows: between those decided and those deferred.

    Costs give each guess its own, and a row's amounts make it one on the expected cost. With a
    reviewer, weight on fairness leaves only a range.
    """
    own = target.decode(answer)
    (guess,) = target.decide(answer, own)
    found = Deferral(chance=float(own[0, guess]))
    if not predictor.holdout:
        return found
    held_out = predictor.holdout.outcome(target.name, ray, phi)
    deferred, guesses = held_out.deferred, held_out.decisions
    inputs = {each.name for each in predictor.encoder.signature()}
    if (costs := target.user_costs) and costs.per_unit and inputs.issuperset(costs.per_unit):
        cost = float(_risks(costs, own, _amounts(costs, record))[0])
        decided = _risks(costs, held_out.predicted, held_out.labels.extras)[~deferred]
        if cost > (most := np.nanmax(decided, initial=-np.inf)) > -np.inf:
            found["expected_cost"], found["most_cost"] = cost, float(most)
        return found
    chances = held_out.predicted[np.arange(len(guesses)), guesses]
    for alike in (np.ones_like(deferred), guesses == guess):
        if not (decided := chances[alike & ~deferred]).size:
            found.pop("needed", None)
            break
        least = float(decided.min())
        surest = float(chances[alike & deferred].max(initial=found["chance"]))
        found["needed"] = [least, max(least, surest)]
        if surest < least:
            break
    return found


def _amounts(costs: Costs, record: Record) -> Tensors:
    table = as_table({name: [text_of(record[name])] for name in costs.formats})
    return {name: table.read(name, format).values for name, format in costs.formats.items()}


def _risks(costs: Costs, probabilities: Floats, amounts: Tensors) -> Floats:
    """The expected cost of each row's cheapest decision."""
    return np.asarray(costs.expected(probabilities, amounts).min(axis=1))
