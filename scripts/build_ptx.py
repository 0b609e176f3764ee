# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = [
#     "numba==0.68.1",
#     "numba-cuda[cu12]==0.30.4",
#     "numpy==2.4.6",
#     "nvidia-cuda-nvcc-cu12==12.9.86",
# ]
# ///
"""Compile the GPU kernels to PTX, on a machine with no GPU: `uv run scripts/build_ptx.py`.

The PTX must hold no float64 and assemble for each of ARCHITECTURES. With `--check`, nothing is
written, and the committed PTX must be what the kernels compile to.
"""

import hashlib
import inspect
import math
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.metadata import files
from pathlib import Path
from types import FunctionType, SimpleNamespace

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "src"), str(ROOT)]

from thinkgraph.layout import laws  # noqa: E402
from thinkgraph.layout.backends import interface  # noqa: E402
from thinkgraph.layout.backends.cuda import kernels, sizes  # noqa: E402
from thinkgraph.layout.backends.cuda.device import OLDEST_GPU, PTX, PTX_SEPARATOR  # noqa: E402

ARCHITECTURES = ("sm_75", "sm_90", "sm_120")
_PACKAGE = "thinkgraph.layout.backends.cuda.kernels"
TARGETS = {
    PTX: (f"{_PACKAGE}.fr", f"{_PACKAGE}.auto"),
    ROOT / "benchmarks/networks/plain_fr.ptx": ("benchmarks.networks.plain_fr",),
}


def header():
    """Names the sources, so that a test with no compiler can tell stale PTX."""
    sources = [Path(module.__file__) for module in (laws, interface, sizes)]
    sources += sorted(Path(kernels.__file__).parent.glob("*.py"))
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    return (
        f"// Made by scripts/build_ptx.py from {hashlib.sha256(text.encode()).hexdigest()[:16]}\n"
    )


def prepare_compiler(modules):
    from numba.cuda import dispatcher
    from numba.cuda.extending import overload, register_jitable
    from numba.cuda.np.numpy_support import carray

    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=OLDEST_GPU)
    # NumPy's functions tend to NaN at a cost; these are one instruction each.
    laws.sqrt, laws.maximum, laws.minimum = math.sqrt, max, min
    overload(kernels.as_array, inline="always")(
        lambda pointer, length: lambda pointer, length: carray(pointer, length)
    )
    for module in (laws, kernels, *modules):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            entry = function in getattr(module, "KERNELS", ()) or function is kernels.as_array
            if function.__module__ == module.__name__ and not entry:
                register_jitable(fastmath=True)(function)


def compiled(kernel: FunctionType):
    from numba import cuda
    from numba.cuda import types

    signature = tuple(
        types.int64 if kind is int else types.CPointer(getattr(types, kind.__metadata__[0]))
        for name, kind in kernel.__annotations__.items()
        if name != "return"
    )
    # The bound keeps registers few enough for the widest block.
    ptx, _ = cuda.compile_ptx(
        kernel, signature, fastmath=True, cc=OLDEST_GPU, launch_bounds=(sizes.WIDE_BLOCK, 1)
    )
    return tidied(ptx, kernel.__name__)


def tidied(ptx, name):
    """Without comments or mangled names, which change from one build to the next."""
    ptx = re.sub(r"\s*//.*", "", ptx)
    ptx = re.sub(r"\n\.common \.global .*NumbaEnv.*", "", ptx)
    ptx = ptx.replace(re.search(r"\.entry (\w+)", ptx)[1], name)
    for index, shared in enumerate(re.findall(r"\.shared .* (\S+)\[", ptx)):
        ptx = ptx.replace(shared, f"shared{index}")
    # No newer instruction is used, which ptxas confirms, so older drivers may load it too.
    return re.sub(r"\.version \S+", ".version 8.0", ptx).strip() + "\n"


def verify(name, ptx):
    if ".f64" in ptx:
        sys.exit(f"{name} uses float64, which most GPUs are slow at")
    ptxas = next(path for path in files("nvidia-cuda-nvcc-cu12") if path.stem == "ptxas").locate()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx, encoding="ascii")
        for architecture in ARCHITECTURES:
            command = [ptxas, "--warn-on-spills", "--warning-as-error", "-arch", architecture]
            subprocess.run([*command, "kernel.ptx"], cwd=folder, check=True)


def main():
    modules = {path: list(map(import_module, names)) for path, names in TARGETS.items()}
    prepare_compiler([module for group in modules.values() for module in group])
    for path, group in modules.items():
        text = header()
        for kernel in (kernel for module in group for kernel in module.KERNELS):
            ptx = compiled(kernel)
            verify(kernel.__name__, ptx)
            text += f"{PTX_SEPARATOR}{kernel.__name__}\n{ptx}"
        if "--check" not in sys.argv:
            path.write_text(text, encoding="ascii", newline="\n")
        elif path.read_text(encoding="ascii") != text:
            sys.exit(f"{path.name} is stale: run `uv run scripts/build_ptx.py`")
        print(f"{path.name}: fresh, float32 only, assembles for {', '.join(ARCHITECTURES)}")


if __name__ == "__main__":
    main()
