"""Streaming, sharing and scratch space give the resident image."""

import dataclasses
import gc
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from strips import chirp_scaled, clutter, points
from truth import error_db

import sarfocus

WAYS = {
    "streamed": lambda device: {"devices": device, "way": "streamed", "gpu_memory": "2MB"},
    "shared": lambda device: {"devices": f"{device},{device},{device}"},
    "scratch": lambda device: {"devices": device, "way": "scratch", "memory": "2MB"},
    "scratch, shared": lambda device: {"devices": f"{device},{device}", "way": "scratch"},
}


def swaying_clutter():
    """Its first pass runs along range, with coefficients by the pulse, and its pulses are uneven."""
    return dataclasses.replace(points([], 1100, 300, sway_m=0.05, wander_m=0.3), samples=clutter().samples)


def integer_clutter():
    pairs = np.random.default_rng(1).integers(-100, 100, (1100, 300, 2), np.int8)
    return dataclasses.replace(clutter(), samples=pairs)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("recording", "options"),
    [
        (clutter, {"pad": False}),
        (integer_clutter, {"window": "taylor", "pulses": (7, 1000), "range": (4000, 4300)}),
        (swaying_clutter, {"algorithm": "omega-k"}),
    ],
)
def test_a_way_gives_the_resident_image(device, way, recording, options):
    echoes, options = recording(), {"algorithm": "chirp-scaling"} | options
    resident = chirp_scaled(echoes, devices=device, way="resident", **options)
    plan = sarfocus.plan(echoes, **options, **WAYS[way](device))
    assert plan.way == way.partition(",")[0]
    assert error_db(plan(echoes.samples).pixels, resident) < -100
    out = np.full(resident.shape, np.nan, np.complex64)
    assert plan(echoes.samples, out=out).pixels is out
    assert error_db(out, resident) < -100


def test_a_gpu_and_the_cpu_share_a_scene(cupy):
    echoes = clutter(4096, 1024)
    plan = sarfocus.plan(echoes, algorithm="chirp-scaling", devices="cuda,cpu", way="shared")
    pixels = np.empty(plan.grid.shape, np.complex64)
    account = plan._into(echoes.samples, pixels)
    assert 0 < account.share("cpu") < 1
    assert error_db(pixels, chirp_scaled(echoes, devices="cpu")) < -90


def test_streaming_keeps_to_the_gpu_memory_given(cupy):
    echoes, pool = clutter(4096, 1024), cupy.get_default_memory_pool()
    gc.collect()
    pool.free_all_blocks()
    before = pool.total_bytes()
    plan = sarfocus.plan(echoes, algorithm="chirp-scaling", devices="cuda", gpu_memory="16MB")
    pixels = plan(echoes.samples).pixels
    assert plan.way == "streamed"
    assert pool.total_bytes() - before <= 16e6
    assert error_db(pixels, chirp_scaled(echoes, devices="cuda")) < -100


def test_a_scene_past_memory_goes_through_scratch_space_and_leaves_none(tmp_path, caplog):
    caplog.set_level(logging.INFO, "sarfocus")
    image = sarfocus.focus(clutter(), algorithm="chirp-scaling", devices="cpu", memory="2MB", scratch=tmp_path)
    assert "Way: scratch on cpu" in caplog.text
    assert isinstance(image.pixels, np.memmap)
    assert list(tmp_path.iterdir()) == []
    assert error_db(image.pixels, chirp_scaled(clutter(), devices="cpu")) < -100


def test_scratch_space_is_checked_first(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1_000_000))
    with pytest.raises(sarfocus.InputError, match=r"of scratch space, but .* has 1 MB free.*--way strips"):
        chirp_scaled(clutter(), devices="cpu", way="scratch", scratch=tmp_path)


@pytest.mark.parametrize("way", ["resident", "streamed", "shared", "split", "scratch", "strips"])
def test_two_threads_may_share_a_plan(device, way):
    scenes = [clutter(2048, 128, seed) for seed in range(4)]
    devices = f"{device},{device}" if way == "shared" else device
    plan = sarfocus.plan(scenes[0], algorithm="chirp-scaling", devices=devices, way=way)
    with ThreadPoolExecutor(2) as pool:
        images = list(pool.map(plan, [each.samples for each in scenes]))
    for echoes, image in zip(scenes, images, strict=True):
        assert error_db(image.pixels, plan(echoes.samples).pixels) < -100


@pytest.mark.parametrize("way", ["streamed", "split", "scratch", "strips"])
def test_every_way_names_a_sample_that_is_not_finite(way):
    samples = clutter(2048, 128).samples.copy()
    samples[2040, 5] = np.nan
    with pytest.raises(sarfocus.InputError, match="pulse 2040, sample 5"):
        chirp_scaled(dataclasses.replace(clutter(2048, 128), samples=samples), devices="cpu", way=way)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "256"}, "memory must be a size with its unit"),
        ({"gpu_memory": "-1GB"}, "gpu_memory must be a size"),
        ({"memory": "10kB"}, "too large for memory.*Allow more with --memory"),
        ({"memory": "2MB", "way": "resident"}, "too large for memory.*Leave the way of running to auto"),
        ({"way": "fast"}, "way must be one of auto, resident"),
        ({"devices": "cpu,auto"}, "devices must be one of"),
        ({"devices": "cpu,cuda:77"}, "cuda:77 cannot be used"),
        ({"scratch": "no such folder"}, "scratch folder no such folder does not exist"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(sarfocus.InputError, match=message):
        chirp_scaled(clutter(), **{"devices": "cpu"} | options)
