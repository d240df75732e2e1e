"""YAML means to us what it means to Helm, in both directions."""

import base64
import json
import random

import pytest
import yaml

from pulumi_playground.manifests.yaml_text import YamlError, dump, dump_objects, load_documents, load_objects
from tests.cases.origins import chart, new_user, run, write

SCALARS = """y Y n yes oN On OFF true tRUE ~ null Null nULL 0 -0 +1 0644 089 0o17 0O7 0x1F -0x1 0b11 1_000 _1 1_ 1e3
1E+3 1e400 0.5e-3 .5 +.5 5. ._5 .5_1 1.10 1.2.3 12:30 1:2:3.5 2026-03-01 2026-03-01T10:00:00Z = << 0x -.e1 ٣"""
KEYS = "{y: a, n: b, 010: c, 1.0: d, 1.23456789: e, 1e6: f, 100000.0: g, 0.00001: h, .inf: i, 2026-03-01: j, =: k}"
STRUCTURES = """
base: &base {x: 1, z: 1}
mergeOverwrites: {x: 2, <<: *base, z: 3}
firstMergeWins: {<<: [*base, {x: 5, k: 1}]}
quotedMerge: {"<<": 1}
twice: {a: 1}
twice: {b: 2}
anchors: [&same 1, &same 2, *same]
tags: [!!str 1, !!int "1", !!float 1, !!binary aGk=, !other 1, ! 1, !!timestamp 2026-03-01, !other [1]]
"""


@pytest.fixture
def read_by_helm(tmp_path):
    template = {"templates/echo.yaml": "values: {{ toJson .Values | b64enc }}"}

    def read(text: str):
        write(tmp_path, chart(files=template) | {"given.yaml": text})
        output = run("helm", "template", tmp_path, f"--values={tmp_path}/given.yaml")
        return json.loads(base64.b64decode(output.split()[-1]))

    with new_user(tmp_path):
        yield read


def test_scalars_keys_merges_and_tags_are_read_as_helm_reads_them(read_by_helm):
    dice = random.Random(0)
    numbers = [dice.choice("0019") + "".join(dice.choices("0189._exob+-", k=dice.randint(1, 3))) for _ in range(3000)]
    text = f"keys: {KEYS}{STRUCTURES}scalars:\n" + "".join(f"- {word}\n" for word in [*SCALARS.split(), *numbers])
    assert load_documents(text) == [read_by_helm(text)]


def test_what_we_write_is_read_back_the_same_by_helm_by_pyyaml_and_by_us(read_by_helm):
    dice = random.Random(0)
    pieces = [
        *" \t\n\n\r#:-'\"\\{}[],&*!|>%@`?a1é世😀\x00\x1b\x7f\x85\xa0\u2028\ufeff",
        "---",
        "...",
        "<no value>",
        "y",
    ]
    texts = [*SCALARS.split(), "", "x" * 300, "a b " * 99]
    texts += ["".join(dice.choices(pieces, k=dice.randint(1, 6))) for _ in range(5000)]
    value = {"texts": texts, "keys": dict.fromkeys(texts, 1), "others": [1e-7, 1e22, 0.5, -3, True, None, [], {}]}
    text = dump(value)

    assert load_documents(text) == [value]
    assert yaml.load(text, yaml.CSafeLoader) == value
    assert read_by_helm(text) == value


def test_text_is_sorted_and_readable():
    assert dump({"b": "one\ntwo\n", "a": [{"y": "100m"}]}) == 'a:\n- "y": 100m\nb: |\n  one\n  two\n'


def test_objects_lose_empty_documents_and_lists():
    text = "---\n# nothing\n---\nkind: List\nitems: [{kind: A}, {kind: B}]\n---\nkind: List\nitems:\n---\nkind: C\n"
    objects = load_objects(text)

    assert objects == [{"kind": "A"}, {"kind": "B"}, {"kind": "C"}]
    assert load_objects(dump_objects(objects)) == objects


def test_a_document_without_a_kind_is_refused():
    with pytest.raises(YamlError, match="has no kind"):
        load_objects("name: a")


def test_an_alias_is_a_copy():
    document = load_documents("a: &a {b: [1]}\nc: *a")[0]
    document["c"]["b"].append(2)
    assert document["a"] == {"b": [1]}
