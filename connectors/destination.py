"""The contract that every destination of alerts keeps. Retrying is the caller's job."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import msgspec

from socioscope.models.alerts import Incident, Step
from socioscope.models.windows import format_time


class Notice(msgspec.Struct):
    """One step of one incident, as one subscriber is to hear it."""

    step: Step
    incident: Incident
    fields: dict[str, Any]  # the incident as JSON
    link: str
    examples: list[str] = []  # strangers' text, as are the incident's words


class Message(msgspec.Struct):
    id: str  # the same at every attempt
    form: Literal["alert", "digest", "test"]
    notices: list[Notice]  # one, except in a digest
    simulated: bool = False

    def cloud_event(self) -> bytes:
        """CloudEvents 1.0 in structured mode, on one line."""
        alerts = [
            notice.fields
            | {"step": notice.step, "link": notice.link, "simulated": self.simulated}
            | ({"examples": notice.examples} if notice.examples else {})
            for notice in self.notices
        ]
        event: dict[str, Any] = {
            "specversion": "1.0",
            "id": self.id,
            "source": "/socioscope/simulated" if self.simulated else "/socioscope",
            "type": f"socioscope.{self.form}" + f".{self.notices[0].step}" * (self.form == "alert"),
            "time": format_time(max(notice.incident.updated for notice in self.notices)),
            "datacontenttype": "application/json",
        }
        if self.form == "digest":
            return msgspec.json.encode(event | {"data": {"alerts": alerts}})
        return msgspec.json.encode(event | {"subject": alerts[0]["id"], "data": alerts[0]})


class Failed(Exception):
    """The destination did not take the message. The text is logged, so it holds no URL and no secret."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait  # the seconds that the destination asks for


class Refused(Failed):
    """The destination works, and objects to this one message."""


class Destination(ABC):
    """Building one contacts nothing, and raises UserError for an address that can never work."""

    # A record gets every step, even of incidents that are long over or silenced.
    is_record = False
    # If set, it forgets: the open incidents are sent again this often, in one message.
    remind_every: float | None = None

    @abstractmethod
    def send(self, message: Message) -> None:
        """One attempt, from one thread. It returns once the message is safe there, or raises Failed."""

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""

    def attempt(self, message: Message) -> Failed | None:
        """`send`, with whatever a library raises reduced to its type, since its text may quote the URL."""
        try:
            self.send(message)
        except Failed as failure:
            return failure
        except Exception as error:
            return Failed(f"sending failed ({type(error).__name__})")
        return None
