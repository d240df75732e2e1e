"""Rendering a chart with `helm template`."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pulumi_playground.clients.helm import helm
from pulumi_playground.clients.process import ClientError, ProgramError
from pulumi_playground.manifests.values import Values
from pulumi_playground.manifests.yaml_text import Object, YamlError, dump, load_objects
from pulumi_playground.rendering import chart_files
from pulumi_playground.rendering.chart_files import Survey, Traits
from pulumi_playground.rendering.dependencies import complete_chart
from pulumi_playground.rendering.helm_inputs import merged_values, options_of, parameter_flags
from pulumi_playground.rendering.records import Rendered, Target
from pulumi_playground.rendering.workspace import Entry

_SEPARATOR = re.compile(r"\n---[ \t\r]*(?=\n)")
_SOURCE_COMMENT = re.compile(r"\A\s*# Source: .*")


def render_chart(entry: Entry, target: Target, *, twice: bool) -> Rendered:
    chart = Chart(entry, target, merged_values(entry, target), parameter_flags(entry, target))
    parsed: dict[str, list[Object]] = {}

    def objects(texts: list[str]) -> list[Object]:
        for text in texts:
            if text not in parsed:
                parsed[text] = _parse(text)
        return [item for text in texts for item in parsed[text]]

    with entry.naming_errors():
        first = objects(chart.documents())
        crd_names = frozenset(
            name for text, items in parsed.items() for name in crd_names_in(items) if chart.is_from_crds(text)
        )
        traits = chart.traits
        again = twice and (traits.varies or traits.reads_helm_version)
        second = objects(chart.documents(other_helm=traits.reads_helm_version)) if again else None
    return Rendered(first, crd_names, second)


def crd_names_in(objects: list[Object]) -> list[str]:
    return [
        (item.get("metadata") or {}).get("name", "") for item in objects if item["kind"] == "CustomResourceDefinition"
    ]


def _parse(text: str) -> list[Object]:
    try:
        return load_objects(text)
    except YamlError as error:
        comment = _SOURCE_COMMENT.match(text)
        template = comment[0].partition(": ")[2] if comment else "the chart"
        raise ClientError(f"in what {template} renders, {error}") from None


class Chart:
    """A chart with its values and parameters, ready to render."""

    def __init__(self, entry: Entry, target: Target, values: Values, parameters: Sequence[str]) -> None:
        self._entry = entry
        self._target = target
        self._values = values
        self._parameters = parameters
        self._folder = complete_chart(entry)
        with entry.naming_errors():
            self._survey: Survey = entry.workspace.once(
                ("survey", self._folder), lambda: chart_files.survey(self._folder)
            )
        self.traits = self._survey.traits | Traits.of("\n".join([*_templates_in(values), *_texts(parameters)]).encode())

    def is_from_crds(self, document: str) -> bool:
        """Helm prints the files of crds/ as they are, but names only the first document of each."""
        return _SOURCE_COMMENT.sub("", document).strip() in self._survey.crds

    def documents(self, *, other_helm: bool = False) -> list[str]:
        """The text of each rendered document."""
        workspace, target = self._entry.workspace, self._target
        chart, values = self._folder, self._values
        if other_helm:
            chart, values = workspace.once(("other helm", chart), self._copy_for_other_helm), _for_other_helm(values)
        with tempfile.TemporaryDirectory(dir=workspace.folder) as private:
            Path(private, "values.yaml").write_bytes(dump(values).encode())
            flags = [*self._flags(), f"--values={Path(private, 'values.yaml')}", *self._parameters]
            if target.kubeconfig and self.traits.looks_up:
                Path(private, "kubeconfig").touch(mode=0o600)
                Path(private, "kubeconfig").write_bytes(target.kubeconfig.encode())
                flags += ["--dry-run=server", f"--kubeconfig={Path(private, 'kubeconfig')}"]
            name = options_of(self._entry).release_name or target.release_name
            try:
                output = helm(["template", *flags, "--", name, chart])
            except ProgramError as error:
                raise ClientError(f"the chart does not render: {error}") from None
        # The line break before a separator belongs to the document: it may end a block of text.
        return [f"{text}\n" for text in _SEPARATOR.split(f"\n{output}".removesuffix("\n"))]

    def _flags(self) -> list[str]:
        options, target = options_of(self._entry), self._target
        flags = [f"--namespace={options.namespace or target.namespace}"]
        if kube_version := options.kube_version or target.kube_version:
            # Argo CD drops a suffix such as -eks-1; a release sees it.
            flags.append(f"--kube-version={kube_version if target.kubeconfig else re.split('[-+]', kube_version)[0]}")
        flags += [f"--api-versions={version}" for version in options.api_versions or target.api_versions]
        switches = {
            "--include-crds": not options.skip_crds,
            "--skip-tests": options.skip_tests,
            "--skip-schema-validation": options.skip_schema_validation,
            "--is-upgrade": target.is_upgrade,
        }
        return flags + [switch for switch, on in switches.items() if on]

    def _copy_for_other_helm(self) -> Path:
        files = {
            name: content
            if "crds/" in name and "templates/" not in name
            else chart_files.with_other_helm_version(content)
            for name, content in chart_files.read_chart(self._folder).items()
        }
        return chart_files.write_files(self._entry.workspace.scratch(), files)


def _templates_in(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _templates_in(item)]
    return [value] if isinstance(value, str) and "{{" in value else []


def _texts(parameters: Sequence[str]) -> list[str]:
    """What the parameters put into the values."""
    files = (re.sub(r"\\(.)", r"\1", flag.split("=", 2)[2]) for flag in parameters if flag.startswith("--set-file="))
    return [*parameters, *(Path(file).read_text(errors="replace") for file in files)]


def _for_other_helm(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_other_helm(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_other_helm(item) for item in value]
    return chart_files.with_other_helm_version(value.encode()).decode() if isinstance(value, str) else value
