"""Documents that show themselves in a notebook, and are plain dictionaries in every other way."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from yaml.representer import Representer, SafeRepresenter

from .._documents import Front
from .._errors import WrongTypeError
from .style import drawing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Document = TypeVar("Document")


class _Shown(dict[str, Any]):
    template: str

    def _repr_html_(self) -> str:
        return as_html(self.template, self)

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a pickle of it can be read without sepnet."""
        return dict, (dict(self),)


# Unlike JSON's writers, YAML's go by the exact type.
for representer in (SafeRepresenter, Representer):
    representer.add_representer(_Shown, SafeRepresenter.represent_dict)


def shown(template: str, document: Document) -> Document:
    """`template` names a macro of templates/notebook.html."""
    own = _Shown(cast(dict[str, Any], document))
    own.template = template
    return cast(Document, own)


def as_html(template: str, document: Mapping[str, Any]) -> str:
    from .pages import in_notebook  # Jinja and matplotlib are slow to import

    return in_notebook(template, document)


def plot(front: Front) -> "Figure":
    """Draw what `Model.front` returns, as a matplotlib figure to show, change or save."""
    from .figures import front_figure

    if not (isinstance(front, Mapping) and "points" in front):
        raise WrongTypeError("`plot` takes a front, as `Model.front` returns it.")
    with drawing():
        return front_figure(front)
