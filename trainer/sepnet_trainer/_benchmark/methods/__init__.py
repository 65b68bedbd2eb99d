"""The methods that are compared. A new one is a `Method`, and a line below."""

from collections.abc import Callable
from functools import partial

from .baselines import SEPARATE_WEIGHTS, Cosmos, PhnEpo, PhnLs, Pmtl, Separate, SingleTask
from .bench import Bench
from .method import CONFLICTING_RAYS, Method
from .sepnet import Sepnet

METHODS: dict[str, Callable[..., Method]] = {
    "sepnet": Sepnet,
    "cosmos": Cosmos,
    "phn-ls": PhnLs,
    "phn-epo": PhnEpo,
    "pmtl": Pmtl,
    "single-task": SingleTask,
    "sepnet-continuous": partial(Sepnet, sparse=False),
    "sepnet-alpha": partial(Sepnet, tuned=["alpha"]),
    "sepnet-lambda": partial(Sepnet, tuned=["lambda_"]),
    "sepnet-literal": partial(Sepnet, literal=True),
    "separate": Separate,
}
