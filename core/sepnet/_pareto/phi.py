"""phi = (alpha, lambda): the two hyper-parameters that a SEPNet takes as inputs."""

from typing import NamedTuple

from sepnet._errors import InputError
from sepnet._spec import Spec


class PhiValue(NamedTuple):
    alpha: float
    """The concentration of the Dirichlet distribution that training draws rays from."""
    lambda_: float
    """The weight of the cosine term."""


class TunedPhi(Spec):
    """The phi that SEO found, and the range around it that the network was trained on."""

    found: PhiValue
    low: PhiValue
    high: PhiValue

    def resolve(self, alpha: float | None, lambda_: float | None) -> PhiValue:
        """The phi asked for, with what SEO found in place of a part that is left out."""
        phi = PhiValue(
            self.found.alpha if alpha is None else alpha,
            self.found.lambda_ if lambda_ is None else lambda_,
        )
        for name, value, low, high in zip(NAMES, phi, self.low, self.high, strict=True):
            if not low <= value <= high:
                raise InputError(
                    f"{name} is {value}, outside the range that this model was trained on: "
                    f"{low} to {high}. Leave it out to use the value that training found.",
                    code="invalid_phi",
                )
        return phi


NAMES = ("alpha", "lambda")
