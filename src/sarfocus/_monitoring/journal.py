"""Results reach the logs and the user's command only after the state that owes them is safe on disk.

A run that is killed at any moment therefore leaves either the old state, and does the scan again, or the new one, and
pays what is still owed. No row is ever written twice or taken back. A command may run twice, but never not at all.
"""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sarfocus._formats.descriptions.site import Site, program
from sarfocus._formats.output import check_folder, replacing
from sarfocus._formats.reading import naming, parsing
from sarfocus._model.errors import InputError, notices
from sarfocus._monitoring.state import State, load_state, save_state
from sarfocus._monitoring.tables import HEADINGS
from sarfocus._monitoring.upgrade import upgraded

FIRST_DATE = "the first scan's Unix time"
"""Kept with a state's `imaging_keys` where the site counts seconds, but its scans were added with dates."""

_RESULTS = (*HEADINGS, "alarms.log", "warnings.log", "stable_points.csv", "report.html", "stable")
_COMMAND_S, _TRIES, _BETWEEN_TRIES_S = 60, 5, 60


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other monitors out of it. A run that saves nothing leaves nothing."""
    check_folder(folder)
    state = folder / "state"
    made = [each for each in (state, folder) if not each.exists()]
    state.mkdir(parents=True, exist_ok=True)
    # SQLite's is the one lock in the standard library that works everywhere, and that ends with its process.
    with closing(sqlite3.connect(state / "lock", timeout=1, check_same_thread=False)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            remedy = "Stop or close it, or choose another folder."
            raise InputError(f"{folder}: Another monitor is at work here ({error}). {remedy}") from error
        for pattern in ("", "state/", "stable/*/"):
            for leftover in folder.glob(f"{pattern}.sarfocus-????????????.*"):
                leftover.unlink()
        try:
            yield
        finally:
            if made and not (state / "monitor.npz").exists():
                lock.close()
                (state / "lock").unlink()
                with suppress(OSError):
                    for each in made:
                        each.rmdir()


class Journal:
    """Saves states, and pays what they owe: rows to the logs, and calls to the user's command, by way of an outbox."""

    def __init__(self, site: Site, folder: Path) -> None:
        self._site, self._folder = site, folder
        self._state_path, self._outbox_path = folder / "state" / "monitor.npz", folder / "state" / "outbox.json"
        self._owed: dict[str, list[Any]] = {}
        self._outbox: dict[str, Any] = {"serial": 0, "calls": []}
        self._next_try = 0.0

    def resumed(self) -> State:
        """The saved state with the site's points and areas as they are now, or a new one. Another site's is refused."""
        site, folder, state = self._site, self._folder, self._saved()
        # Where times are counted, scans under new names would be taken for new ones.
        keys = site.imaging_keys() | ({} if site.clock.time_format else {"[samples] file": site.pattern})
        if state is None:
            if taken := [folder / name for name in _RESULTS if (folder / name).exists()]:
                raise InputError(
                    f"{taken[0]}: It is here without a monitor's state. Move it, or choose another folder."
                )
            return State(keys, time.time())
        if state.series is None:
            return State(keys, time.time(), state.serial, silence=state.silence)
        for key in sorted((keys.keys() | state.imaging_keys.keys()) - {FIRST_DATE}):
            now, then = (each.get(key, "not given") for each in (keys, state.imaging_keys))
            if now != then:
                raise InputError(
                    f"{site.path}: {key} is now {now!s:.80}, but for the results in {folder} it was "
                    f"{then!s:.80}. Put it back, or start again with another folder for the results."
                )
        with naming(site.path):
            series = upgraded(site, state.series.naming(site), state.events)
        for name in series.places:
            if series.places[name] != state.series.places.get(name):
                notices.info("%s is new, and counts from %s.", name, site.clock.words(series.tracker.time_s))
        return replace(state, series=series)

    def _saved(self) -> State | None:
        """The saved state, if there is one, with its logs brought up to date."""
        if not self._state_path.exists():
            return None
        state = load_state(self._state_path)
        if self._outbox_path.exists():
            with naming(self._outbox_path), parsing("a monitor's list of alarms to send"):
                self._outbox = json.loads(self._outbox_path.read_bytes())
        # A log that no longer fits was moved or edited by its user, after it had been written.
        self._owed = {name: owed for name, owed in state.appends.items() if self._missing(name, *owed) is not None}
        self._pay(state)
        return state

    def commit(self, state: State, texts: Mapping[str, str], calls: list[list[str]]) -> State:
        """Save the next state, and then add these texts to the logs and these calls to the outbox."""
        appends = {name: list(owed) for name, owed in self._owed.items()}
        for name, text in texts.items():
            size = self._size(name)
            appends.setdefault(name, [size, "" if size else HEADINGS.get(name, "")])[1] += text
        state = replace(state, serial=state.serial + 1, appends=appends, calls=calls if self._site.keys.command else [])
        save_state(state, self._state_path)
        _sync_folder(self._state_path.parent)
        self._owed = dict(appends)
        self._pay(state)
        self.deliver()
        return state

    def deliver(self) -> None:
        """Run the user's command for each alarm in the outbox. One that fails is tried again later."""
        for call in list(self._outbox["calls"]):
            if call["tries"] and time.monotonic() < self._next_try:
                continue
            call["tries"] += 1
            if failure := self.run_command(call["arguments"]):
                self._next_try = time.monotonic() + _BETWEEN_TRIES_S
                notices.warning("Warning: The alarm's command %s (try %d of %d).", failure, call["tries"], _TRIES)
            if not failure or call["tries"] >= _TRIES:
                self._outbox["calls"].remove(call)
            self._save_outbox()

    def run_command(self, arguments: list[str]) -> str | None:
        """What went wrong, if anything."""
        if not self._site.keys.command:
            return None
        folder, (name, *given) = self._site.path.parent, self._site.keys.command
        words = [program(name, folder), *given, *arguments]
        try:
            # Standard output is for results.
            done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=2, timeout=_COMMAND_S)
        except subprocess.TimeoutExpired:
            return f"was stopped after {_COMMAND_S} s"
        except OSError as error:
            return f"could not be run: {error.strerror}"
        return f"ended with status {done.returncode}" if done.returncode else None

    def _pay(self, state: State) -> None:
        """Write what the logs still lack, and put the state's calls in the outbox unless they are there already."""
        for name, (offset, text) in list(self._owed.items()):
            try:
                if (missing := self._missing(name, offset, text)) is None:
                    missing = _bytes(text if self._size(name) or not offset else HEADINGS.get(name, "") + text)
                with (self._folder / name).open("ab") as file:
                    file.write(missing)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                # On Windows, a spreadsheet locks what it has open. Alarms must not wait for that.
                notices.warning("Warning: %s: %s. Its rows are kept for later.", self._folder / name, error.strerror)
            else:
                del self._owed[name]
        if state.calls and state.serial > self._outbox["serial"]:
            calls = [{"arguments": arguments, "tries": 0} for arguments in state.calls]
            self._outbox = {"serial": state.serial, "calls": self._outbox["calls"] + calls}
            self._save_outbox()

    def _missing(self, name: str, offset: int, text: str) -> bytes | None:
        """The end of `text` that a log still lacks, or None if it does not hold the start of it at `offset`."""
        whole, written = _bytes(text), b""
        if (size := self._size(name)) > offset:
            with (self._folder / name).open("rb") as file:
                file.seek(offset)
                written = file.read(len(whole))
        return whole[len(written) :] if size >= offset and whole.startswith(written) else None

    def _size(self, name: str) -> int:
        path = self._folder / name
        return path.stat().st_size if path.is_file() else 0

    def _save_outbox(self) -> None:
        with replacing(self._outbox_path) as temporary:
            temporary.write_text(json.dumps(self._outbox), encoding="ascii")


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _sync_folder(folder: Path) -> None:
    """So that after a power cut the logs cannot be ahead of the state. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
