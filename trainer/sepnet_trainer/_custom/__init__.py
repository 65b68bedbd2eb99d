"""Training a user's own `torch.nn.Module`, with their own loaders and losses."""
