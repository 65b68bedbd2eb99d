"""Self-evolutionary optimisation: Algorithm 1 of the paper."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from sepnet._bundle.manifest import Epoch
from sepnet._pareto.hypervolume import hypervolume, parse_reference
from sepnet._pareto.phi import PhiValue, TunedPhi
from sepnet._pareto.rays import DEFAULT_RAYS, spread_rays
from sepnet._spec import Spec
from sepnet_trainer._method.evolution import evolve
from sepnet_trainer._method.film import SEPNet
from sepnet_trainer._method.learner import Learner
from sepnet_trainer._method.phi_space import WINDOW, trained_range
from sepnet_trainer._method.problem import Problem
from sepnet_trainer._method.sampling import sample_conditions
from sepnet_trainer._method.validation import default_reference, validation_front
from sepnet_trainer._running.run import Run

_EPOCHS_PER_TURN = 2
_FITNESS_RAYS = 5
_NEGLIGIBLE_SHARE = 0.002  # of the hypervolume


class Record(Spec):
    """What SEO has found so far."""

    phi: PhiValue
    reference: Sequence[float] | None
    history: list[Epoch] = []

    @property
    def best(self) -> Epoch:
        return max(reversed(self.history), key=lambda epoch: epoch.hypervolume)


@dataclass(frozen=True)
class Trained:
    network: SEPNet
    """As it was after the best epoch."""
    phi: TunedPhi
    record: Record


def optimise(problem: Problem, run: Run) -> Trained:
    schedule, task = run.schedule, problem.scorer.task
    objectives, window = len(task.objectives), 0.0 if schedule.fixed_phi else WINDOW
    record = Record(
        phi=PhiValue(schedule.alpha, schedule.lambda_),
        reference=schedule.reference and parse_reference(schedule.reference, task.axes),
    )
    learner = Learner(problem, schedule, record.phi, run.world)
    best = deepcopy(learner.network)
    if saved := run.restore("seo"):
        record = Record.model_validate_json(saved["record"])
        learner.load_state_dict(saved["learner"])
        best.load_state_dict(saved["best"])
        run.say(f"Resuming after epoch {len(record.history)}.")

    for epoch in range(len(record.history) + 1, schedule.epochs + 1):
        phi, (own_rng, shared_rng) = record.phi, run.seed_epoch(epoch)

        # Train theta, on rays from Dirichlet(alpha) and under offsets of phi.
        shape = (problem.steps, problem.rays_per_step)
        rays, phis = sample_conditions(phi, window, objectives, shape, own_rng)
        batches = run.track(problem.batches(epoch), problem.steps, f"epoch {epoch}: step")
        learner.train_epoch(batches, rays, phis)
        learner.rescale(phi)

        # Validate, and keep the best epoch together with its phi.
        front = validation_front(
            problem, learner.network, spread_rays(DEFAULT_RAYS, objectives), phi
        )
        reference = record.reference or default_reference(task, problem.trivial, front)
        latest = Epoch(epoch=epoch, phi=phi, hypervolume=hypervolume(front, reference).value)

        # Evolve phi, with alpha and lambda taking turns.
        if not schedule.fixed_phi:
            part = (epoch - 1) // _EPOCHS_PER_TURN % 2
            fitness = partial(run.world.map, partial(_fitness, problem, learner.network, reference))
            phi = evolve(phi, part, fitness, shared_rng, _NEGLIGIBLE_SHARE * latest.hypervolume)

        record = Record(phi=phi, reference=reference, history=[*record.history, latest])
        if record.best == latest:
            best.load_state_dict(learner.network.state_dict())
        state = {"learner": learner.state_dict(), "best": best.state_dict()}
        run.checkpoint.save("seo", {"record": record.model_dump_json(), **state})
        run.say(_progress(latest, schedule.epochs))

    run.say(f"Keeping {_progress(record.best, schedule.epochs)}")
    return Trained(best.cpu().eval(), trained_range(record.best.phi, window), record)


def _fitness(problem: Problem, network: SEPNet, reference: Sequence[float], phi: PhiValue) -> float:
    rays = spread_rays(max(_FITNESS_RAYS, network.objectives + 1), network.objectives)
    return hypervolume(validation_front(problem, network, rays, phi), reference).value


def _progress(epoch: Epoch, epochs: int) -> str:
    return (
        f"epoch {epoch.epoch:>{len(str(epochs))}}/{epochs}  hypervolume {epoch.hypervolume:<#10.5g}"
        f"alpha {epoch.phi.alpha:<7.3g}lambda {epoch.phi.lambda_:.3g}"
    )
