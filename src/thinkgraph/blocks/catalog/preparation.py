"""Steps that learn from data. Each shows its result at once, and scoring fits it again."""

from typing import Annotated, Literal

from thinkgraph.blocks.params import Column, Columns, Range, Seed
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.encoding import CategoryEncoder, TargetEncoder
from thinkgraph.blocks.transforms.numeric import Imputer, Scaler
from thinkgraph.blocks.transforms.pipeline import fit_supervised_transform
from thinkgraph.blocks.transforms.projection import Pca
from thinkgraph.blocks.transforms.selection import FeatureSelector
from thinkgraph.blocks.transforms.tfidf import TfidfVectorizer


@block(group="Preparation")
def impute(
    table: Table,
    columns: Columns | None = None,
    method: Literal["median", "mean", "most_frequent", "zero"] = "median",
) -> Table:
    """Fill missing values: categories with their most frequent value, dates with their median.

    Args:
        columns: By default, all but free text.
        method: The fill value for numbers.
    """
    return table.learn(Imputer(columns, method))


@block(group="Preparation")
def scale(
    table: Table,
    columns: Columns | None = None,
    method: Literal["standard", "min_max"] = "standard",
) -> Table:
    """Put numbers on one scale.

    Args:
        columns: By default, all numbers.
        method: To mean 0 and standard deviation 1, or to the range from 0 to 1.
    """
    return table.learn(Scaler(columns, method))


@block(group="Preparation")
def encode(
    table: Table,
    columns: Columns | None = None,
    method: Literal["one_hot", "ordinal"] = "one_hot",
    max_categories: Annotated[int, Range(1, 1000)] = 50,
) -> Table:
    """Turn categories into numbers. An encoded column can still be chosen as a target.

    Args:
        columns: By default, all categories, but no identifiers or free text.
        method: A column of 0 and 1 for each value, or one column of the values' sorted indices.
        max_categories: One-hot makes columns for this many of the most frequent values.
    """
    return table.learn(CategoryEncoder(columns, method, max_categories))


@block(group="Preparation")
def target_encode(
    table: Table,
    target: Column,
    columns: Columns | None = None,
    smoothing: Annotated[float, Range(0.001)] = 10.0,
    seed: Seed = 0,
) -> Table:
    """Replace each category by the mean target of other rows that have it.

    Args:
        target: The column to predict.
        columns: By default, all categories, but no identifiers or free text.
        smoothing: A category with this many rows is shrunk halfway to the overall mean.
        seed: Seeds the folds from which each row's out-of-fold mean is computed.
    """
    return fit_supervised_transform(table, TargetEncoder(columns, target, smoothing, seed), target)


@block(group="Preparation")
def select_features(table: Table, target: Column, k: Annotated[int, Range(1)]) -> Table:
    """Keep the target and the columns that are most related to it, by a univariate F-test.

    Args:
        target: The column to predict.
        k: How many columns to keep beside it.
    """
    return fit_supervised_transform(table, FeatureSelector(target, k), target)


@block(group="Preparation", title="PCA")
def pca(
    table: Table,
    columns: Columns | None = None,
    components: Annotated[int, Range(1, 10_000)] = 2,
    seed: Seed = 0,
) -> Table:
    """Replace columns, standardised, by their principal components.

    Args:
        columns: By default, all numbers. A model's target is left out when it is trained.
        components: The number of components.
        seed: Seeds the randomized solver of a large, wide table.
    """
    return table.learn(Pca(columns, components, seed))


@block(group="Preparation", title="TF-IDF")
def tfidf(
    table: Table,
    columns: Columns | None = None,
    max_words: Annotated[int, Range(1, 10_000)] | None = None,
) -> Table:
    """Replace free text by a column for each common word, in which rarer words weigh more.

    By default the table shows 200 words, and a learner gets many more, as a sparse matrix: up to
    20,000 words and word pairs, and 20,000 character n-grams.

    Args:
        columns: By default, all free text.
        max_words: Keep just this many words of each column, for the table and for learners.
    """
    columns = columns or [name for name, kind in table.kinds.items() if kind == "text"]
    return table.learn(TfidfVectorizer(columns, max_words))
