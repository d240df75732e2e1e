"""Sources in Git. tests/e2e/test_render_agreement.py compares their options with the real Argo CD."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from pulumi_playground.errors import PlaygroundError
from pulumi_playground.manifests.yaml_text import load_objects
from pulumi_playground.rendering import Renderer, Target
from sandbox.servers import serve_git
from tests.cases.origins import GitRepository, chart, config_map, new_user, publish, run, serve, sources, under

TARGET = Target("shop", "store")
PATH = "tools.shop"
BRACES = {"text": "{{ $labels.instance }} <no value>\n---\n\n", "z": "one\ntwo\n"}
FILES = {
    **under("web", chart()),
    "values/prod.yaml": "image: {tag: prod}\nsize: null",
    "values/broken.yaml": "a: b: c",
    "plain/a.yaml": config_map("a", **BRACES),
    "plain/crd.yaml": "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things}",
    "again/a.yaml": config_map("a", last="wins"),
    "jsonnet/a.jsonnet": "{}",
    "broken/a.yaml": "apiVersion: v1\nkind: A\nmetadata: a: b",
    "overlay/kustomization.yaml": "resources: [a.yaml]",
    "overlay/a.yaml": config_map("a", **BRACES),
    "leaving/kustomization.yaml": "resources: [../../outside]",
}


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    with new_user(folder):
        repository = GitRepository(folder / "shop.git")
        repository.commit(FILES)
        yield repository


@pytest.fixture(scope="module")
def renderer(git):
    with Renderer() as renderer:
        yield renderer


def at(git, *given):
    return sources(*({"repoURL": git.url, **source} for source in given))


def test_every_kind_of_revision_resolves_to_its_commit(git, tmp_path):
    other = GitRepository(tmp_path / "other.git")
    first = other.commit({"a.yaml": config_map("first")})
    other.git("tag", "--annotate", "--message=Release", "v1.2.0")
    other.git("branch", "stable")
    second = other.commit({"a.yaml": config_map("second")})
    wanted = {
        None: second,
        "main": second,
        "stable": first,
        "v1.2.0": first,
        "1.x": first,
        first: first,
        first[:9]: first,
    }
    with Renderer() as renderer:
        for revision, commit in wanted.items():
            given = at(other, {"path": ".", "targetRevision": revision})
            assert renderer.revisions(given, PATH) == (commit,)
            name = renderer.render(given, TARGET, PATH).objects[0]["metadata"]["name"]
            assert name == {first: "first", second: "second"}[commit]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"path": "web", "targetRevision": "mian"}, r"\.targetRevision: .* no branch or tag mian; did you mean main"),
        ({"path": "web", "targetRevision": "a" * 40}, r"\.targetRevision: .* no commit a{40}"),
        ({"path": "absent"}, r"\.path: .* has no folder absent"),
        ({"path": "plain", "helm": {"skipCrds": True}}, r"\.path: .* has no Chart\.yaml"),
        ({"path": "plain", "kustomize": {"namePrefix": "a"}}, r"\.path: .* has no kustomization\.yaml"),
        ({"path": "web", "helm": {"valueFiles": ["absent.yaml"]}}, r"\.helm\.valueFiles\[0\]: .* no file web/absent"),
        ({"path": "web", "helm": {"valueFiles": ["absent-*.yaml"]}}, r"\.helm\.valueFiles\[0\]: .* no file"),
        ({"path": "web", "helm": {"valueFiles": ["/values/broken.yaml"]}}, r".*: values/broken\.yaml: line 1"),
        ({"path": "web", "helm": {"valueFiles": ["../../a.yaml"]}}, r".*leaves the repository"),
        ({"path": "web", "helm": {"fileParameters": [{"name": "a", "path": "b"}]}}, r".*\[0\]\.path: .* no file web/b"),
        ({"path": "broken"}, r": broken/a\.yaml: line 3"),
        ({"path": "leaving"}, r": in the kustomization: the path leaves the repository"),
        ({"path": "overlay", "kustomize": {"components": ["absent"]}}, r"\.kustomize\.components\[0\]: .* no folder"),
        ({"path": "overlay", "kustomize": {"replicas": [{"name": "absent", "count": 1}]}}, r": .* not build: .*absent"),
    ],
)
def test_a_mistake_is_named_with_its_setting(git, renderer, source, message):
    with pytest.raises(PlaygroundError, match=rf"^tools\.shop\.sources\[0\]{message}"):
        renderer.render(at(git, source), TARGET, PATH)


def test_a_link_that_leaves_the_repository_is_refused(renderer, tmp_path):
    (tmp_path / "outside.yaml").write_text(config_map("outside"))
    other = GitRepository(tmp_path / "other.git")
    other.commit({"a.yaml": tmp_path / "outside.yaml"})
    with pytest.raises(PlaygroundError, match=r"link a\.yaml .* leaves the repository"):
        renderer.render(at(other, {"path": "."}), TARGET, PATH)


def test_a_submodule_is_checked_out(renderer, tmp_path):
    commit = GitRepository(tmp_path / "inner.git").commit({"a.yaml": config_map("inner")})
    outer = GitRepository(tmp_path / "outer.git")
    outer.commit({".gitmodules": '[submodule "inner"]\npath = inner\nurl = ../inner.git\n'})
    outer.git("update-index", "--add", "--cacheinfo", f"160000,{commit},inner")
    outer.git("commit", "--message=Add")
    with serve_git(tmp_path, dict(os.environ)) as url:
        rendered = renderer.render(sources({"repoURL": f"{url}/outer.git", "path": "inner"}), TARGET, PATH)
    assert rendered.objects[0]["metadata"]["name"] == "inner"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ({"path": "plain", "plugin": {"name": "sops"}}, "a plugin"),
        ({"path": "web", "helm": {"valueFiles": ["secrets://a.yaml"]}}, "secrets://"),
        ({"path": "web", "helm": {"valueFiles": ["./$ARGOCD_APP_PROJECT_NAME.yaml"]}}, "ARGOCD_APP_PROJECT_NAME"),
        ({"path": "jsonnet"}, "Jsonnet"),
        ({"path": "overlay", "kustomize": {"version": "v4.0.0"}}, "v4.0.0"),
    ],
)
def test_what_only_argo_cd_renders_is_unchecked_and_refused_under_helm(git, renderer, source, reason):
    rendered = renderer.render(at(git, {"path": "again"}, source), TARGET, PATH)

    assert rendered.objects == []
    assert reason in rendered.unchecked
    with pytest.raises(PlaygroundError, match=rf"^tools\.shop\.sources\[0\].*{reason}.*choose an Argo CD owner"):
        renderer.as_release(at(git, source), TARGET, Path(), PATH)


def test_of_an_object_in_two_sources_the_last_wins_and_helm_refuses_both(git, renderer):
    given = at(git, {"path": "plain"}, {"path": "again"})
    rendered = renderer.render(given, TARGET, PATH)

    assert [item["data"] for item in rendered.objects if "data" in item] == [{"last": "wins"}]
    assert rendered.warnings == [
        "tools.shop.sources[1]: ConfigMap a is rendered by tools.shop.sources[0] too; the last one wins"
    ]
    with pytest.raises(PlaygroundError, match="2 sources render"):
        renderer.as_release(given, TARGET, Path(), PATH)


def test_the_catalogs_values_lose_to_files_in_git(git, renderer):
    given = at(git, {"path": "web", "helm": {"valueFiles": ["$config/values/prod.yaml"]}}, {"ref": "config"})
    defaults = {"image": {"tag": "default", "name": "web"}, "size": {"a": 1}, "port": 1}
    final = renderer.with_values(given, release_name="shop", defaults=defaults, overrides={"port": 2}, path=PATH)
    values = json.loads(renderer.render(final, TARGET, PATH).objects[0]["data"]["values"])

    assert values == {"image": {"tag": "prod", "name": "web"}, "size": None, "port": 2}


def test_only_charts_get_a_release_name(git, renderer):
    given = at(git, {"path": "web"}, {"path": "web", "helm": {"releaseName": "own"}}, {"path": "plain"})
    final = renderer.with_values(given, release_name="shop", defaults={}, overrides={}, path=PATH)
    assert [source.manifest().get("helm") for source in final] == [
        {"releaseName": "shop"},
        {"releaseName": "own"},
        None,
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"path": "plain"}], "values: no source is a chart"),
        ([{"path": "web"}, {"path": "web"}], "values: 2 sources are charts"),
        ([{"path": "web", "helm": {"releaseName": "own"}}], r"set tools\.shop\.releaseName to own"),
    ],
)
def test_values_and_the_release_name_need_one_chart(git, renderer, given, message):
    with pytest.raises(PlaygroundError, match=message):
        renderer.with_values(at(git, *given), release_name="shop", defaults={}, overrides={"a": 1}, path=PATH)


@pytest.mark.parametrize("path", ["plain", "overlay"])
def test_manifests_become_a_chart_in_which_braces_stay_text(git, renderer, tmp_path, path):
    given = at(git, {"path": path})
    release = renderer.as_release(given, TARGET, tmp_path, PATH)
    through_helm = load_objects(run("helm", "template", release.chart, "--include-crds"))

    assert through_helm[-1]["data"] == BRACES
    assert through_helm[::-1] == renderer.render(given, TARGET, PATH).objects


def test_a_charts_folder_keeps_its_name_until_its_content_changes(git, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    publish(tmp_path / "charts", chart("remote"), chart("remote", version="1.1.0"))
    other = GitRepository(tmp_path / "other.git")

    def release() -> str:
        with Renderer() as renderer:
            return renderer.as_release(at(other, {"path": "web"}), TARGET, Path("kept"), PATH).chart

    with serve() as server:
        server.add_repository(tmp_path / "charts")
        needs = (
            f"dependencies:\n- {{name: remote, version: 1.x, repository: '{server.url}'}}\n"
            "- {name: local, version: 1.0.0, repository: 'file://../local'}\n"
        )
        other.commit(under("web", chart(more=needs)) | under("local", chart("local")))
        first = release()
        other.commit({"README.md": "Elsewhere"})
        assert release() == first
        other.commit({"web/Chart.lock": needs.replace("1.x", "1.0.0")})
        locked = release()

    assert first.startswith("kept/shop-")
    assert "default 1.1.0" in run("helm", "template", first)
    assert run("helm", "template", locked).count("default 1.0.0") == 3
    assert list(tmp_path.glob("playground-*")) == []
