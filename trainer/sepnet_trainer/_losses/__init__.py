"""The losses of the built-in objectives."""
