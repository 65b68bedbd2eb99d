"""LeNet's convolutions, written for one processor core, for the long runs on images."""
