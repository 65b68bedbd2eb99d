"""API keys, sent as bearer tokens."""

import hashlib
import hmac


class Keys:
    def __init__(self, listed: str) -> None:
        """`listed` has them between commas. With none, every request is let in."""
        self._digests = [_digest(key.encode()) for key in listed.split(",") if key.strip()]

    def admit(self, authorization: bytes) -> bool:
        if not self._digests:
            return True
        scheme, _, token = authorization.partition(b" ")
        # Digests have one length, and all are compared, so the time taken reveals nothing.
        offered = _digest(token)
        matches = [hmac.compare_digest(offered, digest) for digest in self._digests]
        return scheme.lower() == b"bearer" and any(matches)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key.strip()).digest()
