"""Addresses fields inside objects, and compares a rendered object with the live one."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from pulumi_playground.manifests.objects import Object, group_of, is_built_in

Step = str | int | tuple[str]
"""A map's key, a list's index, or the name of a list's element."""
Path = tuple[Step, ...]

# A field that is not there.
ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "absent", "__bool__": lambda _: False})()

_TEXT_MAPS = {"data", "binaryData", "annotations", "labels"}
_QUANTITY_MAPS = {"limits", "requests", "hard", "capacity", "default", "defaultRequest", "max", "min", "overhead"}
_QUANTITY = re.compile(r"([+-]?\d*\.?\d+(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?")
_SCALES = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


def comparable(found: Object) -> Object:
    """The part of an object that a chart decides, in the form that the API server returns."""
    metadata = found.get("metadata") or {}
    kept = {key: value for key, value in found.items() if key not in ("apiVersion", "kind", "status", "metadata")}
    kept["metadata"] = {key: metadata[key] for key in ("labels", "annotations") if metadata.get(key)}
    return kept


def with_encoded_data(found: Object) -> Object:
    """A Secret with its stringData moved into data, as the API server stores it. Other objects stay as they are."""
    if found["kind"] != "Secret" or group_of(found):
        return found
    # The server's base64 decoder skips line breaks.
    data = {key: "".join(str(value or "").split()) for key, value in (found.get("data") or {}).items()}
    for key, value in (found.get("stringData") or {}).items():
        data[key] = base64.b64encode(str("" if value is None else value).encode()).decode()
    rest = {key: value for key, value in found.items() if key not in ("data", "stringData")}
    return rest | ({"data": data} if data else {})


def children(value: Any) -> dict[Step, Any]:
    """A map's entries, or a list's elements by name where all have a name of their own."""
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, list):
        return {}
    names = [element.get("name") if isinstance(element, dict) else None for element in value]
    if all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names):
        return {(str(name),): element for name, element in zip(names, value, strict=True)}
    return dict(enumerate(value))


def read(value: Any, path: Path) -> Any:
    for step in path:
        index = _locate(value, step)
        if index is None:
            return ABSENT
        value = value[index]
    return value


def write(value: Any, path: Path, new: Any) -> Any:
    """A copy with `new` at `path`, sharing all that is unchanged. ABSENT removes the field."""
    if not path:
        return new
    step, rest = path[0], path[1:]
    index = _locate(value, step)
    if index is None and new is ABSENT:
        return value
    start = {"name": step[0]} if isinstance(step, tuple) else None
    inner = write(start if index is None else value[index], rest, new)
    if isinstance(step, str):
        others = {key: kept for key, kept in (value if isinstance(value, dict) else {}).items() if key != step}
        return others if inner is ABSENT else {**others, step: inner}
    elements = list(value) if isinstance(value, list) else []
    place = len(elements) if index is None else index
    return elements[:place] + ([] if inner is ABSENT else [inner]) + elements[place + 1 :]


def _locate(value: Any, step: Step) -> Any:
    if isinstance(step, str):
        return step if isinstance(value, Mapping) and step in value else None
    if not isinstance(value, list):
        return None
    if isinstance(step, int):
        return step if step < len(value) else None
    named = (
        index for index, element in enumerate(value) if isinstance(element, dict) and element.get("name") == step[0]
    )
    return next(named, None)


def differences(rendered: Object, live: Object) -> list[Path]:
    """The fields that `rendered` sets and `live` has otherwise. What the server adds or omits does not count."""
    built_in = is_built_in(group_of(rendered))

    def walk(wanted: Any, found: Any, path: Path) -> Iterator[Path]:
        if wanted is None or (wanted == found and type(wanted) is type(found)):
            return
        if isinstance(wanted, dict):
            for key, inner in wanted.items():
                yield from walk(inner, read(found, (key,)), (*path, key))
        elif isinstance(wanted, list):
            elements = children(wanted)
            by_name = any(isinstance(step, tuple) for step in elements)
            if not found:
                yield from [path] if wanted else []
            elif not isinstance(found, list) or (not by_name and len(wanted) != len(found)):
                yield path
            else:
                for step, inner in elements.items():
                    element = read(found, (step,))
                    yield from [(*path, step)] if element is ABSENT else walk(inner, element, (*path, step))
        elif not _same_scalar(wanted, found, path, built_in):
            yield path

    return list(walk(comparable(rendered), live, ()))


def _same_scalar(wanted: Any, found: Any, path: Path, built_in: bool) -> bool:
    is_text = path[-1] == "value" or (len(path) > 1 and path[-2] in _TEXT_MAPS)
    if found is ABSENT or found is None:
        return not wanted and not (len(path) > 1 and path[-2] in _TEXT_MAPS)
    if wanted == "" and built_in and not is_text:
        return True
    if not is_text and len(path) > 1 and (path[-2] in _QUANTITY_MAPS or path[-1] in ("sizeLimit", "divisor")):
        return bool(_quantity(wanted) == _quantity(found))
    return bool(wanted == found) and isinstance(wanted, bool) == isinstance(found, bool)


def _quantity(value: Any) -> Any:
    if not (match := _QUANTITY.fullmatch(str(value))):
        return value
    number, suffix = Decimal(match[1]), match[2] or ""
    if suffix.endswith("i"):
        return number * 1024 ** ("KMGTPE".index(suffix[0]) + 1)
    return number.scaleb(_SCALES.get(suffix, 0))


def unequal(first: Any, second: Any, path: Path = ()) -> Iterator[Path]:
    """Where two renders of one object differ."""
    if first == second:
        return
    ours, theirs = children(first), children(second)
    if not ours or not theirs or (isinstance(first, list) and ours.keys() != theirs.keys()):
        yield path
        return
    for step in {**ours, **theirs}:
        yield from unequal(ours.get(step, ABSENT), theirs.get(step, ABSENT), (*path, step))


def leaves(value: Any, path: Path = ()) -> Iterator[Path]:
    """The paths of all that is set in `value`."""
    for step, inner in children(value).items():
        if children(inner):
            yield from leaves(inner, (*path, step))
        elif inner not in (None, "", [], {}):
            yield (*path, step)


def managed_paths(live: Object, managed_by: Callable[[Mapping[str, Any]], bool]) -> set[Path]:
    """The fields of `live` that the chosen entries of its managedFields own."""

    def walk(fields: Mapping[str, Any], value: Any, path: Path) -> Iterator[Path]:
        if not fields:
            yield path
        for key, inner in fields.items():
            if key.startswith("f:"):
                if (found := read(value, (key[2:],))) is not ABSENT:
                    yield from walk(inner, found, (*path, key[2:]))
            elif key.startswith("k:"):
                keys = json.loads(key[2:]).items()
                for step, element in children(value).items():
                    if all(element.get(name, wanted) == wanted for name, wanted in keys):
                        yield from walk(inner, element, (*path, step))
            elif key.startswith("v:"):
                yield path

    entries = [entry for entry in live["metadata"].get("managedFields") or () if managed_by(entry)]
    return {path for entry in entries for path in walk(entry.get("fieldsV1") or {}, comparable(live), ()) if path}


def overlaps(first: Path, second: Path) -> bool:
    """Whether one of the two lies inside the other."""
    return first[: len(second)] == second[: len(first)]


def show(path: Path) -> str:
    """Such as spec.template.spec.containers[web].image."""
    parts = (
        f".{step}" if isinstance(step, str) else f"[{step if isinstance(step, int) else step[0]}]" for step in path
    )
    return "".join(parts).removeprefix(".")
