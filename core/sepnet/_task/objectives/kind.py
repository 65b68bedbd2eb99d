"""`ObjectiveKind`: everything that is particular to one kind of score."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from ..._arrays import Array, Tensors
from ..estimates import Estimate
from ..group_rates import GroupRates
from ..outcome import Outcome
from ..targets import Target

ScoreInput = TypeVar("ScoreInput", Outcome, GroupRates, Sequence[GroupRates])

_MARGIN = 0.1  # between the worst score and the reference point, as a share of that score


@dataclass(frozen=True, eq=False)
class ObjectiveKind(Generic[ScoreInput]):
    """One kind of metric. It is reported for every target that it suits, and can be bounded."""

    name: str
    """As a manifest stores it, and as in the metric `income.error`."""
    meaning: str
    """In plain words."""
    score: Callable[[ScoreInput], Estimate] | None
    """Its value and its confidence limits. None if a graph in the bundle computes it."""
    suits: Callable[[Target], bool]
    _: KW_ONLY
    label: str | None = None
    """Its short name for people, with fields such as `{column}` that `words` fills in. Default: its
    name."""
    title: str | None = None
    """The line that explains the label to someone who is no engineer. Default: its meaning."""
    unit: Literal["share", "gap", "ratio", "cost", "work"] | None = None
    """A gap is a difference of shares, a cost is one row's, and the full model's work is 1."""
    maximised: bool = False
    """Whether it is better when higher."""
    fixed_reference: float | None = None
    """Its coordinate of the reference point, if that is the same for all data."""
    family: str | None = None
    """Weight on any kind of a family improves the others too: the loss and the error, for one."""
    headline: bool = False
    """Whether a printed front shows it beside the objectives."""
    stands_alone: bool = False
    """Whether it is reported only as an objective, and under that objective's name."""
    needs_groups: bool = False
    """Whether it is scored on the `GroupRates` of all sensitive columns, and so needs one."""
    needs_label: bool = True
    """False if it is a rate of the predictions alone, and so counts every row."""
    at_corner: Callable[[Outcome], float | None] | None = None
    """The value that all the weight on it gives by construction, on any rows, if there is one."""
    spend: Callable[[Target, Tensors, str | None], Array] | None = None
    """Each row's value, if the parts of its prediction tell it, so that a server can pace it. The
    last argument is the metric's `about`."""

    by_group: ClassVar[bool] = False
    """Whether it compares groups, and so is scored from `GroupRates` and not an `Outcome`."""

    @property
    def sign(self) -> int:
        """The factor that makes it better when lower."""
        return -1 if self.maximised else 1

    def reference(self, target: Target, seen: Iterable[float]) -> float:
        """Its coordinate of the reference point: by default, a little worse than any score seen."""
        if self.fixed_reference is not None:
            return self.fixed_reference
        worst = max(self.sign * score for score in seen)
        return self.sign * float(f"{worst + _MARGIN * (abs(worst) or 1):.3g}")


def has_classes(target: Target) -> bool:
    return bool(target.class_names)


def has_two_classes(target: Target) -> bool:
    return target.positive_class is not None


def has_quantities(target: Target) -> bool:
    return target.is_quantity


USER_SCORE = ObjectiveKind[Outcome](
    "score", "the score that training was given", None, lambda _: False, stands_alone=True
)
"""That of an objective of `train_module`, unless it names a built-in one."""
