import pickle

import numpy as np
import polars as pl
import pytest
from joblib import parallel_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph import blocks
from thinkgraph.blocks import BlockError, Learner, block


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LinearSVC(),
        HistGradientBoostingClassifier(max_iter=20),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_classifier_is_scored_on_a_raw_table_and_stays_unfitted(estimator):
    scores = blocks.cross_validate(
        build_customer_table(), estimator, "left", folds=2, validation="random"
    )
    assert scores.metrics["auc"] > 0.85
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize(("rare", "frequent"), [(1, 2), (1, -1), ("fraud", "ok")])
def test_params_that_name_a_class_refer_to_its_label(rare, frequent):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=100), "y": [rare] * 20 + [frequent] * 80})
    weights = {rare: 50}
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    for learner in (
        LogisticRegression(class_weight=weights),
        make_pipeline(StandardScaler(), LogisticRegression(class_weight=weights)),
        GridSearchCV(LogisticRegression(), {"class_weight": [weights]}, cv=2),
        DummyClassifier(strategy="constant", constant=rare),
        blocks.weight_class(pipeline, str(rare), 50),
    ):
        assert set(blocks.train(frame, learner, "y").predict(frame)) == {rare}
    with pytest.raises(BlockError, match="class_weight has 7, but the classes are"):
        blocks.train(frame, LogisticRegression(class_weight={7: 50}), "y")


def test_a_regressor_predicts_what_it_does_in_scikit_learn():
    frame = build_customer_table("value").frame.select("age", "value").to_pandas()
    expected = LinearRegression().fit(frame[["age"]], frame["value"]).predict(frame[["age"]])
    model = blocks.train(frame, LinearRegression(), "value")
    assert pickle.loads(pickle.dumps(model)).predict(frame) == pytest.approx(expected)


def test_a_column_transformer_gets_the_columns_that_it_names():
    texts = [f"{'good' if index % 2 else 'bad'} item{index}" for index in range(60)]
    frame = pl.DataFrame({"text": texts, "shop": ["a", "b", "c"] * 20, "y": [0, 1] * 30})
    columns = make_column_transformer((CountVectorizer(), "text"), (OneHotEncoder(), ["shop"]))
    model = blocks.train(frame, make_pipeline(columns, MultinomialNB()), "y")
    assert model.predict(pl.DataFrame({"text": ["good", "bad"], "shop": "a"})).tolist() == [1, 0]


def test_an_own_block_may_return_an_estimator():
    @block
    def linear_svc(cost: float = 1.0) -> Learner:
        return LinearSVC(C=cost)

    learner = linear_svc.block.call({"cost": 2.0})["learner"]
    assert (learner.headline(), learner.get_settings()["C"]) == ("LinearSVC", 2.0)


def test_misuse_of_an_estimator_is_explained(tmp_path):
    with pytest.raises(TypeError, match=r"Call it: LinearSVC\(\)"):
        blocks.train(build_customer_table(), LinearSVC, "left")
    with pytest.raises(BlockError, match=r"LinearSVC: The 'C' parameter"):
        blocks.train(build_customer_table(), LinearSVC(C=-1), "left")
    with pytest.raises(BlockError, match="holds a scikit-learn estimator"):
        blocks.train(build_customer_table(), LinearSVC(), "left").save(tmp_path / "svc.model")
    assert not list(tmp_path.iterdir())


def test_cross_val_score_stratifies_rows_that_are_sorted_by_class():
    X = blocks.sample_table("penguins").frame.to_pandas()
    y = X.pop("species")
    assert cross_val_score(blocks.decision_tree().to_sklearn(), X, y, cv=3).min() > 0.85


def build_integer_target(name):
    """Return features, and a target that rises with the first. Rows are sorted by class."""
    X = np.random.default_rng(0).normal(size=(90, 2))
    if name == "prices":
        return X, (X[:, 0] * 1e5).astype(int)
    if name == "ratings":
        return X, (X[:, 0] + 4).round().astype(int)
    return X[X[:, 0].argsort()], np.repeat([1, 2], 45)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("target", "scoring", "task"),
    [
        ("prices", None, "regression"),
        ("ratings", "r2", "regression"),
        ("ratings", "neg_mean_absolute_error", "regression"),
        ("labels", None, "classification"),
        ("labels", "roc_auc", "classification"),
    ],
)
def test_scores_with_an_inferred_task_equal_those_with_a_declared_one(target, scoring, task):
    X, y = build_integer_target(target)
    inferred, declared = (blocks.nearest_neighbours().to_sklearn(each) for each in ("auto", task))
    expected = cross_val_score(declared, X, y, scoring=scoring)
    with parallel_config("threading"):
        scores = cross_val_score(inferred, X, y, scoring=scoring, n_jobs=2)
    assert scores == pytest.approx(expected)
    pipeline = make_pipeline("passthrough", inferred)
    search = GridSearchCV(pipeline, {"learnerestimator__neighbours": [None]}, scoring=scoring)
    assert search.fit(X, y).best_score_ == pytest.approx(expected.mean())
    assert search.best_estimator_[-1].model_.task == task
    first, second = permutation_importance(search, X, y, n_repeats=1).importances_mean
    assert first > second


@pytest.mark.parametrize(
    ("ensemble", "target", "task"),
    [
        (VotingRegressor, "ratings", "regression"),
        (StackingRegressor, "ratings", "regression"),
        (VotingClassifier, "labels", "classification"),
        (StackingClassifier, "labels", "classification"),
    ],
)
def test_an_ensemble_decides_the_task_of_its_members(ensemble, target, task):
    X, y = build_integer_target(target)
    fitted = ensemble([("member", blocks.nearest_neighbours().to_sklearn())]).fit(X, y)
    assert fitted.estimators_[0].model_.task == task
    assert fitted.score(X, y) > 0.8


def test_params_are_those_of_the_block_with_its_range_checks():
    for function in (blocks.linear_regression, blocks.ridge, blocks.auto_model):
        names = function().to_sklearn().get_params().keys()
        assert names == {"learner", "task", *function.block.params}
    estimator = blocks.calibrate(blocks.neural_network()).to_sklearn()
    assert estimator.set_params(learner__hidden=np.array([4])).learner.learner.hidden == (4,)
    for name, value in {"learner__penalty": -1, "folds": 2.5, "method": "x", "task": "x"}.items():
        with pytest.raises(ValueError, match=f'"{name.split("__")[-1]}" must be'):
            estimator.set_params(**{name: value})


def test_grid_search_sets_the_learners_hyperparameters():
    X = build_customer_table("value").frame.to_pandas()
    y = X.pop("value")
    search = GridSearchCV(blocks.ridge().to_sklearn(), {"penalty": np.array([1e6, 1.0])}, cv=2)
    assert search.fit(X, y).best_score_ > 0.8
    assert search.best_estimator_.model_.settings["penalty"] == 1
    assert is_regressor(search.best_estimator_)
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(X)
    with pytest.raises(ValueError, match=r"Valid parameters are: .*penalty"):
        search.best_estimator_.set_params(alpha=1)


def test_arrays_and_integer_labels_work_as_in_scikit_learn():
    random = np.random.default_rng(0)
    y = random.choice([3, 5, 9], 90)
    X = np.c_[y + random.normal(0, 0.1, 90), random.normal(size=90)]
    estimator = blocks.decision_tree().to_sklearn().fit(X, y)
    assert is_classifier(estimator)
    assert estimator.classes_.tolist() == [3, 5, 9]
    assert (estimator.predict(X) == y).all()
    assert cross_val_predict(estimator, X, y, cv=2, method="predict_proba").shape == (90, 3)
    assert not hasattr(estimator.set_params(task="regression").fit(X, y), "predict_proba")


@pytest.mark.parametrize(("estimator", "is_dense"), [(GaussianNB(), True), (LinearSVC(), False)])
def test_an_estimator_that_needs_a_dense_matrix_gets_a_limited_vocabulary(estimator, is_dense):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefgh"), 5)) for _ in range(600)]
    texts = [" ".join([["awful", "great"][i % 2], *random.choice(words, 8)]) for i in range(300)]
    frame = pl.DataFrame({"text": texts, "y": [0, 1] * 150})
    model = blocks.train(blocks.tfidf(frame, "text"), estimator, "y")
    assert (model.predictor.estimator.n_features_in_ == 1000) == is_dense
    assert (model.predict(frame) == frame["y"].to_numpy()).mean() > 0.9


def test_sample_weights_give_weighted_least_squares():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 2)), rng.normal(size=60), rng.integers(0, 5, 60)
    estimator = blocks.linear_regression().to_sklearn().fit(X, y, sample_weight=weights)
    assert estimator.predict(X) == pytest.approx(LinearRegression().fit(X, y, weights).predict(X))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("learner", [blocks.svm(), blocks.gradient_boosting(trees=5)], ids=str)
def test_sample_weights_move_predictions_to_the_heavy_rows(learner, task):
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    estimator = learner.to_sklearn(task).fit(X, y, sample_weight=1 + 19 * y)
    assert estimator.predict(X).mean() > 0.8


@pytest.mark.parametrize(
    ("learner", "weights"),
    [
        (blocks.naive_bayes(), [1, 1, 1]),
        (blocks.naive_bayes(), [1, 1, 1, -1]),
        (blocks.naive_bayes(), [1, 1, 1, np.nan]),
        (blocks.calibrate(blocks.naive_bayes()), [1, 1, 1, 1]),
    ],
)
def test_unusable_sample_weights_are_refused(learner, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        learner.to_sklearn().fit([[1], [2], [3], [4]], [0, 1, 0, 1], sample_weight=weights)
