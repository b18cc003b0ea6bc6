"""The job of a frequency-domain algorithm."""

from dataclasses import dataclass
from functools import cached_property

from sarfocus._algorithms.work import PassWork
from sarfocus._model.samples import Samples
from sarfocus._running.courses import Course
from sarfocus._running.jobs import Request, Runner
from sarfocus._running.pass_ways import pass_runner
from sarfocus._running.team import Team


@dataclass(frozen=True)
class PassJob:
    request: Request
    work: PassWork

    @property
    def warnings(self) -> list[str]:
        return self.work.warnings

    @property
    def memory_bytes(self) -> int:
        """The image and the working space."""
        return self.course.image_bytes + (0 if self.course.in_place else self.course.work_bytes)

    @cached_property
    def course(self) -> Course:
        acquisition = self.request.acquisition
        return Course(self.work.passes, (acquisition.pulses, acquisition.per_pulse), self.request.dtype)

    def arrange(self, team: Team, samples: Samples | None) -> Runner:
        return pass_runner(self.course, team, self.work.doppler, samples)
