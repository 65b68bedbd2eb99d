"""From a labelled table to a task, and to rows for training, validating and holding out."""
