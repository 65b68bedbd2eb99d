"""The models that a server holds."""

import logging
from dataclasses import dataclass
from pathlib import Path

from sepnet import Model, load
from sepnet._bundle.bundle import is_bundle
from sepnet._errors import BundleError, listing, quote, suggestion
from sepnet_server._errors import NotFoundError, VersionConflictError
from sepnet_server._settings import Settings

logger = logging.getLogger("sepnet")


@dataclass(frozen=True)
class Store:
    models: dict[str, Model]
    broken: dict[str, str]
    """Why each bundle that did not load is not served."""
    default: str | None

    def get(self, name: str | None, version: str | None = None) -> Model:
        name = name or self.default
        if name is None:
            raise NotFoundError(
                f"Several models are loaded and none is the default. Use /models/{{name}}/... "
                f"with one of {listing(self.models)}.",
                code="no_default_model",
            )
        if name in self.broken:
            raise BundleError(self.broken[name])
        if name not in self.models:
            raise NotFoundError(f"There is no model {quote(name)}. {suggestion(name, self.models)}")
        model = self.models[name]
        if version is not None and version != model.version:
            raise VersionConflictError(
                f"Model {quote(name)} is at version {model.version}, not {quote(version)}."
            )
        return model


def open_store(settings: Settings) -> Store:
    """Load and warm one bundle, or a folder of them. One that is broken does not stop the rest."""
    models, broken = {}, {}
    for folder in _bundles(settings.path or _example()):
        try:
            model = load(folder, device=settings.device)
            model.predict(model.describe()["example"]["inputs"])
            models[model.name] = model
        except BundleError as error:
            broken[folder.name] = str(error)
    if not models:
        raise BundleError(next(iter(broken.values())))
    for cause in broken.values():
        logger.warning(cause)
    for model in models.values():
        logger.info("Loaded %s, version %s, on %s", model.name, model.version, model.device)
    only = next(iter(models)) if len(models) == 1 else None
    store = Store(models, broken, settings.default_model or only)
    if store.default:
        store.get(store.default)
    return store


def _bundles(path: Path) -> list[Path]:
    if not path.is_dir() or is_bundle(path):
        return [path]
    # A hidden folder is a bundle that is still being written, or the innards of a mounted volume.
    inside = [each for each in path.iterdir() if not each.name.startswith(".") and is_bundle(each)]
    return sorted(inside) or [path]


def _example() -> Path:
    """A wheel carries the example inside this package; a checkout has it at its root."""
    package = Path(__file__).parent
    packaged = package / "_examples" / "adult"
    return packaged if packaged.exists() else package.parents[1] / "exported_models" / "adult"
