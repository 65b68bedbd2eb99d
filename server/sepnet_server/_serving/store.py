"""The models that a server holds, kept in step with the bundles on disk or in a store."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sepnet import SepnetError
from sepnet._bundle import Bundle, Storage, read_bundle, storage_of
from sepnet._errors import BundleError, DeniedError, StoreError, listing, quote, suggestion
from sepnet._model import cannot_meet, unmet_policies
from .._errors import HttpError
from .._observability import Metrics, log
from .._settings import Settings
from .accepted import AcceptedBundles
from .keyring import Key
from .served import ServedModel


class _Seen(NamedTuple):
    """How a place looked just before its bundle was last read."""

    state: object
    files_state: object


class ModelStore:
    """The models in service, and why any other bundle is not.

    `refresh` runs on its own thread, so it replaces each dictionary and never changes one.
    """

    def __init__(
        self, settings: Settings, load: Callable[[Path, Bundle], ServedModel], metrics: Metrics
    ) -> None:
        self._path = settings.path or _example()
        self._load = load
        self._metrics = metrics
        self._accepted = AcceptedBundles()
        # With reloading off, a worker that starts late takes nothing that the others lack.
        self._is_fixed = not settings.reload_seconds and bool(self._accepted.copies())
        self._seen_copies: dict[str, _Seen] = {}
        self._seen_folders: dict[str, _Seen] = {}
        self._unreadable: set[str] = set()
        self._outage: str | None = None
        self._unmet: dict[str, dict[str, str]] = {}
        """The `unmet_policies` of each model in service."""
        self.models: dict[str, ServedModel] = {}
        self.broken: dict[str, str] = {}
        """Why each bundle that is on disk and not in service was refused."""
        self.refresh()
        if not self.models:
            raise BundleError(self._outage or next(iter(self.broken.values())))
        only = next(iter(self.models)) if len(self.models) == 1 else None
        self.default = settings.default_model or only
        if self.default:
            self.get(self.default)

    def get(
        self, name: str | None, version: str | None = None, key: Key | None = None
    ) -> ServedModel:
        """A key that has policies is told nothing of the other models."""
        name = name or self.default
        if key and key.policies and name not in self.models:
            message = "There is no such model. Name yours, as in /models/NAME/predict."
            raise HttpError(message, 404, "unknown_model" if name else "no_default_model")
        if name is None:
            advice = f"Use /models/{{name}}/... with one of {listing(self.models)}."
            message = f"Several models are loaded and none is the default. {advice}"
            raise HttpError(message, 404, "no_default_model")
        served = self.models.get(name)
        if served is None and name in self.broken:
            raise BundleError(self.broken[name])
        if served is None:
            advice = suggestion(name, self.models)
            raise HttpError(f"There is no model {quote(name)}. {advice}", 404, "unknown_model")
        if version is not None:
            served.planner.check_version(version)
        return served

    def listing(self) -> list[ServedModel]:
        """The models in the order of their names, with the default first."""
        models = self.models
        return [models[name] for name in sorted(models, key=lambda n: (n != self.default, n))]

    def unready(self) -> dict[str, str]:
        """Why each model that is in service and cannot meet one of its policies is not ready."""
        return {name: f"It {cannot_meet(own)}" for name, own in self._unmet.items() if own}

    def check_ready(self, name: str | None = None) -> None:
        """Refuse unless the model is ready. The server needs its default, or without one any."""
        name = name or self.default
        if self.unready().keys() >= ({name} if name else self.models.keys()):
            message = "A model cannot meet one of its policies. /models says which, and why."
            raise HttpError(message, 503, "policy_not_met")

    def refresh(self) -> None:
        """Load each bundle that is new or has changed. One that is refused harms nothing."""
        # What other workers have accepted comes first, since a new bundle is judged against it.
        for name, copy in self._accepted.copies().items():
            if self._has_changed(name, storage_of(copy), self._seen_copies):
                self._seen_folders.pop(name, None)
                with self._refusing(name):
                    self._follow(name, read_bundle(copy))
        try:
            self._refresh_from(storage_of(self._path))
        except StoreError as outage:
            if not self._outage:
                log(logging.WARNING, "Store unavailable", cause=str(outage))
            self._outage = str(outage)
        else:
            if self._outage:
                log(logging.INFO, "Store available again")
            self._outage = None
        self._metrics.store_unavailable.set(bool(self._outage))

    def _refresh_from(self, root: Storage) -> None:
        found = {storage.name: storage for storage in self._bundles_in(root)}
        for name, storage in found.items():
            with self._refusing(name):
                if self._has_changed(name, storage, self._seen_folders):
                    self._consider(name, read_bundle(storage))
        for name in self._seen_folders.keys() - found.keys():
            del self._seen_folders[name]
        for name in self.broken.keys() - found.keys():
            self._forget_refusal(name)

    def _bundles_in(self, root: Storage) -> list[Storage]:
        """The places that hold a bundle, or may. With none to serve, the root's error says why."""
        is_bundle = self._holds_bundle(root)
        if is_bundle:
            return [root]
        inside = [each for each in root.children() if self._holds_bundle(each) is not False]
        return inside or ([root] if is_bundle is None or not self.models else [])

    def _holds_bundle(self, storage: Storage) -> bool | None:
        """Whether it holds a bundle, or None if a store denies the answer."""
        try:
            return storage.holds_bundle()
        except DeniedError:
            return None
        except OSError as fault:  # such as a volume's lost+found
            if str(storage) not in self._unreadable:
                self._unreadable.add(str(storage))
                log(
                    logging.WARNING, "Folder passed over", folder=str(storage), cause=fault.strerror
                )
            return False

    def _has_changed(self, name: str, storage: Storage, seen: dict[str, _Seen]) -> bool:
        """Whether the place differs from what `seen` holds for it, which is brought up to date.

        A refused bundle is looked at more closely, since a file of it may yet arrive or be allowed.
        """
        before = seen.pop(name, None)
        state = storage.state()
        if before and state == before.state and name not in self.broken:
            seen[name] = before
        else:
            seen[name] = _Seen(state, storage.files_state())
        return seen[name] != before

    def _follow(self, name: str, bundle: Bundle) -> None:
        """Serve a bundle that another process has accepted."""
        if bundle.version != self._version(name):
            new = self._load(Path(name), bundle)
            self._serve(new, unmet_policies(new.model))

    def _consider(self, name: str, bundle: Bundle) -> None:
        """Serve a bundle from the served folder, or raise the reason not to."""
        serving = self._version(name)
        if bundle.version != serving:
            new = self._load(Path(name), bundle)
            unmet = unmet_policies(new.model)
            if serving:
                self._check_replacement(self.models[name], new, unmet)
            if not self._is_fixed and self._accepted.propose(name, bundle, replacing=serving):
                self._serve(new, unmet)
        self._forget_refusal(name)

    def _check_replacement(self, old: ServedModel, new: ServedModel, unmet: dict[str, str]) -> None:
        """Refuse one that breaks what callers send. A policy that already fails serves no one."""
        if new.model.objectives != old.model.objectives:
            raise BundleError(
                f"Its objectives are {listing(new.model.objectives)}, and callers' rays are for "
                f"{listing(old.model.objectives)}. Serve it under another name, or restart."
            )
        failing = self._unmet[old.model.name].keys()
        relied_on = old.description["policies"].keys() - failing
        if dropped := sorted(relied_on - new.description["policies"].keys()):
            raise BundleError(
                f"It drops the policy {listing(dropped)}. Save that again, or restart."
            )
        if lost := {policy: cause for policy, cause in unmet.items() if policy not in failing}:
            raise BundleError(f"It {cannot_meet(lost)}")

    def _version(self, name: str) -> str | None:
        return self.models[name].model.version if name in self.models else None

    def _serve(self, new: ServedModel, unmet: dict[str, str]) -> None:
        name = new.model.name
        version = new.model.version
        if old := self._version(name):
            self._metrics.loaded(name, old).set(0)
        self._metrics.loaded(name, version).set(1)
        self._metrics.loads(name, "loaded").inc()
        self._metrics.unmet_policies(name).set(len(unmet))
        self._unmet = {**self._unmet, name: unmet}
        self.models = {**self.models, name: new}
        log(logging.INFO, "Model loaded", model=name, version=version, device=new.model.device)
        for policy, cause in unmet.items():
            log(logging.WARNING, "Policy not met", model=name, policy=policy, cause=cause)

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        try:
            yield
        except DeniedError as denial:
            self._refuse_denied(name, str(denial))
        except StoreError:
            self._seen_folders.pop(name, None)  # a bundle that could not be read was not refused
            raise
        except SepnetError as refusal:
            self._refuse(name, str(refusal))
        except Exception as fault:  # such as a lack of memory, which must not end a worker
            self._refuse(name, f"Cannot load {quote(name)}: {type(fault).__name__}: {fault}")

    def _forget_refusal(self, name: str) -> None:
        self._metrics.refused(name).set(0)
        self.broken = {other: cause for other, cause in self.broken.items() if other != name}

    def _refuse_denied(self, name: str, cause: str) -> None:
        """Record a store's denial.

        An address that has never shown a manifest may be no model, so it sets no alert.
        """
        if self.broken.get(name) == cause:  # it is denied again at each look
            return
        if name in self.models or name in self._seen_folders:
            self._refuse(name, cause)
        else:
            self.broken = {**self.broken, name: cause}
            log(logging.WARNING, "Folder passed over", folder=name, cause=cause)

    def _refuse(self, name: str, cause: str) -> None:
        self.broken = {**self.broken, name: cause}
        self._metrics.refused(name).set(1)
        self._metrics.loads(name, "refused").inc()
        log(logging.WARNING, "Bundle refused", model=name, cause=cause, serving=self._version(name))


def _example() -> Path:
    """The example bundle's folder.

    A wheel carries the example inside this package; a checkout has it at its root.
    """
    package = Path(__file__).parents[1]
    packaged = package / "_examples" / "adult"
    return packaged if packaged.exists() else package.parents[1] / "exported_models" / "adult"
