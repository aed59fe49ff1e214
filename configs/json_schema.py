"""The JSON Schema for editors. Renew it with `python -m referee.configs.json_schema > configs/referee.schema.json`."""

import json
from typing import Any

from referee.configs.schema import SHORT_FORMS, Config
from referee.configs.units import format_duration

Schema = dict[str, Any]
_NULL = {"type": "null"}


def generate() -> Schema:
    """Return pydantic's schema of `Config`, widened to everything that the loader accepts."""
    schema = Config.model_json_schema()
    sections = {name.lower().removesuffix("config"): section for name, section in schema["$defs"].items()}
    for section in sections.values():
        _rewrite_properties(section, short_forms={})
    short_forms = {name: sections[name]["properties"][key]["anyOf"] for name, key in SHORT_FORMS.items()}
    _rewrite_properties(schema, short_forms)
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema | {"title": "referee.yaml"}


def _rewrite_properties(section: Schema, short_forms: dict[str, list[Schema]]) -> None:
    """Give every key the same shape: a description, a default, and the list of forms that its value may take."""
    required = section.get("required", ())
    for name, field in section["properties"].items():
        annotations = {key: field.pop(key) for key in ("description", "default") if key in field}
        field.pop("title", None)

        forms = field.get("anyOf") or [field]
        if name in short_forms:
            forms = [form for form in forms + short_forms[name] if form.get("type") not in ("object", "null")]
        if name not in required and _NULL not in forms:
            forms.append(_NULL)  # a key with nothing after it counts as absent

        default = annotations.get("default")
        if default is None or isinstance(default, dict):
            annotations.pop("default", None)
        elif isinstance(default, float) and {"type": "number"} not in forms:
            annotations["default"] = format_duration(default)
        section["properties"][name] = annotations | {"anyOf": forms}


if __name__ == "__main__":
    print(json.dumps(generate(), indent=2))
