import re

from hypothesis import given
from hypothesis import strategies as st
from strategies import texts

from mrtools.execution.directory_names import assign_final_directories, get_task_directory

NAMES = texts.filter(bool) | st.sampled_from(["a", "A", "%41", ".", "..", "a" * 300])


@given(st.sets(NAMES, max_size=8))
def test_directories_are_safe_and_distinct(names):
    final_directories = assign_final_directories(names).values()
    for directories in (final_directories, list(map(get_task_directory, names))):
        assert len({directory.casefold() for directory in directories}) == len(names)
        for directory in directories:
            assert not re.search(r"^[._]|[/:*\0]", directory) and len(directory.encode()) < 256


def test_nested_names_keep_a_hash_only_where_siblings_collide():
    names = [("A", "x"), ("a", "x"), ("B", "Y"), ("B", "y"), ("C", "Y"), ("C", "../z")]
    directories = assign_final_directories(names).values()
    assert [re.sub("~[0-9a-f]{16}", "~", directory) for directory in directories] == [
        "A~/x",
        "a/x",
        "B/Y~",
        "B/y",
        "C/Y",
        "C/%2E.%2Fz",
    ]
