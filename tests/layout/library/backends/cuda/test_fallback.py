"""Each reason for which the GPU cannot be used is named, and the CPU takes over."""

import gc
import os
import sys

import pytest

from benchmarks.networks.generated import generate_ring
from thinkgraph.layout import BackendUnavailable, force_layout, layout_frames, warm_up
from thinkgraph.layout.backends import choice
from thinkgraph.layout.backends.cuda.backend import CudaBackend
from thinkgraph.layout.backends.cuda.device import Device

bindings = pytest.importorskip("cuda.bindings")
SimulatedDriver = pytest.importorskip(
    "tests.layout.library.backends.cuda.simulated_driver"
).SimulatedDriver


@pytest.fixture
def install(monkeypatch):
    """Installs a driver. A `trusted` one skips the check against the CPU."""
    monkeypatch.setattr(choice, "_loaded", {})
    monkeypatch.setitem(choice.CUDA_FROM, "fr", 0)
    monkeypatch.setitem(choice.LOADED_CUDA_FROM, "fr", 0)

    def install_driver(driver, trusted=False):
        monkeypatch.setattr(bindings, "driver", driver)
        if trusted:
            choice._loaded["cuda"] = CudaBackend(Device(), choice.search_on_host)
        return driver

    return install_driver


def assert_falls_back(reason):
    layout = force_layout(generate_ring(20), method="fr")
    assert layout.backend != "cuda"
    assert reason in layout.reason
    with pytest.raises(BackendUnavailable, match=reason):
        force_layout(generate_ring(20), method="fr", backend="cuda")


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ({"version": 11_080}, "the driver is for CUDA 11.8, older than 12.0"),
        ({"capability": (7, 0)}, "compute capability 7.0, below 7.5"),
        ({"cuInit": "CUDA_ERROR_NO_DEVICE"}, "finds no GPU"),
        ({"cuInit": "CUDA_ERROR_STUB_LIBRARY"}, "only a stub"),
        ({"cuInit": "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"}, "kernel module differ"),
        ({"cuInit": "CUDA_ERROR_NOT_INITIALIZED"}, "forked after CUDA started"),
        ({"cuModuleLoadData": "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"}, "too old for the kernels"),
        ({"cuMemAlloc": "CUDA_ERROR_OUT_OF_MEMORY"}, "too little free memory"),
        (
            {"cuLaunchKernel": "CUDA_ERROR_LAUNCH_FAILED"},
            "cuLaunchKernel: CUDA_ERROR_LAUNCH_FAILED",
        ),
        ({"cuStreamCreate": "CUDA_ERROR_UNKNOWN"}, "cuStreamCreate: CUDA_ERROR_UNKNOWN"),
        ({"kernels": ()}, "disagrees with the CPU"),
    ],
)
def test_a_faulty_driver_is_named_and_leaves_nothing_allocated(install, faults, reason):
    driver = install(SimulatedDriver(**faults))
    assert_falls_back(reason)
    assert warm_up().name == "cpu"
    assert reason in warm_up().reason
    assert (driver.memory, driver.streams, driver.contexts) == ({}, 0, [])


def test_a_missing_driver_is_named(install):
    def fail_to_load():
        raise RuntimeError("Failed to dlopen libcuda.so.1")

    install(SimulatedDriver()).cuDriverGetVersion = fail_to_load
    assert_falls_back("no NVIDIA driver was found")


def test_missing_bindings_are_named(install, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    assert_falls_back("cuda-bindings cannot be imported")


def test_a_job_too_large_for_the_gpu_falls_back_and_the_next_one_does_not(install):
    driver = install(SimulatedDriver(), trusted=True)
    driver.failures["cuMemAlloc"] = "CUDA_ERROR_OUT_OF_MEMORY"
    assert_falls_back("too little free memory")
    driver.failures.clear()
    assert force_layout(generate_ring(20), method="fr").backend == "cuda"


def test_a_fork_after_cuda_started_is_named(install, monkeypatch):
    install(SimulatedDriver(), trusted=True)
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert_falls_back("forked after CUDA started")
    assert warm_up().name == "cpu"


def test_frames_that_are_never_read_free_their_memory(install):
    driver = install(SimulatedDriver(), trusted=True)
    frames = layout_frames(generate_ring(20), method="fr")
    assert driver.memory
    del frames
    gc.collect()
    assert not driver.memory
