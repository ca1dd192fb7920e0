import json
from pathlib import Path

import pytest
import yaml
from mrjob.conf import _load_yaml_with_clear_tag

from mrtools.errors import Refused
from mrtools.text.rules import read_rules
from mrtools.text.yaml_files import MAX_DEPTH, read_yaml


def build_alias_chain(template, length):
    lines = (f"k{i + 1}: &k{i + 1} " + template.replace("@", f"*k{i}") for i in range(length))
    return "k0: &k0 {a: b}\n" + "\n".join(lines)


def read_config(path):
    return read_yaml(path, _load_yaml_with_clear_tag)


ALIAS_BOMB = build_alias_chain("[@, @, @, @, @, @, @, @, @]", 9)
INVALID_DOCUMENTS = {
    "flow_nesting": ("[" * 100_000, "nested more than"),
    "block_nesting": ("- " * 5000 + "a", "nested more than"),
    "alias_nesting": (build_alias_chain("[@]", 500), "nested more than"),
    "circular_sequence": ("a: &a [*a]", "circular"),
    "circular_merge": ("a: &a {b: {<<: *a}}", "circular"),
    "alias_bomb": (ALIAS_BOMB, "aliases expand"),
    "merge_bomb": (build_alias_chain("{<<: [@, @, @, @]}", 20), "aliases expand"),
    "scalar_bomb": (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 200}]", "aliases expand"),
    "bomb_in_clear_tag": (f"a: !clear {json.dumps(ALIAS_BOMB)}", "aliases expand"),
    "undefined_alias": ("a: *b", "not valid YAML"),
    "unclosed_sequence": ("a: [b", "not valid YAML"),
}


@pytest.mark.parametrize("has_libyaml", [True, False], ids=["libyaml", "pure_python"])
@pytest.mark.parametrize("read_file", [read_config, read_rules])
@pytest.mark.parametrize("name", INVALID_DOCUMENTS)
def test_refusal_names_the_file_and_line(name, read_file, has_libyaml, monkeypatch):
    if not has_libyaml:
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)
    text, expected = INVALID_DOCUMENTS[name]
    Path("a.yaml").write_text(text)
    with pytest.raises(Refused, match=rf"^a\.yaml, line \d+: .*{expected}"):
        read_file("a.yaml")


@pytest.mark.parametrize("value", ["!!bool x", "!!timestamp x", "!!int ''", "2024-13-01"])
def test_unconstructable_value_is_refused(value):
    Path("a.yaml").write_text(f"a: {value}")
    with pytest.raises(Refused, match=r"a\.yaml is not valid YAML"):
        read_config("a.yaml")


def test_aliases_and_merge_keys_are_expanded():
    Path("a.yaml").write_text("a: &a {x: &x [1]}\nb: {<<: *a, y: *x}\nc: !clear 5")
    config = read_config("a.yaml")
    assert (config["b"], config["c"].value) == ({"x": [1], "y": [1]}, 5)


def test_nesting_at_the_limit_is_accepted():
    text = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    Path("a.yaml").write_text(text)
    assert read_config("a.yaml") == json.loads(text)
