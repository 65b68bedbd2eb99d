"""What surrounds a training run: its processes, its seeds, its checkpoint and its output."""
