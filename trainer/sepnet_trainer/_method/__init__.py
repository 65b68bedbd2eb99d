"""The method itself: a conditioned network, trained by self-evolutionary optimisation."""
