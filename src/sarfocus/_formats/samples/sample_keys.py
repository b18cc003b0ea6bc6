"""The keys of a description's [samples]."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from sarfocus._formats.keys import AnyCase, FileName, Keys

_Files: TypeAlias = Annotated[
    list[FileName], Field(min_length=1), BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
_Span: TypeAlias = Annotated[list[NonNegativeInt], Field(min_length=2, max_length=2)]


class BinaryKeys(Keys):
    """How plain binary is laid out. `per_pulse` counts the samples of one channel."""

    dtype: str | None = None
    per_pulse: PositiveInt | None = None
    iq_order: Annotated[Literal["iq", "qi", "iiqq", "iiiiqqqq", "real"], AnyCase] = "iq"
    header_bytes: NonNegativeInt = 0
    pulse_header_bytes: NonNegativeInt = 0
    pulse_footer_bytes: NonNegativeInt = 0


class SampleKeys(BinaryKeys):
    file: _Files
    variable: str | None = None
    transpose: bool = False
    conjugate: bool = False
    offset: float = 0.0
    channels: PositiveInt = 1
    channel: NonNegativeInt = 0
    channel_layout: Annotated[Literal["pulse", "sample"], AnyCase] = "pulse"
    sync_channel: NonNegativeInt | None = None
    sync_edge: Annotated[Literal["rising", "falling"], AnyCase] = "rising"
    keep_pulses: _Span | None = None
    keep_samples: _Span | None = None
    gain_db: FileName | None = None
    background: _Files | None = None

    @property
    def removes_mean(self) -> bool:
        return [name.lower() for name in self.background or ()] == ["mean"]
