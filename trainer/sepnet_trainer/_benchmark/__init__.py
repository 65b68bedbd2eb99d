"""`sepnet benchmark`: the paper's experiments, under its protocol and beside its baselines."""
