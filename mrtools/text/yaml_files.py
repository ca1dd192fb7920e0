"""Reads YAML files, within limits on nesting depth and alias expansion.

`yaml` is imported lazily, because most runs read no YAML file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mrtools.errors import Refused
from mrtools.text.lists import read_settings_file

MAX_DEPTH = 50
MAX_ALIAS_EXPANSION = 1_000_000  # nodes plus scalar characters, summed over all aliases


@dataclass
class _NodeExtent:
    """The dimensions of a node after its aliases are expanded."""

    size: int = 1  # nodes plus scalar characters
    height: int = 0  # levels of nested collections
    is_complete: bool = True  # False until a collection's end event


def read_yaml(path: str, load: Callable[[str], Any]) -> Any:
    """Return `load(text)` for the file at `path`. Raise `Refused` if it is invalid or too large."""
    import yaml

    text = read_settings_file(path)
    try:
        try:
            # libyaml parses over ten times faster, but is optional and rejects some valid input.
            _LimitChecker(path, getattr(yaml, "CBaseLoader", yaml.BaseLoader)).check_text(text)
        except yaml.YAMLError:
            _LimitChecker(path, yaml.BaseLoader).check_text(text)
        return load(text)
    except yaml.MarkedYAMLError as error:
        # str(error) quotes the source line, which could contain a secret.
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Refused(f"{path}, line {line_number}: not valid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Refused(f"{path} is not valid YAML ({error}). Quote the invalid value.") from None
    except (LookupError, AttributeError):  # PyYAML's errors for `!!bool x` and `!!timestamp x`
        raise Refused(
            f"{path} is not valid YAML (a value does not match its tag). Remove the tag."
        ) from None


class _LimitChecker:
    """Checks the limits on the parser's event stream, which needs no recursion or expansion."""

    def __init__(self, path: str, loader_class: Any) -> None:
        self._path = path
        self._loader_class = loader_class
        self._expansion_size = 0

    def check_text(self, text: str, base_depth: int = 0, first_line: int = 1) -> _NodeExtent:
        """Return the extent of `text`, which starts at `base_depth` and on line `first_line`."""
        import yaml

        anchors: dict[str | None, _NodeExtent] = {}
        stack = [_NodeExtent()]  # the document, then each open collection
        for event in yaml.parse(text, self._loader_class):
            line_number = first_line + (event.start_mark.line if event.start_mark else 0)
            depth = base_depth + len(stack) - 1
            if isinstance(event, yaml.CollectionStartEvent):
                self._check_depth(depth + 1, line_number)
                anchors[event.anchor] = node = _NodeExtent(height=1, is_complete=False)
                stack.append(node)
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                node = stack.pop()
                node.is_complete = True
            elif isinstance(event, yaml.AliasEvent):
                node = anchors.get(event.anchor, _NodeExtent())  # `load` reports an undefined one
                self._check_alias(node, line_number)
                self._check_depth(depth + node.height, line_number)
            elif isinstance(event, yaml.ScalarEvent):
                node = _NodeExtent(size=1 + len(event.value))
                if event.tag == "!clear":  # mrjob loads this scalar as another YAML document
                    self._check_depth(depth + 1, line_number)
                    node = self.check_text(event.value, depth + 1, line_number)
                anchors[event.anchor] = node
            else:
                continue
            stack[-1].size += node.size
            stack[-1].height = max(stack[-1].height, node.height + 1)
        return stack[0]

    def _check_depth(self, depth: int, line_number: int) -> None:
        if depth > MAX_DEPTH:
            raise Refused(
                f"{self._path}, line {line_number}: YAML is nested more than {MAX_DEPTH} levels "
                "deep. Flatten the structure."
            )

    def _check_alias(self, target: _NodeExtent, line_number: int) -> None:
        if not target.is_complete:
            raise Refused(
                f"{self._path}, line {line_number}: a YAML alias refers to a collection that "
                "contains it. Remove the circular reference."
            )
        self._expansion_size += target.size
        if self._expansion_size > MAX_ALIAS_EXPANSION:
            raise Refused(
                f"{self._path}, line {line_number}: YAML aliases expand to more than "
                f"{MAX_ALIAS_EXPANSION:,} nodes and characters. Use fewer aliases."
            )
