"""How the event loop comes before the threads that run models, without starving them."""

import ctypes
import gc
import math
import os
import platform
import struct
import sys
import threading
import time
from functools import cache

# By default the collector would look for cycles several times within one batch of requests.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
# A small request takes the interpreter's lock several times. Beside a plot, each would wait 5 ms.
_SWITCH_SECONDS = 0.0002
_SLICE_NANOSECONDS = 100_000
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # which Python does not wrap
_SCHED_ATTR = struct.Struct("IIQiIQQQ")
_RESET_ON_FORK = 1
_NICENESS = 10
_INTERVAL_SECONDS = 0.0005
_NEEDED_SECONDS = 1


def favour_the_event_loop() -> None:
    """Call it on the loop's thread, once the models are loaded."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.freeze()  # or each full collection would stall every request to look through the libraries
    sys.setswitchinterval(_SWITCH_SECONDS)
    _ask_for_short_slices()


def give_way() -> None:
    """Lower this thread's priority."""
    if sys.platform == "linux":  # elsewhere a priority is the whole process's
        os.nice(_NICENESS)


def _ask_for_short_slices() -> None:
    """Let this thread interrupt a model's as soon as it wakes, with no larger share of a core.

    Linux does that from 6.12 for a thread whose time slices are shorter. Elsewhere nothing changes.
    """
    if sys.platform != "linux" or not (call := _SCHED_SETATTR.get(platform.machine())):
        return
    policy, nice = os.sched_getscheduler(0), os.getpriority(os.PRIO_PROCESS, 0)
    if policy == os.SCHED_OTHER:
        fields = _SCHED_ATTR.size, policy, _RESET_ON_FORK, nice, 0, _SLICE_NANOSECONDS, 0, 0
        ctypes.CDLL(None).syscall(call, 0, _SCHED_ATTR.pack(*fields), 0)


class Processor:
    """What the batchers of one process know of each other."""

    def __init__(self) -> None:
        self.turns_on_threads = 0
        self._needed_until = -math.inf
        self._is_contended = threading.Event()
        threading.Thread(target=self._interrupt, name="interrupter", daemon=True).start()

    def need_loop(self) -> None:
        """Say that the loop has answered a light model's request, or has had to refuse one."""
        self._needed_until = time.monotonic() + _NEEDED_SECONDS

    def start_turn(self) -> bool:
        """Count a turn on a thread, and say whether that should `give_way`.

        It does so only for a loop that is needed, since it then gives way to other programs too.
        """
        self.turns_on_threads += 1
        if is_needed := time.monotonic() < self._needed_until:
            self._is_contended.set()
        return is_needed

    def _interrupt(self) -> None:
        """Wake often, so that the system chooses afresh among the threads.

        A loop that has just had its share is else passed over until the next tick of the clock,
        some milliseconds away, however soon it is due again.
        """
        _ask_for_short_slices()
        while self._is_contended.wait():
            self._is_contended.clear()
            while self.turns_on_threads and time.monotonic() < self._needed_until:
                time.sleep(_INTERVAL_SECONDS)


processor = cache(Processor)
