import io
import json
import pickle
import random
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.blocks.models.synthetic_data import LEARNER_TARGET_PAIRS, LEARNERS, build_customer_table
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import preparation
from thinkgraph.blocks.catalog.model_io import load_model, save_model
from thinkgraph.blocks.catalog.prediction import predict
from thinkgraph.blocks.catalog.scoring import evaluate, split, train
from thinkgraph.blocks.learners.base import Predictor
from thinkgraph.blocks.models.file import MANIFEST_NAME
from thinkgraph.blocks.models.stored_types import STORED_TYPE_BY_CLASS, STORED_TYPE_BY_TAG
from thinkgraph.blocks.registry import built_in
from thinkgraph.blocks.transforms.base import Transform

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "stored"


class TouchOnUnpickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def model_path(tmp_path):
    table = preparation.pca(preparation.impute(build_customer_table()))
    return save_model(train(table, LEARNERS["decision_tree"], "left"), tmp_path / "a.model")


def rewrite_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(other := path.with_name("changed.model"), "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)
    return other


@pytest.mark.parametrize(("name", "target"), LEARNER_TARGET_PAIRS[::2])
def test_a_loaded_model_predicts_the_same_and_saves_to_the_same_bytes(tmp_path, name, target):
    rows, held_out = split(
        preparation.encode(preparation.impute(build_customer_table(target, 150)))
    )
    model = train(rows, LEARNERS[name], target)
    loaded = load_model(save_model(model, tmp_path / "a.model"))
    assert evaluate(loaded, held_out).summary() == evaluate(model, held_out).summary()
    assert evaluate(loaded, rows).on_training_rows
    assert save_model(loaded, tmp_path / "b").read_bytes() == (tmp_path / "a.model").read_bytes()


@pytest.mark.parametrize("path", sorted(FIXTURE_DIRECTORY.glob("*.model")), ids=lambda p: p.stem)
def test_stored_models_predict_their_recorded_outputs(path):
    expected = json.loads((FIXTURE_DIRECTORY / "outputs.json").read_text())[path.stem]
    rows = pl.read_csv(FIXTURE_DIRECTORY / "rows.csv", schema_overrides={"joined": pl.Date})
    model = load_model(path)
    np.testing.assert_allclose(model.compute_outputs(rows), expected, rtol=1e-6, atol=1e-7)
    predicted = predict(model, Table(rows)).frame
    actual = predicted.select("^probability_.*$" if model.classes else "prediction").to_numpy()
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


def test_the_stored_models_contain_every_tag_and_key():
    manifests = (zipfile.ZipFile(p).read(MANIFEST_NAME) for p in FIXTURE_DIRECTORY.glob("*.model"))
    text = b"".join(manifests).decode()
    keys = {key for stored in STORED_TYPE_BY_TAG.values() for key in stored.attribute_by_key}
    assert {
        name for name in {*STORED_TYPE_BY_TAG, *keys, "csr"} if f'"{name}": ' not in text
    } == set()


def test_every_built_in_step_and_predictor_can_be_stored():
    def find_subclasses(base):
        return {
            each for child in base.__subclasses__() for each in (child, *find_subclasses(child))
        }

    built_in()
    built_in_types = {
        c
        for c in find_subclasses(Transform) | find_subclasses(Predictor)
        if c.__module__.startswith("thinkgraph")
    }
    types_with_code = {"EstimatorPredictor", "ExpressionTransform", "FittedTransformer"}
    types_with_code.add("LagTransform")  # Its outputs become raw columns, so no model has it.
    assert {
        each.__name__ for each in built_in_types - STORED_TYPE_BY_CLASS.keys()
    } == types_with_code


def test_a_step_of_python_code_is_refused_and_writes_nothing(tmp_path):
    model = train(
        build_customer_table().with_columns(old=pl.col("age") > 60), LEARNERS["naive_bayes"], "left"
    )
    with pytest.raises(BlockError, match="holds no code"):
        save_model(model, tmp_path / "a.model")
    assert not list(tmp_path.iterdir())


def test_a_newer_format_is_reported(model_path):
    newer = rewrite_member(
        model_path, MANIFEST_NAME, lambda _: b'{"format": 3, "model": {"Unknown": {}}}'
    )
    with pytest.raises(BlockError, match=r"format 3, which is newer.*Upgrade"):
        load_model(newer)


def test_other_file_formats_are_refused_and_never_executed(model_path, tmp_path):
    marker, foreign = tmp_path / "ran", tmp_path / "b.model"
    for content in (
        pickle.dumps(TouchOnUnpickle(marker)),
        b"",
        b"a,b\n1,2\n",
        b"PK\5\6" + bytes(18),
    ):
        foreign.write_bytes(content)
        with pytest.raises(BlockError, match="not a thinkgraph model"):
            load_model(foreign)
    np.save(array := io.BytesIO(), np.array([TouchOnUnpickle(marker)], object))
    with pytest.raises(BlockError, match="damaged"):
        load_model(rewrite_member(model_path, "0.npy", lambda _: array.getvalue()))
    with pytest.raises(BlockError, match='unknown type tag "Popen"'):
        load_model(
            rewrite_member(
                model_path, MANIFEST_NAME, lambda text: text.replace(b"FillGaps", b"Popen")
            )
        )
    assert not marker.exists()


def test_a_damaged_file_is_refused_or_still_predicts(model_path):
    generator, content = random.Random(0), model_path.read_bytes()
    for length in generator.sample(range(2, len(content)), 20):
        model_path.write_bytes(content[:length])
        with pytest.raises(BlockError, match="damaged"):
            load_model(model_path)
    model_path.write_bytes(content)

    def corrupt_token(text):
        token = generator.choice(list(re.finditer(rb'"[^"]*"|[\d.]+|\[[^][]*]', text)))
        return (
            text[: token.start()]
            + generator.choice([b"null", b"[]", b'"x"', b"-1"])
            + text[token.end() :]
        )

    for _ in range(80):
        try:
            model = load_model(rewrite_member(model_path, MANIFEST_NAME, corrupt_token))
        except BlockError:
            continue
        assert len(model.compute_outputs(build_customer_table(rows=9).frame)) == 9
        json.dumps([model.summary(), model.headline(), model.panels()])


def test_trees_with_cycles_or_indices_out_of_bounds_are_refused(model_path):
    model = load_model(model_path)
    cyclic = replace(model.predictor, children=np.zeros_like(model.predictor.children))
    with pytest.raises(BlockError, match="must exceed parent index"):
        load_model(save_model(replace(model, predictor=cyclic), model_path))
    model = train(build_customer_table(), LEARNERS["gradient_boosting"], "left")
    for field in ("left_child", "split_feature", "num_leaves", "cat_boundaries", "num_class"):
        text = re.sub(rf"{field}=-?\d+", f"{field}=9999", model.predictor.text, count=1)
        broken = replace(model, predictor=replace(model.predictor, text=text))
        with pytest.raises(BlockError, match="boosted trees"):
            load_model(save_model(broken, model_path))
