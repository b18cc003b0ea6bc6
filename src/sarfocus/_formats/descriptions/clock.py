"""When a site's scans were made: read from their names, or counted at a steady interval."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sarfocus._model.errors import InputError

# What each of strptime's directives matches, and its rank from the year down: None if its text does not sort by time.
_DIRECTIVES = {
    "Y": (r"\d{4}", 0),
    "y": (r"\d\d", 0),
    "m": (r"\d\d", 1),
    "b": (r"[A-Za-z]{3}", None),
    "d": (r"\d\d", 2),
    "j": (r"\d{3}", 2),
    "H": (r"\d\d", 3),
    "M": (r"\d\d", 4),
    "S": (r"\d\d", 5),
    "f": (r"\d{1,6}", 6),
    "z": (r"(?:Z|[+-]\d\d:?\d\d)", None),
    "s": (r"\d{9,10}", 0),
}


@dataclass(frozen=True)
class Clock:
    """Times are seconds: since 1970 in UTC with a `time_format`, and otherwise since the first scan."""

    time_format: str | None
    time_zone: str | None
    interval_s: float | None

    def __post_init__(self) -> None:
        if self.time_format is None:
            if self.interval_s is None or self.time_zone is not None:
                raise InputError(
                    "[monitor] needs time_format and time_zone, to read the scans' times from their names, or else "
                    "interval_s."
                )
            return
        letters = set(self._letters)
        if unknown := letters - _DIRECTIVES.keys():
            raise InputError(f"time_format cannot have %{min(unknown)}. Use %{', %'.join(_DIRECTIVES)}.")
        dated = letters & set("Yy") and ("j" in letters or ("d" in letters and letters & set("mb")))
        if not (dated or letters == {"s"}) or len(letters) < len(self._letters):
            raise InputError('time_format must give the whole date, each part once, as "%Y%m%d_%H%M%S" does.')
        if self.time_zone is None and not letters & set("zs"):
            raise InputError(
                '[monitor] lacks time_zone. Add that of the radar\'s clock, such as "UTC" or "Asia/Tokyo".'
            )
        _ = self._zone

    @property
    def _letters(self) -> list[str]:
        return re.findall("%(.?)", self.time_format or "")

    @cached_property
    def _zone(self) -> tzinfo | None:
        name = self.time_zone or "UTC"
        try:
            if name.upper() == "UTC":
                return UTC
            return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
        except (ValueError, OSError, ZoneInfoNotFoundError):
            raise InputError(
                f'There is no time_zone {name!r}. Write "UTC", "+02:00" or a name as "Europe/Rome".'
            ) from None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pieces = re.split("%(.)", self.time_format or "")
        body = "".join(_DIRECTIVES[piece][0] if odd % 2 else re.escape(piece) for odd, piece in enumerate(pieces))
        return re.compile(rf"(?<!\d){body}(?!\d)")

    @cached_property
    def _names_rise(self) -> bool:
        ranks = [_DIRECTIVES[letter][1] for letter in self._letters]
        return None not in ranks and ranks == sorted(rank or 0 for rank in ranks)

    def order(self, name: str) -> tuple[object, ...]:
        """The key of natural order, 2 before 10. Names that put the day first, say, go by their times instead."""
        pieces = re.split(r"(\d+)", name.lower())
        # The −1 keeps text and numbers in turn, so that keys of any length can be compared.
        natural = (*(int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)), -1, name)
        if self._names_rise:
            return natural
        try:
            return (self.time_of(name), *natural)
        except InputError:
            return (float("inf"), *natural)

    def time_of(self, name: str, after_s: float | None = None) -> float:
        """The time in a name. Where clocks go back and an hour repeats, it is the first that follows `after_s`."""
        assert self.time_format is not None
        found = self._pattern.search(name)
        try:
            if found is None:
                raise ValueError
            if self._letters == ["s"]:
                return float(re.findall(_DIRECTIVES["s"][0], found[0])[-1])
            time = datetime.strptime(found[0], self.time_format)
        except ValueError:
            raise InputError(f"Its name holds no time like {self.time_format!r}. Check time_format.") from None
        time = time.replace(tzinfo=time.tzinfo or self._zone)
        return time.replace(fold=after_s is not None and time.timestamp() <= after_s).timestamp()

    def text(self, time_s: float) -> str:
        """ISO 8601 in UTC, or seconds."""
        return utc_text(time_s) if self.time_format else f"{time_s:.3f}".rstrip("0").rstrip(".")

    def words(self, time_s: float) -> str:
        """A time to the second, for a sentence."""
        return self.text(round(time_s)) + ("" if self.time_format else " s")


def utc_text(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat().replace("+00:00", "Z")
