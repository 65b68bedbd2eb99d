"""How sure the model was of a row that it passed to a person, against how sure it has to be."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .._documents import Deferral
from .._pareto import PhiValue
from .._runtime import Predictor
from .._task import Target


def deferral_of(
    predictor: Predictor, target: Target, answer: Array, ray: Sequence[float], phi: PhiValue
) -> Deferral:
    """The cut-off is read off the held-out rows: between the surest deferred and the least decided.

    Costs give each guess its own. A row's amounts or its inferred group can make it a range.
    """
    outputs = answer
    if predictor.holdout:
        held_out = predictor.holdout.outputs_at(np.array(ray), phi)
        outputs = np.concatenate([held_out[predictor.task.targets.index(target)], answer])
    probabilities = target.decode(outputs)
    guesses, deferred = target.decide(outputs, probabilities), target.deferred(outputs)
    chances = probabilities[np.arange(len(guesses)), guesses]
    found = Deferral(chance=float(chances[-1]))
    for alike in (np.ones_like(deferred), guesses == guesses[-1]):
        if not (decided := chances[alike & ~deferred]).size:
            found.pop("needed", None)
            break
        least, surest = float(decided.min()), float(chances[alike & deferred].max())
        found["needed"] = [least, max(least, surest)]
        if surest < least:
            break
    return found
