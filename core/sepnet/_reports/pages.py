"""Documents as HTML. Jinja escapes every value, so users' text stays text."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from .._documents import Audit, Point
from .._pareto import format_numbers
from .._task import figure, percent
from .figures import plot_alternatives, plot_front

_MAX_ALTERNATIVES = 9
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
    "count": "{:,.0f}".format,
    "ray": lambda ray: format_numbers([round(weight, 3) for weight in ray]).replace(",", ", "),
    "sentence": lambda text: text[:1].upper() + text[1:],
}


def audit_page(audit: Audit) -> str:
    shares = [name for name, unit in audit["units"].items() if unit in _IN_PERCENT]
    page = _TEMPLATES.get_template("audit.html")
    if audit["front"]["hypervolume"] is None or not audit["axes"]:
        return page.render(audit=audit, plot=None, alternatives=[])
    plot = plot_alternatives(audit["front"], audit["titles"], shares)
    return page.render(
        audit=audit,
        plot=plot[plot.index(b"<svg") :].decode(),  # matplotlib has escaped its text
        alternatives=_alternatives(audit["front"]["points"], audit["chosen"], audit["axes"][0]),
    )


def in_notebook(macro: str, document: Mapping[str, Any]) -> str:
    helpers = {
        "audit_page": audit_page,
        "png": lambda f: base64.b64encode(plot_front(f, "png")).decode(),
    }
    macros = _TEMPLATES.get_template("notebook.html").make_module(helpers)
    return str(getattr(macros, macro)(document))


def _alternatives(points: Sequence[Point], chosen: Point, by: str) -> list[Point]:
    """The chosen point among a few that no other beats, spread along the front."""

    def score(point: Point) -> float:
        return point["metrics"][by]

    distinct = {
        (*p["values"],): p for p in points if not p["dominated"] and p["ray"] != chosen["ray"]
    }
    best = sorted(distinct.values(), key=score)
    spread = np.linspace(0, len(best) - 1, min(len(best), _MAX_ALTERNATIVES)).round().astype(int)
    return sorted([chosen, *(best[at] for at in spread)], key=score)
