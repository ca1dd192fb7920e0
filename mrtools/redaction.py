"""Redacts secrets from the commands and requests that mrtools prints."""

import re
from collections.abc import Iterable
from typing import Any

REDACTED = "********"
_SECRET = (
    r"secret|pass(?:w|phrase|\b)|pwd|credential|auth(?:orization|\b)|token(?!s)|\bsig\b|signature"
    r"|(?:access|api|account|private|encryption)\W?_?key|[\W_]key(?![\w.-])"
)
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)
# Also matches inside a value, as in a JDBC URL. The end of such a secret is unknown.
_SECRET_SETTING = re.compile(rf"((?:{_SECRET})[\w.-]*[\"']? *[=:]).+", re.IGNORECASE | re.DOTALL)
_URL_USER_INFO = re.compile(r"(?<=://)(?:[^/\s@:]*:\S*|[^/\s@]+)(?=@)")


def redact_urls(text: str) -> str:
    return _URL_USER_INFO.sub(REDACTED, text)


def _redact_value(value: str) -> str:
    return _SECRET_SETTING.sub(rf"\1{REDACTED}", redact_urls(value))


def redact_arguments(arguments: Iterable[str]) -> list[str]:
    """Redact the values of `name=value` and `--name value` where the name suggests a secret."""
    redacted, follows_secret_flag = [], False
    for argument in arguments:
        redacted.append(REDACTED if follows_secret_flag else _redact_value(argument))
        follows_secret_flag = bool(
            re.fullmatch(r"-[\w-]+", argument) and _SECRET_NAME.search(argument)
        )
    return redacted


def redact_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: REDACTED if _SECRET_NAME.search(name) else redact_json(member)
            for name, member in value.items()
        }
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return redact_arguments(value)
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return _redact_value(value) if isinstance(value, str) else value
