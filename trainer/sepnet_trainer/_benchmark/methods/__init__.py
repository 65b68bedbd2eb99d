"""The methods that the shared loop trains, each written from its paper."""

from collections.abc import Callable
from functools import partial

from sepnet_trainer._benchmark.methods.cosmos import Cosmos
from sepnet_trainer._benchmark.methods.epo import PhnEpo
from sepnet_trainer._benchmark.methods.method import Method
from sepnet_trainer._benchmark.methods.phn import PhnLs
from sepnet_trainer._benchmark.methods.pmtl import Pmtl
from sepnet_trainer._benchmark.methods.separate import Separate
from sepnet_trainer._benchmark.methods.sepnet import Sepnet
from sepnet_trainer._benchmark.methods.single_task import SingleTask

METHODS: dict[str, Callable[..., Method]] = {
    "sepnet": Sepnet,
    "cosmos": Cosmos,
    "phn-ls": PhnLs,
    "phn-epo": PhnEpo,
    "pmtl": Pmtl,
    "single-task": SingleTask,
    "sepnet-continuous": partial(Sepnet, sparse=False),
    "sepnet-alpha": partial(Sepnet, tuned=["alpha"]),
    "sepnet-lambda": partial(Sepnet, tuned=["lambda"]),
    "sepnet-literal": partial(Sepnet, literal=True),
    "separate": Separate,
}
