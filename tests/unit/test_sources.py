"""The settings of sources, and the version ranges in them."""

import pytest
import yaml

from pulumi_playground.clients import versions
from pulumi_playground.errors import PlaygroundError
from pulumi_playground.rendering import Renderer, Target
from pulumi_playground.settings.messages import parse
from pulumi_playground.settings.sources import Source
from pulumi_playground.settings.tools import ToolSettings
from tests.cases.origins import CASES, GitRepository, chart, new_user, publish, run, serve, sources, under, write

CHART = {"repoURL": "https://charts.example.test", "chart": "web", "targetRevision": "1.0.0"}
GIT = {"repoURL": "https://git.example.test/config.git"}
TEXT = (CASES / "sources.yaml").read_text()


@pytest.fixture(scope="module")
def previewed(tmp_path_factory):
    """Checks and renders one case's tool, as a preview does."""
    folder = tmp_path_factory.mktemp("cases")
    with new_user(folder), serve() as server, Renderer() as renderer:
        publish(folder / "charts", chart("web"), chart("database"))
        server.add_repository(folder / "charts")
        git = GitRepository(folder / "config.git")
        git.commit({"web/prod.yaml": "a: 1", **under("charts/web", chart())})

        def preview(tool):
            placed = yaml.safe_load(yaml.safe_dump(tool).replace("CHARTS", server.url).replace("GIT", git.url))
            return renderer.render(parse(ToolSettings, placed, "tools.shop").sources, Target("a", "b"), "tools.shop")

        yield preview


@pytest.mark.parametrize("case", yaml.safe_load(TEXT), ids=lambda case: case["name"])
def test_case(previewed, case):
    if case.get("accept"):
        assert len(previewed(case["tool"]).objects) == 1
    else:
        with pytest.raises(PlaygroundError, match=r"^tools\.shop\.source") as refusal:
            previewed(case["tool"])
        assert case["refuse"] in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([CHART | {"path": "web"}], r"\[0\].path: give chart .* or path"),
        ([CHART | {"targetRevision": None}], r"\[0\].targetRevision: is required"),
        ([CHART | {"targetRevision": 1.10}], r"\[0\].targetRevision: .*in quotes"),
        ([CHART | {"chart": "--help"}], r"\[0\].chart: .* not the name of a chart"),
        ([CHART | {"kustomize": {"namePrefix": "a"}}], r"\[0\].kustomize: does not apply"),
        ([CHART | {"helm": {"valueFiles": ["https://a:b@example.test/c"]}}], r".*valueFiles.0.: .* holds credentials"),
        ([GIT], r"\[0\]: needs chart, path or ref"),
        ([GIT | {"path": "a/../.."}], r"\[0\].path: must be a folder inside"),
        ([GIT | {"path": "/a"}], r"\[0\].path: must be a folder inside"),
        ([GIT | {"path": ".", "targetRevision": "--all"}], r"\[0\].targetRevision: is not"),
        ([GIT | {"path": ".", "helm": {}, "directory": {}}], r"\[0\].directory: a source is rendered in one way"),
        ([GIT | {"ref": "a"}], r": no source renders"),
        ([CHART, GIT | {"ref": "$a"}], r"\[1\].ref: use only"),
        ([CHART, GIT | {"ref": "a"}, GIT | {"ref": "a"}], r"\[2\].ref: another source"),
        ([CHART, GIT | {"ref": "a", "helm": {"valueFiles": ["b"]}}], r"\[1\].helm: this source only lends"),
        ([GIT | {"path": ".", "ref": "a", "helm": {"valueFiles": ["$a/b"]}}], r".*only among two or more"),
        ([CHART | {"helm": {"fileParameters": [{"name": "a", "path": "$b/c"}]}}], r".*fileParameters.0..path: no s"),
        ([CHART | {"helm": {"valueFiles": ["$ARGOCD_APP_NAME.yaml"]}}, GIT | {"ref": "a"}], r".*put \./ before"),
    ],
)
def test_a_mistake_is_refused_with_its_key(given, message):
    with pytest.raises(PlaygroundError, match=rf"^tools\.shop\.sources{message}"):
        sources(*given)


def test_a_manifest_is_in_argo_cds_form():
    given = CHART | {"helm": {"valueFiles": ["a.yaml"], "parameters": [{"name": "a", "value": "1"}], "skipCrds": True}}
    plugin = GIT | {"path": ".", "plugin": {"env": [{"name": "A", "value": ""}]}}

    assert [source.manifest() for source in sources(given, plugin)] == [given, plugin]
    assert sources(GIT | {"path": ".", "directory": {"recurse": False}})[0].manifest() == GIT | {"path": "."}
    assert Source.of_chart("oci://example.test/charts/", "web", "1.0.0").manifest() == {
        "repoURL": "example.test/charts",
        "chart": "web",
        "targetRevision": "1.0.0",
    }


def test_a_range_holds_the_versions_that_it_holds_for_helm(tmp_path):
    published = ["0.0.3", "0.0.4", "0.2.3", "0.2.9", "0.3.0", "1.0.0", "1.2.0", "1.2.9", "1.10.0", "v2.0.0"]
    published += ["2.1.0-rc.2", "2.1.0-rc.10"]
    operators = ["", "=", "!=", ">", "<", ">=", "<=", "~", "^"]
    bounds = ["0", "0.0", "0.0.3", "0.2.3", "1", "1.x", "1.2", "1.2.x", "v1.2.0", "2.1.0-rc.2"]
    ranges = [operator + bound for operator in operators for bound in bounds]
    ranges += ["*", ">1.2 <2", ">= 1, != 2.0.0", "0.2 - 1.2", "0.2.x || 1.0.x", ">=1.0.0-0 <3.0.0"]
    pairs = [(wanted, version) for wanted in ranges for version in published]
    template = "".join(
        f'"{wanted} {version}": {{{{ semverCompare "{wanted}" "{version}" }}}}\n' for wanted, version in pairs
    )
    with new_user(tmp_path):
        output = run("helm", "template", write(tmp_path, chart(files={"templates/echo.yaml": template})))

    ours = {f"{wanted} {version}": versions.newest(wanted, [version]) is not None for wanted, version in pairs}
    assert ours == yaml.safe_load(output)
    assert [versions.newest(wanted, published) for wanted in ("1.x", ">2.0.0-0", "main")] == [
        "1.10.0",
        "2.1.0-rc.10",
        None,
    ]
