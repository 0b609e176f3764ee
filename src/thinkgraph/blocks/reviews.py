"""Synthetic product reviews, since no dependency ships labelled text."""

import numpy as np
import polars as pl

REVIEW_OPENINGS = (
    "I bought this", "We ordered the", "A friend gave me the", "This is my second",
    "After a month with the", "My sister uses this", "We use the", "I tried this",
)  # fmt: skip
REVIEW_PRODUCTS = (
    "kettle", "lamp", "backpack", "keyboard", "tent", "blender", "radio", "desk chair",
    "bike light", "raincoat", "toaster", "alarm clock",
)  # fmt: skip
POSITIVE_PHRASES = (
    "it works beautifully", "it feels sturdy", "it was a bargain", "delivery was quick",
    "the instructions are clear", "I would recommend it", "the finish is lovely",
    "support was helpful", "it has been reliable", "setting it up was easy",
    "it is better than my old one", "everyone loves it",
)  # fmt: skip
NEGATIVE_PHRASES = (
    "it broke within days", "it feels flimsy", "it is overpriced", "delivery was late",
    "the instructions are confusing", "I want a refund", "the finish is scratched",
    "support was rude", "it has been unreliable", "setting it up was a struggle",
    "it is worse than my old one", "it smells awful",
)  # fmt: skip
POLARITY_FLIP_PROBABILITY = 0.15
"""The probability that a phrase contradicts its review's sentiment, which limits accuracy."""


def synthesize_reviews(row_count: int, seed: int) -> pl.DataFrame:
    """Return `row_count` rows with the columns review and sentiment, determined by `seed`."""
    rng = np.random.default_rng(seed)
    is_positive = rng.random(row_count) < 0.5

    def draw_choices(choices: tuple[str, ...]) -> pl.Series:
        return pl.Series(choices).gather(rng.integers(len(choices), size=row_count))

    def draw_phrases(slot: int) -> pl.Series:
        uses_positive = is_positive ^ (rng.random(row_count) < POLARITY_FLIP_PROBABILITY)
        # Each slot draws from its own third of the phrases, so a review never repeats one.
        positive = draw_choices(POSITIVE_PHRASES[slot::3])
        negative = draw_choices(NEGATIVE_PHRASES[slot::3])
        return positive.zip_with(pl.Series(uses_positive), negative)

    parts = [
        draw_choices(REVIEW_OPENINGS),
        draw_choices(REVIEW_PRODUCTS),
        *map(draw_phrases, range(3)),
    ]
    return pl.select(
        review=pl.format("{} {}: {}, {}, and {}.", *map(pl.lit, parts)),
        sentiment=pl.Series(["negative", "positive"], dtype=pl.Categorical).gather(is_positive * 1),
    )
