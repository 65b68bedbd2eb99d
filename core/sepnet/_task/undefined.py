"""Why some rows give a metric no value."""

from .._errors import InputError


class UndefinedMetricError(InputError):
    """The rows lack what a metric is a rate of."""

    code = "undefined_metric"


class NoLabelsError(UndefinedMetricError):
    """No row has a label. The metrics that need none are still scored."""


class NothingDecidedError(UndefinedMetricError):
    """The decisions leave a rate without rows. As an objective, it then takes its `worst` value."""

    def __init__(self, message: str, worst: float) -> None:
        super().__init__(message)
        self.worst = worst
