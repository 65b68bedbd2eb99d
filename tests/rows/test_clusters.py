"""Which rows are found to belong together, on made-up rows whose entities are known."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.end_to_end import POPULATIONS
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from tests.rows.tables import ORDINARY, WITH_ENTITIES
from tests.samples import ROOT

import sepnet
from sepnet._dependence import merged, names_entity
from sepnet._tables import as_table
from sepnet_trainer import Config
from sepnet_trainer._base_models.mlps import folds_of
from sepnet_trainer._modalities import TabularModality, prepare_images
from sepnet_trainer._run import Reporter
from sepnet_trainer._split import Subset

DEFER = {"target": "y", "defer": True}


def visits(entities=400, seed=0, jitter=0.0, kept=4, own=2):
    """`truth` names the entity. It is the weight column, which is never compared."""
    rng = np.random.default_rng(seed)
    entity = np.repeat(np.arange(entities), np.ceil(rng.lognormal(1, 0.8, entities)).astype(int))
    traits = rng.normal(size=(entities, kept))
    noise = jitter * rng.normal(size=(len(entity), kept))
    frame = pd.DataFrame(np.hstack([traits[entity] + noise, rng.normal(size=(len(entity), own))]))
    is_yes = (traits[:, 0] + rng.logistic(size=entities) > 0)[entity]
    frame = frame.round(4).add_prefix("x").assign(y=np.where(is_yes, "yes", "no"), truth=entity + 1)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def prepared(frame, test=None, **settings):
    given = {} if test is None else {Subset.HOLDOUT: as_table(test)}
    return TabularModality(as_table(frame), Config(**settings), given, Reporter(quiet=True))


def split_of(frame, test=None, **settings):
    return prepared(frame, test, **{**DEFER, "weight": "truth", **settings}).split


def straddling(split):
    """The share of the rows whose entity is in two parts, or in two folds."""
    places = [
        folds_of(split.entities) if part == Subset.TRAINING else np.full(len(labels), -1 - at)
        for at, (part, labels) in enumerate(split.labels.items())
    ]
    truth = np.concatenate([labels.weights for labels in split.labels.values()])
    return (pd.Series(np.concatenate(places)).groupby(truth).transform("nunique") > 1).mean()


@pytest.mark.parametrize(
    "shape",
    [
        {"own": 0},
        {"own": 0, "jitter": 0.01},
        {},
        {"jitter": 0.01},
        {"kept": 2, "own": 4},
        {"kept": 5, "own": 10},
    ],
    ids=str,
)
def test_an_entity_without_a_name_stays_in_one_part_and_one_fold(shape):
    split = split_of(visits(**shape))
    assert straddling(split) == 0
    held_out = split.labels[Subset.HOLDOUT]
    assert 0.8 <= held_out.draws / len(set(held_out.weights)) <= 1


@pytest.mark.parametrize("table", WITH_ENTITIES)
@pytest.mark.parametrize("rows", [1_000, 4_000])
def test_an_entity_is_found_by_the_values_that_it_keeps(table, rows):
    split = split_of(table(np.random.default_rng(7), rows))
    assert straddling(split) == 0
    held_out = split.labels[Subset.HOLDOUT]
    assert held_out.draws >= len(set(held_out.weights)) / 2


@pytest.mark.parametrize("table", ORDINARY)
def test_columns_that_follow_from_others_make_no_clusters(table):
    assert split_of(table(np.random.default_rng(7), 4_000)).dependence is None


def test_copies_are_found_under_row_numbers_of_their_own():
    frame = visits(own=0)
    assert (
        straddling(split_of(frame.assign(id=frame.index, ref="r" + frame.index.astype(str)))) == 0
    )


@pytest.mark.parametrize("name", ["customer", "patient_nbr", "UserID", "device_id"])
@pytest.mark.parametrize("spell", [str, int, "C-{:020}".format])
def test_a_column_that_names_entities_is_split_on_and_is_no_input(name, spell):
    frame = visits(kept=1)
    frame["x0"] += np.random.default_rng(1).normal(size=len(frame))  # nothing else gives it away
    frame[name] = frame["truth"].map(spell)
    modality = prepared(frame, **DEFER, weight="truth")
    assert straddling(modality.split) == 0
    assert modality.split.task.entity_column == name
    assert name not in modality.encoder.names


@pytest.mark.parametrize(
    ("name", "is_entity"),
    [("Customer No", True), ("loan_account_id", True), ("customer_age", False), ("users", False)],
)
def test_an_entitys_name_is_told_from_its_attributes(name, is_entity):
    assert names_entity(name) == is_entity


def shops(values):
    rng = np.random.default_rng(0)
    shop = rng.integers(values, size=3_000)
    x = rng.normal(size=3_000)
    is_yes = x + 2 * rng.normal(size=values)[shop] + rng.logistic(size=3_000) > 0
    columns = {"x": x.round(3), "shop": [f"s{each}" for each in shop], "truth": shop + 1}
    frame = pd.DataFrame(columns).assign(y=np.where(is_yes, "yes", "no"))
    return frame.join(pd.DataFrame(rng.normal(size=(values, 3))[shop]).add_prefix("site"))


def test_a_column_that_may_recur_stops_training_and_either_flag_settles_it():
    frame = shops(200)
    with pytest.raises(sepnet.SepnetError, match=r"--split-entity shop.* --categorical shop"):
        split_of(frame)
    assert straddling(split_of(frame, split_entity="shop")) == 0
    recurring = prepared(frame, **DEFER, weight="truth", categorical="shop")
    assert "shop" in recurring.encoder.names
    assert recurring.split.labels[Subset.HOLDOUT].clusters is None


def test_an_id_with_many_rows_for_each_value_may_be_a_shops():
    with pytest.raises(sepnet.SepnetError, match=r"--split-entity store_id.* --categorical"):
        split_of(shops(150).rename(columns={"shop": "store_id"}))


def test_a_few_machines_that_fix_the_label_stop_training_whatever_their_column_is_called():
    frame = shops(60).rename(columns={"shop": "unit"})
    with pytest.raises(sepnet.SepnetError, match=r"--split-entity unit.* --categorical unit"):
        split_of(frame.assign(y=np.where(frame.truth % 3, "yes", "no")))


def test_training_names_the_columns_that_made_the_clusters():
    said = split_of(visits(kept=2, own=4)).dependence
    assert "agree in 'x0', 'x1'." in said
    assert "--independent-rows" in said


def test_a_category_of_few_values_needs_no_flag():
    assert split_of(shops(50)[["x", "shop", "truth", "y"]]).dependence is None


@pytest.mark.parametrize(("columns", "values"), [(2, 3), (4, 4), (5, 6), (6, 10), (3, 10_000)])
@pytest.mark.parametrize("noise", [0, 1])
def test_rows_that_agree_by_chance_are_no_copies(columns, values, noise):
    rng = np.random.default_rng(columns)
    frame = pd.DataFrame(rng.integers(values, size=(3_000, columns))).add_prefix("x")
    logit = (frame.x0 - frame.x1) / values * 4 + noise * rng.logistic(size=3_000)
    assert split_of(frame.assign(y=np.where(logit > 0, "yes", "no"), truth=1)).dependence is None


def test_adults_rows_are_independent_with_or_without_its_finest_column():
    rows = pd.read_csv(ROOT / "data" / "adult.csv.gz", nrows=2_000)
    for drop in ([], ["fnlwgt"]):
        assert prepared(rows, target="income", fair="sex", drop=drop).split.dependence is None


def tickets(edit):
    rng = np.random.default_rng(0)
    originals = rng.integers(3_000, size=(300, 14))
    truth = np.repeat(np.arange(300), rng.integers(1, 7, 300))
    bodies = [edit([f"w{word}" for word in originals[each]], rng) for each in truth]
    return pd.DataFrame(
        {"body": bodies, "y": rng.choice(["a", "b"], 300)[truth], "truth": truth + 1}
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda words, _: " ".join(words),
        lambda words, rng: " ".join(words).upper() + "!" * rng.integers(3),
        lambda words, rng: " ".join(
            [*np.delete(words, rng.integers(14)), f"#{rng.integers(9_999)}"]
        ),
    ],
    ids=["copies", "another case", "a word less and a number more"],
)
def test_a_repeated_text_stays_together(edit):
    assert straddling(split_of(tickets(edit), text="body")) == 0


def test_a_form_with_few_choices_repeats_by_chance():
    rng = np.random.default_rng(0)
    verb, thing, when = rng.integers(8, size=(3, 2_000))
    bodies = [
        f"please verb{v} my thing{t} by day{w}" for v, t, w in zip(verb, thing, when, strict=True)
    ]
    frame = pd.DataFrame({"body": bodies, "y": np.where(verb > 3, "a", "b"), "truth": 1})
    assert split_of(frame, text="body").dependence is None


def test_a_number_that_fixes_the_label_smoothly_names_no_entity():
    km = np.random.default_rng(0).integers(100, 3_000, 2_000)
    frame = pd.DataFrame({"km": km, "days": km / 500})
    assert prepared(frame, target="days", split_errors="days").split.dependence is None


def test_a_text_can_be_both_the_entity_and_the_input():
    frame = tickets(lambda words, _: " ".join(words))
    split = split_of(frame, text="body", split_entity="body", independent_rows=True)
    assert straddling(split) == 0
    assert split.schema.roles.texts == ["body"]


def test_an_image_stays_with_its_noisy_and_recompressed_copies(tmp_path):
    rng = np.random.default_rng(0)
    originals = rng.integers(256, size=(60, 6, 6), dtype=np.uint8).repeat(4, 1).repeat(4, 2)
    truth = np.repeat(np.arange(60), 3)
    paths = [tmp_path / f"{row}.{'jpg' if row % 2 else 'png'}" for row in range(len(truth))]
    for path, pixels in zip(paths, originals[truth], strict=True):
        noisy = (pixels + rng.normal(0, 6, pixels.shape)).clip(0, 255)
        Image.fromarray(noisy.astype(np.uint8)).save(path)
    labels = {name: rng.choice(["a", "b"], 60)[truth] for name in "yz"}
    table = as_table({"photo": [*map(str, paths)], "truth": truth + 1, **labels})
    config = Config(target=["y", "z"], weight="truth")
    assert straddling(prepare_images(table, config, {}, Reporter(quiet=True)).split) == 0


def test_later_rows_of_an_earlier_entity_are_not_held_out():
    frame = visits(800)
    frame["day"] = frame["truth"] + np.random.default_rng(0).integers(60, size=len(frame))
    split = split_of(frame, split_time="day")
    assert straddling(split) == 0
    assert any("held-out rows repeat or nearly repeat earlier rows" in each for each in split.notes)


def test_a_test_file_loses_the_entities_that_train_or_is_refused():
    frame = visits()
    training = frame[frame.truth <= 250]
    held_out = split_of(training, frame[frame.truth > 200]).labels[Subset.HOLDOUT]
    assert held_out.weights.min() > 250
    assert len(set(held_out.weights)) >= 145  # a few new ones lie next to one that trains
    with pytest.raises(sepnet.SepnetError, match="--independent-rows"):
        split_of(training, training[::3])
    assert len(split_of(training, training[::3], independent_rows=True).labels[Subset.HOLDOUT])


@pytest.mark.parametrize(
    ("rows", "settings", "share"),
    [
        (2_000, {"defer": True}, 0.4),
        (5_000, {"defer": True}, 0.2),
        (10_000, {"fair": "g"}, 0.2),
        (20_000, {"fair": "g"}, 0.15),
        (2_000, {"split_errors": "y"}, 0.15),
    ],
)
def test_a_small_table_holds_out_what_a_bound_needs(rows, settings, share):
    frame = POPULATIONS["Independent rows"].draw(np.random.default_rng(0), rows)
    held_out = prepared(frame, target="y", **settings).split.labels[Subset.HOLDOUT]
    assert len(held_out) == pytest.approx(share * rows, abs=3)


@pytest.mark.parametrize("seed", range(5))
def test_merged_keys_are_a_graphs_components(seed):
    keys = np.random.default_rng(seed).integers(400, size=(2, 300))
    linked = (keys[:, :, None] == keys[:, None]).any(axis=0)
    _, expected = connected_components(coo_array(linked))
    assert (np.unique(merged(300, keys), return_inverse=True)[1] == expected).all()
