"""Refuses a job that cannot fit, before it starts."""

from sarfocus._model.errors import InputError


def in_words(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size / 1e6:.0f} MB"


def check_fits(needed_bytes: int, free_bytes: int, device_name: str) -> None:
    if needed_bytes > free_bytes:
        elsewhere = "" if device_name == "cpu" else ", or use --devices cpu"
        raise InputError(
            f"The job is too large for memory: it needs {in_words(needed_bytes)} on {device_name}, and "
            f"{in_words(free_bytes)} is free. Focus a part with --pulses=A:B or a smaller grid{elsewhere}."
        )
