"""A JSON Schema of stack files, for editors: `python -m pulumi_playground.schema > stack.schema.json`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from pulumi_playground.config import Settings
from pulumi_playground.settings.base import Model
from pulumi_playground.settings.stack_file import PREFIX
from pulumi_playground.settings.tools import ToolSettings

_SWITCH = {"type": ["boolean", "null"]}


class _Documented(GenerateJsonSchema):
    """Describes each key by the docstring under its field. Pydantic can, but would read the source on every import."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found = super().model_schema(schema)
        for name, text in _docstrings(schema["cls"]):
            if field := schema["cls"].model_fields.get(name):
                found["properties"][field.alias]["description"] = text
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    for each in reversed(model.__mro__[: model.__mro__.index(Model)]):
        for field, below in pairwise(ast.parse(inspect.getsource(each)).body[0].body):  # type: ignore[attr-defined]
            match field, below:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, inspect.cleandoc(text)


def stack_schema() -> dict[str, Any]:
    options = {name: model for name, (_, model) in Settings.catalog.items()}
    models: list[type[BaseModel]] = [Settings, ToolSettings, *options.values()]
    refs, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_Documented)
    keys = schema["$defs"].pop(Settings.__name__)["properties"]
    keys["argocd"]["anyOf"].append({"type": "boolean"})
    keys["tools"] = {
        "description": keys["tools"]["description"],
        "type": ["object", "null"],
        "properties": {name: {"anyOf": [refs[model, "validation"], _SWITCH]} for name, model in options.items()},
        "additionalProperties": {"anyOf": [refs[ToolSettings, "validation"], _SWITCH]},
    }
    config = {
        "type": "object",
        "properties": {PREFIX + key: value for key, value in keys.items()},
        "patternProperties": {f"^(?!{PREFIX})": {}},
        "additionalProperties": False,
    }
    return {"$schema": GenerateJsonSchema.schema_dialect, "type": "object", "properties": {"config": config}, **schema}


if __name__ == "__main__":
    print(json.dumps(stack_schema(), indent=1))
