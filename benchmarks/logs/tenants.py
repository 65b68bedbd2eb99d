"""The proxy's keys, without the database that LiteLLM would keep them in."""

from litellm.proxy._types import UserAPIKeyAuth

_TENANTS = {
    "sk-anyone": {},
    "sk-free": {"metadata": {"sepnet_policy": "thrifty"}},
    "sk-paying": {"team_metadata": {"sepnet_policy": "best"}},
}


async def authorise(request: object, api_key: str) -> UserAPIKeyAuth:
    return UserAPIKeyAuth(api_key=api_key, **_TENANTS[api_key])
