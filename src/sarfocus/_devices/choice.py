"""Turns the option `devices` into a device."""

import re
from functools import cache

from sarfocus._devices.protocol import Device
from sarfocus._model.errors import InputError

_INSTALL = (
    "A GPU needs NVIDIA's driver and CuPy: install sarfocus with the extra for the CUDA version that nvidia-smi "
    'shows, as in pip install ".[cuda13]" or ".[cuda12]" in its folder. Or use --devices cpu.'
)


@cache
def why_no_gpu(index: int = 0) -> str:
    """Why this GPU cannot be used, or "" if a tiny transform and a tiny kernel ran on it."""
    try:
        from sarfocus._devices.cuda.device import CudaDevice

        CudaDevice(index).try_out()
    except ModuleNotFoundError as error:
        return "CuPy is not installed" if error.name == "cupy" else str(error)
    except Exception as error:  # The driver, NVRTC and cuFFT each fail with classes of their own.
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


def choose_device(devices: str, samples_gpu: int | None) -> tuple[Device, str]:
    """The device and a sentence that says which it is. `samples_gpu` is the GPU that holds the samples, if one does."""
    named = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", devices) if isinstance(devices, str) else None
    if named is None:
        raise InputError(f"devices must be one of auto, cpu, cuda or cuda:N, but it is {devices!r}.")
    index = int(named[1]) if named[1] else samples_gpu or 0
    reason = "" if devices == "cpu" else why_no_gpu(index)
    if devices == "auto" and reason and samples_gpu is None:
        index = next((other for other in range(1, _gpu_count()) if not why_no_gpu(other)), 0)
        reason = why_no_gpu(index)
    if reason and devices != "auto":
        raise InputError(f"The device {devices} cannot be used: {reason}. {_INSTALL}")
    device: Device
    if devices == "cpu" or reason:
        from sarfocus._devices.cpu.device import CpuDevice

        device = CpuDevice()
    else:
        from sarfocus._devices.cuda.device import CudaDevice

        device = CudaDevice(index)
    return device, f"Device: {device.name}, {device.description}" + (f" (no GPU: {reason})." if reason else ".")


def _gpu_count() -> int:
    try:
        import cupy

        return int(cupy.cuda.runtime.getDeviceCount())
    except (ImportError, RuntimeError):
        return 0
