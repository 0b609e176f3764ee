"""Stands in for `cuda.bindings.driver`: host memory, and kernels run by `simulator`."""

import ctypes
import re
import threading
from contextlib import suppress

import numpy as np
from cuda.bindings import driver as real

from tests.layout.library.backends.cuda import simulator

MULTIPROCESSORS = 3


class SimulatedDriver:
    """`failures` maps a function's name to the error that it returns."""

    CUresult, CUdevice_attribute = real.CUresult, real.CUdevice_attribute

    def __init__(self, version=12_040, capability=(8, 6), kernels=(), **failures):
        self.version, self.capability, self.failures = version, capability, failures
        self.kernels = {kernel.__name__: kernel for kernel in kernels}
        self.memory, self.launched, self.streams = {}, set(), 0
        self._functions, self._modules, self._local = [], [], threading.local()
        # With no driver, the real bindings convert the arguments and then raise RuntimeError.
        self._checks_types = True
        with suppress(RuntimeError):
            self._checks_types = not real.cuDriverGetVersion()

    def __getattr__(self, name):
        if not name.startswith("cu"):
            raise AttributeError(name)

        def call(*arguments):
            if self._checks_types:
                with suppress(RuntimeError):
                    getattr(real, name)(*arguments)
            if name in self.failures:
                return getattr(real.CUresult, self.failures[name]), None
            if name.startswith(("cuMem", "cuStream", "cuModule", "cuLaunch")):
                assert self.contexts, f"{name} with no current context"
            return real.CUresult.CUDA_SUCCESS, self._handle_call(name, *arguments)

        return call

    @property
    def contexts(self):
        return vars(self._local).setdefault("contexts", [])

    def _handle_call(self, name, *arguments):
        match name, *arguments:
            case ["cuDriverGetVersion"]:
                return self.version
            case ["cuDeviceGet", 0]:
                return real.CUdevice(0)
            case ["cuDeviceGetName", length, _]:
                return b"Simulated GPU\0".ljust(length)
            case ["cuDeviceGetAttribute", attribute, _]:
                major, minor = self.capability
                return {"MAJOR": major, "MINOR": minor, "COUNT": MULTIPROCESSORS, "AUNCH": 1}[
                    attribute.name[-5:]
                ]
            case ["cuDevicePrimaryCtxRetain", _]:
                return real.CUcontext(1)
            case ["cuCtxPushCurrent", context]:
                return self.contexts.append(context)
            case ["cuCtxPopCurrent"]:
                return self.contexts.pop()
            case ["cuModuleLoadData", image]:
                self._modules.append(ctypes.string_at(image).decode())
                return real.CUmodule(len(self._modules))
            case ["cuModuleGetFunction", module, entry]:
                ptx = self._modules[int(module) - 1]
                assert f".entry {entry.decode()}(" in ptx
                self._functions.append((entry.decode(), re.findall(r"\.param \.(\w+) ", ptx)))
                return real.CUfunction(len(self._functions))
            case ["cuMemAlloc", size]:
                block = np.full(size, 0xFF, dtype=np.uint8)  # Unwritten floats read as NaN.
                self.memory[block.ctypes.data] = block
                return real.CUdeviceptr(block.ctypes.data)
            case ["cuMemFree", address]:
                del self.memory[int(address)]
            case ["cuStreamCreate", _]:
                self.streams += 1
                return real.CUstream(16)
            case ["cuStreamDestroy", _]:
                self.streams -= 1
            case ["cuMemcpyHtoDAsync", device, host, size, _]:
                self._view_memory(device)[:size] = np.frombuffer(
                    ctypes.string_at(host, size), np.uint8
                )
            case ["cuMemcpyDtoHAsync", host, device, size, _]:
                assert len(self._view_memory(device)) >= size
                ctypes.memmove(host, device, size)
            case ["cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, _, pointers, 0]:
                self._launch(*self._functions[int(function) - 1], blocks, threads, pointers)
            case [
                "cuLaunchCooperativeKernel",
                function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                _,
                pointers,
            ]:
                assert blocks <= MULTIPROCESSORS
                self._launch(*self._functions[int(function) - 1], blocks, threads, pointers)
            case _:
                assert name in {"cuInit", "cuStreamSynchronize", "cuDevicePrimaryCtxRelease"}
        return None

    def _view_memory(self, address):
        (found,) = (
            m[address - at :] for at, m in self.memory.items() if 0 <= address - at < m.size
        )
        return found

    def _launch(self, name, declared, blocks, threads, pointers):
        assert blocks > 0
        assert 0 < threads <= 1024
        assert set(declared) == {"u64"}
        self.launched.add(name)
        if name not in self.kernels:
            return
        addresses = (ctypes.c_uint64 * len(declared)).from_address(pointers)
        values = iter([ctypes.c_int64.from_address(address).value for address in addresses])
        *annotations, _ = self.kernels[name].__annotations__.values()
        arguments = [self._convert_argument(annotation, values) for annotation in annotations]
        simulator.launch_kernel(self.kernels[name], blocks, threads, arguments)

    def _convert_argument(self, annotation, values):
        if hasattr(annotation, "_fields"):
            fields = annotation.__annotations__.values()
            return annotation(*(self._convert_argument(field, values) for field in fields))
        value = next(values)
        if annotation is int:
            return value
        dtype = np.dtype(annotation.__metadata__[0])
        memory = self._view_memory(value) if value else np.empty(0, np.uint8)
        return simulator.Buffer(
            memory[: len(memory) // dtype.itemsize * dtype.itemsize].view(dtype)
        )
