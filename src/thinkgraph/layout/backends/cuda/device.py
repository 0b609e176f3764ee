"""The GPU, through the driver alone. Every call is checked, and every failure has a reason."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from thinkgraph.layout.errors import BackendUnavailable

# What the PTX declares: ISA 8.0, which came with CUDA 12.0, for sm_75.
MIN_DRIVER_VERSION, MIN_COMPUTE_CAPABILITY = 12_000, (7, 5)
PTX_PATH = Path(__file__).with_name("kernels.ptx")
PTX_SEPARATOR = "\n// ---- kernel "

_FORKED_REASON = "this process was forked after CUDA started; start workers with spawn instead"
_REASON_BY_ERROR = {
    "CUDA_ERROR_NO_DEVICE": "the driver finds no GPU",
    "CUDA_ERROR_STUB_LIBRARY": "the NVIDIA driver library is only a stub",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "the driver's library and kernel module differ; reboot",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "the driver is too old for the kernels",
    "CUDA_ERROR_OUT_OF_MEMORY": "the GPU has too little free memory",
    "CUDA_ERROR_NOT_INITIALIZED": _FORKED_REASON,
}


def build_unavailable_error(reason: str) -> BackendUnavailable:
    return BackendUnavailable(f"cuda is unavailable: {reason}")


class Device:
    """The first visible GPU, in the primary context, which PyTorch and CuPy use too."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        try:
            from cuda.bindings import driver
        except ImportError as error:
            raise build_unavailable_error(f"cuda-bindings cannot be imported ({error})") from error
        self._driver = driver
        try:
            version = self.call("cuDriverGetVersion")
        except RuntimeError as error:
            raise build_unavailable_error("no NVIDIA driver was found") from error
        if version < MIN_DRIVER_VERSION:
            raise build_unavailable_error(
                f"the driver is for CUDA {_format_version(version)}, older than 12.0"
            )
        self.call("cuInit", 0)
        self._handle = self.call("cuDeviceGet", 0)
        name = self.call("cuDeviceGetName", 256, self._handle).split(b"\0")[0].decode()
        major, minor = (
            self._get_attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR")
        )
        if (major, minor) < MIN_COMPUTE_CAPABILITY:
            raise build_unavailable_error(
                f"{name} has compute capability {major}.{minor}, below 7.5"
            )
        self.description = f"{name}, CUDA {_format_version(version)} driver"
        if not self._get_attribute("COOPERATIVE_LAUNCH"):
            raise build_unavailable_error(f"{name} does not support cooperative launches here")
        self.multiprocessor_count = self._get_attribute("MULTIPROCESSOR_COUNT")
        self._context = self.call("cuDevicePrimaryCtxRetain", self._handle)
        self.kernels: dict[str, Any] = {}
        try:
            self.load_ptx(PTX_PATH.read_text(encoding="ascii"))
        except BackendUnavailable:
            driver.cuDevicePrimaryCtxRelease(self._handle)
            raise

    @property
    def is_forked(self) -> bool:
        return os.getpid() != self._pid

    def require_same_process(self) -> None:
        if self.is_forked:
            raise build_unavailable_error(_FORKED_REASON)

    def call(self, function: str, *arguments: object) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            reason = _REASON_BY_ERROR.get(status.name, "the driver failed")
            raise build_unavailable_error(f"{reason} ({function}: {status.name})")
        return results[0] if results else None

    @contextmanager
    def make_current(self) -> Iterator[None]:
        """Push the context on this thread, and restore the previous one afterwards."""
        self.require_same_process()
        self.call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent")

    def load_ptx(self, ptx: str) -> None:
        with self.make_current():
            for part in ptx.split(PTX_SEPARATOR)[1:]:
                name, _, code = part.partition("\n")
                module = self.call("cuModuleLoadData", code.encode() + b"\0")
                self.kernels[name] = self.call("cuModuleGetFunction", module, name.encode())

    def _get_attribute(self, name: str) -> int:
        attribute = getattr(self._driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", attribute, self._handle))


def _format_version(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
