"""The scores that compare a word's count in one group with its counts in the others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def _compute_cell_term(observed: Floats, excess: Floats, margin_product: Floats) -> Floats:
    """Return O * ln(O / E), which is 0 for O = 0. `excess / margin_product` is O / E - 1."""
    ratios = np.divide(excess, margin_product, out=np.zeros_like(excess), where=observed > 0)
    return observed * np.log1p(ratios)  # `log` would lose most digits where O is close to E


def compute_keyness(
    counts: Floats, word_totals: Floats, group_totals: Floats, grand_total: float
) -> Floats:
    """Return Dunning's G², negated where the word is rarer in the group than outside it."""
    other_words, other_groups = grand_total - word_totals, grand_total - group_totals
    counts_outside = word_totals - counts
    excess = counts * other_groups - counts_outside * group_totals
    statistic = 2 * (
        _compute_cell_term(counts, excess, word_totals * group_totals)
        + _compute_cell_term(counts_outside, -excess, word_totals * other_groups)
        + _compute_cell_term(group_totals - counts, -excess, other_words * group_totals)
        + _compute_cell_term(other_groups - counts_outside, excess, other_words * other_groups)
    )
    return np.copysign(statistic, excess)


def compute_scores(
    rank: str,
    group_ids: NDArray[Any],
    word_ids: NDArray[Any],
    counts: NDArray[Any],
    group_totals: Floats,
) -> Floats:
    """Return the score of each row. The rows must include every row of each of their words."""
    counts = counts.astype(np.float64)
    if rank == "keyness":
        word_totals = np.bincount(word_ids, counts)[word_ids]
        return compute_keyness(counts, word_totals, group_totals[group_ids], group_totals.sum())
    if rank == "tfidf":
        group_frequencies = np.bincount(word_ids)[word_ids]
        return counts / group_totals[group_ids] * np.log(len(group_totals) / group_frequencies)
    return counts
