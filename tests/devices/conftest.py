import pytest


@pytest.fixture
def fused(cupy, monkeypatch):
    """Makes the GPU use its own transforms, which are otherwise kept for large scenes."""
    monkeypatch.setattr("sarfocus._devices.cuda.operations.FEWEST_SAMPLES_TO_FUSE", 0)


@pytest.fixture(params=["cpu", "cuda", "cuda-fused"])
def engine(request):
    """A device's name, once for each way in which it transforms."""
    if request.param != "cpu":
        request.getfixturevalue("fused" if request.param == "cuda-fused" else "cupy")
    return request.param.removesuffix("-fused")
