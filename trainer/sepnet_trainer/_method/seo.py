"""Self-evolutionary optimisation: Algorithm 1 of the paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sepnet._bundle.manifest import Epoch
from sepnet._pareto.hypervolume import hypervolume
from sepnet._pareto.phi import PhiValue, TunedPhi
from sepnet._pareto.rays import spread_rays
from sepnet_trainer._method.evolution import evolve
from sepnet_trainer._method.film import SEPNet
from sepnet_trainer._method.learner import Learner
from sepnet_trainer._method.logbook import Logbook
from sepnet_trainer._method.phi_space import trained_range
from sepnet_trainer._method.problem import Problem
from sepnet_trainer._method.sampling import sample_conditions
from sepnet_trainer._method.validation import validation_front
from sepnet_trainer._running.run import Run

_FITNESS_RAYS = 5
_NEGLIGIBLE_SHARE = 0.01  # of the hypervolume


@dataclass(frozen=True)
class Trained:
    network: SEPNet
    """As it was after the best epoch."""
    phi: TunedPhi
    reference: list[float]
    history: list[Epoch]
    best_epoch: int


def optimise(problem: Problem, run: Run) -> Trained:
    schedule, fixed = run.schedule, run.schedule.fixed_phi
    phi = PhiValue(schedule.alpha, schedule.lambda_)
    learner = Learner(problem, schedule, phi, run.world)
    logbook = Logbook(problem, schedule, learner.network)
    if saved := run.restore("seo"):
        phi = PhiValue(*saved["phi"])
        learner.load_state_dict(saved["learner"])
        logbook.load_state_dict(saved["logbook"])
        run.say(f"Resuming after epoch {len(logbook.history)}.")

    for epoch in range(len(logbook.history) + 1, schedule.epochs + 1):
        own_rng, shared_rng = run.seed_epoch(epoch)

        # Train theta, on rays from Dirichlet(alpha) and under offsets of phi.
        shape = (problem.steps, problem.rays_per_step)
        rays, phis = sample_conditions(phi, len(problem.losses), shape, own_rng, fixed=fixed)
        batches = run.track(problem.batches(epoch), problem.steps, f"epoch {epoch}: step")
        learner.train_epoch(batches, rays, phis)
        learner.rescale(phi)

        # Validate, and keep the best epoch together with its phi.
        latest = logbook.validate(learner.network, phi)

        # Evolve phi by the hypervolume around it, with alpha and lambda taking turns.
        if not fixed:
            fitness = partial(_fitness, problem, learner.network, logbook.reference)
            phi = evolve(
                phi,
                part=epoch % 2,
                fitness=partial(run.world.map, fitness),
                rng=shared_rng,
                done=(epoch - 1) / schedule.epochs,
                negligible=_NEGLIGIBLE_SHARE * latest.hypervolume,
            )

        state = {"phi": [*phi], "learner": learner.state_dict(), "logbook": logbook.state_dict()}
        run.checkpoint.save("seo", state)
        run.say(_progress(latest, schedule.epochs))

    best = logbook.best
    run.say(f"Keeping the best from epoch {logbook.first_eligible} on:")
    run.say(_progress(best, schedule.epochs))
    network, tuned = logbook.best_network.cpu().eval(), trained_range(best.phi, fixed=fixed)
    return Trained(network, tuned, logbook.reference, logbook.history, best.epoch)


def _fitness(problem: Problem, network: SEPNet, reference: Sequence[float], phi: PhiValue) -> float:
    rays = spread_rays(max(_FITNESS_RAYS, network.objectives + 1), network.objectives)
    return hypervolume(validation_front(problem, network, rays, phi), reference).value


def _progress(epoch: Epoch, epochs: int) -> str:
    return (
        f"epoch {epoch.epoch:>{len(str(epochs))}}/{epochs}  hypervolume {epoch.hypervolume:<#10.5g}"
        f"alpha {epoch.phi.alpha:<7.3g}lambda {epoch.phi.lambda_:.3g}"
    )
