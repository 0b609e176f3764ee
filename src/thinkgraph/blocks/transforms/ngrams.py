"""Sparse TF-IDF weights of the words, word pairs and character n-grams of free text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.transforms.categories import encode_levels

TOKENS = pl.List(pl.String)
"""The dtype of a column of tokenized text."""
MAX_TERMS = 20_000
"""For each column, of words and pairs, and again of character n-grams."""
MAX_FITTING_ROWS = 50_000
MIN_WORDS_PER_ROW = 5
CHARACTER_COUNTS = (2, 3, 4)
# Scripts without spaces have a token for each character, so pairs approximate their words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKEN = rf"[{_UNSPACED}]|[\w--{_UNSPACED}]+|[!?\p{{Emoji_Presentation}}]"


@dataclass(frozen=True, eq=False)
class NgramVocabulary:
    """The features of one text column. Each of its two groups has an L2 norm of `norm` a row."""

    words: tuple[str, ...]
    """Words, and pairs of words with a space between them."""
    characters: tuple[str, ...]
    """Character n-grams of words, which are padded with a space on each side."""
    idf: NDArray[Any]
    norm: float

    def compute_weights(self, text: pl.Series) -> Any:
        """Return a `csr_array` with a row for each of `text`, which may be `TOKENS`."""
        from scipy.sparse import hstack

        tokens = _explode_tokens(text)
        words = _count_terms(_append_pairs(tokens), self.words, len(text))
        characters = _count_characters(tokens, self.characters, len(text))
        idf_by_group = np.split(self.idf, [len(self.words)])
        for counts, idf in zip((words, characters), idf_by_group, strict=True):
            counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
            norms = np.sqrt(counts.power(2).sum(axis=1)) / self.norm
            counts.data /= np.repeat(norms, np.diff(counts.indptr))
        return hstack([words, characters], format="csr")


def tokenize_text(text: pl.Series) -> pl.Series:
    """Return the lower-case words, emoji and "!" and "?" of each row, as `TOKENS`."""
    if text.dtype == TOKENS:
        return text
    return text.cast(pl.String).str.to_lowercase().str.extract_all(_TOKEN)


def is_prose(text: pl.Series) -> bool:
    """Return whether the rows of `text` have more words than names and identifiers do."""
    sample = text.drop_nulls().gather_every(len(text) // 1000 + 1).cast(pl.String)
    # Words end at white space, so the parts of a URL or a UUID count as one.
    word_counts = sample.str.count_matches(rf"[{_UNSPACED}]{{2}}|[^\s{_UNSPACED}]+")
    return bool(word_counts.sum() >= MIN_WORDS_PER_ROW * len(sample))


def fit_ngram_vocabulary(text: pl.Series, norm: float) -> NgramVocabulary | None:
    """Return the most frequent terms that occur in two rows of `text`, or None if none does."""
    sample = text.gather_every(len(text) // MAX_FITTING_ROWS + 1)
    tokens = _explode_tokens(sample)
    words, word_counts = _select_terms(_append_pairs(tokens).unique()["term"].value_counts())
    characters = _split_characters(tokens["term"].unique())["term"].unique().to_list()
    if not characters:
        return None
    counts = np.bincount(_count_characters(tokens, characters, len(sample)).indices)
    characters, character_counts = _select_terms(
        pl.DataFrame({"term": characters, "count": counts})
    )
    idf = 1 + np.log((1 + len(sample)) / (1 + np.concatenate([word_counts, character_counts])))
    if not len(idf):
        return None
    return NgramVocabulary(tuple(words), tuple(characters), idf.astype(np.float32), norm)


def _select_terms(row_counts: pl.DataFrame) -> tuple[list[str], NDArray[Any]]:
    repeated = row_counts.filter(pl.col("count") > 1)
    frequent = repeated.sort("count", "term", descending=[True, False]).head(MAX_TERMS)
    return frequent["term"].to_list(), frequent["count"].to_numpy()


def _explode_tokens(text: pl.Series) -> pl.DataFrame:
    return tokenize_text(text).to_frame("term").with_row_index("row").explode("term").drop_nulls()


def _append_pairs(tokens: pl.DataFrame) -> pl.DataFrame:
    term, row = pl.col("term"), pl.col("row")
    pairs = tokens.with_columns(term + " " + term.shift(-1)).filter(row == row.shift(-1))
    return pl.concat([tokens, pairs])


def _split_characters(words: pl.Series) -> pl.DataFrame:
    """Each character n-gram `term` of each of `words`, with that word's index as `row`."""
    word = pl.col("word")
    padded = (" " + words.str.head(30) + " ").to_frame("word").with_row_index("row")
    starts = padded.with_columns(start=pl.int_ranges(word.str.len_chars())).explode("start")
    return pl.concat(
        starts.filter(pl.col("start") + count <= word.str.len_chars()).select(
            "row", term=word.str.slice(pl.col("start"), count)
        )
        for count in CHARACTER_COUNTS
    )


def _count_characters(tokens: pl.DataFrame, characters: Sequence[str], row_count: int) -> Any:
    """Each distinct word is split once, and a matrix product sums its n-grams over the rows."""
    words = tokens["term"].unique().sort()
    counts_by_word = _count_terms(_split_characters(words), characters, len(words))
    return _count_terms(tokens, words.to_list(), row_count) @ counts_by_word


def _count_terms(terms: pl.DataFrame, vocabulary: Sequence[str], row_count: int) -> Any:
    from scipy.sparse import csr_array

    known = terms.with_columns(encode_levels(terms["term"], vocabulary)).drop_nulls()
    indices = tuple(known[name].to_numpy().astype(np.int32) for name in ("row", "term"))
    return csr_array((np.ones(known.height, np.float32), indices), (row_count, len(vocabulary)))
