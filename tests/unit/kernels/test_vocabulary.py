"""String interning agrees with a Counter."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from mrtools.kernels.vocabulary import Vocabulary

fragments = st.sampled_from([b"a", b"b", b"\0", b"\xff", b"1234567", b"12345678"])
strings = st.lists(fragments, min_size=1, max_size=5).map(b"".join)


@given(st.lists(st.lists(strings, max_size=80), max_size=3))
def test_vocabulary_matches_a_counter(batches):
    vocabulary, counts = Vocabulary(), Counter()
    for batch in batches:
        string_ids = vocabulary.intern_lines(b"".join(string + b"\n" for string in batch))
        assert [vocabulary[string_id] for string_id in string_ids] == batch
        counts.update(batch)
    assert vocabulary.get_counts().tolist() == list(counts.values())
    assert vocabulary.compute_ranks().tolist() == list(map(sorted(counts).index, counts))
