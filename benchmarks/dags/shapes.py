"""Graphs to time. A shape lists, for each node, the earlier nodes that it waits for."""

import heapq
import json
import random


def create_chain(size):
    return [[index - 1] if index else [] for index in range(size)]


def create_fan(size):
    """One node, then all but one side by side, then one that joins them."""
    return [[], *([0] for _ in range(size - 2)), list(range(1, size - 1))]


def create_diamond():
    return [[], [0], [0], [1], [2], [3, 4]]


def create_full_layers(depth, width):
    return [
        list(range((layer - 1) * width, layer * width)) if layer else []
        for layer in range(depth)
        for _ in range(width)
    ]


def create_random_layers(size, width=100, seed=0):
    """Each node waits for one to three nodes of the layer before."""
    rng = random.Random(seed)
    shape = []
    for index in range(size):
        first = (index // width - 1) * width
        previous_layer = range(first, first + width) if first >= 0 else ()
        shape.append(rng.sample(previous_layer, rng.randint(1, 3)) if previous_layer else [])
    return shape


def create_skewed_workflow(size, seed):
    """A random shape, and times with a long tail."""
    rng = random.Random(seed)
    shape = [
        rng.sample(range(index), min(index, rng.choice([0, 1, 1, 2]))) for index in range(size)
    ]
    return shape, [rng.lognormvariate(0, 1.2) for _ in shape]


def read_workflow(path):
    """The shape and times of a recorded workflow."""
    from graphlib import TopologicalSorter

    tasks = {task["id"]: task for task in json.loads(path.read_text(encoding="utf-8"))["tasks"]}
    order = TopologicalSorter({name: task["after"] for name, task in tasks.items()}).static_order()
    index_of = {name: index for index, name in enumerate(order)}
    shape = [[index_of[name] for name in tasks[each]["after"]] for each in index_of]
    return shape, [tasks[name]["seconds"] for name in index_of]


def simulate_longest_path_first(shape, seconds, workers):
    """How long that schedule takes with no overhead, and the lower bound for any schedule."""
    successors = [[] for _ in shape]
    for index, predecessors in enumerate(shape):
        for other in predecessors:
            successors[other].append(index)
    ranks = [0.0] * len(shape)
    for index in reversed(range(len(shape))):
        ranks[index] = seconds[index] + max(
            (ranks[other] for other in successors[index]), default=0
        )
    waiting = [len(predecessors) for predecessors in shape]
    ready = sorted((-ranks[index], index) for index in range(len(shape)) if not waiting[index])
    now, running = 0.0, []
    while ready or running:
        while ready and len(running) < workers:
            index = heapq.heappop(ready)[1]
            heapq.heappush(running, (now + seconds[index], index))
        now, index = heapq.heappop(running)
        for other in successors[index]:
            waiting[other] -= 1
            if not waiting[other]:
                heapq.heappush(ready, (-ranks[other], other))
    return now, max(*ranks, sum(seconds) / workers)
