"""Roughly how long a job takes, from its work's cost and its bytes. Nothing is timed, and no device is opened."""

import math
from typing import NamedTuple

from sarfocus._algorithms.backprojection.work import Exact, Factorised, Multiresolution
from sarfocus._algorithms.bursts import Bursts
from sarfocus._algorithms.choice import Choice
from sarfocus._algorithms.doppler.work import PassWork
from sarfocus._algorithms.request import Request
from sarfocus._host.threads import core_count
from sarfocus._model.errors import notices
from sarfocus._model.samples import Samples
from sarfocus._running.runner import Runner


class _Pace(NamedTuple):
    """Seconds for each second of a cost model, which counts only the inner loops, in single and double precision."""

    core: tuple[float, float]
    gpu: tuple[float, float]


# The core is a 2 GHz Xeon's, and the GPU an H100.
_PASSES = _Pace((2.0, 4.0), (1 / 600, 1 / 300))
_EXACT = _Pace((3.0, 7.5), (1 / 500, 1 / 130))
_FACTORISED = _Pace((3.0, 7.5), (1 / 150, 1 / 25))
_DISK_BYTES_A_SECOND, _DECODING_NS = 1.5e9, 5.0
_WORTH_SAYING_S = 60.0


class Duration(NamedTuple):
    seconds: float
    cores: int
    gpus: int

    def __str__(self) -> str:
        """To one digit, or two where the first is 1."""
        seconds, cores, gpus = self
        unit_s, unit = (3600, "hour") if seconds >= 5400 else (60, "minute") if seconds >= 55 else (1, "second")
        amount = round(seconds / unit_s) if seconds < 20 * unit_s else float(f"{seconds / unit_s:.1g}")
        time = f"roughly {amount:.0f} {unit}{'s' * (amount > 1)}" if seconds >= 3 else "a few seconds at most"
        if gpus:
            return f"{time} on {'a GPU' if gpus == 1 else f'{gpus} GPUs'} as fast as an H100"
        return f"{time} on {cores} core{'s' * (cores > 1)}"


def rough_duration(
    choice: Choice, request: Request, samples: Samples, *, cores: int, gpus: int, scratch_trips: int = 0
) -> Duration:
    """From a file to a file, with the image's bytes written to scratch and read back `scratch_trips` times."""
    seconds = math.prod(samples.shape) * _DECODING_NS / 1e9 / cores + _working_s(choice.work, request, cores, gpus)
    if inset := choice.inset:
        seconds += _working_s(inset.work, inset.request, cores, gpus)
    image_bytes = math.prod(request.grid.shape) * request.dtype.itemsize
    seconds += (samples.stored_bytes + image_bytes * (1 + 2 * scratch_trips)) / _DISK_BYTES_A_SECOND
    return Duration(seconds, cores, gpus)


def _working_s(work: PassWork | Exact | Bursts, request: Request, cores: int, gpus: int) -> float:
    if isinstance(work, Bursts):
        return sum(_working_s(own, burst.request, cores, gpus) for burst, own in work.parts)
    if isinstance(work, PassWork):
        cost_ns, pace = work.cost((request.acquisition.pulses, request.acquisition.per_pulse)), _PASSES
    else:
        cost_ns, pace = work.cost_ns, _FACTORISED if isinstance(work, Factorised) else _EXACT
    is_double = request.dtype.itemsize > 8
    return cost_ns / 1e9 * (pace.gpu[is_double] / gpus if gpus else pace.core[is_double] / cores)


def announce_if_long(choice: Choice, request: Request, samples: Samples, runner: Runner, autofocus: bool) -> None:
    if isinstance(choice.work, Factorised) and runner.sums_exactly:
        choice = choice._replace(work=Exact(request))
    gpus, trips = len({each.name for each in runner.workers} - {"cpu"}), 2 * (runner.way == "scratch")
    duration = rough_duration(choice, request, samples, cores=core_count(), gpus=gpus, scratch_trips=trips)
    if duration.seconds > _WORTH_SAYING_S:
        but = ", or less with few tiles at full resolution" * isinstance(choice.work, Multiresolution)
        notices.info("Time: %s%s.", duration, ", and more for autofocus" if autofocus else but)
