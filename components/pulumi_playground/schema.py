"""A JSON Schema of stack files, for editors: `python -m pulumi_playground.schema > stack.schema.json`."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from pulumi_playground.config import Settings
from pulumi_playground.settings.stack_file import PREFIX
from pulumi_playground.settings.tools import ToolSettings

_SWITCH = {"type": ["boolean", "null"]}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def stack_schema() -> dict[str, Any]:
    options = {name: model for name, (_, model) in Settings.catalog.items()}
    models: list[type[BaseModel]] = [Settings, ToolSettings, *options.values()]
    refs, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_Untitled)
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
