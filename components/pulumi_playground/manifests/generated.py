"""Carries generated text, such as a password, from the live object into a new render."""

import base64
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from pulumi_playground.manifests.fields import ABSENT

Shape = tuple[str, str, str]
"""A generated line's fixed start, its fixed end, and the kind of certificate or key in it."""

# A certificate or key counts as one line: two of them share their first lines, and may differ in length.
_LINES = re.compile(r"[^\n]*-----BEGIN .*?-----END [^\n]*\n?|[^\n]*\n|[^\n]+", re.DOTALL)
_BCRYPT = re.compile(r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}")
LONGEST_FOR_BCRYPT = 72
_UP_TO_A_SEPARATOR = re.compile(r".{2,}[\s:=\"'@,;<>()]", re.DOTALL)


def carry_over(first: Any, second: Any, live: Any, passwords: Sequence[str] = (), *, encoded: bool) -> Any:
    """`first` with the live text wherever it differs from `second`, or ABSENT if the live text does not fit.

    A config file may hold a generated password beside settings that the user has just changed. Both must survive.
    """
    texts = [first, second, live]
    if not all(isinstance(text, str) for text in texts):
        return live
    if encoded:
        try:
            # Latin-1 maps every byte to a character and back.
            texts = [base64.b64decode(text).decode("latin-1") for text in texts]
        except ValueError:
            return live
    texts[:2] = _with_steady_hashes(*texts, passwords=passwords)
    merged = _merge_lines(*(_LINES.findall(text) for text in texts))
    if merged is None or merged == texts[2]:
        return ABSENT if merged is None else live
    return base64.b64encode(merged.encode("latin-1")).decode() if encoded else merged


def _with_steady_hashes(first: str, second: str, live: str, *, passwords: Sequence[str]) -> list[str]:
    """A salted hash of the user's password is new in each render, yet must change when the password does."""
    hashes = [_BCRYPT.findall(text) for text in (first, second)]
    if not hashes[0] or len(hashes[0]) != len(hashes[1]):
        return [first, second]
    import bcrypt  # Few charts need it.

    def opens(password: str, hashed: str) -> bool:
        return bcrypt.checkpw(password.encode()[:LONGEST_FOR_BCRYPT], hashed.encode())

    for ours, other in zip(*hashes, strict=True):
        if ours != other and (password := next((each for each in passwords if opens(each, ours)), None)):
            steady = next((old for old in _BCRYPT.findall(live) if opens(password, old)), ours)
            first, second = first.replace(ours, steady), second.replace(other, steady)
    return [first, second]


def _merge_lines(first: list[str], second: list[str], live: list[str]) -> str | None:
    if len(first) != len(second) or not any(_fixed_ends(*pair) != ("", "") for pair in zip(first, second, strict=True)):
        return "".join(live)
    generated: dict[Shape, list[int]] = {}
    for index, (line, other) in enumerate(zip(first, second, strict=True)):
        if line != other:
            generated.setdefault((*_fixed_ends(line, other), _pem_label(line)), []).append(index)
    merged, unused = list(first), [line for line in live if line not in first]
    # The most telling shapes choose first. Any doubt about which line is which ends the attempt.
    for shape, indexes in sorted(generated.items(), key=lambda entry: -len("".join(entry[0]))):
        fitting = [line for line in unused if _fits(line, shape)]
        if len(fitting) > len(indexes) and len(live) == len(first):
            fitting = [live[index] for index in indexes if live[index] in fitting]
        if len(fitting) != len(indexes):
            return None
        unused = [line for line in unused if line not in fitting]
        for index, kept in zip(indexes, fitting, strict=True):
            merged[index] = kept.rstrip("\n") + ("\n" if first[index].endswith("\n") else "")
    return "".join(merged)


def _fits(line: str, shape: Shape) -> bool:
    start, end, label = shape
    return line.startswith(start) and line.rstrip("\n").endswith(end) and _pem_label(line) == label


def _pem_label(line: str) -> str:
    return line.partition("-----BEGIN ")[2].partition("-----")[0]


def _fixed_ends(line: str, other: str) -> tuple[str, str]:
    """What two renders of a line share at each end, cut back to whole words, so that chance agreement is left out."""
    if line == other:
        return line, ""
    pair = [line.rstrip("\n"), other.rstrip("\n")]
    start = _UP_TO_A_SEPARATOR.match(_shared_start(*pair).partition("-----BEGIN")[0])
    end = _UP_TO_A_SEPARATOR.match(_shared_start(*(text[::-1] for text in pair)))
    return start[0] if start else "", end[0][::-1] if end and "-----END" not in line else ""


def _shared_start(first: str, second: str) -> str:
    return "".join(ours for ours, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
