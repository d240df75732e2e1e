"""Finds credentials in values, by the words of their keys and by the shape of the text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pulumi_playground.manifests.masking import MASK
from pulumi_playground.policy.resources import KeyPath, as_map

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL = re.compile(
    r"(pass ?(word|wd|phrase)|\b(pass|pwd)|token|\b(api|license|encryption|signing|master|account|routing) ?key"
    r"|\b(private|secret access) ?key"
    r"|\b(client|shared|webhook|jwt|cookie|session|signing|hmac|app|api|consumer|access) ?secret)$"
)
# `secret: tls` names a Secret and `secretKey: password` a key in one, but either may also be the thing itself.
_AMBIGUOUS = re.compile(r"secret( ?key)?$")
_POINTER = re.compile(r"\b(existing|ref|from|automount|use|enable|disable|create|proxy pass)\b")
_POINTING_SIBLINGS = {"secretName", "existingSecret", "remoteRef"}
_OBJECT_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_KEY_NAME = re.compile(r"[A-Za-z]+([-_.][A-Za-z]+)*")
_RANDOM = re.compile(r"[a-z0-9]*\d[a-z]+\d[a-z0-9]*")
_STAND_IN = re.compile(
    r"\$\{.*\}|\$\(.*\)|\$__\w+\{.*\}|\$([A-Z_][A-Z0-9_]*|\w+[-.:][\w.:-]+)|.*\{\{.*\}\}.*|<.*>|%\(.*\)s"
    r"|(vault:|ref\+|os\.environ/|file:).*|(/[\w.-]+){2,}|\*+|true|false|null|none|~|[|>][-+]?|\{\}|\[\]"
    # A bcrypt hash, alone or in an htpasswd line, is how Argo CD and registries want a password.
    r"|([\w.-]+:)?\$2[abxy]\$\d\d\$[./A-Za-z0-9]{53}",
    re.DOTALL,
)
# The defaults of Vault's dev mode and Jenkins' key store. A copy of the chart's values.yaml gives nothing away.
_PUBLISHED = {("devRootToken", "root"), ("password", "password")}

_URL_LOGIN = re.compile(r"(?<=://)([^\s/:@]*):(?!\d+/)([^\s@]+)@")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*[A-Za-z0-9+/]{20}")
_SETTING = re.compile(
    r"""(?:^|(?<=[\s{,;?&]))-{0,2}["']?([A-Za-z][\w.-]*)["']?(?:: +| *= *)("[^"]*"|'[^']*'|\{\{.*|\S+)"""
)


@dataclass(frozen=True)
class Found:
    path: KeyPath
    value: Any = field(repr=False)


def find(value: Any, path: KeyPath = ()) -> Iterator[Found]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from find(item, (*path, index))
    elif isinstance(value, dict):
        yield from _in_map(value, path)
    elif isinstance(value, str):
        yield from (Found(path, secret) for secret in in_text(value))


def _in_map(block: dict[str, Any], path: KeyPath) -> Iterator[Found]:
    points = bool(path and _POINTER.search(_words(str(path[-1])))) or any(map(block.get, _POINTING_SIBLINGS))
    for key, item in block.items():
        name = str(block["name"]) if key in ("value", "string") and "name" in block else key
        if block.get("kind") == "Secret" and key in ("data", "stringData") and "metadata" in block:
            entries = as_map(item).items()
            public = ("url", "type", "name", "project", "username", "ca.crt", "tls.crt")
            yield from (Found((*path, key, k), v) for k, v in entries if k not in public and _is_literal(v))
        elif is_credential(name, item) and not (points and _KEY_NAME.fullmatch(str(item)) and "Key" in name):
            yield Found((*path, key), item)
        else:
            yield from find(item, (*path, key))


def is_credential(key: str, value: Any) -> bool:
    if not _is_literal(value) or (key, value) in _PUBLISHED:
        return False
    words = _words(key)
    if _POINTER.search(words):
        return False
    if _CREDENTIAL.search(words):
        return True
    if not _AMBIGUOUS.search(words):
        return False
    text = str(value)
    is_name = (_KEY_NAME if words.endswith("key") else _OBJECT_NAME).fullmatch(text)
    return not is_name or (len(text) >= 16 and bool(_RANDOM.fullmatch(text)))


def in_text(text: str) -> Iterator[str]:
    """In an address, a key file, a command's flag or a configuration file that the values hold as text."""
    if _PRIVATE_KEY.search(text):
        yield text
    for line in text.splitlines():
        if not line.lstrip().startswith(("#", "//")):
            yield from (match[2] for match in _URL_LOGIN.finditer(line) if _is_literal(match[2]))
            settings = ((match[1], match[2].rstrip(",;").strip("\"'")) for match in _SETTING.finditer(line))
            yield from (value for key, value in settings if is_credential(key, value))


def mask(text: str, secrets: Iterable[str]) -> str:
    """Hides `secrets`, and the login and the query of every address."""
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    for secret in sorted(filter(None, lines), key=len, reverse=True):
        # A short one is also part of ordinary words and keys.
        pattern = re.escape(secret) if len(secret) > 8 else rf"(?<![\w.-]){re.escape(secret)}(?![\w-]|\.\w)"
        text = re.sub(pattern, MASK, text)
    text = _URL_LOGIN.sub(f"{MASK}@", text)
    return re.sub(r"(https?://)[^\s/@]+@", rf"\1{MASK}@", re.sub(r"(https?://[^\s?]+)\?\S+", rf"\1?{MASK}", text))


def _words(key: str) -> str:
    return " ".join(_WORD.findall(key)).lower()


def _is_literal(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip()) and not _STAND_IN.fullmatch(value.strip())
    return isinstance(value, int | float) and not isinstance(value, bool)
