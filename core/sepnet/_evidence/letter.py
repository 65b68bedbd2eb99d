"""An answer's reasons in sentences, for the person whom it is about."""

import textwrap
from collections.abc import Iterator, Sequence

from .._documents import Deferral, Explained
from .._tables import text_of
from .._task import Measure, Task, figure, joined, named, percent, points
from .wording import Factor

Weighed = Sequence[tuple[Factor, float]]

_MAX_CELL = 80  # characters
_TOO_SMALL = 5e-4  # a twentieth of a point, or that share of a number's whole move


def letter(
    task: Task,
    measure: Measure,
    explained: Explained,
    reasons: Weighed,
    despite: Weighed,
    drawn: str | None,
) -> str:
    """One line for each sentence or item. `drawn` is the option of a rule that may explore."""
    headline = measure.summary
    if "deferral" in explained:
        headline = f"{_deferred(explained['deferral'])} {headline}"
    if drawn and measure.favours and drawn != measure.favours:
        headline = f"This case got {named(drawn)} at random, to explore. {headline}"
    factors = [each for each, _ in (*reasons, *despite)]
    lines = [headline, _starting_point(measure, explained, factors)]
    lines += [*_side(measure, reasons), *_side(measure, despite)]
    scale = 1 if measure.is_chance else abs(explained["value"]) + abs(explained["background"])
    if abs(explained["rest"]) > _TOO_SMALL * scale:
        others = "All else" if reasons or despite else "The case's details"
        lines.append(f"{others} together {_moved(measure, explained['rest'])}.")
    if explained.get("fairness"):
        lines.append(_adjustment(task, measure, explained))
    return "\n".join(" ".join(line.split()) for line in lines)


def _adjustment(task: Task, measure: Measure, explained: Explained) -> str:
    effect, columns = explained["fairness"], joined(each.name for each in task.groupings)
    sentences = [
        f"Apart from the case's own merits, the fairness adjustment {_moved(measure, effect)}.",
        f"It follows the {columns} group that the case seems to belong to.",
    ]
    if (cut_off := measure.cut_off) is not None and measure.favours:
        is_given, would_be = (
            value >= cut_off for value in (explained["value"], explained["value"] - effect)
        )
        if is_given != would_be:
            outcome = "would" if would_be else "would not"
            sentences.append(
                f"Without it, the answer {outcome} have been {named(measure.favours)}."
            )
    return " ".join(sentences)


def _deferred(deferral: Deferral) -> str:
    start = "A person decides this case."
    if "expected_cost" in deferral:
        cost, most = figure(deferral["expected_cost"]), figure(deferral["most_cost"])
        return f"{start} Its expected cost is {cost}, and the model decides only up to {most}."
    start += f" The model gives its guess a chance of {percent(deferral['chance'])}"
    if "needed" not in deferral:
        return f"{start}, which is not enough for it to decide this case alone."
    least, most = map(percent, deferral["needed"])
    if least == most:
        return f"{start}, and decides alone only from {least}."
    return f"{start}. Its cut-off for deciding alone varies by case, from {least} to {most}."


def _side(measure: Measure, weighed: Weighed) -> Iterator[str]:
    if not weighed:
        return
    if measure.favours:
        side = "for" if weighed[0][1] > 0 else "against"
        yield f"What counted {side} {named(measure.favours)}, most important first:"
    else:
        yield "What moved it, most important first:"
    for factor, effect in weighed:
        size = _size(measure, effect) if measure.favours else _moved(measure, effect)
        yield f"- {_about(factor)}: {size}."


def _about(factor: Factor) -> str:
    if factor.is_words:
        return f"{named(_cell(factor.value))} in {factor.name}"
    if isinstance(factor.value, dict):
        return factor.name
    return f"{factor.name} is {_cell(factor.value)} (typically {_cell(factor.background)})"


def _cell(value: object) -> str:
    return textwrap.shorten(text_of(value), _MAX_CELL, placeholder="…") or "empty"


def _size(measure: Measure, effect: float) -> str:
    return points(effect) if measure.is_chance else figure(abs(effect))


def _moved(measure: Measure, effect: float) -> str:
    if not measure.favours:
        return f"{'raised' if effect > 0 else 'lowered'} it by {_size(measure, effect)}"
    side = "for" if effect > 0 else "against"
    return f"counted {side} {named(measure.favours)} by {_size(measure, effect)}"


def _starting_point(measure: Measure, explained: Explained, factors: Sequence[Factor]) -> str:
    case = "A typical case"
    if "stronger_background" in explained:
        case = "A typical case among the stronger ones"
    elif factors and all(each.is_words for each in factors):
        case = "A case with no text"
    start, cut_off = explained["background"], measure.cut_off
    if cut_off is None:
        standing = (
            f"has a chance of {percent(start)}" if measure.is_chance else f"gets {figure(start)}"
        )
    elif not measure.is_chance and measure.favours:
        standing = f"gives {named(measure.favours)} a lead of {figure(start - cut_off)}"
    elif start >= cut_off:
        standing = f"has {_size(measure, start - cut_off)} to spare"
    else:
        standing = f"is {_size(measure, start - cut_off)} short"
    return f"{case} {standing}, and the rest is counted from there."
