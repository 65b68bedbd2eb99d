"""A user's own model inside the encoder, against scikit-learn's answers for the same rows."""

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
from sepnet_trainer._dataset import Subset, assign_roles, split_table
from sepnet_trainer._modalities.tabular.features import choose_features
from sepnet_trainer._modalities.tabular.user_model import with_user_model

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
    """`with_user_model` for a graph, with all the ordinary columns or with none."""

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
        chosen = choose_features(split)
        if not ordinary:
            chosen = chosen._replace(encoder=TableEncoder(columns=[]))
        return with_user_model(path, chosen, split)

    return fit


def features(encoder, data):
    return encoder.encode(data).tensors[FEATURES]


def read_by_model(verdicts):
    return [name for name, verdict in verdicts.items() if "base model" in verdict]


def frozen(encoder):
    """The encoder's own nodes, as a function of a frame."""
    op = Builder({"": 20})
    (matrix,) = encoder.freeze(op, [])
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
            for name, dtype, _ in encoder.signature()
        }
        return session.run(None, feeds)[0]

    return run


def test_a_matrix_takes_the_numeric_columns_in_order(fit, logistic):
    model, graph = logistic
    encoder, verdicts, notes = fit(graph)
    expected = model.predict_proba(ROWS[NUMBERS].to_numpy(np.float32))[:, 1]
    assert features(encoder, ROWS).shape == (len(ROWS), len(NAMED) + 1)
    assert features(encoder, ROWS)[:, -1] == pytest.approx(expected, abs=1e-6)
    assert read_by_model(verdicts) == NUMBERS
    assert "'score', 'years (paid)', 'weight', in that order" in notes[0]
    assert "the second column of its output 'output_probability'" in notes[0]


@pytest.mark.parametrize("ordinary", [True, False])
def test_named_inputs_get_raw_cells_and_unseen_categories(fit, trees, ordinary):
    model, graph = trees
    encoder, verdicts, _ = fit(graph, ordinary=ordinary)
    rows = applicants(300, seed=1).fillna(3)
    rows = rows.rename(columns={"years": "years (paid)", "district": "home.district"})
    rows.loc[:9, "home.district"] = "north"
    tensors, notices = encoder.encode(rows)
    expected = model.predict_proba(rows[NAMED])[:, 1]
    assert tensors[FEATURES][:, -1] == pytest.approx(expected, abs=1e-6)
    assert [(each["code"], each["rows"]) for each in notices] == [("unseen_category", [*range(10)])]
    assert "weight" not in read_by_model(verdicts)  # the file declares it, and never reads it
    names = sorted(NAMED if ordinary else read_by_model(verdicts))
    assert sorted(each.name for each in encoder.signature()) == names
    assert sorted(each["name"] for each in encoder.describe()) == names
    assert encoder.encode(encoder.example()).warnings == []
    assert frozen(encoder)(rows) == pytest.approx(tensors[FEATURES], abs=1e-6)


@pytest.mark.parametrize("which", ["logistic", "trees"])
def test_a_row_has_the_same_bits_alone_in_a_batch_and_in_another_process(fit, request, which):
    encoder, *_ = fit(request.getfixturevalue(which)[1])
    whole = features(encoder, ROWS)
    records = records_of(ROWS)
    assert np.array_equal(features(encoder, records), whole)
    assert np.array_equal(np.vstack([features(encoder, each) for each in records[:50]]), whole[:50])
    assert np.array_equal(features(pickle.loads(pickle.dumps(encoder)), records), whole)


def test_missing_text_is_the_models_own_missing_category(fit):
    rows = ROWS.assign(owner=ROWS.owner.mask(LABELS & (ROWS.weight == 1)).replace("no", "?"))
    model = boosted(rows[NAMED])
    encoder, *_ = fit(exported(model, ROWS[NAMED].astype(dict.fromkeys(NUMBERS, np.float32))), rows)
    expected = model.predict_proba(rows[NAMED])[:, 1]
    for data in (rows, records_of(rows)):
        tensors, (notice,) = encoder.encode(data)
        assert tensors[FEATURES][:, -1] == pytest.approx(expected, abs=1e-6)
        assert notice["code"] == "missing_value"
    assert frozen(encoder)(rows.fillna(""))[:, -1] == pytest.approx(expected, abs=1e-6)


def test_a_model_that_was_trained_on_padded_text_gets_its_padding(fit):
    padded = ROWS.assign(owner=" " + ROWS.owner)[NAMED]
    model = boosted(padded, unknown="error")
    graph = exported(model, padded.astype(dict.fromkeys(NUMBERS, np.float32)))
    encoder, *_ = fit(graph, ROWS.to_csv(index=False).replace(",", ", ").encode())
    expected = model.predict_proba(padded)[:, 1]
    for rows in (ROWS, padded):
        assert features(encoder, rows)[:, -1] == pytest.approx(expected, abs=1e-6)
        assert frozen(encoder)(rows)[:, -1] == pytest.approx(expected, abs=1e-6)
    records = records_of(ROWS[:20])
    records[13]["home.district"] = "West"
    with pytest.raises(InputError, match="The base model fails on row 13") as refusal:
        encoder.encode(records)
    assert refusal.value.code == "rejected_by_model"


def test_text_that_the_model_does_not_know_is_pointed_out(fit, trees):
    *_, notes = fit(trees[1], ROWS.assign(owner=ROWS.owner.str.upper()))
    assert "no category for most values of 'owner', such as 'NO', 'YES'" in notes[1]


def test_a_missing_number_is_nan_and_a_score_of_nan_is_refused(fit):
    body = "gone = IsNaN(score) seven = Constant<value = float {7}>() y = Where(gone, seven, score)"
    encoder, *_ = fit(written(body))
    record = encoder.example() | {"score": None}
    tensors, notices = encoder.encode(record)
    assert tensors[FEATURES][0, -1] == 7
    assert [each["code"] for each in notices] == ["missing_value"]

    encoder, *_ = fit(written("y = Neg(score)"))
    with pytest.raises(InputError, match=r"For row 1, .* not finite.* no value for 'score'"):
        encoder.encode([encoder.example(), record])
    with pytest.raises(Exception, match="not finite"):
        frozen(encoder)(ROWS.assign(score=np.nan))


@pytest.mark.parametrize("flags", [{}, {"categorical": ["weight"]}])
def test_an_integer_input_takes_only_whole_numbers(fit, flags):
    encoder, *_ = fit(written("y = Cast<to = 1>(weight)", "int64[N] weight"), **flags)
    run = frozen(encoder)
    assert features(encoder, ROWS)[:, -1].tolist() == run(ROWS)[:, -1].tolist() == [*ROWS.weight]
    for cell, message in ((np.nan, "has no value"), (1.5, "holds 1.5"), (1e19, r"holds 1e\+19")):
        with pytest.raises(InputError, match=f"'weight' {message}; the base model takes a whole"):
            encoder.encode(encoder.example() | {"weight": cell})
        with pytest.raises(Exception, match="weight takes a whole number"):
            run(ROWS.assign(weight=cell))


def test_a_column_may_be_of_another_kind_to_the_model(fit):
    rows = ROWS.assign(owner=(ROWS.owner == "yes").astype(int), weight=ROWS.weight.astype(str))
    model = boosted(rows[NAMED].rename(columns={"weight": "code"}))
    sample = rows[NAMED].astype(dict.fromkeys(NUMBERS[:2], np.float32))
    graph = exported(model, sample.rename(columns={"weight": "code"}))
    rows = rows.rename(columns={"weight": "code"})
    encoder, *_ = fit(graph, rows.to_csv(index=False).encode())
    expected = model.predict_proba(rows)[:, 1]
    typed = records_of(rows.astype({"code": int, "owner": bool}))
    assert features(encoder, typed)[:, -1] == pytest.approx(expected, abs=1e-6)
    assert frozen(encoder)(rows) == pytest.approx(features(encoder, rows), abs=1e-6)


def test_a_regressors_one_column_is_a_score(fit):
    matrix = ROWS[NUMBERS].to_numpy()
    model = LinearRegression().fit(matrix, LABELS)
    encoder, *_ = fit(exported(model, matrix), ordinary=False)
    assert features(encoder, ROWS)[:, 0] == pytest.approx(model.predict(matrix), abs=1e-6)
    assert frozen(encoder)(ROWS)[:, 0] == pytest.approx(model.predict(matrix), abs=1e-6)


def test_a_model_of_one_row_at_a_time_is_run_so(fit):
    body = "shape = Constant<value = int64[2] {1, 1}>() y = Reshape(score, shape)"
    encoder, *_ = fit(written(body, "float[1] score", "float[1, 1] y"))
    assert features(encoder, ROWS)[:, -1] == pytest.approx(ROWS.score)


@pytest.mark.parametrize("opset", [11, 20, 22])
def test_a_graph_is_spliced_whatever_its_opset_and_its_names(fit, opset):
    axes = ("<axes = [1]>(weight)" if opset < 13 else "(weight, features)") + " y = Mul(matrix, x)"
    model = written(f"matrix = Unsqueeze{axes}", "float[N] weight", "float[N, 1] y", opset)
    for name, value in (("features", np.array([1])), ("x", np.float32(3))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    encoder, *_ = fit(model)
    assert frozen(encoder)(ROWS)[:, -1].tolist() == [*3 * ROWS.weight]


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
    encoder, *_ = fit(written(body, "string[N] group"), fair_input=True)
    assert features(encoder, ROWS)[:, -1].tolist() == [*(ROWS.group == "a")]


@pytest.fixture
def bundle_of(tmp_path):
    """The example's bundle, with this encoder and a network whose logit is the score."""

    def bundle_of(encoder):
        op = Builder()
        op.input(TensorSpec(FEATURES, np.float32, [len(encoder.columns) + 1]))
        ray, phi = (op.input(TensorSpec(name, np.float32, [2])) for name in ("ray", "phi"))
        shift = op("ReduceSum", op("Mul", op("Mul", ray, phi), np.float32(0)), [1])
        logit = op("Add", op("Gather", FEATURES, [-1], axis=1), shift)
        op.output(TensorSpec("logit", np.float32, [1]), logit)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 5)]
        graph = helper.make_model(op.graph("network"), ir_version=10, opset_imports=opsets)
        manifest = read_bundle(EXAMPLE).manifest.model_copy(update={"encoder": encoder})
        write_bundle(tmp_path / "scored", manifest, {GRAPH: graph.SerializeToString()})
        return tmp_path / "scored"

    return bundle_of


def test_a_bundle_is_served_and_frozen_with_the_model_inside(fit, trees, bundle_of):
    model, graph = trees
    folder = bundle_of(fit(graph)[0])
    expected = 1 / (1 + np.exp(-model.predict_proba(ROWS[NAMED])[:, 1]))
    manifest = pickle.loads(pickle.dumps(read_bundle(folder).manifest))
    assert features(manifest.encoder, ROWS).shape == (len(ROWS), len(NAMED) + 1)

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
    encoder, *_ = fit(written("y = Swish(score)", opset=24))
    with pytest.raises(SepnetError, match=r"cannot be frozen.* opset 24 .* at opset 20") as refusal:
        sepnet.load(bundle_of(encoder)).freeze()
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
    scores = prepare(as_table(rows), config, {}).encoder.encode(rows).tensors[FEATURES]
    assert scores[:, 0] == pytest.approx(model.predict_proba(rows.body)[:, 1], abs=1e-5)
