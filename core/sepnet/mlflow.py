"""sepnet as an MLflow flavour. It needs the extra `mlflow`.

info = sepnet.mlflow.log_model(model, name="lender", policy="approve")
mlflow.pyfunc.load_model(info.model_uri).predict(frame, params={"ray": "0.3,0.7"})
sepnet.mlflow.load_model(info.model_uri).front()
"""

import os
import sys
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson
import yaml

from ._errors import BundleError, InputError, require_extra
from ._model import Model, load
from ._onnx import Device
from ._pareto import RayLike

require_extra("sepnet.mlflow", "mlflow", ["mlflow", "pandas"])

import mlflow  # noqa: E402
from mlflow import types  # noqa: E402
from mlflow.types.schema import AnyType, Array  # noqa: E402

__all__ = ["load_model", "log_model", "save_model"]

FLAVOR_NAME = "sepnet"
_FORMAT_VERSION = 1
_REQUIREMENTS = "requirements.txt"
_PYTHON_ENVIRONMENT = "python_env.yaml"
_TYPES = {"O": "string", "b": "boolean", "f": "double"}


def save_model(
    model: Model | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    ray: RayLike = None,
    policy: str | None = None,
    pip_requirements: Sequence[str] | None = None,
    mlflow_model: Any = None,
) -> None:
    """Write a model, or the bundle at a path, as an MLflow model in a new or empty folder.

    `pyfunc` predicts at `ray` or by `policy`, unless a call's `params` give one of them.
    `pip_requirements` default to sepnet from where this one was installed.
    """
    model = model if isinstance(model, Model) else load(model)
    folder = Path(path)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    description = model.describe()
    example = model.predict(description["example"]["inputs"], ray, policy=policy)  # or it raises
    default = {"policy": policy} if policy else {"ray": example["ray"]}
    bundle = f"data/{model.name}"
    model.save(folder / bundle)
    (folder / "data" / f".{model.name}.lock").unlink(missing_ok=True)

    requirements = [*(pip_requirements or _own_requirements(model))]
    (folder / _REQUIREMENTS).write_text("".join(f"{each}\n" for each in requirements), "utf-8")
    python = ".".join(map(str, sys.version_info[:3]))
    environment = {"python": python, "dependencies": [f"-r {_REQUIREMENTS}"]}
    (folder / _PYTHON_ENVIRONMENT).write_text(yaml.safe_dump(environment), "utf-8")

    saved = mlflow_model or mlflow.models.Model()
    saved.signature = _signature(model)
    own = {"format_version": _FORMAT_VERSION, "bundle": bundle, "version": model.version}
    saved.add_flavor(FLAVOR_NAME, **own, default=default)
    mlflow.pyfunc.add_to_model(saved, loader_module=__name__, python_env=_PYTHON_ENVIRONMENT)
    saved.save(str(folder / "MLmodel"))


def log_model(model: Model | str | os.PathLike[str], name: str = "model", **options: Any) -> Any:
    """`save_model` into the current run. It returns MLflow's `ModelInfo`.

    `options` are `save_model`'s and MLflow's own, such as `registered_model_name`.
    """
    flavor = sys.modules[__name__]
    return mlflow.models.Model.log(None, flavor, name=name, model=model, **options)


def load_model(model_uri: str, dst_path: str | None = None, *, device: Device = "auto") -> Model:
    """The whole model, with its fronts and policies."""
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


def _own_requirements(model: Model) -> list[str]:
    """By its origin, since the bare name could find another project's package."""
    installed = metadata.distribution("sepnet")
    name = f"sepnet[{','.join(['mlflow', *model._predictor.encoder.extras])}]"
    origin = orjson.loads(installed.read_text("direct_url.json") or "null")
    if origin is None:
        return [f"{name}=={installed.version}"]
    vcs = origin.get("vcs_info")
    url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    return [f"{name} @ {url}"]
