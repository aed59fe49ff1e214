"""Keeps the secrets that a user wrote into commands out of the frozen config.

The config goes into the ledger, the report, the brief and a pushed record. So `TOKEN=abc make bench` is frozen as
`TOKEN=REFEREE_SECRET_TOKEN_1_ make bench`, and the value is put back at the moment that the command starts.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.system import secrets
from referee.core.system.home import home
from referee.core.system.secrets import PLACEHOLDER_PREFIX

_PLACEHOLDER = re.compile(rf"{PLACEHOLDER_PREFIX}(?P<name>\w+?)_\d+_")
_COMMAND_KEYS = (
    *("setup", "checks", "same_output", "profile", "on_finish", "metric.command", "metric.held_out"),
    *("service.start", "service.ready", "same_behaviour.record", "same_behaviour.command"),
    *("proposer.command", "challenger.command"),
)
_values: dict[str, str] = {}
"""The value of each placeholder that this process made."""


class _Concealer:
    """Gives each distinct secret of one config a placeholder. The same config always gets the same ones."""

    def __init__(self, taken: str) -> None:
        self._taken = taken
        self._placeholders: dict[str, str] = {}

    def conceal(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.conceal(item) for item in value]
        if isinstance(value, dict):
            return {key: self.conceal(item) for key, item in value.items()}
        return self._conceal_command(value) if isinstance(value, str) else value

    def _conceal_command(self, command: str) -> str:
        if secrets.holds_model_key(command):
            return command  # a series refuses it: candidate code must not get the proposer's key
        while literal := next(secrets.literals(command), None):
            name, start, end = literal
            command = command[:start] + self._placeholder(name, command[start:end]) + command[end:]
        others = secrets.distinctive() | dict.fromkeys(secrets.key_shapes(command), "KEY")
        for value, name in others.items():
            if value in command:
                command = command.replace(value, self._placeholder(name, value))
        return command

    def _placeholder(self, name: str, value: str) -> str:
        if value not in self._placeholders:
            number = 1
            while (placeholder := f"{PLACEHOLDER_PREFIX}{name}_{number}_") in self._taken:
                number += 1
            self._taken += placeholder
            self._placeholders[value] = placeholder
            _values[placeholder] = value
            secrets.remember(name, value)
        return self._placeholders[value]


def conceal(config: Config) -> Config:
    """Gives the config with a placeholder for each secret in its commands."""
    concealer = _Concealer(taken=config.model_dump_json())
    for key in _COMMAND_KEYS:
        section_name, _, field = key.rpartition(".")
        section: Any = getattr(config, section_name, None) if section_name else config
        if commands := getattr(section, field, None):
            section = section.model_copy(update={field: concealer.conceal(commands)})
            config = config.model_copy(update={section_name: section}) if section_name else section
    return config.model_copy(update={"goal": secrets.redact(config.goal)})


def conceal_flags(overrides: dict[str, Any], concealed: Config) -> dict[str, Any]:
    """Gives the flags with the placeholders that their secrets have in the concealed config."""
    placeholders = [match[0] for match in _PLACEHOLDER.finditer(concealed.model_dump_json())]
    pairs = sorted(((_values[name], name) for name in placeholders if name in _values), key=lambda pair: -len(pair[0]))

    def without_secrets(value: Any) -> Any:
        if isinstance(value, list):
            return [without_secrets(item) for item in value]
        for secret, placeholder in pairs if isinstance(value, str) else ():
            value = value.replace(secret, placeholder)
        return value

    flags = {key: without_secrets(value) if key in _COMMAND_KEYS else value for key, value in overrides.items()}
    if "goal" in flags:
        flags["goal"] = concealed.goal
    return flags


def file_of(series: str) -> Path:
    """The file with a series' secrets. It is outside the series' folder, which people copy and share."""
    return home() / "secrets" / f"{series}.json"


def save(series: str, concealed: Config) -> None:
    """Stores, for the user's eyes alone, the values that a resume could not find in the environment."""
    values = {
        match[0]: _values[match[0]]
        for match in _PLACEHOLDER.finditer(concealed.model_dump_json())
        if match[0] in _values and os.environ.get(match["name"]) != _values[match[0]]
    }
    if values:
        file = file_of(series)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        (file.parent / ".gitignore").write_text("*\n")
        file.touch(mode=0o600)
        file.write_text(json.dumps(values))


def reveal(command: str, series: str) -> str:
    """Puts the secrets back into a command. Another machine takes them from its own environment."""

    def value_of(match: re.Match[str]) -> str:
        placeholder, name, file = match[0], match["name"], file_of(series)
        stored = json.loads(file.read_text()) if file.exists() else {}
        value = os.environ.get(placeholder) or stored.get(placeholder) or _values.get(placeholder) or os.getenv(name)
        if not value:
            raise SetupError(
                f"A command of this series needs the secret {name}, which its record does not hold. "
                f"Set the environment variable {name} on this machine."
            )
        secrets.remember(name, value)
        return value

    return _PLACEHOLDER.sub(value_of, command)
