"""A user's own model as the base graph, against scikit-learn's answers for the same rows."""

import pickle
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from fastapi.testclient import TestClient
from onnx import helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tests.bundles import write_bundle
from tests.samples import EXAMPLE, applicants, records_of
from tests.tabular.prepared import prepare

import sepnet
from sepnet._arrays import TensorSpec
from sepnet._bundle import GRAPH, read_bundle
from sepnet._errors import InputError, SepnetError
from sepnet._inputs import FEATURES, TableEncoder
from sepnet._onnx import Builder, Session
from sepnet._tables import as_table, read_table
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config
from sepnet_trainer._base_models.user_model import read_user_model
from sepnet_trainer._dataset import assign_roles
from sepnet_trainer._modalities.features import choose_features
from sepnet_trainer._split import Subset, split_table

ROWS = applicants(300).drop(columns=["joined", "band", "amount"])
ROWS = ROWS.rename(columns={"years": "years (paid)", "district": "home.district"}).fillna(12)
LABELS = ROWS.approved == "yes"
NUMBERS = ["score", "years (paid)", "weight"]
NAMED = [*NUMBERS, "owner", "home.district"]


def exported(model, rows, **options):
    with warnings.catch_warnings(action="ignore"):
        return to_onnx(model, rows[:1], **options)


def boosted(rows, unknown="ignore"):
    texts = [name for name in rows if name not in NUMBERS]
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown, sparse_output=False), texts),
        ("passthrough", ["score", "years (paid)"]),
    )
    return make_pipeline(columns, GradientBoostingClassifier(n_estimators=10)).fit(rows, LABELS)


def written(body, inputs="float[N] score", outputs="float[N] y", opset=20):
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    return onnx.parser.parse_model(f"{header} own ({inputs}) => ({outputs}) {{ {body} }}")


@pytest.fixture(scope="module")
def logistic():
    matrix = ROWS[NUMBERS].to_numpy(np.float32)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(matrix, LABELS)
    return model, exported(model, matrix)


@pytest.fixture(scope="module")
def trees():
    model = boosted(ROWS[NAMED])
    return model, exported(model, ROWS[NAMED].astype(dict.fromkeys(NUMBERS, np.float32)))


@pytest.fixture
def fit(tmp_path):
    """A graph as training reads it, with all the ordinary columns or with none."""

    def fit(graph, rows=ROWS, ordinary=True, **flags):
        path = tmp_path / "own.onnx"
        if graph is not None:
            path.write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString())
        table = read_table(rows) if isinstance(rows, bytes) else as_table(rows)
        config = Config(target=["approved"], fair=["group"], **flags)
        roles = assign_roles(table, config)
        caps = dict.fromkeys((Subset.VALIDATION, Subset.HOLDOUT), 100)
        inputs = [name for name in table.names if name not in roles.not_inputs]
        split = split_table(table, roles, config, {}, caps, inputs)
        columns = choose_features(split).encoder if ordinary else TableEncoder(columns=[])
        own = read_user_model(path, columns, split)
        training = split.tables[Subset.TRAINING]
        own.graph.score(own.encoder.encode_table(training).tensors, training.where)
        return own

    return fit


def features(own, data):
    return own.graph.score(own.encoder.encode(data).tensors, "row {}".format)[FEATURES]


def read_by_model(verdicts):
    return [name for name, verdict in verdicts.items() if "base model" in verdict]


def frozen(own):
    """The nodes of the encoder and the user's graph, as a function of a frame."""
    op = Builder({"": 20})
    tensors = own.encoder.freeze(op, [])
    matrix = own.graph.base.freeze(op, onnx.load_from_string(own.graph.content), tensors)
    if FEATURES in tensors:
        matrix = op("Concat", tensors[FEATURES], matrix, axis=1)
    op.output(TensorSpec("matrix", np.float32, ["width"]), matrix)
    opsets = [helper.make_opsetid(*each) for each in op.opsets.items()]
    model = helper.make_model(op.graph("frozen"), ir_version=10, opset_imports=opsets)
    onnx.checker.check_model(model)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )

    def run(rows):
        feeds = {
            name: np.array(rows[name] if dtype is float else [*map(str, rows[name])], dtype)
            for name, dtype, _ in own.encoder.signature()
        }
        return session.run(None, feeds)[0]

    return run


def test_a_matrix_takes_the_numeric_columns_in_order(fit, logistic):
    model, graph = logistic
    own = fit(graph)
    expected = model.predict_proba(ROWS[NUMBERS].to_numpy(np.float32))[:, 1]
    assert features(own, ROWS).shape == (len(ROWS), len(NAMED) + 1)
    assert features(own, ROWS)[:, -1] == pytest.approx(expected, abs=1e-6)
    assert read_by_model(own.read_as) == NUMBERS
    assert "'score', 'years (paid)', 'weight', in that order" in own.notes[0]
    assert "the second column of its output 'output_probability'" in own.notes[0]


@pytest.mark.parametrize("ordinary", [True, False])
def test_named_inputs_get_raw_cells_and_unseen_categories(fit, trees, ordinary):
    model, graph = trees
    own = fit(graph, ordinary=ordinary)
    rows = applicants(300, seed=1).fillna(3)
    rows = rows.rename(columns={"years": "years (paid)", "district": "home.district"})
    rows.loc[:9, "home.district"] = "north"
    scores, notices = features(own, rows), own.encoder.encode(rows).warnings
    expected = model.predict_proba(rows[NAMED])[:, 1]
    assert scores[:, -1] == pytest.approx(expected, abs=1e-6)
    assert [(each["code"], each["rows"]) for each in notices] == [("unseen_category", [*range(10)])]
    assert "weight" not in read_by_model(own.read_as)  # the file declares it, and never reads it
    names = sorted(NAMED if ordinary else read_by_model(own.read_as))
    assert sorted(each.name for each in own.encoder.signature()) == names
    assert sorted(each["name"] for each in own.encoder.describe()) == names
    assert own.encoder.encode(own.encoder.example()).warnings == []
    assert frozen(own)(rows) == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize("which", ["logistic", "trees"])
def test_a_row_has_the_same_bits_alone_and_in_a_batch(fit, request, which):
    own = fit(request.getfixturevalue(which)[1])
    whole = features(own, ROWS)
    records = records_of(ROWS)
    assert np.array_equal(features(own, records), whole)
    assert np.array_equal(np.vstack([features(own, each) for each in records[:50]]), whole[:50])


def test_missing_text_is_the_models_own_missing_category(fit):
    rows = ROWS.assign(owner=ROWS.owner.mask(LABELS & (ROWS.weight == 1)).replace("no", "?"))
    model = boosted(rows[NAMED])
    own = fit(exported(model, ROWS[NAMED].astype(dict.fromkeys(NUMBERS, np.float32))), rows)
    expected = model.predict_proba(rows[NAMED])[:, 1]
    for data in (rows, records_of(rows)):
        scores, (notice,) = features(own, data), own.encoder.encode(data).warnings
        assert scores[:, -1] == pytest.approx(expected, abs=1e-6)
        assert notice["code"] == "missing_value"
    assert frozen(own)(rows.fillna(""))[:, -1] == pytest.approx(expected, abs=1e-6)


def test_a_model_that_was_trained_on_padded_text_gets_its_padding(fit):
    padded = ROWS.assign(owner=" " + ROWS.owner)[NAMED]
    model = boosted(padded, unknown="error")
    graph = exported(model, padded.astype(dict.fromkeys(NUMBERS, np.float32)))
    own = fit(graph, ROWS.to_csv(index=False).replace(",", ", ").encode())
    expected = model.predict_proba(padded)[:, 1]
    for rows in (ROWS, padded):
        assert features(own, rows)[:, -1] == pytest.approx(expected, abs=1e-6)
        assert frozen(own)(rows)[:, -1] == pytest.approx(expected, abs=1e-6)
    records = records_of(ROWS[:20])
    records[13]["home.district"] = "West"
    with pytest.raises(InputError, match="The base model fails on row 13") as refusal:
        features(own, records)
    assert refusal.value.code == "rejected_by_model"


def test_text_that_the_model_does_not_know_is_pointed_out(fit, trees):
    *_, notes = fit(trees[1], ROWS.assign(owner=ROWS.owner.str.upper()))
    assert "no category for most values of 'owner', such as 'NO', 'YES'" in notes[1]


def test_a_missing_number_is_nan_and_a_score_of_nan_is_refused(fit):
    body = "gone = IsNaN(score) seven = Constant<value = float {7}>() y = Where(gone, seven, score)"
    own = fit(written(body))
    record = own.encoder.example() | {"score": None}
    scores, notices = features(own, record), own.encoder.encode(record).warnings
    assert scores[0, -1] == 7
    assert [each["code"] for each in notices] == ["missing_value"]

    own = fit(written("y = Neg(score)"))
    with pytest.raises(InputError, match=r"For row 1, .* not finite.* no value for 'score'"):
        features(own, [own.encoder.example(), record])
    with pytest.raises(Exception, match="not finite"):
        frozen(own)(ROWS.assign(score=np.nan))


@pytest.mark.parametrize("flags", [{}, {"categorical": ["weight"]}])
def test_an_integer_input_takes_only_whole_numbers(fit, flags):
    own = fit(written("y = Cast<to = 1>(weight)", "int64[N] weight"), **flags)
    run = frozen(own)
    assert features(own, ROWS)[:, -1].tolist() == run(ROWS)[:, -1].tolist() == [*ROWS.weight]
    for cell, message in ((np.nan, "has no value"), (1.5, "holds 1.5"), (1e19, r"holds 1e\+19")):
        with pytest.raises(InputError, match=f"'weight' {message}; the base model takes a whole"):
            own.encoder.encode(own.encoder.example() | {"weight": cell})
        with pytest.raises(Exception, match="weight takes a whole number"):
            run(ROWS.assign(weight=cell))


def test_a_column_may_be_of_another_kind_to_the_model(fit):
    rows = ROWS.assign(owner=(ROWS.owner == "yes").astype(int), weight=ROWS.weight.astype(str))
    model = boosted(rows[NAMED].rename(columns={"weight": "code"}))
    sample = rows[NAMED].astype(dict.fromkeys(NUMBERS[:2], np.float32))
    graph = exported(model, sample.rename(columns={"weight": "code"}))
    rows = rows.rename(columns={"weight": "code"})
    own = fit(graph, rows.to_csv(index=False).encode())
    expected = model.predict_proba(rows)[:, 1]
    typed = records_of(rows.astype({"code": int, "owner": bool}))
    assert features(own, typed)[:, -1] == pytest.approx(expected, abs=1e-6)
    assert frozen(own)(rows) == pytest.approx(features(own, rows), abs=1e-6)


def test_a_regressors_one_column_is_a_score(fit):
    matrix = ROWS[NUMBERS].to_numpy()
    model = LinearRegression().fit(matrix, LABELS)
    own = fit(exported(model, matrix), ordinary=False)
    assert features(own, ROWS)[:, 0] == pytest.approx(model.predict(matrix), abs=1e-6)
    assert frozen(own)(ROWS)[:, 0] == pytest.approx(model.predict(matrix), abs=1e-6)


def test_a_model_of_one_row_at_a_time_is_run_so(fit):
    body = "shape = Constant<value = int64[2] {1, 1}>() y = Reshape(score, shape)"
    own = fit(written(body, "float[1] score", "float[1, 1] y"))
    assert features(own, ROWS)[:, -1] == pytest.approx(ROWS.score)


@pytest.mark.parametrize("opset", [11, 20, 22])
def test_a_graph_is_spliced_whatever_its_opset_and_its_names(fit, opset):
    axes = ("<axes = [1]>(weight)" if opset < 13 else "(weight, features)") + " y = Mul(matrix, x)"
    model = written(f"matrix = Unsqueeze{axes}", "float[N] weight", "float[N, 1] y", opset)
    for name, value in (("features", np.array([1])), ("x", np.float32(3))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    own = fit(model)
    assert frozen(own)(ROWS)[:, -1].tolist() == [*3 * ROWS.weight]


def external():
    model = written("y = Mul(score, w)")
    model.graph.initializer.add(name="w", data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    return model


def wide(columns):
    body = f"y = Concat<axis = 1>({', '.join(['score'] * columns)})"
    return written(body, "float[N, 1] score", f"float[N, {columns}] y")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (None, "Cannot read the base model .* No such file"),
        (b"", "is not an ONNX model"),
        (pickle.dumps(LogisticRegression()), "is not an ONNX model"),
        (external(), "keeps its weights in other files"),
        (written("y = Unheard(score)"), "ONNX Runtime cannot load"),
        (written("y = Neg(score)", "float[8] score", "float[8] y"), "exactly 8 rows"),
        (written("y = Neg(score)", "float[N, 2, 2] score"), "must have the shape"),
        (written("y = Neg(score)", "float16[N] score", "float16[N] y"), "gives no score"),
        (written("y = Cast<to = 7>(score)", outputs="int64[N] y"), "gives no score"),
        (written("label = Sign(score)", outputs="float[N] label"), "gives no score"),
        (written("y = Neg(score) z = Abs(score)", outputs="float[N] y, float[N] z"), "any of 'y'"),
        (wide(3), "3 numbers for each row"),
        (wide(2), "not the probabilities"),
        (written("y = Softmax<axis = 0>(score)"), "another score alone than among others"),
        (written("y = Log(score)"), r"For row \d+ of .* not finite"),
        (written("y = Add(score, wieght)", "float[N] score, float[N] wieght"), "mean 'weight'"),
        (written("y = Cast<to = 1>(approved)", "bool[N] approved"), "it is a target"),
        (written("y = Cast<to = 1>(group)", "string[N] group"), "--fair-input"),
        (written("y = Neg(home_district)", "float[N] home_district"), "as a number"),
        (written("y = Neg(x)", "float[N, 2] x", "float[N, 2] y"), "are 3: 'score', .*--drop"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_does_not_suit_is_refused(fit, graph, message):
    with pytest.raises(InputError, match=message):
        fit(graph, ordinary=False)


def test_a_sensitive_column_may_be_read_once_it_is_an_input(fit):
    body = 'a = Constant<value = string {"a"}>() is_a = Equal(group, a) y = Cast<to = 1>(is_a)'
    own = fit(written(body, "string[N] group"), fair_input=True)
    assert features(own, ROWS)[:, -1].tolist() == [*(ROWS.group == "a")]


@pytest.fixture
def bundle_of(tmp_path):
    """The example's bundle, with this encoder and a network whose logit is the score."""

    def bundle_of(own):
        op = Builder()
        op.input(TensorSpec(FEATURES, np.float32, [len(own.encoder.columns) + 1]))
        ray, phi = (op.input(TensorSpec(name, np.float32, [2])) for name in ("ray", "phi"))
        shift = op("ReduceSum", op("Mul", op("Mul", ray, phi), np.float32(0)), [1])
        logit = op("Add", op("Gather", FEATURES, [-1], axis=1), shift)
        op.output(TensorSpec("logit", np.float32, [1]), logit)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 5)]
        graph = helper.make_model(op.graph("network"), ir_version=10, opset_imports=opsets)
        manifest = read_bundle(EXAMPLE).manifest.model_copy(
            update={"encoder": own.encoder, "base_graph": own.graph.base}
        )
        write_bundle(
            tmp_path / "scored",
            manifest,
            {GRAPH: graph.SerializeToString(), own.graph.base.file: own.graph.content},
        )
        return tmp_path / "scored"

    return bundle_of


def test_a_bundle_is_served_and_frozen_with_the_model_inside(fit, trees, bundle_of):
    model, graph = trees
    folder = bundle_of(fit(graph))
    expected = 1 / (1 + np.exp(-model.predict_proba(ROWS[NAMED])[:, 1]))

    client = TestClient(create_app(Settings(path=folder)))
    answer = client.post("/predict", json=records_of(ROWS[:5])).json()
    served = [each["income"]["probabilities"][">50K"] for each in answer["predictions"]]
    assert served == pytest.approx(expected[:5], abs=1e-5)

    content = sepnet.load(folder).freeze()
    onnx.checker.check_model(content)
    session = Session(content)
    feeds = {n: ROWS[n].to_numpy(float if n in NUMBERS else object) for n in NAMED}
    probabilities = session.run_named(feeds)["income.probabilities"]
    assert probabilities[:, 1] == pytest.approx(expected, abs=1e-5)


def test_a_graph_that_cannot_be_spliced_says_why(fit, bundle_of):
    own = fit(written("y = Swish(score)", opset=24))
    with pytest.raises(SepnetError, match=r"cannot be frozen.* opset 24 .* at opset 20") as refusal:
        sepnet.load(bundle_of(own)).freeze()
    assert refusal.value.code == "cannot_freeze"


@pytest.mark.parametrize(("name", "text"), [("body", ()), ("body", "body"), ("X", "body")])
def test_a_model_that_reads_only_a_text(name, text, tmp_path):
    words = np.random.default_rng(0).choice([*"abcdefghij"], (len(ROWS), 5))
    rows = ROWS[["approved"]].assign(body=[f"{' '.join(each)} please" for each in words])
    rows["body"] += np.where(LABELS & (rows.index % 5 > 0), " Refund", " login")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(rows.body, LABELS)
    types = [(name, StringTensorType([None, 1]))]
    graph = to_onnx(model, initial_types=types, options={TfidfVectorizer: {"locale": "C"}})
    (path := tmp_path / "own.onnx").write_bytes(graph.SerializeToString())
    config = Config(target="approved", base=path, text=text, objective="selection_rate")
    prepared = prepare(as_table(rows), config, {})
    rows = rows[prepared.is_training]
    scores = prepared.training.inputs[FEATURES]
    assert scores[:, 0] == pytest.approx(model.predict_proba(rows.body)[:, 1], abs=1e-5)
