import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import regex

from mrtools.errors import MatchTimeout
from mrtools.text import line_search
from mrtools.text.line_search import LineSearcher

EXPONENTIAL_PATTERN = "^(a|aa)+$"
SLOW_LINE = "a" * 60 + "b"


@pytest.fixture(autouse=True)
def _shorten_timeout(monkeypatch):
    monkeypatch.setattr(line_search, "BASE_TIMEOUT_SECONDS", 0.1)


def create_searcher(pattern=EXPONENTIAL_PATTERN):
    return LineSearcher(regex.compile(pattern), pattern)


def call_directly(function, *arguments):
    return function(*arguments)


def call_in_thread(function, *arguments):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function, *arguments).result()


@pytest.mark.parametrize("call_function", [call_directly, call_in_thread])
@pytest.mark.parametrize("padding_count", [0, 100], ids=["one_line", "many_lines"])
@pytest.mark.parametrize(
    ("method", "pattern"),
    [
        ("get_match_mask", EXPONENTIAL_PATTERN),
        ("find_captures", EXPONENTIAL_PATTERN),
        ("find_all_matches", EXPONENTIAL_PATTERN),
        ("find_all_matches", "^(?:a|aa)+$"),
    ],
)
def test_timeout_names_the_pattern_and_the_line(method, pattern, padding_count, call_function):
    padding = ["aa"] * padding_count
    with pytest.raises(MatchTimeout) as error:
        call_function(getattr(create_searcher(pattern), method), [*padding, SLOW_LINE, *padding])
    assert error.value.line == SLOW_LINE
    assert pattern in str(error.value)
    assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


@pytest.mark.parametrize("call_function", [call_directly, call_in_thread])
def test_timeout_applies_to_each_line_and_not_to_the_batch(call_function):
    lines = ["a" * 16 + "b", "aa"] * 1000
    assert call_function(create_searcher().get_match_mask, lines) == b"\0\1" * 1000


def test_linear_match_on_a_long_line_does_not_time_out(monkeypatch):
    monkeypatch.setattr(line_search, "BASE_TIMEOUT_SECONDS", 0.001)
    assert len(create_searcher(r"\w+").find_all_matches(["word " * 300_000])) == 300_000


def test_signal_handler_of_the_application_is_preserved():
    previous_handler = signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
    try:
        with pytest.raises(MatchTimeout):
            create_searcher().get_match_mask([SLOW_LINE] * 100)
        assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGVTALRM, previous_handler)
