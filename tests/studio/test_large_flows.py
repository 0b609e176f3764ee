from playwright.sync_api import expect

from tests.flows.building import make_node
from tests.studio.large_flow import build_grid_nodes
from tests.studio.page_driver import get_center

# React tells this hook of each commit. A component that ran has new props or new hook state.
COUNT_REDRAWS = """
window.redrawn = new Set();
const seen = new WeakMap();
function walk(fiber, id) {
  for (; fiber; fiber = fiber.sibling) {
    const own = fiber.memoizedProps?.data?.node?.id ?? id;
    if (own && typeof fiber.type === "string") {
      const last = seen.get(fiber.stateNode);
      if (last && last !== fiber.memoizedProps) redrawn.add(own);
      seen.set(fiber.stateNode, fiber.memoizedProps);
    }
    walk(fiber.child, own);
  }
}
window.__REACT_DEVTOOLS_GLOBAL_HOOK__ = {
  supportsFiber: true,
  inject: () => 1,
  onCommitFiberRoot: (_, root) => walk(root.current),
};
"""


def test_dragging_one_node_among_a_thousand_redraws_that_node_only(tab):
    tab.page.add_init_script(COUNT_REDRAWS)
    tab.open(*build_grid_nodes(1000), make_node("incomplete", "add") | {"at": [0, -300]})
    expect(tab.nodes).to_have_count(1001)
    expect(tab.button("2 problems")).to_be_visible()
    x, y = get_center(tab.page.locator("[data-id=n500]"))
    tab.page.evaluate("redrawn.clear()")
    tab.drag((x, y), (x + 40, y + 30))
    assert tab.wait_for_saved_nodes()["n500"]["at"] != build_grid_nodes(1000)[500]["at"]
    assert tab.page.evaluate("[...redrawn]") == ["n500"]


def test_a_long_chain_without_positions_is_laid_out(tab):
    links = [make_node(f"n{n}", "total", {"parts": [f"n{n - 1}.value"]}) for n in range(1, 5000)]
    tab.open(make_node("n0", "number", value=1), *links)
    expect(tab.nodes.first).to_be_visible()
    tab.press("Control+a")
    tab.press("Control+b")
    lefts = [item["at"][0] for item in tab.wait_for_save()["nodes"]]
    assert lefts == sorted(set(lefts))
