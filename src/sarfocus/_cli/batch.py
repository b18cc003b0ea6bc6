"""`sarfocus focus INPUT... -o FOLDER/`: an image for each recording.

Recordings are planned in turn, and run side by side as far as memory allows. So one is read while another is focused
and a third is written.
"""

import hashlib
import json
import os
import re
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from sarfocus._cli.messages import say
from sarfocus._cli.results import pace, shown
from sarfocus._formats.files import read_echoes, read_image, source_files
from sarfocus._formats.native.focusing import Focusing, SharedGrid
from sarfocus._formats.native.image_files import stored_order
from sarfocus._formats.output import check_folder, check_output, real_path
from sarfocus._formats.products.channels import EveryChannel
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import AccuracyWarning, InputError
from sarfocus._model.grids import size_in_words
from sarfocus._model.image import is_track_refined
from sarfocus._running.resources import INEXACT_WAYS, Resources
from sarfocus._version import __version__

_AT_ONCE = 3
_RESOURCES = ("devices", "way", "memory", "gpu_memory", "scratch", "cluster")
# Where these come from files, the files' stamps stand for them in the order.
_FROM_FILES = ("like", "terrain", "detail")
# An input, the keywords with which it is read, and its image.
_Scene = tuple[Path, dict[str, Any], Path]


def focused(focusing: Focusing, progress: Callable[[float], None], order: str = "") -> str:
    """Write the image, and tell of the run."""
    focusing.run(progress, order)
    grid, lines, algorithm = focusing.plan.grid, focusing.statistics, focusing.plan.algorithm
    if (image := focusing.image) is not None and (made := image.provenance):
        lines, algorithm = [f"detail: {made.detail}"] if made.detail else [], str(made.options["algorithm"])
        if made.options.get("refine_track"):
            lines.append("track refined" if is_track_refined(made) else "track left as it was")
        if image.phase_error_rad is not None:
            from sarfocus._checking.facts import removal
            from sarfocus._cli.facts import removal_text

            lines.append(f"autofocus {removal_text(removal(image))}")
    result = f"{size_in_words(grid)} by {algorithm} on {focusing.place}"
    return "\n  ".join(
        [f"{shown(focusing.output)}: {result} in {pace(focusing.seconds, focusing.recording_s)}", *lines]
    )


def image_names(inputs: Sequence[Path]) -> list[str]:
    """Each input's stem, with as much of its folders and then its suffix as tells it from the others."""

    def spellings(path: Path) -> list[str]:
        folders = Path(os.path.abspath(path)).parent.parts[1:]  # noqa: PTH100 (a link keeps its own name)
        stems = ["-".join((*folders[len(folders) - count :], path.stem)) for count in range(min(len(folders), 2) + 1)]
        digest = hashlib.sha256(os.fsencode(real_path(path))).hexdigest()[:8]
        return [*stems, f"{path.stem}-{path.suffix[1:]}", f"{path.stem}-{digest}"]

    choices = [spellings(path) for path in inputs]
    # Names that differ only in case are one file on some systems.
    counts = Counter(name for names in choices for name in {each.casefold() for each in names})
    return [next((each for each in names if counts[each.casefold()] == 1), names[-1]) + ".h5" for names in choices]


class Batch:
    """`options` are those of `plan`, and `reading` those of `read`. `also_read` are the files that gave some."""

    def __init__(
        self, folder: Path, options: Mapping[str, Any], also_read: Sequence[Path], reading: Mapping[str, Any]
    ) -> None:
        self._folder, self._options, self._also_read, self._reading = folder, dict(options), also_read, dict(reading)
        # Each running scene's place among the inputs, and its load: the share of the memory that it takes.
        self._running: dict[Future[str], tuple[int, float]] = {}
        self._fractions: list[float] = []
        self._stop, self._failed = threading.Event(), 0
        self._grids: defaultdict[tuple[Path, str], SharedGrid] = defaultdict(SharedGrid)

    def run(self, inputs: Sequence[Path], progress: Callable[[float], None]) -> None:
        if twice := [path for path, count in Counter(map(real_path, inputs)).items() if count > 1]:
            raise InputError(f"{twice[0]}: It is given twice. Name each input once.")
        named = zip(inputs, image_names(inputs), strict=True)
        scenes = [scene for source, name in named for scene in self._scenes(source, self._folder / name)]
        check_folder(self._folder)
        is_new, self._fractions = not self._folder.exists(), [0.0] * len(scenes)
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            read = {real_path(each) for each in (*inputs, *self._also_read)}
            for _, _, output in scenes:
                check_output(output, read & {real_path(output)})
            # By default a warning is shown once, and later recordings with the same fault would look sound.
            with warnings.catch_warnings(action="always", category=AccuracyWarning):
                self._run_all(scenes, self._scenes_at_once(len(scenes)), progress)
        finally:
            if is_new:
                with suppress(OSError):
                    self._folder.rmdir()
        if self._failed:
            raise InputError(
                f"{self._failed} of {len(scenes)} recordings could not be focused, as said above. Mend them and give "
                "the command again: finished images are skipped."
            )

    def _scenes(self, source: Path, output: Path) -> list[_Scene]:
        """One, or with the channel "all" one for each. Any other fault is told when the recording's turn comes."""
        if str(self._reading["channel"]).lower() == "all":
            try:
                read_echoes(source, **self._reading)
            except EveryChannel as every:
                stems = {name: "-".join([output.stem, *re.findall(r"\w+", name)]) for name in every.names}
                if len({stem.casefold() for stem in stems.values()}) < len(stems):
                    stems = {name: f"{output.stem}-{number}" for number, name in enumerate(stems)}
                return [(source, self._reading | {"channel": name}, output.with_stem(stems[name])) for name in stems]
            except InputError:
                pass
        return [(source, self._reading, output)]

    def _scenes_at_once(self, count: int) -> int:
        """This also refuses a bad device or limit once, before every recording fails of it."""
        resources = Resources(**{name: self._options[name] for name in _RESOURCES})
        if resources.cluster is None:
            return _AT_ONCE
        self._options["cluster"] = resources.cluster
        if resources.way == "auto" and count >= resources.cluster.slots:
            self._options["way"] = "resident"
        return max(resources.cluster.slots, _AT_ONCE)

    def _run_all(self, scenes: Sequence[_Scene], at_once: int, progress: Callable[[float], None]) -> None:
        def make_room(load: float, count: int) -> None:
            """Wait until at most `count` scenes run, and they leave this share of the memory."""
            while self._running and (len(self._running) > count or self._load + load > 1.001):
                self._collect()
                progress(sum(self._fractions) / len(scenes))

        with ThreadPoolExecutor(at_once, thread_name_prefix="sarfocus-scene") as pool:
            try:
                for number, (source, reading, output) in enumerate(scenes):
                    # The next is likely to be as large, and is planned for the memory that is free at the time.
                    make_room(max((load for _, load in self._running.values()), default=0.0), at_once - 1)
                    try:
                        echoes = read_echoes(source, pulses=self._options["pulses"], **reading)
                        order = self._order(echoes, reading)
                        # A satellite's swaths and sub-bands, which are named before a slash, keep their own grids.
                        shared = self._grids[source, str(reading["channel"]).rpartition("/")[0]]
                        if self._is_done(output, order, echoes):
                            print(f"{shown(output)}: skipped, as it was made from the same input with the same options")
                            self._fractions[number] = 1.0
                            if reading != self._reading:
                                shared.note(echoes, read_image(output))
                            continue
                        say(
                            f"{shown(source)}:"
                            if reading == self._reading
                            else f"{shown(source)}, {reading['channel']}:"
                        )
                        focusing = Focusing(source, echoes, output, shared.options(echoes, self._options))
                        if reading != self._reading:
                            shared.note(echoes, focusing.plan)
                    except InputError as error:
                        self._fail(number, error)
                        continue
                    make_room(focusing.load, at_once - 1)
                    self._running[pool.submit(focused, focusing, self._reporter(number), order)] = number, focusing.load
                    del focusing, echoes
                make_room(0.0, 0)
            finally:
                self._stop.set()

    @property
    def _load(self) -> float:
        return sum(load for _, load in self._running.values())

    def _collect(self) -> None:
        for future in wait(self._running, timeout=0.1, return_when=FIRST_COMPLETED).done:
            number, _ = self._running.pop(future)
            try:
                print(future.result(), flush=True)
            except InputError as error:
                self._fail(number, error)

    def _fail(self, number: int, error: InputError) -> None:
        if len(self._fractions) == 1:
            raise error
        say(f"Failed: {error}")
        self._failed += 1
        self._fractions[number] = 1.0

    def _reporter(self, number: int) -> Callable[[float], None]:
        def report(fraction: float) -> None:
            if self._stop.is_set():
                raise KeyboardInterrupt
            self._fractions[number] = fraction

        return report

    def _order(self, echoes: Echoes, reading: Mapping[str, Any]) -> str:
        """A hash of all that decides the image, which its file keeps so that a later batch can skip it.

        Files count by their size and times. Any writing or replacing gives a file a new time of change.
        """
        stamps = [
            (str(real_path(path)), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            for path in (*source_files(echoes), *self._also_read)
            for status in [path.stat()]
        ]
        options = {name: value for name, value in self._options.items() if name not in (*_RESOURCES, *_FROM_FILES)}
        if isinstance(self._options["terrain"], float):
            options["terrain"] = self._options["terrain"]
        if isinstance(self._options["detail"], str):
            options["detail"] = self._options["detail"]
        if self._options["way"] in INEXACT_WAYS:
            options["way"] = self._options["way"]
        order = json.dumps([__version__, stamps, options, reading], sort_keys=True, default=str)
        return hashlib.sha256(order.encode()).hexdigest()

    def _is_done(self, output: Path, order: str, echoes: Echoes) -> bool:
        check_output(output, source_files(echoes))
        stored = stored_order(output) if output.exists() else ""
        # The user did not choose this name, and another recording of the batch may keep its samples under it.
        if stored is None:
            raise InputError(f"{output}: It is there already, and is no image. Remove it, or choose another folder.")
        return stored == order
