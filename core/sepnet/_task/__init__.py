"""What a model predicts and how it is scored: targets, groups, metrics and objectives."""
