"""The memory that streams keep and hand out."""

from contextlib import contextmanager

import numpy as np

from sarfocus._streaming.rooms import Rooms
from sarfocus._streaming.rows import Rows

FORM = (4, 6), np.dtype(np.complex64)


class Locking:
    def __init__(self):
        self.locked, self.times = set(), 0

    @contextmanager
    def page_locked(self, array):
        self.locked.add(array.ctypes.data)
        self.times += 1
        yield
        self.locked.remove(array.ctypes.data)


def test_memory_serves_again_only_when_no_view_of_it_is_left():
    rooms, gpu = Rooms(), Locking()
    view = rooms.take(*FORM, gpu)[0].real
    address = view.ctypes.data
    other = rooms.take(*FORM, gpu)
    assert not np.shares_memory(view, other)
    del view
    assert rooms.take(*FORM, gpu).ctypes.data == address
    assert gpu.locked == {address, other.ctypes.data}


def test_nothing_is_locked_while_the_caller_keeps_every_image():
    rooms, gpu = Rooms(), Locking()
    kept = [rooms.take(*FORM, gpu) for _ in range(9)]
    assert len({each.ctypes.data for each in kept}) == 9
    assert (gpu.locked, gpu.times) == (set(), 3)
    kept.clear()
    assert {rooms.take(*FORM, gpu).ctypes.data for _ in range(9)} == gpu.locked
    assert gpu.times == 4


def test_the_locks_end_with_the_stream():
    rooms, gpu = Rooms(), Locking()
    (pixels := rooms.take(*FORM, gpu)).fill(3)
    assert gpu.locked
    del rooms
    assert not gpu.locked
    assert np.all(pixels == 3)


def test_rows_survive_their_moves_into_locked_memory(monkeypatch):
    monkeypatch.setattr("sarfocus._host.copies._SMALLEST_PIECE_BYTES", 16)
    monkeypatch.setenv("SARFOCUS_THREADS", "3")
    rows, gpu, values = Rows(), Locking(), np.arange(900.0).reshape(300, 3)
    rows.stage(np.ones((2, 5)))
    for start in range(0, 300, 6):
        rows.reader = gpu if start > 60 else None
        assert rows.stage(block := values[start : start + 6]) == np.sum(block**2)
        rows.stop += 6
        rows.forget(rows.stop - 20)
        assert np.array_equal(rows[range(rows.first, rows.stop)], values[rows.first : rows.stop])
    assert (len(gpu.locked), gpu.times) == (1, 1)


def test_a_backlog_is_not_locked(monkeypatch):
    monkeypatch.setattr("sarfocus._streaming.rooms._MOST_LOCKED_BYTES", 1000)
    rows, gpu = Rows(), Locking()
    rows.reader = gpu
    rows.append(np.ones(10))
    assert gpu.locked
    rows.append(np.ones(100))
    assert not gpu.locked
