"""Moments of UTC as exact seconds since 1970, with no leap seconds counted. A float would be good to only 0.2 µs."""

import re
from datetime import UTC, datetime
from decimal import Decimal

from sarfocus._model.errors import InputError

_MOMENT = re.compile(
    r"(?:UTC=)?(\d{4}-\d\d-\d\d)(?:[T_ ](\d\d:\d\d)(?::(\d\d(?:[.,]\d*)?))?)? ?(Z|UTC|[+-]\d\d:?\d\d)?"
)


def is_utc(text: str) -> bool:
    return _MOMENT.fullmatch(text.strip().upper()) is not None


def utc_seconds(moment: str | datetime) -> Decimal:
    """Of ISO 8601, which is UTC unless it has an offset."""
    try:
        if not (found := _MOMENT.fullmatch(str(moment).strip().upper())):
            raise ValueError
        zone = found[4] if found[4] and found[4][0] in "+-" else "Z"
        minute = datetime.fromisoformat(f"{found[1]}T{found[2] or '00:00'}{zone}")
    except ValueError:
        raise InputError(f"{str(moment)[:40]!r} is no time in UTC. Write it as 2025-03-01T02:00:00.25.") from None
    return int(minute.timestamp()) + Decimal((found[3] or "0").replace(",", "."))


def nanosecond_text(seconds: Decimal) -> str:
    """ISO 8601, to the nanosecond."""
    whole, nanoseconds = divmod(round(seconds * 10**9), 10**9)
    fraction = f".{nanoseconds:09d}".removesuffix("000") if nanoseconds else ""
    return f"{datetime.fromtimestamp(whole, UTC):%Y-%m-%dT%H:%M:%S}{fraction}+00:00"
