"""Fitting both kinds of teacher, and blending them lesson by lesson."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import lightgbm
import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._errors import listing
from sepnet_trainer._losses.lessons import Lesson, row_losses
from sepnet_trainer._running.run import Run
from sepnet_trainer._tabular.teachers import FOLDS
from sepnet_trainer._tabular.teachers.boosting import (
    boosting,
    load_booster,
    raw_scores,
    suits_trees,
)
from sepnet_trainer._tabular.teachers.expansion import Expansion
from sepnet_trainer._tabular.teachers.forest import Forest, Member
from sepnet_trainer._tabular.teachers.mlp import MOST_CHECKS, FoldMlps, fit_mlps

_CHUNK_ROWS = 8_192


@dataclass(frozen=True)
class Faculty:
    forest: Forest
    mlps: FoldMlps
    mlp_shares: Tensor
    """For each output. The trees' shares are in the forest's weights."""
    out_of_fold: Tensor
    """For each training row, the outputs of the teachers that did not see it."""

    @torch.no_grad()
    def teach(self, features: Array) -> Array:
        chunks = torch.tensor(features).split(_CHUNK_ROWS)
        from_mlps = torch.cat([self.mlps(chunk).mean(dim=0) for chunk in chunks]) * self.mlp_shares
        return np.asarray(self.forest(features) + from_mlps.numpy())


def fit_faculty(
    features: Array,
    categorical: Sequence[int],
    lessons: Sequence[Lesson],
    entities: Array,
    run: Run,
) -> Faculty:
    folds = np.unique(entities, return_inverse=True)[1] % FOLDS
    mlps = FoldMlps(Expansion(features, categorical), lessons)
    boosted = [lesson for lesson in lessons if suits_trees(lesson, folds)]

    def fit() -> tuple[dict[str, Tensor], list[str]]:
        run.say(f"Fitting the teachers for {listing(lesson.name for lesson in lessons)}")
        with boosting(features, categorical, boosted, folds, run.schedule.seed) as trees:
            track = partial(run.track, total=MOST_CHECKS, label="networks: round")
            rows, row_folds = torch.from_numpy(features), torch.from_numpy(folds)
            weights = fit_mlps(mlps, rows, lessons, row_folds, track)
            return weights, list(run.track(trees, len(boosted) * FOLDS, "boosted trees: model"))

    weights, texts = run.once("teachers", fit)
    mlps.load_state_dict(weights)
    all_boosters = map(load_booster, texts)
    out_of_fold = _mlp_out_of_fold(mlps.eval(), features, folds)

    members: list[Member] = []
    mlp_shares = torch.ones(out_of_fold.shape[1])
    first = 0
    for lesson in lessons:
        own = slice(first, first + lesson.width)
        if suits_trees(lesson, folds):
            boosters = list(islice(all_boosters, FOLDS))
            trees = _trees_out_of_fold(boosters, lesson, features, folds)
            share = _best_share(lesson, trees, out_of_fold[:, own])
            out_of_fold[:, own] = out_of_fold[:, own].lerp(trees, share)
            mlp_shares[own] = 1 - share
            members += [Member(booster, first, share / FOLDS) for booster in boosters if share]
        first = own.stop
    return Faculty(Forest(members, first), mlps, mlp_shares, out_of_fold)


@torch.no_grad()
def _mlp_out_of_fold(mlps: FoldMlps, features: Array, folds: Array) -> Tensor:
    chunks = zip(*(torch.from_numpy(x).split(_CHUNK_ROWS) for x in (features, folds)), strict=True)
    return torch.cat([mlps(rows)[fold, torch.arange(len(rows))] for rows, fold in chunks])


def _trees_out_of_fold(
    boosters: Sequence[lightgbm.Booster], lesson: Lesson, features: Array, folds: Array
) -> Tensor:
    scores = np.empty((len(features), lesson.width), dtype=np.float32)
    for fold, booster in enumerate(boosters):
        scores[folds == fold] = raw_scores(booster, features[folds == fold])
    return torch.from_numpy(scores)


def _best_share(lesson: Lesson, trees: Tensor, mlp: Tensor) -> float:
    """The trees' share of the blend, in tenths, that has the lowest out-of-fold loss."""
    truth, weights = lesson.tensors()
    return min(
        (tenths / 10 for tenths in range(11)),
        key=lambda share: float(
            row_losses(lesson.classes, mlp.lerp(trees, share), truth) @ weights
        ),
    )
