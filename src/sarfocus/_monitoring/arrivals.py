"""Which scans are new, and which of them have been written to the end."""

import glob
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias

from sarfocus._formats.descriptions.clock import Clock
from sarfocus._formats.descriptions.site import Site
from sarfocus._formats.output import real_path

Signature: TypeAlias = list[int]
"""Files, bytes and the last change in nanoseconds. It stays the same once a scan has been written."""

_NAMES_KEPT = 1000
_UNFINISHED = (".part", ".partial", ".tmp", ".filepart", "~")


@dataclass(frozen=True)
class Ledger:
    """The scans dealt with so far, in a fixed amount of memory.

    taken: the last ones used, in order. forgotten: the last to have left that list; no name up to it is looked at.
    slot: of the last one taken, counting those set aside. aside: with their signatures at the time.
    """

    taken: list[str] = field(default_factory=list)
    forgotten: str | None = None
    slot: int = -1
    aside: dict[str, Signature] = field(default_factory=dict)

    def is_late(self, clock: Clock, name: str) -> bool:
        return bool(self.taken) and clock.order(name) < clock.order(self.taken[-1])

    def slot_of(self, clock: Clock, name: str) -> int:
        """A scan that was set aside took its time like any other."""
        if not self.taken:
            return 0
        last, this = clock.order(self.taken[-1]), clock.order(name)
        return self.slot + 1 + sum(last < clock.order(each) < this for each in self.aside)

    def taking(self, clock: Clock, name: str) -> Self:
        taken, forgotten = [*self.taken, name], self.forgotten
        if len(taken) > _NAMES_KEPT:
            forgotten = taken.pop(0)
        aside = {
            each: signature
            for each, signature in self.aside.items()
            if each != name and (forgotten is None or clock.order(each) > clock.order(forgotten))
        }
        return type(self)(taken, forgotten, self.slot_of(clock, name), aside)

    def setting_aside(self, name: str, signature: Signature) -> Self:
        return replace(self, aside=self.aside | {name: signature})


class Arrivals:
    """Polls the site's folder: a network share sends no events, and its clock cannot be trusted."""

    def __init__(self, site: Site, results: Path) -> None:
        self._site, self._root = site, site.path.parent
        others = [site.path, results, *(path for paths in site.side_files().values() for path in paths)]
        # A folder that holds the site may hold its scans too.
        self._not_scans = {real_path(path) for path in others} - set(real_path(site.path).parents)
        self._first_seen: dict[str, tuple[Signature, float]] = {}

    def new(self, ledger: Ledger) -> list[str]:
        """In order, the scans not yet dealt with, and those set aside that have changed since and are not late."""
        clock, taken = self._site.clock, set(ledger.taken)
        horizon = clock.order(ledger.forgotten) if ledger.forgotten else ()
        seen = {}
        # Path.glob takes no absolute pattern, and matches hidden files.
        for name in glob.iglob(self._site.pattern, root_dir=self._root, recursive=True):  # noqa: PTH207
            if name in taken or name.endswith(_UNFINISHED) or clock.order(name) <= horizon:
                continue
            if name in ledger.aside and ledger.is_late(clock, name):
                continue
            signature = self.signature(name)
            if signature is not None and signature != ledger.aside.get(name) and self._may_be_a_scan(name):
                before = self._first_seen.get(name)
                seen[name] = before if before and before[0] == signature else (signature, time.monotonic())
        self._first_seen = seen
        return sorted(seen, key=clock.order)

    def listed_signature(self, name: str) -> Signature:
        """That of a new scan when `new` last listed it."""
        return self._first_seen[name][0]

    def unchanged_s(self, name: str) -> float:
        """For how long a new scan has been seen to stay the same."""
        signature, since = self._first_seen[name]
        return time.monotonic() - since if self.signature(name) == signature else 0.0

    def signature(self, name: str) -> Signature | None:
        """None if the scan has gone."""
        path = self._root / name
        try:
            files = [each.stat() for each in path.iterdir()] if path.is_dir() else [path.stat()]
        except OSError:
            return None
        return [len(files), sum(each.st_size for each in files), max((each.st_mtime_ns for each in files), default=0)]

    def _may_be_a_scan(self, name: str) -> bool:
        path = real_path(self._root / name)
        return not any(path.is_relative_to(other) for other in self._not_scans)
