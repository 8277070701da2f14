"""Garbage collector settings for the processes that bvkit owns: the command line and its workers."""

import atexit
import gc
import sys

_ALLOCATION_THRESHOLD = 50_000
_OLDEST_GENERATION = 2


def configure_garbage_collector() -> None:
    """Collect less often, and keep the objects of imported modules out of later collections.

    A full collection traverses them all, which takes 0.1 s. One runs at exit and, without psutil, every
    second in each of joblib's workers.
    """
    frozen_module_count = 0

    def freeze_after_imports(phase: str, info: dict[str, int]) -> None:
        nonlocal frozen_module_count
        is_collected = phase == "stop" and info["generation"] == _OLDEST_GENERATION
        if is_collected and len(sys.modules) > frozen_module_count:
            frozen_module_count = len(sys.modules)
            gc.freeze()

    gc.set_threshold(_ALLOCATION_THRESHOLD)
    gc.callbacks.append(freeze_after_imports)
    atexit.register(gc.freeze)
