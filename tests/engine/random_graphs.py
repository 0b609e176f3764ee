"""Random graphs with random features, built for the engine and interpreted one node at a time."""

import asyncio
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import thinkgraph as tg

SKIP, FAIL, FALLBACK = "skip", "fail", 7
CALL_KINDS = ["call"] * 6 + ["await", "map calls", "map coroutines", "repeat calls"]
LEAF_KINDS = [*CALL_KINDS, "spread", "inner run"]
BODY_KINDS = ["graph", "map", "branch", "repeat", "expand"]
CONTROL_KINDS = [*BODY_KINDS, "first", "gather"]
RARE_OPTIONS = {
    "timeout": 60,
    "priority": 1,
    "cost": 0.01,
    "backoff": 1e-4,
    "limit": True,
    "always": True,
}


@dataclass
class Spec:
    """A node. Each takes its graph's input first, so no two calls have the same arguments."""

    number: int
    kind: str
    reads: list
    after: list
    when: int | None = None
    enabled: bool = True
    failure_count: int = 0
    sleep_seconds: float = 0
    count: int = 0
    is_nested: bool = False
    options: dict = field(default_factory=dict)
    body: list | None = None


def get_fallback(error):
    return FALLBACK


def draw_specs(rng, numbers, is_plain, is_stateless=False, depth=0):
    specs = []
    for position in range(rng.randint(1, 4 if depth else 12)):
        kind = "call" if is_plain else rng.choice(LEAF_KINDS + CONTROL_KINDS * (depth < 2))
        if kind == "first" and is_stateless:  # Each lost race would restart a worker process.
            kind = "call"
        reads = rng.sample(range(position), min(position, rng.randint(0, 3)))
        after = rng.sample(range(position), min(position, rng.choice([0, 0, 1])))
        spec = Spec(next(numbers), kind, reads, after, count=rng.randint(0, 3))
        spec.is_nested = rng.random() < 0.2
        if kind in CALL_KINDS:
            spec.failure_count = rng.choices([0, 1, 2], [30, 2, 1])[0] * (99 if is_stateless else 1)
            spec.sleep_seconds = rng.choices([0, 1e-5, 3e-3], [60, 10, 2 if is_plain else 0.3])[0]
            spec.options["retries"] = rng.choice([0, 1, 1, 2])
            spec.options["retry_on"] = rng.choice([None, None, ValueError, KeyError])
        elif kind in BODY_KINDS:
            spec.body = draw_specs(rng, numbers, is_plain, is_stateless, depth + 1)
        if kind in (*CALL_KINDS, "graph", "map", "first") and rng.random() < 0.3:
            spec.options["on_error"] = get_fallback
        if is_stateless and kind not in ("expand", "gather") and rng.random() < 0.3:
            spec.options["cache"] = rng.choice([True, "memory"])
        if not is_plain:
            spec.when = rng.randrange(position) if position and rng.random() < 0.1 else None
            spec.enabled = rng.random() > 0.03
            spec.options |= {k: v for k, v in RARE_OPTIONS.items() if rng.random() < 0.1}
        specs.append(spec)
    return specs


def hash_values(*values):
    return hash(tuple(hash_values(*v) if isinstance(v, list) else v for v in values)) % 2**61


def is_true(value):
    return hash_values(value) % 3 > 0


def create_items(count, seed):
    return [hash_values(seed, index) for index in range(count)]


class GraphBuilder:
    """Builds graphs whose nodes log their calls, and fail their first `failure_count` attempts."""

    def __init__(self):
        self.calls = Counter()
        self.log = []
        self.limit = tg.Limit(2)
        self._lock = threading.Lock()

    def call(self, spec, values):
        key = spec.number, hash_values(*values)
        with self._lock:
            self.calls[key] += 1
            attempt = self.calls[key]
            self.log.append(("started", spec.number))
        if spec.sleep_seconds:
            time.sleep(spec.sleep_seconds)
            tg.progress()
        if attempt <= spec.failure_count:
            raise ValueError(spec.number)
        self.log.append(("ended", spec.number))
        return hash_values(spec.number, *values)

    def create_mutated_argument(self, graph):
        return None

    def build_graph(self, specs):
        graph = tg.Graph()
        source, nodes = graph.input("source"), []
        for spec in specs:
            options = {**spec.options, "after": [nodes[index] for index in spec.after]}
            if "limit" in options:
                options["limit"] = self.limit
            if spec.when is not None:
                options["when"] = graph.add(is_true, nodes[spec.when])
            args = [source, *(nodes[index] for index in spec.reads)]
            nodes.append(self.add_node(graph, spec, args, options))
            nodes[-1].enabled = spec.enabled
        graph.output(nodes[-1])
        return graph, nodes

    def add_node(self, graph, spec, args, options):
        def call(*values, mutated=None):
            if mutated is not None:
                mutated.append(None)
                assert len(mutated) == 1 or spec.failure_count
            return self.call(spec, values)

        async def call_async(*values):
            await asyncio.sleep(0)
            return self.call(spec, values)

        def run_inner_graph(*values):
            inner = tg.Graph()
            for side in (0, 1):
                inner.add(call, side, *values)
            return hash_values(*inner.run().outputs.values())

        def spread_calls(*values):
            return tg.spread(lambda item: call(item, *values), range(spec.count))

        match spec.kind:
            case "call" if spec.number % 17 == 16:
                return graph.add(lambda *values: call_async(*values), *args, **options)
            case "call" if spec.is_nested:
                return graph.add(lambda nested: call(*nested["args"]), {"args": args}, **options)
            case "call":
                kwargs = {"mutated": self.create_mutated_argument(graph)}
                return graph.add(call, *args, kwargs=kwargs if spec.count else None, **options)
            case "await" | "spread" | "inner run":
                functions = {"await": call_async, "spread": spread_calls}
                return graph.add(functions.get(spec.kind, run_inner_graph), *args, **options)
            case "gather":
                return graph.gather(args, **options)
        seed = graph.add(hash_values, spec.number, *args)
        if spec.kind == "first":
            arms = [hash_values, lambda value: 1 / 0, hash_values]
            return graph.first(arms if spec.count else arms[1:2], seed, **options)
        if spec.kind == "repeat calls":
            return graph.repeat(call, seed, times=spec.count, **options)
        body = self.build_graph(spec.body)[0] if spec.body else None
        if spec.kind.startswith("map"):
            items = graph.add(create_items, spec.count, seed)
            if spec.is_nested:
                items = graph.add(iter, items)
            body = {"map calls": call, "map coroutines": call_async}.get(spec.kind, body)
            return graph.map(body, items, **options)
        if spec.kind == "branch":
            arms = {True: body, False: hash_values}
            return graph.branch(graph.add(is_true, seed), arms, seed, **options)
        if spec.kind == "repeat":
            step = tg.Graph()
            state = step.input("state")
            step.add(hash_values, state, step.add(body, state))
            return graph.repeat(step, seed, times=spec.count, **options)
        if spec.kind == "expand":

            def create_graph(value):
                created = tg.Graph()
                created.add(body, value)
                return created

            return graph.expand(create_graph, seed, **options)
        return graph.add(body, seed, **options)


class StatelessBuilder(GraphBuilder):
    """Builds graphs whose nodes can be cached and serialized, and mutate an argument."""

    def __init__(self, copies_arguments):
        self.limit, self.shared_list = tg.Limit(2), [] if copies_arguments else None

    def __getstate__(self):
        return None

    def call(self, spec, values):
        if spec.failure_count:
            raise ValueError(spec.number)
        return hash_values(spec.number, *values)

    def create_mutated_argument(self, graph):
        return graph.add(list) if self.shared_list is None else self.shared_list


class Interpreter:
    """Computes what a run with `keep_going` must give: for each node a value, SKIP or FAIL."""

    def __init__(self):
        self.calls = Counter()

    def call(self, spec, values):
        retries = 0 if spec.options.get("retry_on") is KeyError else spec.options.get("retries", 0)
        attempt_count = min(spec.failure_count, retries) + 1
        self.calls[spec.number, hash_values(*values)] += attempt_count
        return FAIL if attempt_count <= spec.failure_count else hash_values(spec.number, *values)

    def evaluate_graph(self, specs, source, overrides=()):
        values = []
        for spec in specs:
            args = [source, *(values[index] for index in spec.reads)]
            conditions = [] if spec.when is None else [values[spec.when]]
            awaited = [] if spec.options.get("always") else [values[i] for i in spec.after]
            if len(values) in overrides:
                values.append(overrides[len(values)])
            elif FAIL in [*args, *conditions, *awaited]:
                values.append(FAIL)
            elif not spec.enabled or any(test == SKIP or not is_true(test) for test in conditions):
                values.append(SKIP)
            elif spec.kind == "gather":
                values.append([arg for arg in args if arg != SKIP])
            else:
                values.append(
                    SKIP if SKIP in args else apply_on_error(spec, self.evaluate_node(spec, args))
                )
        return values

    def evaluate_body(self, spec, source):
        if spec.body is None:
            return self.call(spec, [source])
        values = self.evaluate_graph(spec.body, source)
        return FAIL if FAIL in values else values[-1]

    def evaluate_node(self, spec, args):
        seed = hash_values(spec.number, *args)
        match spec.kind:
            case "call" | "await":
                return self.call(spec, args)
            case "spread":
                return [self.call(spec, (item, *args)) for item in range(spec.count)]
            case "inner run":
                return hash_values(*(self.call(spec, (side, *args)) for side in (0, 1)))
            case "first":
                return hash_values(seed) if spec.count else FAIL
            case "map" | "map calls" | "map coroutines":
                items = create_items(spec.count, seed)
                values = [apply_on_error(spec, self.evaluate_body(spec, item)) for item in items]
                return FAIL if FAIL in values else [value for value in values if value != SKIP]
            case "branch" if not is_true(seed):
                return hash_values(seed)
            case "repeat" | "repeat calls":
                for _ in range(spec.count):
                    if (value := self.evaluate_body(spec, seed)) in (SKIP, FAIL):
                        return value
                    seed = hash_values(seed, value) if spec.body else value
                return seed
        return self.evaluate_body(spec, seed)


def apply_on_error(spec, value):
    return FALLBACK if value == FAIL and "on_error" in spec.options else value
