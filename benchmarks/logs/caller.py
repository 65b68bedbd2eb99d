"""Run in the proxy's environment: `caller.py ADDRESS`, with a JSON list of calls as its input.

Each has a `model` and a `prompt`, and may have a `key`, `stream` and `metadata`.
"""

import json
import sys
import time

from openai import OpenAI

client = OpenAI(base_url=sys.argv[1], api_key="sk-anyone", max_retries=0)
answers = []
for call in json.load(sys.stdin):
    client.api_key = call.pop("key", "sk-anyone")
    messages = [{"role": "user", "content": call.pop("prompt")}]
    start = time.perf_counter()
    raw = client.chat.completions.with_raw_response.create(messages=messages, **call)
    if call.get("stream"):
        parts = [each.choices[0].delta.content for each in raw.parse() if each.choices]
    else:
        parts = [raw.parse().choices[0].message.content]
    answers.append(
        {
            "parts": [*filter(None, parts)],
            "seconds": time.perf_counter() - start,
            "id": raw.headers["x-litellm-call-id"],
            **{name: raw.headers.get(f"x-sepnet-{name}") for name in ("option", "fallback")},
        }
    )
print(json.dumps(answers))
