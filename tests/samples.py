"""Made-up data whose structure the tests know."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "exported_models" / "adult"


def applicants(rows, seed=0):
    """Group a has the higher scores, and `district` mostly gives the group away."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b"], rows)
    score = rng.normal(np.where(group == "a", 0.6, -0.6))
    years = rng.integers(0, 30, rows).astype(float)
    owner = rng.random(rows) < 0.4
    north = rng.random(rows) < np.where(group == "a", 0.9, 0.1)
    logit = 1.5 * score + 0.05 * (years - 15) + owner - 1
    frame = pd.DataFrame(
        {
            "score": score.round(3),
            "years": np.where(rng.random(rows) < 0.05, np.nan, years),
            "owner": np.where(owner, "yes", "no"),
            "district": np.where(north, "North", rng.choice(["South", "East", "7"], rows)),
            "joined": np.datetime64("2020-01-01") + rng.integers(0, 1_000, rows),
            "group": group,
            "weight": rng.integers(1, 4, rows),
            "approved": np.where(rng.logistic(size=rows) < logit, "yes", "no"),
            "band": np.array(["low", "mid", "high"])[
                np.digitize(years + rng.normal(0, 4, rows), [10, 20])
            ],
            "amount": (5_000 + 1_000 * score + 100 * years + rng.normal(0, 300, rows)).round(),
        }
    )
    return frame.assign(joined=frame.joined.dt.strftime("%Y-%m-%d"))


def records_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
