"""The base models: cross-fitted trees and MLPs, whose predictions a head reads.

The best decision under a fairness constraint depends on a row only through two things: how likely
each label is, and how likely each group is. The base models estimate both, once for all rays, and
better than a conditioned network can. The SEPNet is left with the trade-off itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress, islice
from typing import NamedTuple

import lightgbm
import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._errors import InputError, listing
from sepnet._inputs import FEATURES
from sepnet._onnx import Builder
from .._objectives import LabelColumn, row_losses
from .._run import Run
from .logit_model import LogitModel
from .mlps import FOLDS, MAX_CHECKS, Expansion, FoldMlps, fit_mlps, folds_of
from .trees import Boosting, Forest, Member, load_booster, raw_scores, suits_trees

_CHUNK_ROWS = 8_192


@dataclass(frozen=True)
class Ensemble(LogitModel):
    """A weighted mean of boosted trees and MLPs."""

    forest: Forest
    mlps: FoldMlps
    mlp_shares: Tensor
    """For each output. The trees' shares are in the forest's weights."""
    out_of_fold: Tensor

    @torch.no_grad()
    def predict(self, features: Array) -> Array:
        chunks = torch.tensor(features).split(_CHUNK_ROWS)
        from_mlps = torch.cat([self.mlps(chunk).mean(dim=0) for chunk in chunks]) * self.mlp_shares
        return np.asarray(self.forest(features) + from_mlps.numpy())

    def nodes(self, op: Builder) -> str:
        parts = [self.mlps.nodes(op, self.mlp_shares)] if self.mlp_shares.any() else []
        if self.forest.members:
            parts.append(self.forest.as_node(op, FEATURES))
        return op("Sum", *parts)


class EnsembleSpec(NamedTuple):
    """What one ensemble may read, and what it is made of."""

    categorical: Sequence[int]
    hidden: Sequence[int] = ()
    """The features that it must not read."""
    monotone: Mapping[int, int] = {}
    """By feature, the direction of its effect. Only trees can promise that."""
    has_trees: bool = True
    stage: str = "teachers"
    """Its name in stored checkpoints."""


def fit_ensemble(
    features: Array, spec: EnsembleSpec, columns: Sequence[LabelColumn], entities: Array, run: Run
) -> Ensemble:
    if spec.hidden:
        features = features.copy()
        features[:, spec.hidden] = 0  # neither a tree nor an expansion takes up a constant
    # Like the trees, the MLPs follow no seed, which would only tip the close decisions.
    torch.manual_seed(0)
    folds = folds_of(entities)
    mlps = FoldMlps(Expansion(features, {*spec.categorical} - {*spec.hidden}), columns)
    has_trees = [spec.has_trees and suits_trees(column, folds) for column in columns]
    boosted = [*compress(columns, has_trees)]
    if spec.monotone and not all(has_trees):
        raise InputError("Too few rows have a label for --monotone. Add rows.")
    booster = Boosting(features, spec.categorical, spec.monotone, folds)

    @cache
    def trees_of(*texts: str) -> list[tuple[list[lightgbm.Booster], Tensor] | None]:
        """For each column that has trees: the folds' models, and their out-of-fold logits."""
        boosters = map(load_booster, texts)
        by_column = ([*islice(boosters, FOLDS * each)] for each in has_trees)
        return [
            (own, _trees_out_of_fold(own, column, features, folds)) if own else None
            for own, column in zip(by_column, columns, strict=True)
        ]

    def fit() -> tuple[dict[str, Tensor], list[str]]:
        names = dict.fromkeys(column.name for column in columns)
        run.reporter.begin("Fitting the base models")
        run.reporter.detail(f"They predict {listing(names)}.")
        with booster.by_fold(boosted) as trees:
            texts = [*run.reporter.track(trees, len(boosted) * FOLDS, "Fitting boosted trees")]
        if spec.monotone:
            return mlps.state_dict(), texts
        track = partial(run.reporter.track, total=MAX_CHECKS, label="Fitting small networks")
        rivals = [each[1] if each else None for each in trees_of(*texts)]
        rows, parts = torch.from_numpy(features), torch.from_numpy(folds)
        return fit_mlps(mlps, rows, columns, parts, rivals, track), texts

    weights, texts = run.once(spec.stage, fit)
    run.reporter.begin("Combining the base models")
    mlps.load_state_dict(weights)
    out_of_fold = _mlp_out_of_fold(mlps.eval(), features, folds)
    members: list[Member] = []
    mlp_shares = torch.ones(out_of_fold.shape[1])
    first = 0
    for column, fitted in zip(columns, trees_of(*texts), strict=True):
        own = slice(first, first + column.width)
        if fitted:
            boosters, trees = fitted
            share = 1 if spec.monotone else _best_share(column, trees, out_of_fold[:, own])
            out_of_fold[:, own] = out_of_fold[:, own].lerp(trees, share)
            mlp_shares[own] = 1 - share
            served = booster.to_serve(column, boosters) if share else []
            members += [Member(each, first, share / len(served)) for each in served]
        first = own.stop
    return Ensemble(Forest(members, first), mlps, mlp_shares, out_of_fold)


@torch.no_grad()
def _mlp_out_of_fold(mlps: FoldMlps, features: Array, folds: Array) -> Tensor:
    chunks = zip(*(torch.from_numpy(x).split(_CHUNK_ROWS) for x in (features, folds)), strict=True)
    return torch.cat([mlps(rows)[fold, torch.arange(len(rows))] for rows, fold in chunks])


def _trees_out_of_fold(
    boosters: Sequence[lightgbm.Booster], column: LabelColumn, features: Array, folds: Array
) -> Tensor:
    scores = np.empty((len(features), column.width), dtype=np.float32)
    for fold, booster in enumerate(boosters):
        scores[folds == fold] = raw_scores(booster, features[folds == fold])
    return torch.from_numpy(scores)


def _best_share(column: LabelColumn, trees: Tensor, mlp: Tensor) -> float:
    """The trees' share of the blend, in tenths, that has the lowest out-of-fold loss."""
    truth, weights = column.tensors()
    return min(
        (tenths / 10 for tenths in range(11)),
        key=lambda share: float(
            row_losses(column.classes, mlp.lerp(trees, share), truth) @ weights
        ),
    )
