"""`manifest.json`: everything about a model but its graphs and its held-out rows."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import ConfigDict, Field, SerializeAsAny, ValidationError

from .._base_graphs import BASE_GRAPHS, LADDERS, BaseGraph, Ladder
from .._errors import BundleError, quote
from .._inputs import ENCODERS, Encoder
from .._pareto import PhiValue, RayScores, Sweep, TunedPhi
from .._spec import Spec, by_kind
from .._task import (
    NOBODY_SELECTED,
    PARITY_RATIO,
    Bounds,
    Task,
    find_policy,
)
from .baseline import Baseline

FORMAT_VERSION = 4


class Epoch(Spec):
    """One round of SEO: the phi that it trained around, and the validation hypervolume after."""

    epoch: int
    phi: PhiValue
    hypervolume: float


class FilmSite(Spec):
    """A layer whose output is scaled and shifted, channel by channel."""

    layer: str
    channels: int


class TrainingScores(Spec):
    """Scores on other rows than the held-out ones. They say which rays to test first on those."""

    rays: list[list[float]]
    metrics: dict[str, list[float | None]]
    """One value for each ray, or None where it is undefined."""
    errors: dict[str, list[float | None]] = {}
    """Each value's standard error. A migrated bundle has none."""
    is_rough: bool = Field(default=False, exclude_if=lambda is_rough: not is_rough)
    """After new prices, they no longer tell where along the rays a limit lies."""


class Certificate(Spec):
    """A ray that was shown to meet some bounds, on more than the bundle keeps of its rows."""

    bounds: Bounds
    phi: PhiValue
    ray: list[float]


class Provenance(Spec):
    """How the model was made. None of it affects an answer."""

    settings: dict[str, Any]
    seed: int
    data_sha256: str
    libraries: dict[str, str]
    history: list[Epoch]
    best_epoch: int


class Manifest(Spec):
    """All that a bundle records of its model, in the newest format."""

    model_config = ConfigDict(serialize_by_alias=True)

    task: Task
    encoder: Annotated[SerializeAsAny[Encoder], by_kind(ENCODERS)]
    base_graph: Annotated[SerializeAsAny[BaseGraph] | None, by_kind(BASE_GRAPHS)] = None
    ladder: Annotated[SerializeAsAny[Ladder] | None, by_kind(LADDERS)] = Field(
        None, exclude_if=lambda ladder: ladder is None
    )
    """In place of a base graph."""
    phi: TunedPhi
    reference: dict[str, float]
    """The hypervolume's reference for every metric that training knew, so any can be an axis."""
    front: Sweep
    training_scores: TrainingScores | None = Field(None, alias="pilot")
    baseline: Baseline | None = None
    background: dict[str, Any] | None = None
    """The record that reasons are given against. Held-out rows stand in for either of these two."""
    stronger_backgrounds: dict[str, list[dict[str, Any]]] = Field(
        default={}, exclude_if=lambda backgrounds: not backgrounds
    )
    """By target of two classes: typical records of ever likelier positives."""
    wording: dict[str, list[str]] = Field(default={}, exclude_if=lambda wording: not wording)
    """The user's name for each group of columns that counts as one reason."""
    default_ray: list[float] | None = None
    """The ray of a call that gives neither a ray nor bounds."""
    policies: dict[str, Bounds] = {}
    default_policy: str | None = None
    """The policy of such a call, where there is no default ray."""
    certificates: list[Certificate] = []
    keeps_inputs: bool = False
    """Whether the owner asked for the held-out rows' inputs to be stored."""
    film_sites: list[FilmSite]
    training: Provenance

    def saving(self, name: str, policy: Bounds, *, default: bool) -> dict[str, object]:
        """The changes that store a policy."""
        default_policy = name if default else self.default_policy
        return {"policies": self.policies | {name: policy}, "default_policy": default_policy}

    def forgetting(self, name: str) -> dict[str, object]:
        """The changes that remove a policy."""
        find_policy(name, self.policies)
        policies = {other: each for other, each in self.policies.items() if other != name}
        default_policy = None if self.default_policy == name else self.default_policy
        return {"policies": policies, "default_policy": default_policy}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as it is stored, since its kinds hold functions."""
        return _unpickled, (self.model_dump(mode="json"), self.encoder.files)


def _unpickled(stored: dict[str, Any], files: dict[str, bytes]) -> Manifest:
    return Manifest.model_validate(stored | {"encoder": stored["encoder"] | {"files": files}})


class Header(Spec):
    """The fields that vouch for the rest of the bundle."""

    format_version: int
    version: str
    files: dict[str, str]
    """The SHA-256 of each other file."""


def dump_manifest(manifest: Manifest, checksums: dict[str, str]) -> bytes:
    body = {"files": checksums, **manifest.model_dump(mode="json")}
    document = {"format_version": FORMAT_VERSION, "version": _version_id(body), **body}
    return json.dumps(document, indent=1, ensure_ascii=False).encode() + b"\n"


def parse_manifest(content: bytes) -> tuple[Header, Manifest]:
    """The manifest as it was stored, which `migrated` must then bring to the newest format.

    The message of a BundleError continues "manifest.json ...".
    """
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as fault:
        raise BundleError(f"is cut short or is not JSON ({fault})") from None
    found = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(found, int) and found > FORMAT_VERSION:
        raise BundleError(
            f"has format version {found}, newer than the {FORMAT_VERSION} that this sepnet "
            f"reads; upgrade sepnet",
            code="newer_bundle",
        )
    if found not in range(1, FORMAT_VERSION + 1):
        raise BundleError(f"has format version {quote(found)}, which no sepnet has written")
    try:
        header = Header.model_validate(document)
        manifest = Manifest.model_validate(document)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise BundleError(f"is not valid at {field}: {first['msg']}") from None
    if header.version != _version_id(document):
        raise BundleError("does not match its version id, so it was edited or damaged")
    return header, manifest


def _version_id(document: dict[str, Any]) -> str:
    """A hash of all that affects an answer.

    It is taken of the JSON as stored, so a field added to the classes later changes no old id.
    """
    ignored = ("format_version", "version", "training")
    decisive = {key: value for key, value in document.items() if key not in ignored}
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:16]


def explained_front(stored: Sweep, task: Task) -> Sweep:
    """The stored front, with the reason for each ratio that it lacks. A manifest stores none."""

    def explained(scores: RayScores) -> RayScores:
        reasons = dict.fromkeys(undefined_ratios(scores, task), NOBODY_SELECTED)
        return scores.model_copy(update={"reasons": reasons})

    return Sweep(rows=stored.rows, scores=[*map(explained, stored.scores)])


def undefined_ratios(scores: RayScores, task: Task) -> list[str]:
    """The names of the parity ratios that are 0/0, since the ray selects nobody."""
    empty = {
        (report["target"], report["column"])
        for report in scores.groups
        # Of more than two classes, every row is selected for one.
        if task.target(report["target"]).positive_class is not None
        and not any(own["selection_rate"] for own in report["rates"].values())
    }
    return [
        name
        for name, metric in task.metrics.items()
        if metric.kind == PARITY_RATIO and (metric.target, metric.grouping) in empty
    ]
