"""A seeded model test: two tabs, a text editor and a restarting server edit one flow.

The model is the value of each node and the set of notes. An edit of a value waits until all
parties agree on the previous one, so no edit may conflict, and none may disappear.
"""

import os
import random
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.flows.building import make_node
from tests.running_studio import RunningStudio
from tests.studio.page_driver import SAVE_ERRORS, StudioTab, position_node, wait_until_equal

SEEDS = os.environ.get("THINKGRAPH_SEEDS", "1").split()
ROUND_COUNT = 4


@pytest.fixture
def expected_errors():
    return list(SAVE_ERRORS)


class EditingModel:
    """Performs edits, and records the expected file. Each node's value is unique."""

    def __init__(self, tabs, values):
        self.tabs, self.values, self.note_texts = tabs, set(values), set()
        self._last_value = 100

    def create_value(self, replaced=None):
        self._last_value += 1
        self.values = self.values - {replaced} | {self._last_value}
        return self._last_value

    def add_node(self, tab, id, value):
        tab.add_block("number")
        tab.press("Enter")
        tab.page.get_by_label("Value", exact=True).fill(str(self.create_value()))
        tab.page.get_by_role("button", name="Close").click()

    def set_value(self, tab, id, value):
        tab.set_value(id, self.create_value(value))

    def rename_node(self, tab, id, value):
        tab.rename_node(id, f"{id}x")

    def undo_edit(self, tab, id, value):
        tab.set_value(id, -1)
        tab.press("Control+z")

    def edit_file(self, id, value):
        """Edit as a program that knows nothing of identities."""
        flow, added = self.tabs[0].read_flow(), self.create_value()
        for item in flow["nodes"]:
            if item["id"] == id:
                item["params"]["value"] = self.create_value(value)
        flow["nodes"].insert(0, make_node(f"external{added}", "number", value=added))
        flow["notes"] = [{"text": f"note {added}", "at": [added, -200]}, *flow.get("notes", [])]
        self.note_texts.add(f"note {added}")
        self.tabs[0].write(flow)

    def assert_converged(self):
        def read_values():
            self.tabs[0].page.title()  # Lets Playwright serve the intercepted requests.
            return sorted(self.tabs[0].read_values().values())

        wait_until_equal(read_values, sorted(self.values))
        for tab in self.tabs:
            tab.wait_for_save()
        assert read_values() == sorted(self.values)
        notes = self.tabs[0].read_flow().get("notes", [])
        assert sorted(note["text"] for note in notes) == sorted(self.note_texts)
        for tab in self.tabs:
            expect(tab.nodes).to_have_count(len(self.values))
            for id, value in tab.read_values().items():
                expect(tab.node(id)).to_contain_text(str(value))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_edit_disappears(context, tmp_path, seed):
    generator = random.Random(seed)
    with ExitStack() as servers:
        studio = servers.enter_context(RunningStudio(tmp_path))
        nodes = [
            position_node(260 * n, 0, make_node(f"n{n}", "number", value=n)) for n in (1, 2, 3)
        ]
        tabs = [StudioTab(context, studio).open(*nodes), StudioTab(context, studio).open()]
        model = EditingModel(tabs, [1, 2, 3])
        edits = [model.add_node, model.add_node, model.set_value, model.undo_edit]
        restart_round = generator.randrange(ROUND_COUNT)
        for round_index in range(ROUND_COUNT):
            # Each party edits another node. Names that a merge may change are not chosen.
            candidates = [item for item in tabs[0].read_values().items() if "number" not in item[0]]
            external, *targets = generator.sample(candidates, 3)
            if round_index == restart_round:
                studio.process.kill()
            for tab in tabs:
                tab.abort_saves()
            for tab, target in zip(tabs, targets, strict=True):
                generator.choice(edits)(tab, *target)
            # One tab renames the node that the other edited.
            model.rename_node(tabs[round_index % 2], *targets[1 - round_index % 2])
            model.edit_file(*external)
            if round_index == restart_round:
                studio = servers.enter_context(RunningStudio(tmp_path, port=studio.port))
                StudioTab(context, studio).open_start_page().page.close()
            for tab in generator.sample(tabs, 2):
                if generator.random() < 0.3:
                    tab.page.reload()
                tab.resume_saves()
            model.assert_converged()
