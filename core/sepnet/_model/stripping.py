"""Taking the held-out rows' inputs out of a bundle that holds them."""

from collections.abc import Iterator
from contextlib import suppress

from .._bundle import Bundle, Certificate, Where, rewrite_versions, with_holdout
from .._errors import InputError
from .._evidence import DriftMonitor
from .._runtime import Predictor
from .._task import Bounds


def strip_inputs(where: Where) -> list[str]:
    """Strip a model, its previous version and its candidate. Returns those that held inputs."""
    return rewrite_versions(where, lambda bundle: _stripped(Predictor(where, "cpu", bundle=bundle)))


def _stripped(old: Predictor) -> Bundle:
    """The bundle without inputs. What was read from them at load is stored in their place."""
    if not (old.holdout and old.held_out_inputs):
        return old.bundle
    certificates = old.manifest.certificates
    if not old.runner.has_base_models:
        certificates = [*_policies_rays(old)]
    phi = old.manifest.phi.found
    rays = [each.ray for each in certificates]
    return with_holdout(
        old.bundle,
        old.runner.holdout(old.holdout.rows, old.task, phi, rays),
        keeps_inputs=False,
        encoder=old.encoder,
        baseline=DriftMonitor(old).baseline,
        background=old.background or None,
        certificates=certificates,
    )


def _policies_rays(old: Predictor) -> Iterator[Certificate]:
    """The ray of each policy, for which a search on a lattice might find another."""
    phi = old.manifest.phi.found
    for name in old.manifest.policies:
        with suppress(InputError):
            bounds = old.bounds({"policy": name}) or Bounds()
            yield Certificate(bounds=bounds, phi=phi, ray=old.selector.select(bounds, phi).ray)
