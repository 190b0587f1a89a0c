"""E-mail and chat, through Apprise."""

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode

from socioscope.connectors import wording
from socioscope.connectors.destination import Destination, Failed, Message
from socioscope.models.errors import UserError

_TYPES = {"info": NotifyType.INFO, "warning": NotifyType.WARNING, "critical": NotifyType.FAILURE}


class AppriseService(Destination):
    def __init__(self, url: str) -> None:
        asset = AppriseAsset(app_id="socioscope", app_desc="socioscope", interpret_emojis=False)
        # One service for each subscriber, or a retry would repeat the message to those that took it.
        service = Apprise.instantiate(url, asset=asset)
        if service is None:
            raise UserError(
                "Apprise cannot use the url. E-mail reads "
                "mailtos://USER:PASSWORD@HOST:587?from=SENDER&to=READER; see docs/delivery.md for others"
            )
        if "overflow=" not in url:  # or a chat service would refuse a long digest for ever
            service.overflow_mode = OverflowMode.SPLIT
        self._apprise = Apprise(asset=asset)
        self._apprise.add(service)

    def send(self, message: Message) -> None:
        first = message.notices[0]
        result = self._apprise.notify(
            wording.body(message),
            wording.title(message),
            NotifyType.SUCCESS if first.step == "resolved" else _TYPES[first.incident.severity],
            NotifyFormat.TEXT,
        )
        with result:
            if not result:
                # Apprise's own account of why can quote the URL.
                raise Failed(
                    "the service could not be reached, or did not accept the credentials or the message"
                )
