"""Screens every call of a plan: beside its run while the samples have been sound, and on its GPU if they are not."""

import math
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from sarfocus._corrections.chain import GPU_BLOCK_SAMPLES, Chain, Correction, write_out, written_out
from sarfocus._corrections.screen import Screen, Screened, Signs
from sarfocus._host.budget import check_fits
from sarfocus._host.memory import file_mapping
from sarfocus._host.progress import Progress
from sarfocus._host.scratch_files import scratch_file
from sarfocus._host.sinks import FileRows, is_array
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.samples import Samples, array_module, as_components
from sarfocus._model.values import Array
from sarfocus._running.resources import Resources
from sarfocus._running.runners.pipeline import Pipeline, Stage, copying
from sarfocus._running.statistics import Statistics

Result = TypeVar("Result")

# Cleaning keeps about this many arrays of a block's size.
_WORKING_ARRAYS, _UPLOAD_SPARE_BYTES = 8, 1 << 29


class _Faulty(Exception):
    """Ends a run that was started on samples which turn out to need correcting."""


class Screening:
    def __init__(self, acquisition: Acquisition, keep_interference: bool, resources: Resources) -> None:
        is_on_host = resources.cluster is not None or resources.first.is_host
        self._screen = Screen(acquisition, keep_interference, "cpu" if is_on_host else "cuda")
        self._resources, self._was_faulty, self._lock = resources, False, threading.Lock()
        self._stream: Any = None
        # Starting a thread takes a third of a GPU's call. The CPU's plans keep none, so that a fork cannot harm them.
        self._threads = None if is_on_host else ThreadPoolExecutor()
        self._upload: tuple[np.dtype[Any], Stage] | None = None

    def of(self, acquisition: Acquisition) -> Self:
        """Itself, from now on for these pulses, as a stream's screening moves on."""
        self._screen, self._upload = replace(self._screen, acquisition=acquisition), None
        return self

    def __call__(self, samples: Samples, signs: Signs | None = None) -> Screened:
        screened = replace(self._screen, cleaned=self._cleaned)(samples, signs)
        self._was_faulty = screened.samples is not samples
        return screened

    def around(
        self, samples: Samples, run: Callable[[Samples, Progress], Result], progress: Progress
    ) -> tuple[Result, Screened]:
        """What `run` makes of the screened samples. It is started at once, and again if they had to be changed."""
        # The caller's stream may still be writing the samples, also in page-locked memory.
        if (samples.on_gpu or self._screen.device == "cuda") and (cupy := sys.modules.get("cupy")):
            cupy.cuda.get_current_stream().synchronize()
        # A glance at a file lets go of the pages that a run would be using.
        if self._was_faulty or not all(is_array(each) and file_mapping(each) is None for each in samples.parts):
            (screened := self(samples)).announce()
            return run(screened.samples, progress), screened
        results = list[Result]()

        def watch(fraction: float) -> None:
            if fraction < 1 and signs.done() and signs.result().need_reading:
                raise _Faulty
            progress(fraction)

        with nullcontext(self._threads) if self._threads else ThreadPoolExecutor(1) as threads:
            signs = threads.submit(self._glance, samples, self._stream_beside(samples))
            try:
                results.append(run(samples, watch))
            except _Faulty:
                pass
            finally:
                wait([signs])
        (screened := self(samples, signs.result())).announce()
        return results[0] if results and screened.samples is samples else run(screened.samples, progress), screened

    def _stream_beside(self, samples: Samples) -> Any:
        """For samples on a GPU, a stream that goes ahead of the run."""
        if not samples.on_gpu:
            return None
        self._stream = self._stream or array_module(samples.parts[0]).cuda.Stream(non_blocking=True, priority=-1)
        return self._stream

    def _glance(self, samples: Samples, stream: Any) -> Signs:
        stored: Array = samples.parts[0]
        with stored.device if stream else nullcontext(), stream or nullcontext():
            return self._screen.signs(samples)

    def _cleaned(self, samples: Samples, correction: Correction) -> Samples:
        """In the GPU's memory if there is room, else in the host's, and else in a scratch file."""
        resources, dtype = self._resources, np.result_type(samples.dtype, np.complex64)
        count = math.prod(samples.shape)
        size, working = count * dtype.itemsize, _WORKING_ARRAYS * min(count, GPU_BLOCK_SAMPLES) * dtype.itemsize
        if samples.on_gpu:
            remedy = "They are corrected in a copy. Give the samples on the host, or try keep_interference=True."
            check_fits(size + working, resources.first.device.free_bytes(), resources.first.name, remedy)
        # The run needs the scene twice more, as its source and as its work.
        elif resources.is_one_gpu and 4 * size + working <= resources.budget(resources.first):
            samples = self._uploaded(samples, dtype)
        chain = Chain(samples, [correction])
        if samples.on_gpu or 4 * size <= resources.host_bytes:
            return written_out(chain)
        with scratch_file(resources.scratch, math.prod(chain.shape) * chain.dtype.itemsize) as file:
            write_out(chain, FileRows(file, 0, (len(samples), math.prod(chain.shape[1:])), chain.dtype))
            return Samples([np.memmap(file, chain.dtype, "r", 0, chain.shape)])

    def _uploaded(self, samples: Samples, dtype: np.dtype[Any]) -> Samples:
        gpu = self._resources.first
        with self._lock:
            if self._upload is None or self._upload[0] != dtype:
                pipeline = Pipeline((copying(samples.shape[1]),), samples.shape, dtype)
                self._upload = dtype, Stage(gpu.twin(), pipeline, _UPLOAD_SPARE_BYTES)
            self._upload[1](samples, echoes := gpu.device.allocate(samples.shape, dtype), Statistics())
        return Samples([as_components(echoes)[..., : samples.components]])
