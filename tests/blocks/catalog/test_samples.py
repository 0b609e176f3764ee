import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog import samples
from thinkgraph.blocks.catalog.network_sources import sample_network

GENERATORS = [
    samples.generate_moons,
    samples.generate_blobs,
    samples.generate_regression,
    samples.generate_reviews,
]


@pytest.mark.parametrize(
    ("name", "shape", "target", "kind"),
    [
        ("penguins", (344, 8), "species", "category"),
        ("iris", (150, 5), "species", "category"),
        ("wine", (178, 14), "cultivar", "category"),
        ("cancer", (569, 31), "diagnosis", "category"),
        ("digits", (1797, 65), "digit", "category"),
        ("diabetes", (442, 11), "progression", "number"),
    ],
)
def test_a_sample_has_its_known_size_and_target(name, shape, target, kind):
    table = samples.sample_table(name)
    assert (table.frame.shape, table.kinds[target]) == (shape, kind)


def test_class_labels_and_missing_values_are_preserved():
    assert (samples.sample_table("cancer").frame["diagnosis"] == "malignant").sum() == 212
    assert samples.sample_table("penguins").frame["sex"].null_count() == 11


@pytest.mark.parametrize(("name", "nodes"), [("miserables", 77), ("karate", 34), ("florence", 15)])
def test_a_sample_network_has_its_known_size(name, nodes):
    assert sample_network(name).summary()["nodes"] == nodes


@pytest.mark.parametrize("generate", GENERATORS)
def test_generator_is_determined_by_its_seed(generate):
    assert generate(50).frame.height == 50
    assert generate(50).frame.equals(generate(50).frame)
    assert not generate(50).frame.equals(generate(50, seed=1).frame)


@pytest.mark.parametrize("generate", GENERATORS[1:3])
def test_table_above_the_cell_limit_raises(generate):
    with pytest.raises(BlockError, match="exceed the limit"):
        generate(10_000_000, 5_000)
