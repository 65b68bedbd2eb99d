"""A toy kind of target, as the core sees it: a duration, which the network gives as a logarithm."""

from typing import Literal

import numpy as np

from sepnet._series import Series
from sepnet._tables import NumberFormat
from sepnet._task import Measure, Target


class DurationTarget(Target):
    is_quantity = True
    kind: Literal["duration"] = "duration"

    @property
    def reader(self):
        return NumberFormat()

    def decode(self, output):
        return np.exp(output[:, 0].astype(float))

    def predict(self, output):
        return {"hours": self.decode(output)}

    def present(self, parts):
        return [{"hours": hours} for hours in parts["hours"].tolist()]

    def view(self):
        hours = {"label": "Hours", "path": ["hours"]}
        return {"facts": [hours], "curve": hours}

    def tabulate(self, parts):
        return {self.name: parts["hours"]}

    def series(self, output):
        return [Series(f"{self.name}.hours", self.decode(output))]

    def explained(self, output):
        return Measure("hours", self.decode(output), "It takes some hours.")

    def freeze(self, op, output, sample):
        return {"hours": op("Exp", op("Gather", output, 0, axis=1))}

    def differ(self, parts, others, tolerance):
        return not np.allclose(parts["hours"], others["hours"], rtol=tolerance, equal_nan=True)

    def is_known(self, labels):
        return labels > 0

    def constant_output(self, labels, weights):
        return np.log([np.average(labels[:, 0], weights=weights)])
