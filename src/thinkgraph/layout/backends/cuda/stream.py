"""One layout's stream and memory on the GPU. Layouts share nothing, so threads need no lock."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from thinkgraph.layout.backends.cuda import abi
from thinkgraph.layout.backends.cuda.device import Device

_ALIGNMENT = 256
# An allocation costs about 0.1 ms, so small buffers share blocks of this size.
_BLOCK_BYTES = 2**21
_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING: do not wait for PyTorch's default stream.
_MAX_PARAMETERS = 48


class Stream:
    """Launches and copies run in order. All methods but `close` need `device.make_current()`."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._allocations: list[int] = []
        self._free_address = self._free_bytes = 0
        self._handle = device.call("cuStreamCreate", _NON_BLOCKING)
        self.close = weakref.finalize(
            self, _release_stream, device, self._handle, self._allocations
        )
        self.close.atexit = False
        self._values = (ctypes.c_int64 * _MAX_PARAMETERS)()
        first = ctypes.addressof(self._values)
        self._pointers = (ctypes.c_int64 * _MAX_PARAMETERS)(
            *range(first, first + 8 * _MAX_PARAMETERS, 8)
        )
        self._sync = 0
        # The driver may read an uploaded array until the next synchronization.
        self._pending_uploads: list[NDArray[Any]] = []

    def allocate(self, byte_count: int) -> int:
        """The address of an uninitialized buffer."""
        size = (byte_count // _ALIGNMENT + 1) * _ALIGNMENT
        if size > self._free_bytes:
            address = int(self.device.call("cuMemAlloc", max(size, _BLOCK_BYTES)))
            self._allocations.append(address)
            if size >= _BLOCK_BYTES:
                return address
            self._free_address, self._free_bytes = address, _BLOCK_BYTES
        self._free_address += size
        self._free_bytes -= size
        return self._free_address - size

    @contextmanager
    def allocate_temporary(self, *byte_counts: int) -> Iterator[list[int]]:
        """Buffers for a `with` block. Small ones stay allocated until `close`."""
        sizes = [(count // _ALIGNMENT + 1) * _ALIGNMENT for count in byte_counts]
        base = self.allocate(sum(sizes))
        yield [base + sum(sizes[:index]) for index in range(len(sizes))]
        if sum(sizes) >= _BLOCK_BYTES:
            self.synchronize()
            self._allocations.remove(base)
            self.device.call("cuMemFree", base)

    def upload(self, array: NDArray[Any], address: int | None = None) -> int:
        """Copy to `address`, or to a new buffer."""
        array = np.ascontiguousarray(array)
        self._pending_uploads.append(array)
        address = address or self.allocate(array.nbytes)
        if array.size:
            self.device.call(
                "cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self._handle
            )
        return address

    def download(self, address: int, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        array = np.empty(shape, dtype=dtype)
        if array.size:
            self.device.call(
                "cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self._handle
            )
            self.synchronize()
        return array

    def read_integer(self, address: int) -> int:
        return int(self.download(address, np.int64, 1)[0])

    def launch(self, kernel: str, blocks: int, threads: int, *arguments: Any) -> None:
        """An argument is an integer, an address, or a tuple of them."""
        self._launch("cuLaunchKernel", kernel, blocks, threads, arguments, 0)

    def launch_strided(self, kernel: str, thread_count: int, *arguments: Any) -> None:
        """Launch a kernel that strides over its items, with up to `thread_count` threads."""
        blocks = self.count_blocks(thread_count, 32 * self.device.multiprocessor_count)
        self.launch(kernel, blocks, abi.BLOCK_SIZE, *arguments)

    def launch_cooperative(self, kernel: str, thread_count: int, *arguments: Any) -> None:
        """Like `launch_strided`, for a kernel whose last parameter is `sync`."""
        limit = self.device.multiprocessor_count
        self._sync = self._sync or self.upload(np.zeros(1 + limit, dtype=np.int64))
        blocks, arguments = self.count_blocks(thread_count, limit), (*arguments, self._sync)
        self._launch("cuLaunchCooperativeKernel", kernel, blocks, abi.BLOCK_SIZE, arguments)

    @staticmethod
    def count_blocks(thread_count: int, limit: int) -> int:
        return max(1, min(-(-thread_count // abi.BLOCK_SIZE), limit))

    def synchronize(self) -> None:
        self.device.call("cuStreamSynchronize", self._handle)
        self._pending_uploads.clear()

    def _launch(
        self, function: str, kernel: str, blocks: int, threads: int, arguments: Any, *extra: int
    ) -> None:
        values: list[Any] = []
        for argument in arguments:
            values += argument if isinstance(argument, tuple) else (argument,)
        self._values[: len(values)] = values
        geometry = blocks, 1, 1, threads, 1, 1
        parameters = ctypes.addressof(self._pointers)
        self.device.call(
            function, self.device.kernels[kernel], *geometry, 0, self._handle, parameters, *extra
        )


def _release_stream(device: Device, handle: object, allocations: list[int]) -> None:
    if device.is_forked:
        return
    with device.make_current():
        device.call("cuStreamSynchronize", handle)
        for address in allocations:
            device.call("cuMemFree", address)
        device.call("cuStreamDestroy", handle)
