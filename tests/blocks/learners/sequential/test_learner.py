import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import polars as pl
import pytest

from tests.blocks.listener import StoppedError, record_context
from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog import layers as nn
from thinkgraph.blocks.catalog.samples import generate_moons, generate_regression, sample_table
from thinkgraph.blocks.catalog.scoring import evaluate, split, train
from thinkgraph.blocks.learners.dense import DenseLayers
from thinkgraph.blocks.learners.sequential.learner import build_dense_layers
from thinkgraph.blocks.table import Table

torch = pytest.importorskip("torch")

HIDDEN = nn.relu(nn.linear(units=24))
MOONS = generate_moons(300, noise=0.1)


def compute_scores(table, target, learner):
    training, test = split(table, 0.3, validation="random")
    return evaluate(train(training, learner, target), test).summary()


def test_only_a_network_with_an_activation_learns_a_nonlinear_boundary():
    options = {"optimizer": nn.adam_optimizer(0.03), "epochs": 40}
    assert compute_scores(MOONS, "class", nn.sequential([HIDDEN], **options))["accuracy"] > 0.97
    assert (
        compute_scores(MOONS, "class", nn.sequential([nn.linear()], **options))["accuracy"] < 0.93
    )


def test_a_raw_table_with_several_classes_needs_no_sizes():
    learner = nn.sequential([HIDDEN, nn.dropout(), nn.softmax(nn.linear())], epochs=15)
    assert compute_scores(sample_table(), "species", learner)["accuracy"] > 0.95


@pytest.mark.parametrize("loss", [nn.mse_loss, nn.l1_loss])
def test_a_regression_is_in_the_targets_units(loss):
    table = Table(generate_regression().frame.with_columns(pl.col("y") * 1e6 + 1e9))
    learner = nn.sequential([HIDDEN], loss(), nn.sgd_optimizer(), epochs=15)
    assert compute_scores(table, "y", learner)["r2"] > 0.9


def test_the_loss_decides_the_task():
    with pytest.raises(BlockError, match="cannot be regressed"):
        train(MOONS, nn.sequential([HIDDEN], nn.mse_loss()), "class")


def test_the_loss_is_reported_each_epoch_and_decreases():
    with record_context() as listener:
        train(MOONS, nn.sequential([HIDDEN], epochs=5), "class")
    losses = [point["loss"] for point in listener.curve]
    assert len(losses) == 5
    assert losses[-1] < losses[0]


def test_training_on_noise_stops_early():
    with record_context() as listener:
        train(generate_regression(informative=0), nn.sequential([HIDDEN]), "y")
    assert 3 < len([point["validation"] for point in listener.curve]) < 100


def test_balanced_classes_raise_the_rare_ones_probability():
    table = Table(pl.DataFrame({"x": [0.0, 1.0] * 50, "rare": [True] * 10 + [False] * 90}))
    options = {"optimizer": nn.adam_optimizer(0.1), "epochs": 60, "batch_size": 100}
    for balance, expected in ((False, 0.1), (True, 0.5)):
        learner = nn.sequential([nn.linear()], balance_classes=balance, **options)
        outputs = train(table, learner, "rare").compute_outputs(table.frame)
        assert outputs[:, 1] == pytest.approx(expected, abs=0.05)


def test_training_can_be_stopped_within_an_epoch():
    with pytest.raises(StoppedError), record_context(stop_after=3) as listener:
        train(MOONS, nn.sequential([HIDDEN]), "class")
    assert not listener.curve


def test_a_diverging_loss_error_names_the_learning_rate():
    learner = nn.sequential([HIDDEN], optimizer=nn.sgd_optimizer(50))
    with pytest.raises(BlockError, match="Lower the learning rate"):
        train(generate_regression(), learner, "y")


def test_concurrently_trained_networks_depend_only_on_their_seeds():
    barrier = Barrier(3, timeout=60)

    def compute_outputs(seed):
        barrier.wait()
        learner = nn.sequential([nn.dropout(HIDDEN)], epochs=3, seed=seed)
        return train(MOONS, learner, "class").compute_outputs(MOONS.frame)

    with ThreadPoolExecutor(3) as pool:
        first, repeated, other = pool.map(compute_outputs, [0, 0, 1])
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_the_model_computes_what_was_trained():
    from thinkgraph.blocks.learners.sequential.forward import initialize_weights, run_forward_pass

    stack = nn.linear(nn.sigmoid(nn.dropout(nn.relu(nn.linear(nn.tanh(), 5)))), 2).stack
    weights = initialize_weights([(3, 5), (5, 2)], torch.Generator().manual_seed(0))
    X = np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)
    predictor = DenseLayers(tuple(build_dense_layers(stack, [w.detach().numpy() for w in weights])))
    expected = run_forward_pass(stack, weights, torch.tensor(X)).detach().numpy()
    assert predictor.predict(X) == pytest.approx(expected, abs=1e-6)


def test_a_saved_model_predicts_without_torch(tmp_path):
    model = train(MOONS, nn.sequential([HIDDEN], epochs=2), "class")
    model.save(tmp_path / "moons.model")
    MOONS.frame.write_csv(tmp_path / "moons.csv")
    script = "import sys; sys.modules['torch'] = None; from thinkgraph.cli import main; main()"
    command = [sys.executable, "-c", script, "predict", "moons.model", "moons.csv", "-o", "out.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    actual = pl.read_csv(tmp_path / "out.csv")["probability_upper"].to_numpy()
    assert actual == pytest.approx(model.compute_outputs(MOONS.frame)[:, 1], abs=1e-4)
