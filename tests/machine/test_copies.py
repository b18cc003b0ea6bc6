"""The threads that copy blocks to and from pinned memory. They make no call into CUDA, so they run anywhere."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sarfocus._host.copies import in_threads

LARGE = 1 << 30


@pytest.fixture(autouse=True)
def five_threads(monkeypatch):
    monkeypatch.setenv("SARFOCUS_THREADS", "5")


def test_each_item_is_staged_once_for_callers_at_the_same_time():
    def visits(count):
        visited = np.zeros(count, int)

        def visit(piece):
            time.sleep(1e-4)
            visited[piece] += 1

        in_threads(visit, count, LARGE)
        return set(visited)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(visits, range(1, 101))) == [{1}] * 100


@pytest.mark.parametrize("failing", range(5))
def test_an_error_in_any_piece_reaches_the_caller(failing):
    together = threading.Barrier(5)

    def work(piece):
        together.wait(10)
        if piece.start == failing:
            raise IndexError("unreadable")

    with pytest.raises(IndexError, match="unreadable"):
        in_threads(work, 5, LARGE)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="sends a signal to one thread")
def test_no_thread_goes_on_writing_after_an_interrupt():
    together, caller, written = threading.Barrier(2), threading.get_ident(), []

    def work(piece):
        together.wait(10)
        if threading.get_ident() != caller:
            time.sleep(0.05)
            signal.pthread_kill(caller, signal.SIGINT)
            time.sleep(0.2)
            written.append(piece)

    # A job that a shell starts in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            in_threads(work, 2, LARGE)
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(written) == 1
