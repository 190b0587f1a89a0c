"""The `[[subscribers]]` of the configuration: what each wants to hear, and where."""

import os
import re
from collections import Counter
from hashlib import blake2s
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, StringConstraints, model_validator

from socioscope.connectors.access import KafkaSettings, Token
from socioscope.models.alerts import Kind, Severity
from socioscope.models.errors import UserError
from socioscope.models.section import Duration, Name, Section, Words

if TYPE_CHECKING:
    from socioscope.connectors.destination import Destination

Type = Literal["webhook", "alertmanager", "kafka", "jsonl", "apprise"]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CHAT_HOSTS = r"hooks\.slack\.com|discord(app)?\.com|chat\.googleapis\.com|[\w.-]+\.logic\.azure\.com"
# The first that fits the whole url decides.
_TYPES: tuple[tuple[Type, str], ...] = (
    ("alertmanager", r"alertmanagers?://.+|https?://[^/]+:9093/?|https?://.+/api/v2/alerts/?"),
    ("apprise", rf"https://({_CHAT_HOSTS})[:/].+"),
    ("webhook", r"https?://.+"),
    ("kafka", r"kafka://.+"),
    ("jsonl", r"-|/dev/stdout|file:.+|(?!.*://).+\.(jsonl|ndjson|json|log)"),
    ("apprise", r"\w+://.*"),
)
_ONLY_FOR = {"secret": ("webhook",), "token": ("webhook", "alertmanager"), "labels": ("alertmanager",)}


def _expand(value: Any) -> Any:
    """An unset variable stays as written, since only the commands that send need it."""
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], value).strip()


def _listed(value: Any) -> Any:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else value


class Subscriber(Section):
    url: Annotated[SecretStr, BeforeValidator(_expand)]
    name: Name | None = None
    type: Type | None = None  # where the url does not tell
    secret: Annotated[SecretStr | None, BeforeValidator(_expand)] = None
    token: Annotated[Token | None, BeforeValidator(_expand)] = None
    labels: dict[Annotated[str, StringConstraints(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")], str] = {}
    signals: Words = []
    regions: Words = []
    kinds: Annotated[list[Kind], BeforeValidator(_listed), Field(min_length=1)] = list(get_args(Kind))
    severity: Severity = "info"  # the lowest
    digest: Annotated[Duration, Field(ge=1)] | None = None
    examples: Annotated[int, BeforeValidator(lambda it: 3 if it is True else it), Field(ge=0, le=10)] = 0

    @property
    def destination_type(self) -> Type | None:
        url = self.url.get_secret_value()
        return self.type or next((name for name, form in _TYPES if re.fullmatch(form, url, re.I)), None)

    @property
    def unset_variables(self) -> list[str]:
        secrets = filter(None, (self.url, self.secret, self.token))
        return [name for secret in secrets for name in _VARIABLE.findall(secret.get_secret_value())]

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.unset_variables:
            return self
        if (chosen := self.destination_type) is None:
            raise ValueError(
                "the url should be https://… for a webhook, alertmanager://HOST:PORT, "
                "kafka://HOST:PORT/TOPIC, a .jsonl file, or an Apprise URL such as "
                "mailtos://USER:PASSWORD@HOST?to=READER"
            )
        for key, types in _ONLY_FOR.items():
            if getattr(self, key) and chosen not in types:
                raise ValueError(f"{key} is for the type {' or '.join(types)}, and this one is {chosen}")
        if self.digest and chosen == "alertmanager":
            raise ValueError("Alertmanager takes no digest: it groups alerts itself")
        return self


def _tables(value: Any) -> Any:
    """Take bare URLs, one table, or tables by name as well as an array of tables."""
    if isinstance(value, str):
        value = value.split()
    if isinstance(value, dict):
        by_name = "url" not in value and all(isinstance(table, dict) for table in value.values())
        value = [{"name": name, **table} for name, table in value.items()] if by_name else [value]
    return [{"url": it} if isinstance(it, str) else it for it in value] if isinstance(value, list) else value


def _named(subscribers: list[Subscriber]) -> list[Subscriber]:
    """A subscriber's place in the outbox goes by its name, so a made-up one must not depend on the order."""
    seen, named = Counter[str](), []
    for subscriber in subscribers:
        mark = blake2s(subscriber.url.get_secret_value().encode(), digest_size=2).hexdigest()
        name = subscriber.name or f"{subscriber.destination_type or 'subscriber'}-{mark}"
        seen[name] += 1
        if seen[name] > 1 and subscriber.name:
            raise ValueError(f"two are named {name!r}")
        named.append(subscriber.model_copy(update={"name": name + f"-{seen[name]}" * (seen[name] > 1)}))
    return named


Subscribers = Annotated[list[Subscriber], BeforeValidator(_tables), AfterValidator(_named)]


def open_destination(subscriber: Subscriber, kafka: KafkaSettings) -> "Destination":
    """Each connector is imported only when it is asked for."""
    if unset := subscriber.unset_variables:
        raise UserError(f"the environment variable {unset[0]} is not set")
    url = subscriber.url.get_secret_value()
    token = subscriber.token.get_secret_value() if subscriber.token else None
    match subscriber.destination_type:
        case "webhook":
            from socioscope.connectors.to_webhook import Webhook

            return Webhook(url, subscriber.secret.get_secret_value() if subscriber.secret else "", token)
        case "alertmanager":
            from socioscope.connectors.to_alertmanager import Alertmanager

            return Alertmanager(url, subscriber.labels, token)
        case "kafka":
            from socioscope.connectors.to_kafka import KafkaTopic

            return KafkaTopic(url, kafka)
        case "jsonl":
            from socioscope.connectors.to_lines import JsonLines

            return JsonLines(url)
        case _:
            from socioscope.connectors.to_apprise import AppriseService

            return AppriseService(url)
