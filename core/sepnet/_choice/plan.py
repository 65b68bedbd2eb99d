"""The order in which rays are tested with a confidence, and each one's share of the risk.

Any plan is sound that does not depend on the held-out rows. A good one spends the risk on few rays.
"""

import numpy as np

from .._arrays import Array, Floats
from .._bundle import TrainingScores
from .._pareto import dominated
from .._task import DEFERRAL_RATE, Bounds, Task
from .mixtures import mixtures_near_best, rounded

_PATH_STEPS, _ROUGH_PATH_STEPS = 100, 500
_FALLBACKS = 5
_NEEDED = 2.0  # about the margin, in standard errors, that a ray needs to pass
_NEAR, _STEP = (-8, 12), 0.5  # likewise: where a chain takes small steps, and how small
_TIE_BREAK = 0.01
_CERTAIN = 1e6  # standard errors
_LIKELY_SHARE = 0.9  # of the risk, for the rays that are likeliest to pass
_LEAD_SHARE = 0.8  # of that, for the surest. If it passes, its risk goes on to the next.


def plan_tests(
    bounds: Bounds, task: Task, lattice: Floats, training: TrainingScores | None
) -> tuple[Floats, Floats]:
    """The rays in the order of testing, and their shares."""
    start, near = _favoured_corner(bounds, task), rays_near_bounds(bounds, task, training)
    # An edge that leaves out the first objective may hold nothing but constant predictors.
    ends = start, task.owner(bounds.minimize or bounds.maximize or task.axes[0]) or 0
    if start is not None and (0 in ends or not len(near)):
        return _path(start, bounds, task, training)
    if len(near):
        return _chain_first(np.vstack([near, lattice]), np.arange(len(near)), _LEAD_SHARE)
    if training and len(chain := _promising(bounds, task, training)):
        return _chain_first(np.array(training.rays), chain, _LEAD_SHARE if training.errors else 0)
    return lattice, np.full(len(lattice), 1 / len(lattice))


def _favoured_corner(bounds: Bounds, task: Task) -> int | None:
    """The one objective whose weight helps to meet every limit, if there is one."""
    favoured = {
        task.owner(limit.metric) if limit.sign == task.metrics[limit.metric].kind.sign else None
        for limit in bounds.limits
    }
    return favoured.pop() if len(favoured) == 1 else None


def rays_near_bounds(bounds: Bounds, task: Task, training: TrainingScores | None) -> Floats:
    """Of many objectives: rays that step from the safest to beyond the bounds, each the best there.

    Near the bounds they are mixtures of the scored rays, of which none may use up two bounds.
    """
    none = np.empty((0, len(task.axes)))
    if not (training and training.errors and bounds.limits and len(task.axes) > 2):
        return none
    if not len(chain := _promising(bounds, task, training)):
        return none
    rays, goal = np.array(training.rays), _goal(bounds, task, training)
    excesses, errors = _excess(bounds, training), _errors(bounds, training)
    anchors, shares = mixtures_near_best(
        rays, excesses + _NEEDED * bounds.is_certified * errors, goal
    )
    mixed = shares @ excesses[anchors] / (shares @ errors[anchors]).clip(min=1e-12)
    danger = np.append(_danger(bounds, training)[chain], mixed.max(axis=1))
    rays = np.vstack([rays[chain], shares @ rays[anchors]])
    goal = np.append(goal[chain], shares @ goal[anchors])

    # From the safest on, keep each ray whose goal beats that of every safer one.
    order = np.lexsort((goal, np.ceil(danger / _STEP)))
    order = order[goal[order] < np.minimum.accumulate(np.append(np.inf, goal[order]))[:-1]]
    return _with_small_steps(rays[order], danger[order])[0]


def _with_small_steps(rays: Floats, danger: Floats) -> tuple[Floats, Array]:
    """A chain with more rays between those near the bounds, and where each of its own now is.

    A ray that passes hands its risk on, so the further tests cost no confidence.
    """
    apart = np.abs(np.diff(np.nan_to_num(danger, nan=np.inf).clip(*_NEAR)))
    steps = np.append(np.ceil(apart / _STEP).astype(int).clip(min=1), 1)
    places = np.hstack([at + np.arange(count) / count for at, count in enumerate(steps)])
    weights = (np.interp(places, range(len(rays)), each) for each in rays.T)
    return rounded(np.column_stack([*weights])), steps.cumsum() - steps


def _path(
    start: int, bounds: Bounds, task: Task, training: TrainingScores | None
) -> tuple[Floats, Floats]:
    """From the corner that all the limits favour, which is likeliest to pass, to the goal's.

    The search then costs almost nothing in confidence.
    """
    end = task.owner(bounds.minimize or bounds.maximize or task.axes[0])
    end = int(start == 0) if end in (None, start) else end
    count = _ROUGH_PATH_STEPS if training and training.is_rough else _PATH_STEPS
    steps = np.arange(count + 1)
    rays = np.zeros((len(steps), len(task.axes)))
    rays[:, start] = steps[::-1] / count
    rays[:, end] = steps / count
    shares = np.where(steps == 0, _LIKELY_SHARE, (1 - _LIKELY_SHARE) / count)
    if training and training.errors:
        shares[0] = shares[1]
        shares += _lead_shares(rays, bounds, training) * (1 - shares.sum())
        rays, own = _with_small_steps(rays, _danger(bounds, training)[_nearest(rays, training)])
        shares = np.bincount(own, shares)
    elif training and start == 0 and DEFERRAL_RATE.name in training.metrics:
        # A migrated bundle has no standard errors.
        rays = np.roll(rays, -_surest_step(rays, bounds, training), axis=0)
    return rays, shares


def _lead_shares(path: Floats, bounds: Bounds, training: TrainingScores) -> Floats:
    """Most goes to the surest step, and the rest to a few others, from the corner on.

    The corner itself may select or decide too few rows to show anything, or overshoot a gap.
    """
    # Of the steps that one of the training scores' rays stands for, the nearest speaks for it.
    apart = np.linalg.norm(path[:, None] - training.rays, axis=2)
    steps = np.unique(apart.argmin(axis=0)[np.unique(_nearest(path, training))])
    danger = np.nan_to_num(_danger(bounds, training)[_nearest(path[steps], training)], nan=np.inf)
    safe = steps[danger < 0]
    others = np.union1d(0, safe[:: 1 + len(safe) // _FALLBACKS])
    shares = np.zeros(len(path))
    shares[others] = (1 - _LEAD_SHARE) / len(others)
    shares[steps[danger.argmin()]] += _LEAD_SHARE
    return shares


def _nearest(rays: Floats, training: TrainingScores) -> Array:
    return np.asarray(np.linalg.norm(rays[:, None] - training.rays, axis=2).argmin(axis=1))


def _surest_step(path: Floats, bounds: Bounds, training: TrainingScores) -> int:
    """The corner of lowest error defers most rows, and may leave too few to show that it is low.

    The evidence for a limit grows with its margin, and with the root of the rows that are decided.
    """
    nearest = _nearest(path, training)
    margins = -_excess(bounds, training)[nearest].max(axis=1)
    evidence = margins * np.sqrt(1 - _values(training, DEFERRAL_RATE.name)[nearest])
    return int(np.where(evidence > 0, evidence, 0).argmax())


def _promising(bounds: Bounds, task: Task, training: TrainingScores) -> Array:
    """The rays that no other beat in training on both safety and the goal, the safest first.

    This is Pareto Testing (Laufer-Goldshtein et al.).
    """
    goal = _goal(bounds, task, training)
    danger = _danger(bounds, training, among=~np.isnan(goal))
    defined = np.flatnonzero(~np.isnan(goal + danger))
    if not len(defined):
        return defined
    danger = danger[defined]
    order = np.argsort(danger, kind="stable")
    return np.asarray(defined[order[~dominated(np.column_stack([danger, goal[defined]]))[order]]])


def _goal(bounds: Bounds, task: Task, training: TrainingScores) -> Floats:
    """Lower is better. The first objective breaks ties, as among the rays that defer nothing."""
    goal = _values(training, bounds.minimize or bounds.maximize or task.axes[0])
    goal = -goal if bounds.maximize else goal
    if not training.errors:
        return goal
    first = _values(training, task.axes[0]) * task.metrics[task.axes[0]].kind.sign
    return np.asarray(goal + _TIE_BREAK * first * _extent(goal) / _extent(first))


def _extent(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.ptp(known) or 1) if len(known) else 1.0


def _danger(bounds: Bounds, training: TrainingScores, among: Array | bool = True) -> Floats:
    """Each ray's excess over its nearest limit, in standard errors. NaN where that is unknown.

    Without errors, the unit is each metric's spread `among` the rays.
    """
    excess = _excess(bounds, training)
    if training.errors:
        units = _errors(bounds, training)
    else:
        defined = excess[among & ~np.isnan(excess.sum(axis=1))]
        units = defined.std(axis=0) if len(defined) else np.ones(len(bounds.limits))
    # A metric that is exact by construction is safe even on its limit.
    exact = np.where(excess <= 0, -_CERTAIN, _CERTAIN) if training.errors else excess
    return np.asarray(
        np.where(units == 0, exact, excess / np.where(units == 0, 1, units)).max(axis=1)
    )


def _errors(bounds: Bounds, training: TrainingScores) -> Floats:
    """`[rays, limits]`"""
    unknown = [None] * len(training.rays)
    return np.array([training.errors.get(each.metric, unknown) for each in bounds.limits], float).T


def _chain_first(rays: Floats, chain: Array, lead_share: float) -> tuple[Floats, Floats]:
    """The other rays follow with a little of the risk, in case training has misled."""
    order = np.concatenate([chain, np.setdiff1d(np.arange(len(rays)), chain)])
    shares = np.full(len(rays), (1 - _LIKELY_SHARE) / len(rays))
    shares[: len(chain)] += _LIKELY_SHARE * (1 - lead_share) / len(chain)
    shares[0] += _LIKELY_SHARE * lead_share
    return rays[order], shares


def _excess(bounds: Bounds, training: TrainingScores) -> Floats:
    """`[rays, limits]`"""
    return np.column_stack(
        [(_values(training, each.metric) - each.value) * each.sign for each in bounds.limits]
    )


def _values(training: TrainingScores, metric: str) -> Floats:
    """NaN where it is undefined, or is newer than the bundle."""
    return np.array(training.metrics.get(metric, [None] * len(training.rays)), float)
