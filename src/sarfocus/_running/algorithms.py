"""The algorithms by name, and the choice among them."""

from sarfocus._algorithms.chirp_scaling import chirp_scaling
from sarfocus._model.errors import InputError
from sarfocus._model.grids import RadarGrid
from sarfocus._model.waveforms import Compressed, Pulsed
from sarfocus._running.jobs import Job, Request
from sarfocus._running.pass_runner import PassJob


def choose_algorithm(algorithm: str, request: Request) -> tuple[str, str, Job]:
    """The algorithm's name, the reason for it, and its job."""
    if algorithm not in ("auto", "chirp-scaling"):
        raise InputError(f"There is no algorithm {algorithm!r}. Choose auto or chirp-scaling.")
    acquisition, grid = request.acquisition, request.grid
    if not (isinstance(acquisition.waveform, Pulsed | Compressed) and isinstance(grid, RadarGrid)):
        raise InputError("Chirp scaling takes pulsed or compressed echoes, onto the radar grid.")
    work = chirp_scaling(acquisition, grid, request.window, request.pad)
    return "chirp-scaling", "pulsed echoes from a straight track", PassJob(request, work)
