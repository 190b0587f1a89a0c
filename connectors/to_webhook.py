"""A CloudEvent posted to a URL, signed as Standard Webhooks specifies."""

import base64
import hmac
import time

from socioscope.connectors.destination import Destination, Message
from socioscope.connectors.posting import Endpoint
from socioscope.models.errors import UserError

_SHORTEST_KEY = 16


class Webhook(Destination):
    def __init__(self, url: str, secrets: str = "", token: str | None = None) -> None:
        """Each of the space-separated secrets signs, so that a receiver can move to a new one."""
        self._keys = [_key(secret) for secret in secrets.split()]
        self._endpoint = Endpoint(url, token)

    def send(self, message: Message) -> None:
        body, now = message.cloud_event(), str(int(time.time()))
        headers = {
            "Content-Type": "application/cloudevents+json",
            "webhook-id": message.id,
            "webhook-timestamp": now,
        }
        if self._keys:
            signed = f"{message.id}.{now}.".encode() + body
            digests = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in self._keys)
            headers["webhook-signature"] = " ".join(f"v1,{digest}" for digest in digests)
        self._endpoint.post(body, headers)

    def close(self) -> None:
        self._endpoint.close()


def _key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise UserError(
            f"the secret should be whsec_ and at least {_SHORTEST_KEY} bytes in base64. "
            "This makes one: echo whsec_$(openssl rand -base64 32)"
        )
    return key
