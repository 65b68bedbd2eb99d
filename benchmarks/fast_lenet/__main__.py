"""`python -m benchmarks.fast_lenet ARGUMENTS` is `sepnet benchmark ARGUMENTS`, on a CPU."""

import sys

from sepnet._cli.main import main
from .layers import fast_lenet

with fast_lenet():
    main(["benchmark", *sys.argv[1:], "--device", "cpu"])
