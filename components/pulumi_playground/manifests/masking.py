"""Hides credentials in whatever is shown to people."""

import re
from typing import Any

from pulumi_playground.manifests.fields import Path, children

MASK = "[secret]"

# Wider than the policy pack's test: hiding too much costs little here.
_WORDS = r"pass(?:word|wd|phrase|\b)|pwd|secret|token|credential|key\b|dsn|auth\b|authoriz|salt"
_SENSITIVE_NAME = re.compile(_WORDS, re.IGNORECASE)
_BY_LINE = re.IGNORECASE | re.MULTILINE
_HIDDEN = (
    re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|\Z)", re.DOTALL),
    re.compile(r"(://)[^/\s]+(?=@)"),
    re.compile(rf"((?:{_WORDS})[\w.-]*[\"']?(?:[ \t]*[:=>][ \t]*|[ \t]+(?=\S+$)))(?:[|>]\S*\n)?.+", _BY_LINE),
    re.compile(rf"(name: *\S*(?:{_WORDS}).*\n\s*value: *).+", re.IGNORECASE),
    re.compile(r"(\b(?:Bearer|Basic) +)\S+"),
    re.compile(r"(hooks\.slack\.com/)\S+"),
)


def mask_text(text: str) -> str:
    for pattern in _HIDDEN:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask(value: Any, path: Path = ()) -> Any:
    """`value`, found at `path`, with every credential in it hidden."""
    if isinstance(value, dict):
        named = (*path, str(value.get("name"))) if "value" in value else path
        return {key: inner if key == "name" else mask(inner, (*named, key)) for key, inner in value.items()}
    if isinstance(value, list):
        flags = [None, *value]
        return [
            MASK if _is_sensitive_flag(before) and isinstance(inner, str) else mask(inner, (*path, step))
            for before, (step, inner) in zip(flags, children(value).items(), strict=False)
        ]
    if isinstance(value, bool) or not value:
        return value
    if is_sensitive(path):
        return MASK
    return mask_text(value) if isinstance(value, str) else value


def is_sensitive(path: Path) -> bool:
    names = (step[0] if isinstance(step, tuple) else step for step in path if not isinstance(step, int))
    return any(_SENSITIVE_NAME.search(name.replace("_", "-")) for name in names)


def _is_sensitive_flag(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("-") and "=" not in word and bool(_SENSITIVE_NAME.search(word))
