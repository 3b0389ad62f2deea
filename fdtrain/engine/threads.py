"""The engine's CPU threads. Each runs whole tiles on its own, which beats splitting every small operation."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_this_thread = threading.local()
_this_cpu = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else lambda: -1


def thread_count() -> int:
    """As many as torch is set to use; one inside a worker, so that work is split only once."""
    return getattr(_this_thread, "count", 0) or torch.get_num_threads()


@contextmanager
def _counting(count: int) -> Iterator[None]:
    before, _this_thread.count = getattr(_this_thread, "count", 0), count
    try:
        yield
    finally:
        _this_thread.count = before


@contextmanager
def engine_threads_only() -> Iterator[None]:
    """Keep this thread's torch operations serial. Woken once, torch's threads spin on the engine's cores."""
    count = thread_count()
    if count == 1:
        yield
        return
    _pool(count, os.getpid())  # starting it resets this thread's limit
    own = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _counting(count):
            yield
    finally:
        torch.set_num_threads(own)


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child has none of its parent's threads."""
    all_started = threading.Barrier(size)

    def become_worker(_: int) -> None:
        _this_thread.count = 1
        torch.get_num_threads()  # runs torch's lazy set-up of this thread, which would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    pool = ThreadPoolExecutor(size, "fdtrain")
    list(pool.map(become_worker, range(size)))
    torch.set_num_threads(size)  # the workers also lowered the default for threads yet to start
    return pool


def _leave(cpu: int) -> None:
    """Linux often wakes a thread on its waker's core, and finds the idle one only after a scan is over."""
    if sys.platform == "linux" and _this_cpu() == cpu and len(allowed := os.sched_getaffinity(0)) > 1:
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, allowed - {cpu})
            os.sched_setaffinity(0, allowed)


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> list[Result]:
    """Apply `function` in inference mode; results keep the items' order. A GPU is parallel enough already."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work(busy_cpu: int = -1) -> None:
        if busy_cpu >= 0:
            _leave(busy_cpu)
        try:
            with torch.inference_mode():
                for n in waiting:
                    results[n] = function(items[n])
        finally:
            deque(waiting, 0)  # after an error, the other threads take no more

    threads = thread_count() if len(items) > 1 and device.type == "cpu" else 1
    if threads == 1:
        work()
        return results
    # The caller is awake already, so it works too, unless torch would split its operations.
    joins_in, pool = torch.get_num_threads() == 1, _pool(threads, os.getpid())
    busy_cpu = _this_cpu() if joins_in else -1
    helpers = [pool.submit(work, busy_cpu) for _ in range(min(threads, len(items)) - joins_in)]
    try:
        if joins_in:
            with _counting(1):
                work()
        for helper in helpers:
            if not (joins_in and helper.cancel()):
                helper.result()
    finally:
        deque(waiting, 0)
    return results
