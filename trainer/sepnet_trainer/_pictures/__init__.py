"""Training on pictures that a table names."""
