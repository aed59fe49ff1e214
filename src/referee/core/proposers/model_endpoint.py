"""The endpoint of the built-in agent's model: its address, its key and its price."""

import ipaddress
import json
import math
import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import distribution
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote, urlsplit

from referee.configs.errors import SetupError
from referee.configs.schema import Config

if TYPE_CHECKING:
    from pydantic_ai.usage import RequestUsage

ApiFlavour = Literal["chat", "responses", "messages"]
_OPENAI = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Provider:
    api: ApiFlavour
    url: str
    prefix: str
    """Its environment variables are PREFIX_API_KEY and PREFIX_BASE_URL."""


PROVIDERS = {
    "openai": Provider("chat", _OPENAI, "OPENAI"),
    "openai-responses": Provider("responses", _OPENAI, "OPENAI"),
    "anthropic": Provider("messages", "https://api.anthropic.com", "ANTHROPIC"),
    "openrouter": Provider("chat", "https://openrouter.ai/api/v1", "OPENROUTER"),
    "ollama": Provider("chat", "http://localhost:11434/v1", "OLLAMA"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    name: str
    url: str
    key: str = field(repr=False)

    @property
    def api(self) -> ApiFlavour:
        """Some of OpenAI's own models take tools only through Responses, which few other servers speak."""
        return "responses" if self.url == _OPENAI else self.provider.api

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def key_variable(self) -> str:
        return f"{self.provider.prefix}_API_KEY"

    def price(self, usage: "RequestUsage") -> float | None:
        """Price a request in dollars, from the list that ships with genai-prices. Nothing is fetched."""
        from genai_prices import calc_price

        with suppress(LookupError, ValueError):
            return float(calc_price(usage, self.name, provider_api_url=self.url).total_price)
        with suppress(LookupError, ValueError):  # The URL may be a proxy in front of the provider's own model.
            return float(calc_price(usage, self.name, provider_id=self.provider.prefix.lower()).total_price)
        return None


def find(config: Config) -> Endpoint:
    """Work the endpoint out from `proposer.model`, `proposer.base_url` and the environment."""
    provider_name, _, name = (part.strip() for part in (config.proposer.model or "").partition(":"))
    provider = PROVIDERS.get(provider_name.lower())
    if not name or not provider:
        raise SetupError(
            f"proposer.model: {config.proposer.model!r} is not provider:name, where the provider is one of "
            f"{', '.join(PROVIDERS)}. For any other OpenAI-compatible server, give openai:NAME and its base_url."
        )
    if provider is PROVIDERS["openrouter"] and "/" not in name:
        raise SetupError(f"proposer.model: OpenRouter's names begin with the maker, as in openrouter:openai/{name}.")
    url = (config.proposer.base_url or os.environ.get(f"{provider.prefix}_BASE_URL") or provider.url).strip()
    url = url.rstrip("/")
    if provider.api == "messages":  # Anthropic's client adds the version itself.
        url = url.removesuffix("/v1")
    key = os.environ.get(f"{provider.prefix}_API_KEY", "").strip()
    endpoint = Endpoint(provider, name, url, key or "none")
    host = host_of(url)
    if not key and not _is_local(host):
        raise SetupError(f"There is no key for {host}. Set {endpoint.key_variable}; to anything, if it needs none.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{endpoint.key_variable} holds a character that no key has. Set it again.")
    return endpoint


def host_of(url: str) -> str:
    """Return the host's name, and refuse a URL that is not a valid HTTP address."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname
    raise SetupError("proposer.base_url is not an address such as http://localhost:8080/v1.")


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def check(config: Config) -> None:
    """Refuse a set-up in which the built-in agent cannot run, or cannot keep to its budget."""
    endpoint = find(config)
    client_library = "anthropic" if endpoint.api == "messages" else "openai"
    if not (find_spec("pydantic_ai") and find_spec(client_library)):
        raise SetupError(
            f"The built-in agent needs the `model` extra. Install it with: pip install {_model_extra_requirement()}"
        )
    if not math.isinf(config.budget.cost):
        from pydantic_ai.usage import RequestUsage

        if endpoint.price(RequestUsage(input_tokens=1)) is None:
            raise SetupError(
                f"The price of {endpoint.name} at {endpoint.host} is unknown, so budget.cost cannot be enforced. "
                "Set budget.tokens instead."
            )


def warnings(config: Config) -> list[str]:
    """Warn about Ollama's context size, which its OpenAI-compatible API can neither report nor change."""
    if not config.proposer.model or find(config).provider is not PROVIDERS["ollama"]:
        return []
    return [
        "Ollama's context is 4k tokens by default on most machines, and it silently drops what does not fit, "
        "which can be the brief. Start it with OLLAMA_CONTEXT_LENGTH=64000; `ollama ps` shows what is in use."
    ]


def _model_extra_requirement() -> str:
    """Name the extra by where Referee was installed from, because `referee` on PyPI is another project."""
    origin = json.loads(distribution("referee").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", "file:PATH/TO/REFEREE"))
    if url.scheme == "file":
        editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
        return editable + shlex.quote(f"{unquote(url.path)}[model]")
    vcs = "git+" if "vcs_info" in origin else ""
    return shlex.quote(f"referee[model] @ {vcs}{url.geturl()}")
