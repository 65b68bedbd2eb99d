"""Live policies: a latency under overload, and a paced bound under a shift."""
