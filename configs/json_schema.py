"""The JSON Schema for editors. Renew it with `python -m referee.configs.json_schema > configs/referee.schema.json`."""

import json
from typing import Any

from referee.configs.schema import SHORT_FORMS, Config
from referee.configs.units import format_duration


def generate() -> dict[str, Any]:
    schema = Config.model_json_schema()
    sections = schema["$defs"]
    section_names = {name.lower().removesuffix("config"): name for name in sections}
    for section in (*sections.values(), schema):
        required = section.get("required", ())
        for name, field in section["properties"].items():
            notes = {key: field.pop(key) for key in ("description", "default") if key in field}
            field.pop("title", None)
            forms = field.get("anyOf") or [field]
            if section is schema and name in SHORT_FORMS:
                forms += sections[section_names[name]]["properties"][SHORT_FORMS[name]]["anyOf"]
                forms = [form for form in forms if form.get("type") not in ("object", "null")]
            if name not in required and {"type": "null"} not in forms:
                forms.append({"type": "null"})  # a key with nothing after it counts as absent
            if notes.get("default") is None or isinstance(notes["default"], dict):
                notes.pop("default", None)
            elif isinstance(notes["default"], float) and {"type": "number"} not in forms:
                notes["default"] = format_duration(notes["default"])
            section["properties"][name] = notes | {"anyOf": forms}
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema | {"title": "referee.yaml"}


if __name__ == "__main__":
    print(json.dumps(generate(), indent=2))
