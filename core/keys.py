"""Keeps API keys out of what Referee stores, and out of the environment of candidate code."""

import os
import re

_SECRET_NAME = re.compile(r"API_?KEY|AUTH_?TOKEN|OAUTH_TOKEN|ACCESS_?(KEY|TOKEN)|AUTH_STRING|BEARER_TOKEN")
_PROVIDERS = (
    *("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_", "AIDER_"),
    *("AZURE_", "OPENROUTER_", "DEEPSEEK_", "GROQ_", "MISTRAL_", "XAI_", "OLLAMA_"),
)


def is_model_key(name: str) -> bool:
    return name.startswith(_PROVIDERS) and bool(_SECRET_NAME.search(name))


def redact(text: str) -> str:
    for name in filter(_SECRET_NAME.search, os.environ):
        if len(value := os.environ[name]) >= 8:
            text = text.replace(value, f"[{name}]")
    return text
