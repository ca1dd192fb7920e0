"""Unicode normalization in linear time.

`unicodedata.normalize` orders each run of combining marks by insertion sort, which is quadratic
in the run's length. Long runs are therefore put in canonical order first, by bucket sort.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import regex

NormalizationForm = Literal["NFC", "NFD", "NFKC", "NFKD"]

# Only every 64th character is inspected: a long run shows as 8 consecutive sampled marks.
_SAMPLE_STRIDE = 64
_MIN_SAMPLE_COUNT = 8
_MIN_RUN_LENGTH = _SAMPLE_STRIDE * _MIN_SAMPLE_COUNT
# A superset of the characters that decompose to non-starters only. Cn covers the marks of a
# Unicode version newer than that of `regex`.
_SAMPLED_RUN = regex.compile(rf"[\p{{M}}\p{{Cn}}\uff9e\uff9f]{{{_MIN_SAMPLE_COUNT},}}")


def normalize_unicode(form: NormalizationForm, text: str) -> str:
    """Return `unicodedata.normalize(form, text)`, in time linear in `len(text)`."""
    if len(text) < _MIN_RUN_LENGTH or text.isascii():
        return unicodedata.normalize(form, text)
    segments, end = [], 0
    for run in _SAMPLED_RUN.finditer(text[::_SAMPLE_STRIDE]):
        start = max((run.start() - 1) * _SAMPLE_STRIDE, 0)
        segments.append(text[end:start])
        end = run.end() * _SAMPLE_STRIDE
        # Replacing any substring by its decomposition leaves the normal form unchanged.
        segments += _iter_decomposed("NFKD" if "K" in form else "NFD", text[start:end])
    segments.append(text[end:])
    return unicodedata.normalize(form, "".join(segments))


def _iter_decomposed(form: NormalizationForm, text: str) -> Iterator[str]:
    """Yield consecutive segments of the decomposition of `text`, in canonical order."""
    marks_by_class: defaultdict[int, list[str]] = defaultdict(list)

    def flush_marks() -> Iterator[str]:
        for combining_class in sorted(marks_by_class):
            yield from marks_by_class.pop(combining_class)

    for offset in range(0, len(text), _SAMPLE_STRIDE):
        chunk = unicodedata.normalize(form, text[offset : offset + _SAMPLE_STRIDE])
        for combining_class, characters in groupby(chunk, unicodedata.combining):
            if combining_class:
                marks_by_class[combining_class].append("".join(characters))
            else:
                yield from flush_marks()
                yield "".join(characters)
    yield from flush_marks()
