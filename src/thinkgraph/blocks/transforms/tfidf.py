"""TF-IDF features of free text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.transforms.base import (
    AnyTransform,
    DropColumns,
    FittableColumnTransform,
    Transform,
)
from thinkgraph.blocks.transforms.categories import count_levels, encode_levels
from thinkgraph.blocks.transforms.encoding import CategoryEncoder, TargetEncoder
from thinkgraph.blocks.transforms.matrix import SPARSE_VECTOR, Array
from thinkgraph.blocks.transforms.ngrams import tokenize_text
from thinkgraph.blocks.transforms.numeric import Imputer, Scaler

DEFAULT_WORD_COLUMN_COUNT = 200


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: tuple[str, ...]
    column_names: tuple[str, ...]
    idf: Array

    def compute_weights(self, tokens: pl.DataFrame) -> tuple[Array, Array, Array]:
        """Return the row, word index and weight of each nonzero entry, sorted by row and word.

        Args:
            tokens: A result of `_tokenize_text`. The weights of each row have unit L2 norm.
        """
        codes = tokens.with_columns(encode_levels(tokens["word"], self.words)).drop_nulls()
        keys = codes["row"].to_numpy().astype(np.int64) * len(self.words) + codes["word"].to_numpy()
        keys, term_counts = np.unique(keys, return_counts=True)
        rows, indices = np.divmod(keys, len(self.words))
        weights = term_counts * self.idf[indices]
        norms = np.sqrt(np.bincount(rows, weights**2))
        return rows, indices, (weights / norms[rows]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TfidfTransform(Transform):
    """Replaces each text column by one column for each word."""

    vocabularies: Mapping[str, Vocabulary]

    def sources(self) -> Mapping[str, list[str]]:
        vocabularies = self.vocabularies.items()
        return {name: [source] for source, words in vocabularies for name in words.column_names}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        columns, requested = [], set(outputs)
        for source, vocabulary in self.vocabularies.items():
            if not requested.isdisjoint(vocabulary.column_names):
                rows, indices, weights = vocabulary.compute_weights(_tokenize_text(frame[source]))
                dense = np.zeros((len(vocabulary.words), frame.height), np.float32)
                dense[indices, rows] = weights
                named = zip(vocabulary.column_names, dense, strict=True)
                columns += [pl.Series(name, values) for name, values in named if name in requested]
        return frame.with_columns(columns)

    def drops(self, column: str) -> bool:
        return column in self.vocabularies


@dataclass(frozen=True, eq=False)
class SparseTfidfTransform(Transform):
    """Replaces each text column by a column of `SPARSE_VECTOR` with the same name."""

    vocabularies: Mapping[str, Vocabulary]

    def sources(self) -> Mapping[str, list[str]]:
        return {name: [name] for name in self.vocabularies}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        return frame.with_columns(self._pack_weights(frame[name]) for name in outputs)

    def _pack_weights(self, text: pl.Series) -> pl.Series:
        rows, indices, weights = self.vocabularies[text.name].compute_weights(_tokenize_text(text))
        entries = pl.DataFrame({"row": rows, "index": indices.astype(np.int32), "weight": weights})
        grouped = entries.set_sorted("row").group_by("row", maintain_order=True)
        vectors = grouped.agg(vector=pl.struct("index", "weight"))
        # A row without any word of the vocabulary gets the empty vector, which is appended last.
        positions = np.full(len(text), vectors.height)
        positions[vectors["row"].to_numpy()] = np.arange(vectors.height)
        padded = pl.concat([vectors["vector"], pl.Series([[]], dtype=SPARSE_VECTOR)])
        return padded.gather(positions).alias(text.name)


@dataclass(frozen=True)
class Tokenizer(Transform):
    """Replaces each text column by its `TOKENS`, which a learner's encoder turns into n-grams."""

    names: tuple[str, ...]

    def sources(self) -> Mapping[str, list[str]]:
        return {name: [name] for name in self.names}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        return frame.with_columns(tokenize_text(frame[name]) for name in outputs)


@dataclass(frozen=True)
class TfidfVectorizer(FittableColumnTransform):
    name = "tfidf"
    is_deferred = True

    max_words: int | None
    sparse: bool = False

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        if self.sparse and not self.max_words:
            return Tokenizer(tuple(self.select_columns(frame, withheld, ("text",))))
        vocabularies, word_count = {}, self.max_words or DEFAULT_WORD_COLUMN_COUNT
        for source in self.select_columns(frame, withheld, ("text",)):
            document_counts = count_levels(_tokenize_text(frame[source]).unique()["word"])
            frequent = document_counts.filter(pl.col("count") > 1).head(word_count)
            if frequent.is_empty():
                note(f'"{source}" is unchanged: no word occurs in two rows.')
                continue
            words, used_names = tuple(frequent["level"]), set(frame.columns)
            names = tuple(make_unique_name(f"{source}:{word}", used_names) for word in words)
            idf = np.log((1 + frame.height) / (1 + frequent["count"].to_numpy())) + 1
            vocabularies[source] = Vocabulary(words, names, idf.astype(np.float32))
        return (SparseTfidfTransform if self.sparse else TfidfTransform)(vocabularies)


def pack_tfidf_steps(
    steps: Sequence[AnyTransform], list_named_columns: Collection[str]
) -> tuple[AnyTransform, ...]:
    """Return `steps` with each TF-IDF step made sparse, unless something needs its word columns.

    Args:
        steps: A table's steps.
        list_named_columns: The columns that the caller refers to, such as the target.
    """
    return tuple(
        replace(step, sparse=True)
        if isinstance(step, TfidfVectorizer)
        and _can_stay_sparse(step.columns or (), steps[index + 1 :], list_named_columns)
        else step
        for index, step in enumerate(steps)
    )


def _can_stay_sparse(
    sources: Sequence[str], later_steps: Sequence[AnyTransform], list_named_columns: Collection[str]
) -> bool:
    names = set(list_named_columns)
    for step in later_steps:
        # Word weights are never missing, and a learner scales them where that matters.
        if isinstance(step, TfidfVectorizer | Imputer | Scaler | CategoryEncoder | TargetEncoder):
            names.update(step.list_named_columns())
        elif isinstance(step, Transform):
            inputs_by_output = step.sources()
            if any(source in inputs_by_output or step.drops(source) for source in sources):
                return False
            names.update(*inputs_by_output.values())
            names.update(step.names if isinstance(step, DropColumns) else ())
        else:
            return False
    word_prefixes = tuple(f"{source}:" for source in sources)
    return bool(sources) and not any(name.startswith(word_prefixes) for name in names)


def _tokenize_text(text: pl.Series) -> pl.DataFrame:
    """Each lower-case `word` of two or more characters, with its `row` index."""
    words = pl.col("word").cast(pl.String).str.to_lowercase().str.extract_all(r"\w\w+")
    return text.to_frame("word").select(words).with_row_index("row").explode("word").drop_nulls()
