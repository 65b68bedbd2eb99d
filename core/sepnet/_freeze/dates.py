"""ISO 8601 dates as ONNX nodes: their seconds since 1970, and their calendar features."""

from onnx import TensorProto

from sepnet._inputs.calendar import PERIODS, THURSDAY, Part
from sepnet._runtime.builder import Builder

_YEAR = r"(?:[1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_DAY = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_CLOCK = r"[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|\+00:00)?"
DATE = rf"(?:{_YEAR}-(?:{_DAY})|(?:\d\d{_FOURTH}|{_FOURTH}00)-02-29)(?:{_CLOCK})?"
"""The days that exist, with a time in UTC or none."""


def read_dates(op: Builder, dates: str) -> tuple[str, str]:
    """Each date's seconds and its month. Every cell must match DATE."""
    spaced = dates
    for separator, kept in (("+", 1), ("T", 2), ("Z", 1), ("-", 3), (":", 3)):
        padded = op("StringConcat", spaced, op.constant(separator * kept))
        parts = op("StringSplit", padded, delimiter=separator)
        spaced = op.constant("")
        for position in range(kept):
            part = op("StringConcat", op("Gather", parts, position, axis=1), op.constant(" "))
            spaced = op("StringConcat", spaced, part)
    fields = op("StringSplit", op("StringConcat", spaced, op.constant("0 0 0")))
    year, month, day, hour, minute, second = (
        op("Cast", op("Gather", fields, position, axis=1), to=TensorProto.DOUBLE)
        for position in range(6)
    )
    days = _days(op, year, month, day)
    scaled = (op("Mul", *pair) for pair in ((days, 86_400.0), (hour, 3_600.0), (minute, 60.0)))
    return op("Sum", *scaled, second), month


def calendar_feature(op: Builder, seconds: str, month: str, part: Part) -> str:
    if part == "month":
        count = op("Sub", month, 1.0)
    elif part == "weekday":
        count = op("Add", _whole(op, seconds, 86_400.0), float(THURSDAY))
    else:
        count = _whole(op, seconds, 3_600.0)
    period = float(PERIODS[part])
    within = op("Sub", count, op("Mul", _whole(op, count, period), period))
    return op("Sub", op("Mul", within, 4 / period), 2.0)


def _days(op: Builder, year: str, month: str, day: str) -> str:
    """Days since 1970, by counting from a year that starts in March and ends with its leap day."""
    early = op("Cast", op("Less", month, 3.0), to=TensorProto.DOUBLE)
    year = op("Sub", year, early)
    month = op("Add", month, op("Mul", early, 12.0))
    fourths, hundredths, four_hundredths = (_whole(op, year, each) for each in (4.0, 100.0, 400.0))
    leap_days = op("Add", op("Sub", fourths, hundredths), four_hundredths)
    before_month = _whole(op, op("Sub", op("Mul", month, 153.0), 457.0), 5.0)
    return op("Sum", op("Mul", year, 365.0), leap_days, before_month, day, -719_469.0)


def _whole(op: Builder, value: str, divisor: float) -> str:
    return op("Floor", op("Div", value, divisor))
