"""Isolates each engine's threads and memory in a separate process."""

import multiprocessing
from collections.abc import Callable
from typing import TypeVar, cast

T = TypeVar("T")


def run_isolated(work: Callable[[], T]) -> T:
    """The result of `work`, run in a child process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(work()))
    process.start()
    sender.close()
    try:
        return cast(T, receiver.recv())
    except EOFError:
        raise RuntimeError("an engine failed") from None
    finally:
        process.join()
