"""Keeps API keys out of what Referee stores, and out of the environment of candidate code."""

import os
import re

_SECRET_NAME = re.compile(r"API_?KEY|AUTH_?TOKEN|ACCESS_?(KEY|TOKEN)|AUTH_STRING|BEARER_TOKEN|_CUSTOM_HEADERS")
_ABOUT_A_SECRET = ("_FILE", "_PATH", "_URL", "_NAME", "_MS")
_PROVIDERS = (
    *("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_", "AIDER_", "AWS_BEARER_", "AZURE_"),
    *("OPENROUTER_", "DEEPSEEK_", "GROQ_", "MISTRAL_", "XAI_", "OLLAMA_", "LM_STUDIO_", "LITELLM_", "COHERE_"),
    *("TOGETHER", "FIREWORKS_", "CEREBRAS_", "MOONSHOT_", "DASHSCOPE_"),
)
# An agent may hold a key from its own settings, which Referee can know only by its shape.
_SHAPE = re.compile(r"(?<![\w-])(?:sk-(?=[\w-]{0,200}\d)[\w-]{32,}|AIza[\w-]{35}|gsk_\w{40,}|xai-\w{40,})", re.ASCII)
_SHORTEST_KEY = 12
"""Shorter values are placeholders for a local server, such as `not-needed`."""


def is_model_key(name: str) -> bool:
    return name.startswith(_PROVIDERS) and bool(_SECRET_NAME.search(name))


def known(shortest: int = _SHORTEST_KEY) -> dict[str, str]:
    """The name of each key in the environment, by its value. Longest first, since one may hold another."""
    names = (name for name in os.environ if _SECRET_NAME.search(name) and not name.endswith(_ABOUT_A_SECRET))
    found = {value: name for name in names if len(value := os.environ[name].strip()) >= shortest}
    return dict(sorted(found.items(), key=lambda item: -len(item[0])))


def holds_key(text: str) -> bool:
    return any(value in text for value in known()) or bool(_SHAPE.search(text))


def redact(text: str) -> str:
    for value, name in known(shortest=8).items():
        text = text.replace(value, f"[{name}]")
    return _SHAPE.sub("[key]", text)
