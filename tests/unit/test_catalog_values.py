"""Helm ignores a misplaced key without a word, so every path that we set is looked up in upstream's files."""

import itertools
import json
from collections import defaultdict
from pathlib import Path

import jsonschema
import pytest
import yaml

from pulumi_playground.manifests.values import merge
from tests.unit.catalog_stacks import (
    AIR_GAP,
    ALL,
    DEFINITIONS,
    OTHER_OPTIONS,
    READ_BUT_NOT_IN_DEFAULTS,
    SMTP,
    leaves,
    stack,
)

UPSTREAM = Path(__file__).parents[3] / "shared" / "upstream" / "values"

pytestmark = [
    pytest.mark.skipif(not UPSTREAM.is_dir(), reason="upstream's default values are not in ../shared"),
    pytest.mark.xdist_group("catalog-values"),
]


@pytest.fixture(scope="module")
def every_values():
    """By tool, its distinct values over all options and stack settings, with everything on and with each tool off."""
    choices = [[(key, options) for options in [True, *others]] for key, others in OTHER_OPTIONS.items()]
    toolsets = [ALL | dict(chosen) for chosen in itertools.product(*choices)]
    toolsets += [ALL | {key: False} for key in ALL] + [{key: True} for key in ALL]
    switches = [{"domain": "example.test"}, {"namePrefix": "team-"} | AIR_GAP, {"smtp": SMTP}]
    found = defaultdict(dict)
    for tools, *shared in itertools.product(toolsets, *(({}, switch) for switch in switches)):
        for key, blueprint in stack(tools, **{k: v for part in shared for k, v in part.items()}).items():
            found[key][json.dumps(blueprint.wiring.values, sort_keys=True)] = blueprint.wiring.values
    return {key: list(values.values()) for key, values in found.items()}


def defaults_of(chart):
    defaults = yaml.load((UPSTREAM / f"{chart}.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return merge({"grafana": defaults_of("grafana")}, defaults) if chart == "kube-prometheus-stack" else defaults


def exists(path, defaults):
    """An empty map in the defaults is the chart's way to say that any keys go."""
    if not path or defaults == {}:
        return True
    return isinstance(defaults, dict) and path[0] in defaults and exists(path[1:], defaults[path[0]])


@pytest.mark.parametrize("key", DEFINITIONS)
def test_every_path_that_we_set_is_in_the_charts_defaults(key, every_values):
    defaults, excused = defaults_of(DEFINITIONS[key].chart.name), READ_BUT_NOT_IN_DEFAULTS.get(key, [])
    paths = {path for values in every_values[key] for path, _ in leaves(values)}
    missing = {path for path in paths if not exists(path, defaults)}

    assert paths
    assert {path for path in missing if not any(path[: len(known)] == known for known in excused)} == set()
    assert all(any(path[: len(known)] == known for path in missing) for known in excused)


@pytest.mark.parametrize("key", ["cert-manager", "external-secrets", "ingress", "vault"])
def test_values_pass_the_charts_schema(key, every_values):
    chart = DEFINITIONS[key].chart.name
    schema, defaults = json.loads((UPSTREAM / f"{chart}.schema.json").read_text()), defaults_of(chart)
    validator = jsonschema.Draft7Validator(schema)
    # Helm drops null defaults before it validates, so some schemas do not allow for them.
    upstreams_own = {error.json_path for error in validator.iter_errors(defaults)}

    for values in every_values[key]:
        errors = validator.iter_errors(merge(defaults, values))
        assert [error.message for error in errors if error.json_path not in upstreams_own] == []


def test_values_hold_no_null_which_older_providers_would_drop(every_values):
    everything = [values for of_tool in every_values.values() for values in of_tool]
    assert [path for values in everything for path, value in leaves(values) if value is None] == []
