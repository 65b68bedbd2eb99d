"""Documents as HTML. Jinja escapes every value, so users' text stays text."""

import base64
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .._documents import Audit
from .._pareto import format_numbers
from .._task import capitalised, figure, percent
from .figures import plot_alternatives, plot_front

_IN_PERCENT = ("share", "gap", "work")


def _cell(value: float | None, unit: str | None = None) -> str:
    if value is None:
        return "undefined"
    return percent(value) if unit in _IN_PERCENT else figure(value)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "cell": _cell,
    "signed": lambda value: ("+" if value > 0 else "") + figure(value),
    "count": "{:,.0f}".format,
    "ray": lambda ray: format_numbers([round(weight, 3) for weight in ray]).replace(",", ", "),
    "sentence": capitalised,
}


def audit_page(audit: Audit) -> str:
    shares = [name for name, unit in audit["units"].items() if unit in _IN_PERCENT]
    page = _TEMPLATES.get_template("audit.html")
    if not audit["alternatives"]:
        return page.render(audit=audit, plot=None)
    names = {name: capitalised(each) for name, each in audit["labels"].items()}
    plot = plot_alternatives(audit["front"], names, shares)
    return page.render(audit=audit, plot=plot[plot.index(b"<svg") :].decode())  # it is escaped


def in_notebook(macro: str, document: Mapping[str, Any]) -> str:
    helpers = {
        "audit_page": audit_page,
        "png": lambda f: base64.b64encode(plot_front(f, "png")).decode(),
    }
    macros = _TEMPLATES.get_template("notebook.html").make_module(helpers)
    return str(getattr(macros, macro)(document))
