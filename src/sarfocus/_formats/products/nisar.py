"""Raw echoes in NISAR's L0B form, which is also how other missions' are repackaged, as pulsed echoes on an orbit."""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np

from sarfocus._corrections.gaps import Rows, with_missing_pulses
from sarfocus._corrections.transmit_gaps import with_transmit_gaps_filled
from sarfocus._estimation.centroid import with_settled_centroid
from sarfocus._formats.products.channels import chosen_channel, origin_of
from sarfocus._formats.products.given import Given
from sarfocus._formats.products.nisar_antenna import antenna_patterns
from sarfocus._formats.products.nisar_beam import with_beam
from sarfocus._formats.products.nisar_members import epoch_of, member, text_of
from sarfocus._formats.products.nisar_samples import decoded, timed_lines, valid_samples
from sarfocus._formats.products.orbit_fit import fitted_orbit, orbit_track, within_orbit
from sarfocus._formats.utc import nanosecond_text, utc_seconds
from sarfocus._model.bursts import burst_times_s
from sarfocus._model.earth import Collection
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import InputError, warn
from sarfocus._model.samples import Samples
from sarfocus._model.values import Floats
from sarfocus._model.waveforms import SPEED_OF_LIGHT_M_PER_S, Pulsed

_CIRCULAR = {"L": "LHC", "R": "RHC"}
# The reflector of NISAR, which alone in this format dithers its PRF.
_ANTENNA_M = 12.0
_DIAGNOSTIC_MODES = {
    "1": "diagnostic mode 1 (DM1), one receiver's samples before they are filtered and mixed to baseband",
    "2": "diagnostic mode 2 (DM2), the receivers' separate samples before they are formed into a beam",
    "true": "a diagnostic mode",
}


def read_nisar(product: h5py.Group, path: Path, channel: str | int | None, given: Given) -> Echoes:
    """`product` is the group RRSD."""
    identification = member(product.parent, "identification")
    name, dataset = _channel(product, channel)
    _refuse_diagnostics(identification, dataset)
    sent = dataset.parent.parent
    waveform, per_pulse = given.over_waveform(_waveform(sent)), dataset.shape[1]
    clock = member(sent, "UTCtime")
    epoch, valid = epoch_of(clock), valid_samples(sent, dataset.shape)
    lines, lit = timed_lines(clock[()], valid)
    start_s = float(clock[lines[0]])
    times_s, count = clock[()][lines] - start_s, given.beam.get("burst_pulses")
    places, times_s = with_missing_pulses(times_s, burst_times_s(times_s, 0, count) if count else None)
    rows = np.where(places >= 0, lines[places], -1)

    def since_start_s(times: h5py.Dataset) -> Floats:
        return np.asarray(times[()] + ((epoch_of(times) - epoch).total_seconds() - start_s))

    epoch_s, wavelength_m = utc_seconds(epoch), SPEED_OF_LIGHT_M_PER_S / waveform.carrier_hz
    if given.orbit:
        orbit = given.orbit(epoch_s, start_s, times_s, wavelength_m)
    else:
        own = member(product, "lowRateTelemetry/orbit")
        rows_s = since_start_s(member(own, "time"))
        vectors = np.hstack([member(own, "position")[()], member(own, "velocity")[()]])
        orbit = fitted_orbit(rows_s, vectors, times_s, within_orbit(rows_s, times_s, slice(None)), wavelength_m)
    look = given.track.get("look") or text_of(member(identification, "lookDirection")[()]).lower()
    track = orbit_track(orbit, times_s, slice(None), waveform, per_pulse, {"look": look, **given.track})
    collection = Collection(
        frame=track._earth_frame(),
        start_utc=nanosecond_text(epoch_s + Decimal(start_s)),
        collector=text_of(identification["missionId"][()]) if "missionId" in identification else "",
        polarisation=":".join(_CIRCULAR.get(each, each) for each in dataset.name[-2:]),
    )
    track = replace(track, _collection=collection)

    stored, valid = decoded(dataset, valid, lit), valid[:, rows] * (rows >= 0)[:, None]
    turns, attitude = product.get("lowRateTelemetry/attitude"), None
    # A description that points the beam may do so because the attitude is spoilt.
    with suppress(*[InputError] * given.points_beam):
        attitude = (since_start_s(member(turns, "time")), member(turns, "quaternions")[()]) if turns else None
    radiometry, files = antenna_patterns(product, path, given.patterns, dataset.name[-2:], track, attitude)
    origin = replace(origin_of(path, channel=name), files=tuple(dict.fromkeys([path.absolute(), *files])))
    echoes = Echoes(Samples([Rows.of(stored, rows, valid)]), waveform, track, radiometry=radiometry, _origin=origin)
    if not given.points_beam:
        echoes = with_beam(echoes, attitude)
    echoes = replace(echoes, beam=given.over_beam(echoes.beam))
    return with_transmit_gaps_filled(echoes, valid, _ANTENNA_M, with_settled_centroid)


def _refuse_diagnostics(identification: h5py.Group, dataset: h5py.Dataset) -> None:
    """The flag was once the text True or False."""
    flag = text_of(np.ravel(identification.get("diagnosticModeFlag", 0))[0]).strip().lower()
    if (flag := "2" if dataset.ndim == 3 else flag) not in ("0", "false", ""):
        raise InputError(
            f"It was recorded in {_DIAGNOSTIC_MODES.get(flag, f'diagnostic mode {flag}')}. That cannot be focused. "
            "Give a product in science mode, or make one of this with ISCE3's nisar_l0b_dm1_to_science.py or "
            "nisar_l0b_dm2_to_dbf.py."
        )


def _channel(product: h5py.Group, asked: str | int | None) -> tuple[str, h5py.Dataset]:
    """The channel's name, of its sub-band and polarisation as in A/HH, and its samples."""
    datasets = {
        f"{band[-1]}/{sent[2:]}{received[2:]}": dataset
        for band, of_band in member(product, "swaths").items()
        for sent, of_sent in of_band.items()
        if re.fullmatch("tx[HVLR]", sent)
        for received, of_received in of_sent.items()
        if re.fullmatch("rx[HV]", received) and (dataset := of_received.get(sent[2:] + received[2:])) is not None
    }
    default = next((name for name in datasets if name[-1] == name[-2]), "")
    chosen = chosen_channel({name: name[-2:] for name in datasets}, asked, default)
    return chosen, datasets[chosen]


def _waveform(sent: h5py.Group) -> Pulsed:
    carrier_hz, rate, length_s, spacing_m = (
        float(member(sent, name)[()])
        for name in ("centerFrequency", "chirpSlope", "chirpDuration", "slantRangeSpacing")
    )
    if not rate * length_s:
        raise InputError("Nothing was sent in this channel: it only listened to noise. Try another --channel.")
    if "rangeDelayAdjustment" in sent and np.any(delay_s := sent["rangeDelayAdjustment"][()]):
        warn(
            f"The file's rangeDelayAdjustment is {np.mean(delay_s) * SPEED_OF_LIGHT_M_PER_S / 2:.4g} m of range, but "
            "it does not say whether slantRange holds that already. It is not applied, as it is not in ISCE3. If the "
            "image is misplaced by as much, give range_offset_m in the [waveform] of a description."
        )
    return Pulsed(
        carrier_hz=carrier_hz,
        sample_rate_hz=SPEED_OF_LIGHT_M_PER_S / (2 * spacing_m),
        chirp_rate_hz_per_s=rate,
        pulse_length_s=length_s,
        first_sample_delay_s=2 * float(member(sent, "slantRange")[0]) / SPEED_OF_LIGHT_M_PER_S,
        troposphere=True,
    )
