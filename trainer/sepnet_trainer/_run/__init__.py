"""What surrounds a training run: its processes, its seeds, its checkpoint and its output."""

from .checkpoint import Checkpoint
from .process_group import ProcessGroup, choose_device
from .reporter import Reporter
from .run import Run, checksum, reproducibly, start_run
