"""Reads rules files: YAML mappings from bin name to a list of keywords."""

from typing import NoReturn

import yaml

from mrtools.errors import Refused
from mrtools.text.yaml_files import read_yaml

_SYNTAX_HINT = "Write each bin as `name: [keyword, keyword]`."


def read_rules(path: str) -> dict[str, list[str]]:
    """Return the keywords of each bin in the rules file at `path`, in file order."""

    def reject_node(node: yaml.Node, problem: str) -> NoReturn:
        raise Refused(f"{path}, line {node.start_mark.line + 1}: {problem}")

    def get_string(node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or not node.tag.endswith(":str"):
            reject_node(node, "expected a string. If it has YAML punctuation, put it in quotes.")
        if not node.value:
            reject_node(node, "a name or keyword is empty. If it starts with #, put it in quotes.")
        return node.value

    # The node graph keeps `007` and `no` as strings, and retains duplicate keys.
    root = read_yaml(path, lambda text: yaml.compose(text, yaml.BaseLoader))
    if not isinstance(root, yaml.MappingNode) or not root.value:
        raise Refused(f"{path} contains no rules. {_SYNTAX_HINT}")
    rules: dict[str, list[str]] = {}
    for name_node, keywords_node in root.value:
        bin_name = get_string(name_node)
        if bin_name in rules:
            reject_node(name_node, f'the bin "{bin_name}" is defined twice. Merge its two lists.')
        if not isinstance(keywords_node, yaml.SequenceNode) or not keywords_node.value:
            reject_node(name_node, f'the bin "{bin_name}" needs a list of keywords. {_SYNTAX_HINT}')
        rules[bin_name] = list(map(get_string, keywords_node.value))
    return rules
