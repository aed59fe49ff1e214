"""Recognises secrets, and takes them out of text that is stored or shown.

It imports nothing from Referee, so every package may use it.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, unquote

PLACEHOLDER_PREFIX = "REFEREE_SECRET_"
"""Starts the text that stands for a secret in a stored command. See `secret_store`."""

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|ACCESSKEY|PRIVATEKEY|CREDENTIAL)S?(_|\d|$)"
    r"|(^|_)(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|COOKIE|JWT|BEARER|WEBHOOK)(_|\d|$)"
    r"|_(PWD|PW|CUSTOM_HEADERS|CONNECTION_STRING)$"
)
_NAMES_SOMETHING_ELSE = re.compile(
    r"_(FILE|PATH|DIR|NAME|USER|USERNAME|HOST|SOCK|TYPE|MODE|METHOD|BACKEND|MS|LIMIT)$|(?<!WEBHOOK)_(URL|URI|ENDPOINT)$"
    r"|^GIT_CONFIG_KEY_|(^|_)(CACHE|SORT|PRIMARY|PUBLIC|PARTITION|PROJECT)_KEY$"
)
_DUMMY_VALUE = re.compile(
    r"(?i)false|disabled?|enabled?|default|required|password|postgres|secret|changeme|example|testing|not-needed"
    r"|ollama|[\d.]{1,7}"
)
_FILE_PATH = re.compile(r"(\.{1,2}|~)/.*|[\w./-]*/[\w.-]+\.[a-z]{1,4}")
_URL_PASSWORD = re.compile(r"""(?<=://)[^\s/:@'"]{0,200}:(?!\d+/)(?P<value>[^\s/'"]{1,500})@(?=[\w\[$])""")
_URL_TOKEN = re.compile(r"https?://(?P<value>[\w-]{20,500})(?::[^\s/@]{0,200})?@")
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?P<name>--[\w-]{1,80}(?=[= ])|[A-Za-z_]\w{0,80}(?==))[= ]"""
    r"""(?:'(?P<quoted>[^'\n]+)'|"(?P<double>[^"\n]+)"|(?P<bare>[^\s;&|()<>'"]+))"""
)
_HEADER = re.compile(
    r"(?i)\b(?:authorization|x-api-key|private-token): ?(?:bearer |basic |token )?(?P<value>[\w.+/=~-]{8,})"
)
# A program may hold a key from its own settings, which Referee can know only by its shape.
_MODEL_KEY_SHAPES = r"sk-(?=[\w-]{0,200}\d)[\w-]{32,}|AIza[\w-]{35}|gsk_\w{40,}|xai-\w{40,}"
_TOKEN_SHAPES = r"gh[pousr]_\w{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{34,}|xox[abps]-[\w-]{20,}"
_KEY_SHAPE = re.compile(rf"(?<![\w-])(?:{_MODEL_KEY_SHAPES}|{_TOKEN_SHAPES})", re.ASCII)
_MODEL_KEY_NAME = re.compile(r"API_?KEY|AUTH_?TOKEN|ACCESS_?(KEY|TOKEN)|AUTH_STRING|BEARER_TOKEN|_CUSTOM_HEADERS")
_MODEL_PROVIDERS = (
    *("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_", "AIDER_", "AWS_BEARER_", "AZURE_"),
    *("OPENROUTER_", "DEEPSEEK_", "GROQ_", "MISTRAL_", "XAI_", "OLLAMA_", "LM_STUDIO_", "LITELLM_", "COHERE_"),
    *("TOGETHER", "FIREWORKS_", "CEREBRAS_", "MOONSHOT_", "DASHSCOPE_"),
)
SHORTEST_SECRET = 6
"""A shorter value cannot be told from ordinary text."""
SHORTEST_FRAGMENT = 12
"""A piece of a token is redacted from this length on, since messages cut long values short."""

_remembered: dict[str, str] = {}


@lru_cache(maxsize=4096)
def is_secret(name: str, value: str) -> bool:
    """Whether a variable looks like a token, a key or a password, or holds a URL with a password."""
    if PLACEHOLDER_PREFIX in value:
        return False
    return _has_secret_name(name, value.strip()) or bool(_KEY_SHAPE.search(value)) or any(_url_secrets(value))


def _has_secret_name(name: str, value: str) -> bool:
    name = name.upper().strip("-").replace("-", "_")
    if not _SECRET_NAME.search(name) or _NAMES_SOMETHING_ELSE.search(name) or len(value) < SHORTEST_SECRET:
        return False
    is_path = bool(_FILE_PATH.fullmatch(value)) or (value.startswith("/") and os.path.exists(value))
    return not is_path and not _DUMMY_VALUE.fullmatch(value)


def is_model_key(name: str) -> bool:
    """Whether the variable holds a model provider's key, which candidate code does not get."""
    return name.startswith(_MODEL_PROVIDERS) and bool(_MODEL_KEY_NAME.search(name))


def holds_model_key(text: str) -> bool:
    """Whether the text holds a model provider's key, by its shape or as a value in the environment."""
    values = (value for value, name in distinctive().items() if is_model_key(name))
    return any(value in text for value in values) or bool(re.search(rf"(?<![\w-])(?:{_MODEL_KEY_SHAPES})", text))


def is_distinctive(value: str) -> bool:
    """Whether the value is unlikely to stand in a command or a source file by chance, as a project's name could."""
    has_digit = any(character.isdigit() for character in value)
    return len(value) >= 20 or (len(value) >= 12 and has_digit)


def remember(name: str, value: str) -> None:
    """Has this process redact a secret that is not in its environment."""
    if len(value) >= SHORTEST_SECRET:
        _remembered[value] = name


def known() -> dict[str, str]:
    """Maps each secret that this process knows to its name. The longest come first, since one may hold another."""
    names = dict(_remembered)
    for name, value in os.environ.items():
        names.update(dict.fromkeys(_secrets_in_variable(name, value), name))
    return dict(sorted(names.items(), key=lambda item: -len(item[0])))


@lru_cache(maxsize=4096)
def _secrets_in_variable(name: str, value: str) -> tuple[str, ...]:
    """It is cached, since every line of a brief or a report is redacted."""
    if not is_secret(name, value):
        return ()
    secrets = [value.strip()] if _has_secret_name(name, value.strip()) else []
    for match in _url_secrets(value):
        if len(match["value"]) >= SHORTEST_SECRET:
            secrets += [match["value"], unquote(match["value"])]
    return tuple(secrets)


def distinctive() -> dict[str, str]:
    """The known secrets that are safe to look for in source code and in commands."""
    return {value: name for value, name in known().items() if is_distinctive(value)}


def holds_secret(text: str) -> bool:
    """Whether the text holds a distinctive secret of this process, or something with the shape of a key."""
    return any(value in text for value in distinctive()) or bool(_KEY_SHAPE.search(text))


def literals(text: str) -> Iterator[tuple[str, int, int]]:
    """Finds the secrets that the text itself marks as such, and gives the name, start and end of each.

    They are assignments (`TOKEN=...`), options (`--password ...`), HTTP headers and the passwords of URLs.
    """
    for match in _url_secrets(text):
        yield "URL_PASSWORD", *match.span("value")
    for match in _HEADER.finditer(text):
        if is_distinctive(match["value"]) and PLACEHOLDER_PREFIX not in match["value"]:
            yield "AUTHORIZATION", *match.span("value")
    position = 0
    while assignment := _ASSIGNMENT.search(text, position):
        position = assignment.end("name")  # the value may be a quoted command, with assignments of its own
        group = assignment.lastgroup or "bare"
        name, value = assignment["name"], assignment[group]
        is_expansion = group != "quoted" and bool(re.search(r"[$`]", value))
        if is_expansion or PLACEHOLDER_PREFIX in value or value.startswith(("[", "-")):
            continue
        # In lower case it may be code, such as `key=operator.itemgetter`, so the value must look random too.
        looks_random = is_distinctive(value) and bool(re.fullmatch(r"(?=.*\d)[\w+/=.-]+", value))
        if _has_secret_name(name, value) and (name.isupper() or looks_random or name == "--password"):
            yield name.upper().strip("-").replace("-", "_"), *assignment.span(group)


def _url_secrets(text: str) -> Iterator[re.Match[str]]:
    if "://" not in text:
        return
    for pattern in (_URL_PASSWORD, _URL_TOKEN):
        for match in pattern.finditer(text):
            value = match["value"]
            is_template = value.startswith(("$", "{", "%s", "%(", "[", "<", PLACEHOLDER_PREFIX))
            if not is_template and not _DUMMY_VALUE.fullmatch(value):
                yield match


def key_shapes(text: str) -> list[str]:
    """The parts of the text that have the shape of a well-known provider's key."""
    return _KEY_SHAPE.findall(text)


def redact(text: str) -> str:
    """Replaces every secret in the text by its name in brackets."""
    if len(text) < SHORTEST_SECRET:
        return text
    secrets = known()
    for value, name in secrets.items():
        for spelling in (value, json.dumps(value)[1:-1], ascii(value)[1:-1], quote(value, "", errors="replace")):
            text = text.replace(spelling, f"[{name}]")
    for value, name in secrets.items():
        for token in _random_tokens(value):
            text = _without_fragments(text, token, f"[{name}]")
    text = _KEY_SHAPE.sub("[key]", text)
    redacted_from = len(text)
    for name, start, end in sorted(literals(text), key=lambda literal: -literal[1]):
        if end <= redacted_from:
            text = f"{text[:start]}[{name}]{text[end:]}"
            redacted_from = start
    return text


def _random_tokens(value: str) -> list[str]:
    """The parts of a secret that are secret by themselves, unlike the field names of a JSON credential."""
    return [word for word in re.findall(r"[\w+/=-]{16,}", value) if re.search(r"\d", word)]


def _without_fragments(text: str, token: str, replacement: str) -> str:
    half = SHORTEST_FRAGMENT // 2
    # Any fragment that is long enough holds one of these aligned pieces, and most texts hold none.
    if not any(token[start : start + half] in text for start in range(0, len(token) - half + 1, half)):
        return text
    for start in range(len(token) - SHORTEST_FRAGMENT + 1):
        fragment = token[start : start + SHORTEST_FRAGMENT]
        while fragment in text and fragment not in replacement:
            at = text.index(fragment)
            length = SHORTEST_FRAGMENT
            while start + length < len(token) and text.startswith(token[start : start + length + 1], at):
                length += 1
            text = text[:at] + replacement + text[at + length :]
    return text
