"""Import on one thread, before any node starts, the libraries that a run's threads would race for.

Blocks import slow libraries lazily. Python locks each module separately, so a thread that imports
a package can deadlock with one that imports a module inside it. scikit-learn's and SciPy's
packages import each other's modules, so any two different imports from them can collide. Threads
that make the same imports in the same order, as the folds of one learner do, cannot.

Both libraries also look up pandas and PyTorch in `sys.modules`, and fail if another thread has
only started to import one. LightGBM imports pandas where it is installed.
"""

import dis
import inspect
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from thinkgraph.flows.plan import Plan, Step

SKLEARN_PACKAGES = (
    *("sklearn.cluster", "sklearn.datasets", "sklearn.decomposition", "sklearn.ensemble"),
    *("sklearn.linear_model", "sklearn.manifold", "sklearn.metrics", "sklearn.naive_bayes"),
    *("sklearn.neighbors", "sklearn.neural_network", "sklearn.svm", "sklearn.tree"),
)
"""Every package of scikit-learn that built-in blocks import lazily."""
# Blocks that take no learner or model, and reach scikit-learn through a helper.
_INDIRECT_IMPORTERS = {
    *("embedding", "k_means", "pca", "precision_recall", "roc", "sample_table", "silhouette")
}
_SCIENTIFIC_LIBRARIES = {"lightgbm", "scipy", "sklearn"}
_LIGHTGBM_LEARNERS = {"auto_model", "gradient_boosting"}
_WITHOUT_SKLEARN = {"baseline", "sequential", "train"}
_TRAINING_LIBRARIES = {"sequential": "torch", "tune": "optuna"}
_import_lock = threading.Lock()


def preload_modules(names: Iterable[str]) -> None:
    """Import the modules `names`. A failure is left for the block that needs one to report."""
    for name in names:
        with _import_lock, suppress(Exception):
            import_module(name)


def list_preloads(plan: Plan, steps: Sequence[Step]) -> list[str]:
    """Return the modules to import before threads start.

    Args:
        plan: The whole flow.
        steps: Its steps that will run. A cached step imports nothing.
    """
    blocks = {step.block.name: step.block for step in steps}
    imports = [(name, module) for name in blocks for module in _find_imports(blocks[name].function)]
    scientific = [pair for pair in imports if pair[1].partition(".")[0] in _SCIENTIFIC_LIBRARIES]
    learners = _find_sources(plan, steps, {"learner"})
    estimators = _find_sources(plan, steps, {"learner", "model"}) - _WITHOUT_SKLEARN
    importers = (
        estimators | {name for name, _ in scientific} | (blocks.keys() & _INDIRECT_IMPORTERS)
    )

    modules = ["sklearn"] if learners - _WITHOUT_SKLEARN else []
    if len(importers) > 1:
        modules += [*SKLEARN_PACKAGES, *(module for _, module in scientific)]
    if estimators & _LIGHTGBM_LEARNERS or ("load_model" in estimators and len(importers) > 1):
        modules += ["lightgbm", "scipy.linalg", "scipy.sparse"]
    modules += [module for name, module in _TRAINING_LIBRARIES.items() if name in learners]
    return modules + [module for _, module in imports if module.startswith("thinkgraph.")]


def _find_imports(function: Callable[..., Any]) -> list[str]:
    """The modules named by the import statements in `function`'s own body."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    instructions = dis.get_instructions(code) if code else ()
    return [item.argval for item in instructions if item.opname == "IMPORT_NAME"]


def _find_sources(plan: Plan, steps: Sequence[Step], port_types: set[str]) -> set[str]:
    """The names of the blocks upstream of `steps`, along wires of `port_types`."""
    visited: set[str] = set()
    stack = list(steps)
    while stack:
        step = stack.pop()
        ports = (port for port in step.wires if step.block.inputs[port].type in port_types)
        for node in {wire.node for port in ports for wire in step.wires[port]} - visited:
            visited.add(node)
            stack.append(plan.steps[node])
    return {plan.steps[node].block.name for node in visited}
