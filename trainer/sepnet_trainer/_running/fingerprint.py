"""What a checkpoint must share with the run that resumes it, as the name of its folder.

Stored checkpoints are found by this name, so the text that is hashed must never change.
"""

import hashlib

from sepnet_trainer._config import Schedule
from sepnet_trainer._running.world import World

_NEVER_COUNTED = {"resume", "device", "no_holdout"}
# Any other setting counts only when it is not at its default, so adding one orphans no checkpoint.
_ALWAYS_COUNTED = {
    *("seed", "epochs", "alpha", "lambda_", "fixed_phi", "target", "fair", "fairness"),
    *("fair_target", "fair_input", "min_group", "split_errors", "positive", "threshold"),
    *("drop", "numeric", "categorical", "boolean", "date"),
}


def fingerprint(schedule: Schedule, data_sha256: str, identity: str, world: World) -> str:
    changed = schedule.model_dump(exclude_defaults=True).keys()
    settings = schedule.model_dump_json(include=(_ALWAYS_COUNTED | changed) - _NEVER_COUNTED)
    # Under a DistributedSampler, each process has other rows.
    shards = world.map(lambda _: data_sha256, range(world.size))
    data = "".join(dict.fromkeys(shards))
    return hashlib.sha256(f"{settings}{data}{identity}{world.size}".encode()).hexdigest()[:16]
