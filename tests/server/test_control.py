"""The control loop and the queue's order, against simulated time and traffic."""

from types import SimpleNamespace

import numpy as np
import pytest

from sepnet._choice import Step
from sepnet._task import Bound
from sepnet_server._serving.control import Pacer, Slider, Steps
from sepnet_server._serving.fair_queue import FairQueue

LEVELS = np.linspace(0.6, 0, 31)


def paced(limit, hardness, rows, sizes, seed):
    """The spend of each row and its step, where a row spends 1 with `hardness` times its level."""
    rng, pacer = np.random.default_rng(seed), Pacer(limit)
    steps = Steps([Step([each], {"m": each}) for each in LEVELS[:: limit.sign]], [limit])
    spent, levels = [], []
    for factor, size in np.broadcast(hardness, sizes):
        for _ in range(rows // size):
            (level,) = steps.best_within([pacer.cap(size, *steps.lows, *steps.highs)]).ray
            pacer.settle(own := rng.random(size) < factor * level)
            spent += [*own]
            levels += [level] * size
    return (np.reshape(each, (len(hardness), -1)) for each in (spent, levels))


@pytest.mark.parametrize("size", [1, 20, 200])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_paced_mean_meets_its_limit_after_each_shift_and_the_ray_settles(size, sign):
    hardness = [1, 1.6, 0.6, 1]
    spent, levels = paced(Bound("m", sign, 0.2), hardness, 6_000, size, seed=size)
    assert spent.mean(axis=1) == pytest.approx([0.2] * 4, rel=0.02)
    assert sign * spent.mean() <= sign * 0.2
    settled = levels[:, 3_000:]
    assert settled.mean(axis=1) == pytest.approx(0.2 / np.array(hardness), rel=0.08)
    assert (settled.std(axis=1) < 0.2 * settled.mean(axis=1)).all()


def test_large_requests_of_hard_rows_do_not_swing():
    spent, _ = paced(Bound("m", 1, 0.2), [1, 4, 4], 40_000, 2_000, seed=0)
    assert spent[2].reshape(-1, 2_000).mean(axis=1) == pytest.approx([0.2] * 20, abs=0.07)
    assert spent[1:].mean() == pytest.approx(0.2, rel=0.05)


def test_large_requests_do_not_slow_the_small_ones_after_them():
    spent, _ = paced(Bound("m", 1, 0.2), [1, 3], 20_000, [5_000, 20], seed=0)
    assert spent.ravel()[:22_000].mean() == pytest.approx(0.2, rel=0.01)


def test_an_easy_spell_is_not_saved_up_for_a_hard_one():
    spent, levels = paced(Bound("m", 1, 0.2), [0.1, 1.5], 4_000, 1, seed=0)
    assert (levels[0, 1_000:] == LEVELS[0]).all()
    assert spent[1].mean() == pytest.approx(0.2, rel=0.02)


def slid(rates, seconds=10, latency=0.25, row_seconds=0.01):
    """For each phase, the caps and the waits of its second half, at one first-in first-out core."""
    rng, slider, free = np.random.default_rng(0), Slider(latency), 0
    slider.expect(np.ones(1))
    for phase, rate in enumerate(rates):
        seen = []
        for now in seconds * (phase + np.sort(rng.random(rate * seconds))):
            wait = max(0, free - now)
            cap = np.clip(slider.cap(now, wait, row_seconds, 1, 0.05), 0.05, 1)
            free = now + wait + cap * row_seconds
            seen.append((cap, free - now))
        yield np.transpose(seen[len(seen) // 2 :]), np.max(seen, axis=0)[1]


def test_compute_settles_at_what_the_load_allows_and_comes_back():
    rates = [10, 300, 900, 300, 10]
    for rate, ((caps, _), slowest) in zip(rates, slid(rates), strict=True):
        assert caps.mean() == pytest.approx(min(1, 100 / rate), rel=0.15)
        assert np.log(caps).std() < 0.3
        assert slowest < 0.25


def test_a_caller_who_waits_for_each_answer_keeps_the_best_ray():
    slider = Slider(0.25)
    slider.expect(np.ones(1))
    assert {slider.cap(0.02 * turn, 0, 0.02, 1, 0.05) for turn in range(500)} == {1}


def test_callers_share_work_and_not_requests():
    queue, done = FairQueue(), {"long": 0, "short": 0}
    for name, work in [("long", 10)] * 100 + [("short", 1)] * 1_000:
        exchange = SimpleNamespace(caller=SimpleNamespace(name=name))
        queue.push(SimpleNamespace(exchange=exchange, work=work, rows=1, done=0))
    assert queue.work_before("new", 3) == 3 + 3
    while queue.length:
        name = queue.first().exchange.caller.name
        done[name] += queue.take(1)
        assert abs(done["long"] - done["short"]) <= 10
