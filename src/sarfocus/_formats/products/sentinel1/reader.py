"""One swath and polarisation of a Level-0 product, as pulsed echoes on an orbit."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np

from sarfocus._corrections.bias import bias_and_level
from sarfocus._formats.products.channels import chosen_channel, origin_of
from sarfocus._formats.products.given import Given
from sarfocus._formats.products.orbit_fit import orbit_track
from sarfocus._formats.products.sentinel1.ancillary import attitudes, state_vectors
from sarfocus._formats.products.sentinel1.attitude import centroids_hz, utc_of
from sarfocus._formats.products.sentinel1.calibration import Calibration, calibration_of
from sarfocus._formats.products.sentinel1.headers import CARRIER_HZ, Headers, Index, chirp_of, index_of, usual
from sarfocus._formats.products.sentinel1.orbit import check_against_onboard, onboard_orbit
from sarfocus._formats.products.sentinel1.packages import packet_files
from sarfocus._formats.products.sentinel1.pulses import Pulses, pulses_of
from sarfocus._formats.products.sentinel1.samples import Packets
from sarfocus._formats.products.sentinel1.swaths import swaths_of
from sarfocus._formats.utc import nanosecond_text
from sarfocus._model.acquisition import window_m
from sarfocus._model.beam import Beam
from sarfocus._model.earth import Collection
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import notices, warn
from sarfocus._model.samples import Samples
from sarfocus._model.tracks import OrbitTrack
from sarfocus._model.waveforms import SPEED_OF_LIGHT_M_PER_S, Pulsed

_WAVELENGTH_M, _FEWEST_FOR_A_BIAS = SPEED_OF_LIGHT_M_PER_S / CARRIER_HZ, 64


def read_sentinel1(path: Path, channel: str | int | None, given: Given) -> Echoes:
    files = packet_files(path)

    @cache
    def indexed(polarisation: str) -> Index:
        return index_of(files[polarisation].mapped())

    # Every polarisation has the same swaths, and the first is needed in any case for its calibration pulses.
    swaths = swaths_of(indexed(next(iter(files))).headers)
    names = {f"{swath}/{each}": each for each in files for swath in swaths}
    if isinstance(channel, str):
        channel = next((name for name in names if name.startswith(f"{channel.upper()}/")), channel)
    name = chosen_channel(names, channel, "")
    swath_name, polarisation = name.split("/")
    swath, index, copolar = swaths[swath_name], indexed(polarisation), 2 * polarisation[0]
    pulses = pulses_of(index.headers, swath.number, in_bursts=swath.steering_deg_per_s is not None)

    decimation = int(pulses.headers["decimation"][0])
    calibration = calibration_of(index, indexed(copolar), decimation, pulses.zero_s) if copolar in files else None
    if calibration is None and "range_offset_m" not in given.waveform:
        _warn_uncalibrated(None if copolar in files else copolar)
    packets = _corrected(index, pulses, calibration)
    waveform = given.over_waveform(_waveform(pulses, calibration))
    track = _track(index.headers, pulses, waveform, packets.shape[1], given)
    satellite = re.match(r"s1([a-z])-", files[polarisation].name.lower())
    collection = Collection(
        frame=track._earth_frame(),
        start_utc=nanosecond_text(utc_of(pulses.zero_s) + Decimal(pulses.start_s)),
        collector=f"Sentinel-1{satellite[1].upper() if satellite else ''}",
        polarisation=":".join(polarisation),
    )
    beam = Beam() if given.points_beam else _beam(index.headers, pulses, track, window_m(waveform, packets.shape[1]))
    beam = given.over_beam(beam)
    if swath.steering_deg_per_s is not None:
        rate = given.beam.get("steering_deg_per_s", swath.steering_deg_per_s)
        beam = replace(beam, steering_deg_per_s=rate, _bursts_s=pulses.bursts_s)

    for note in (notes := _notes(pulses, calibration, packets.bias)):
        notices.info("%s", note)
    read = dict.fromkeys(each.absolute() for each in (path, *(file.path for file in files.values())))
    origin = replace(origin_of(path, channel=name), files=tuple(read), corrections=notes)
    return Echoes(Samples([packets]), waveform, replace(track, _collection=collection), beam, _origin=origin)


def _waveform(pulses: Pulses, calibration: Calibration | None) -> Pulsed:
    chirp = chirp_of(pulses.headers)
    # A chirp whose band is not quite centred is a centred one that is early or late.
    early_s = chirp.start_hz / chirp.rate_hz_per_s + chirp.length_s / 2
    delays_s = pulses.delays_s + early_s - (calibration.delay_s if calibration else 0.0)
    return Pulsed(
        carrier_hz=CARRIER_HZ,
        sample_rate_hz=chirp.sample_rate_hz,
        chirp_rate_hz_per_s=chirp.rate_hz_per_s,
        pulse_length_s=chirp.length_s,
        first_sample_delay_s=delays_s if np.ptp(delays_s) else float(delays_s[0]),
        troposphere=True,
    )


def _corrected(index: Index, pulses: Pulses, calibration: Calibration | None) -> Packets:
    """Without the bias of I and Q, any change of the receiver's attenuation, and the instrument's phase and drift."""
    packets = Packets.of(index.data, pulses.headers)
    bias = bias_and_level(Samples([packets]))[0] if packets.shape[1] >= _FEWEST_FOR_A_BIAS else 0j
    gains = 10 ** (0.5 * (pulses.headers["attenuation"] - usual(pulses.headers, ["attenuation"])[0]) / 20)
    return packets.corrected(bias, gains * (calibration.factors(pulses.times_s + pulses.start_s) if calibration else 1))


def _track(headers: Headers, pulses: Pulses, waveform: Pulsed, per_pulse: int, given: Given) -> OrbitTrack:
    rows_s, vectors = state_vectors(headers["word_index"], headers["word"], pulses.zero_s)
    if given.orbit:
        orbit = given.orbit(Decimal(utc_of(pulses.zero_s)), pulses.start_s, pulses.times_s, _WAVELENGTH_M)
        check_against_onboard(orbit, rows_s - pulses.start_s, vectors)
    else:
        orbit = onboard_orbit(rows_s - pulses.start_s, vectors, pulses.times_s)
        notices.info("Orbit: the satellite's own, good to some metres. Interferometry needs a precise .EOF orbit.")
    return orbit_track(orbit, pulses.times_s, slice(None), waveform, per_pulse, {"look": "right", **given.track})


def _beam(headers: Headers, pulses: Pulses, track: OrbitTrack, window: tuple[float, float]) -> Beam:
    rows_s, quaternions = attitudes(headers["word_index"], headers["word"], pulses.zero_s)
    ranges_m, start_utc_s = np.linspace(*window, 5), utc_of(pulses.zero_s) + pulses.start_s
    hz = centroids_hz(track.orbit, rows_s - pulses.start_s, quaternions, start_utc_s, ranges_m, _WAVELENGTH_M)
    if hz is None:
        notices.info("Doppler centroid: zero, where Sentinel-1 keeps it, since the packets give no usable attitude.")
        return Beam(doppler_centroid_hz=0.0)
    notices.info("Doppler centroid: %.0f Hz in the middle of the swath, from the attitude.", round(hz[2]))
    return Beam(doppler_centroid_hz=np.stack([ranges_m, hz], axis=1))


def _notes(pulses: Pulses, calibration: Calibration | None, bias: complex) -> tuple[str, ...]:
    notes = [f"I/Q bias: {bias.real:.3g}{bias.imag:+.3g}j is taken out."] if bias else []
    if (lost := pulses.headers["quads"] == 0).any():
        notes.append(
            f"Lost packets: {lost.sum()} of {len(lost)} pulses, from pulse {lost.argmax()} on, are missing or damaged, "
            "and are taken as empty."
        )
    if calibration:
        peaks = calibration.peaks
        notes.append(
            f"Calibration: the instrument's delay of {1e9 * calibration.delay_s:z.1f} ns, its phase of "
            f"{np.angle(peaks[0], deg=True):z.1f}°, and their drift of {np.ptp(20 * np.log10(np.abs(peaks))):.2f} dB "
            f"and {np.ptp(np.angle(peaks / peaks[0], deg=True)):.1f}° are taken out. Sequences used: {len(peaks)}."
        )
    return tuple(notes)


def _warn_uncalibrated(missing: str | None) -> None:
    cause = "It holds no whole, sound sequence of calibration pulses"
    if missing:
        cause = f"Its calibration needs the {missing} packets too, which the whole .SAFE folder or zip would give"
    warn(
        f"{cause}. So the instrument's delay and phase stay in the echoes, and on Sentinel-1A and 1B that puts the "
        "image 66 m too far in range. To move it, name the product in a description with range_offset_m = 66."
    )
