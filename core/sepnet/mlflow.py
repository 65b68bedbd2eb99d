"""sepnet as an MLflow flavour. It needs the extra `mlflow`.

info = sepnet.mlflow.log_model(model, name="lender", policy="approve")
mlflow.pyfunc.load_model(info.model_uri).predict(frame, params={"ray": "0.3,0.7"})
sepnet.mlflow.load_model(info.model_uri).front()
"""

import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from ._errors import BundleError, InputError, require_extra
from ._model import Model, load
from ._onnx import Device
from ._pareto import RayLike
from ._wheel import own_wheel

require_extra("sepnet.mlflow", "mlflow", ["mlflow", "pandas"])

import mlflow  # noqa: E402
import pandas as pd  # noqa: E402
from mlflow import types  # noqa: E402
from mlflow.models.utils import _save_example  # noqa: E402  # it has no public name
from mlflow.types.schema import AnyType, Array  # noqa: E402

__all__ = ["load_model", "log_model", "save_model"]

FLAVOR_NAME = "sepnet"
_FORMAT_VERSION = 1
_REQUIREMENTS = "requirements.txt"
_PYTHON_ENVIRONMENT = "python_env.yaml"
_CONDA_ENVIRONMENT = "conda.yaml"
_SEPNET_BY_NAME = re.compile(r"\s*sepnet\s*(\[.*\])?\s*([<>=!~;(#].*)?", re.IGNORECASE)
_TYPES = {"O": "string", "b": "boolean", "f": "double"}


def save_model(
    model: Model | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    ray: RayLike = None,
    policy: str | None = None,
    input_example: Any = None,
    pip_requirements: Sequence[str] | None = None,
    mlflow_model: Any = None,
) -> None:
    """Write a model as an MLflow model, whose `pyfunc` takes a frame and returns one.

    The signature names the inputs without fixing their types, since sepnet checks each cell itself.

    Args:
        model: A model, or the path of a bundle.
        path: A new or empty folder.
        ray, policy: The trade-off of `pyfunc`, unless a call's `params` give either, as text.
            Default: the model's own.
        input_example: A frame or records, or a pair of those and `params`. It is stored as given,
            so use made-up rows if yours are private.
        pip_requirements: They replace the default, a wheel of the running sepnet in the model's
            folder. If they name sepnet without an address, that wheel is installed for it, since a
            package of that name in an index could be a stranger's.
        mlflow_model: MLflow's own record of the model, which `log_model` passes.
    """
    model = model if isinstance(model, Model) else load(model)
    folder = Path(path)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    default = _default_trade_off(model, ray, policy)
    example = None if input_example is None else _checked_example(model, input_example)
    bundle = f"data/{model.name}"
    model.save(folder / bundle)
    (folder / "data" / f".{model.name}.lock").unlink(missing_ok=True)
    _write_environments(folder, _requirements(model, folder, pip_requirements))

    saved = mlflow_model or mlflow.models.Model()
    saved.signature = _signature(model)
    _save_example(saved, example, str(folder))
    own = {"format_version": _FORMAT_VERSION, "bundle": bundle, "version": model.version}
    saved.add_flavor(FLAVOR_NAME, **own, default=default)
    mlflow.pyfunc.add_to_model(
        saved, loader_module=__name__, conda_env=_CONDA_ENVIRONMENT, python_env=_PYTHON_ENVIRONMENT
    )
    saved.save(str(folder / "MLmodel"))


def log_model(model: Model | str | os.PathLike[str], name: str = "model", **options: Any) -> Any:
    """Log a model, or the bundle at a path, to the current run under `name`.

    `options` are those of `save_model` and MLflow's own, such as `registered_model_name`. It
    returns MLflow's `ModelInfo`.
    """
    flavor = sys.modules[__name__]
    return mlflow.models.Model.log(None, flavor, name=name, model=model, **options)


def load_model(model_uri: str, dst_path: str | None = None, *, device: Device = "auto") -> Model:
    """Load the whole model at `model_uri`, with its fronts and policies.

    `dst_path` is the local folder to download it to, and `device` is as in `sepnet.load`.
    """
    folder = mlflow.artifacts.download_artifacts(str(model_uri), dst_path=dst_path)
    return load(Path(folder, _flavor(folder)["bundle"]), device=device)


def _flavor(folder: str) -> dict[str, Any]:
    flavor: dict[str, Any] = mlflow.models.Model.load(folder).flavors.get(FLAVOR_NAME, {})
    if flavor.get("format_version") != _FORMAT_VERSION:
        found = "a newer sepnet's" if flavor else "no sepnet"
        raise BundleError(f"{folder} holds {found} model.")
    return flavor


class _PyFunc:
    def __init__(self, folder: str) -> None:
        flavor = _flavor(folder)
        self._model = load(Path(folder, flavor["bundle"]))
        self._default = flavor["default"]

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, frame: Any, params: Mapping[str, Any] | None = None) -> Any:
        asked = {name: value for name, value in (params or {}).items() if value}
        return self._model.predict_frame(frame, **(asked or self._default))


_load_pyfunc = _PyFunc  # the name that MLflow calls


def _signature(model: Model) -> Any:
    """The inputs have any type, since MLflow would refuse a column of integers for a number."""
    predictor = model._predictor
    inputs = [types.ColSpec(AnyType(), each.name) for each in predictor.encoder.signature()]
    outputs = []
    for name, values in predictor.run(predictor.sample())[0].arrays().items():
        kind: Any = types.DataType[_TYPES[values.dtype.kind]]
        for _ in values.shape[1:]:
            kind = Array(kind)
        outputs.append(types.ColSpec(kind, name))
    params = [types.ParamSpec(name, "string", "") for name in ("ray", "policy")]
    return mlflow.models.ModelSignature(
        types.Schema([*inputs]), types.Schema([*outputs]), types.ParamSchema(params)
    )


def _default_trade_off(model: Model, ray: RayLike, policy: str | None) -> dict[str, Any]:
    """It is empty if the model has several policies and no default, so each call must name one."""
    try:
        answer = model.predict(model.describe()["example"]["inputs"], ray, policy=policy)
    except InputError as refusal:
        if refusal.code == "no_trade_off":
            return {}
        raise
    return {"policy": answer["policy"]} if answer.get("policy") else {"ray": answer["ray"]}


def _checked_example(model: Model, example: Any) -> Any:
    """The example with its rows as a pandas frame, which is what `pyfunc` is given."""
    if isinstance(example, tuple):
        rows, params = example
        return _checked_example(model, rows), params
    model._predictor.encoder.encode(example)  # or it raises
    if isinstance(example, pl.DataFrame):
        example = example.to_dicts()
    return pd.DataFrame([example] if isinstance(example, Mapping) else example)


def _requirements(model: Model, folder: Path, given: Sequence[str] | None) -> list[str]:
    """No index holds sepnet, so its bare name could find another project's package.

    Wherever it would be asked for by name, a wheel in the model's folder answers.
    """
    if given and not any(map(_SEPNET_BY_NAME.fullmatch, given)):
        return [*given]
    name, content = own_wheel()
    # MLflow reuses an environment whose requirements read the same, so the path names the code.
    wheel = f"wheels/{hashlib.sha256(content).hexdigest()[:16]}/{name}"
    (folder / wheel).parent.mkdir(parents=True)
    (folder / wheel).write_bytes(content)
    extras = ",".join(["mlflow", *model._predictor.encoder.extras])
    return [f"./{wheel}[{extras}]", *(given or ())]


def _write_environments(folder: Path, requirements: list[str]) -> None:
    """One file for MLflow's managers `virtualenv` and `uv`, and one for `conda`."""
    (folder / _REQUIREMENTS).write_text("".join(f"{each}\n" for each in requirements), "utf-8")
    python = ".".join(map(str, sys.version_info[:3]))
    virtual = {"python": python, "dependencies": [f"-r {_REQUIREMENTS}"]}
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": requirements}],
    }
    for file, environment in ((_PYTHON_ENVIRONMENT, virtual), (_CONDA_ENVIRONMENT, conda)):
        (folder / file).write_text(yaml.safe_dump(environment), "utf-8")
