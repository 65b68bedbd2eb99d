"""A plug-in for LiteLLM's proxy, which asks a sepnet router where each chat completion goes.

    litellm_settings:
      callbacks: sepnet.litellm.router

It imports only what the proxy has, so `pip install --no-deps sepnet` is enough beside one.
"""

import asyncio
import logging
import sys
from typing import Any

import httpx
from litellm.integrations.custom_logger import CustomLogger
from pydantic import PositiveFloat, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from ._messages import text_of_messages

__all__ = ["Router", "RouterSettings", "router"]

_POLICY = "sepnet_policy"
_HEADERS = "sepnet_headers"
_CHATS = "completion", "acompletion"
_logger = logging.getLogger("sepnet")


class RouterSettings(BaseSettings):
    """Each is read from a variable, such as `SEPNET_ROUTER_FALLBACK`."""

    model_config = SettingsConfigDict(env_prefix="SEPNET_ROUTER_")

    fallback: str
    """The model that answers when sepnet does not."""
    url: str = "http://localhost:8000"
    """The server, or one of its models as `…/models/NAME`."""
    key: SecretStr | None = None
    alias: str = "auto"
    """The `model` that a caller asks for to be routed."""
    input: str = "prompt"
    """The router's text column."""
    timeout_ms: PositiveFloat = 250


class Router(CustomLogger):  # type: ignore[misc]
    """Replaces the alias with the option that sepnet chooses, and says which in the headers."""

    def __init__(self, settings: RouterSettings) -> None:
        super().__init__()
        self._settings = settings
        key = settings.key and settings.key.get_secret_value()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx.AsyncClient(base_url=settings.url, headers=headers, timeout=None)

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: object, data: dict[str, Any], call_type: str
    ) -> dict[str, Any]:
        settings = self._settings
        (data.get("metadata") or {}).pop(_HEADERS, None)  # which are not a caller's to set
        if data.get("model") != settings.alias or call_type not in _CHATS:
            return data
        # A caller can write only the last of these, so cannot leave the policy of its key or team.
        metadata = data.setdefault("metadata", {})
        places = user_api_key_dict.metadata, user_api_key_dict.team_metadata, metadata
        policy = next((each[_POLICY] for each in places if each and each.get(_POLICY)), None)
        try:
            async with asyncio.timeout(settings.timeout_ms / 1e3):
                model, header = await self._ask(data, policy), "x-sepnet-option"
        except Exception as fault:  # whatever went wrong, the caller is to get an answer
            cause = str(fault) or type(fault).__name__
            _logger.warning("sepnet chose no model, so %s answers: %s", settings.fallback, cause)
            model, header = settings.fallback, "x-sepnet-fallback"
        metadata[_HEADERS] = {header: model}
        data["model"] = model
        return data

    async def async_post_call_response_headers_hook(
        self, data: dict[str, Any], *_: object, **__: object
    ) -> dict[str, str] | None:
        headers: dict[str, str] | None = (data.get("metadata") or {}).get(_HEADERS)
        return headers

    async def _ask(self, data: dict[str, Any], policy: str | None) -> str:
        record = {self._settings.input: text_of_messages(data["messages"])}
        answer = await self._client.post(
            "/predict",
            params={"policy": policy} if policy else None,
            json={"inputs": [record], "ids": [data["litellm_call_id"]]},
        )
        if answer.is_error:
            raise httpx.HTTPError(f"{answer.status_code} {answer.text}")
        option: str = answer.json()["predictions"][0]["option"]["label"]
        # The proxy loads after this module, and LiteLLM alone cannot import it.
        llm_router = getattr(sys.modules.get("litellm.proxy.proxy_server"), "llm_router", None)
        if llm_router and not llm_router.get_model_list(model_name=option):
            raise LookupError(f"the proxy has no model {option!r}")
        return option


router = Router(RouterSettings())  # type: ignore[call-arg]
