"""Which network a run saves work in, and whether its flags and targets allow that."""

from collections.abc import Mapping, Sequence
from functools import partial

from sepnet._bundle import MAX_HOLDOUT_ROWS
from sepnet._errors import InputError, quote
from sepnet._inputs import Encoder, paths_in
from sepnet._tables import Table
from .._config import Config, decision_flags
from .._dataset import assign_roles, find_columns
from .._ladder import image_source, text_source
from .._run import Reporter
from .._split import Split, Subset, split_table
from .end_to_end import MAX_VALIDATION_ROWS, pictures_of
from .image import image_column, image_encoder, sampled_levels
from .ladder import PretrainedLadder, ScratchLadder, has_rule
from .modality import Modality

_MAX_VALIDATION_ROWS = 300  # they only space the rays
_MAX_HELD_OUT_SCORES = 2_000_000  # of each rung
_FOR_TABLES = ("option", "score", "monotone", "fair_input", "threshold")
_FOR_LABELS = ("fair", "split_errors", "positive")


def prepare_ladder(
    table: Table, config: Config, given: Mapping[Subset, Table], reporter: Reporter
) -> Modality | None:
    if not config.ladder_flag:
        return None
    _check_flags(table, config)
    texts = find_columns(table, config.text)
    column = None if texts else image_column(table, config)
    if not (config.classifier or (config.text_model if texts else column)):
        raise InputError(
            "--objective compute needs a network to save work in. Name a Hugging Face classifier "
            "with --base, an encoder with --text and --text-model, or images with --image."
        )

    def split_for(encoder: Encoder, classes: Sequence[str], validation_rows: int) -> Split:
        roles = assign_roles(table, config, classes)
        held_out = min(MAX_HOLDOUT_ROWS, _MAX_HELD_OUT_SCORES // max(1, len(classes)))
        caps = {Subset.VALIDATION: validation_rows, Subset.HOLDOUT: held_out}
        pictures = None if texts else partial(pictures_of, encoder=encoder, reporter=reporter)
        split = split_table(table, roles, config, given, caps, pictures=pictures)
        if len(split.task.targets) > 1 and has_rule(split.task):
            raise InputError(
                "With several targets, compute must be the only further objective, and there can "
                "be no decision rule. Train a model for each target."
            )
        return split

    if texts:
        source = text_source(texts, config)
    elif column is None:
        raise InputError(
            f"{quote(config.classifier)} is no file, so it is taken for a Hugging Face model. "
            "Name the column of texts with --text, or that of images with --image."
        )
    elif config.classifier or (config.backbone or "lenet").casefold() != "lenet":
        source = image_source(column, config, sampled_levels(paths_in(table, column)))
    else:
        encoder, recipe = image_encoder(table, column, config)
        return ScratchLadder(encoder, split_for(encoder, [], MAX_VALIDATION_ROWS), reporter, recipe)
    split = split_for(source.encoder, source.classes, _MAX_VALIDATION_ROWS)
    return PretrainedLadder(source, split, reporter)


def _check_flags(table: Table, config: Config) -> None:
    def given(names: tuple[str, ...]) -> list[str]:
        return ["--" + name.replace("_", "-") for name in names if getattr(config, name)]

    of_network = ("text_model", "backbone", "image_size") if config.classifier else ()
    for flag in given((*_FOR_TABLES, *of_network)) + ["--base"] * bool(config.onnx_base):
        raise InputError(f"{config.ladder_flag} does not go with {flag}. Leave one of them out.")
    if len(targets := find_columns(table, config.target)) > 1 and config.classifier:
        raise InputError(f"{config.ladder_flag} needs one target, and there are {len(targets)}.")
    if not targets:
        if not config.classifier:
            raise InputError(
                "Name the column of labels with --target. Without labels, name a classifier with "
                "--base."
            )
        for name in config.rate_objectives:
            raise InputError(
                f"Without labels the only --objective is compute, and not {quote(name)}. Name "
                "their column with --target."
            )
        for flag in given(_FOR_LABELS) + decision_flags(config):
            raise InputError(f"{flag} needs labels. Name their column with --target.")
