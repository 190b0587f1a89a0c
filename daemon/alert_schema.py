"""An incident as JSON: the one form that the API, the event stream and every subscriber get."""

from typing import Annotated, Self

from pydantic import BaseModel, Field

from socioscope.models.alerts import Event, Incident, Kind, Severity, Step
from socioscope.models.windows import format_time

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class AilmentShift(BaseModel):
    """An ailment's share of the mix, as it was expected and as it was seen."""

    ailment: str
    before: float
    after: float


class Alert(BaseModel):
    """One event, across windows and neighbouring regions. It holds no post and no author."""

    id: str
    kind: Kind
    signal: str = Field(description="For an outage, the source's name.")
    regions: list[str]
    onset: Time = Field(description="When it is estimated to have begun.")
    raised: Time = Field(description="The end of the window that set it off.")
    updated: Time
    resolved: Time | None
    observed: float
    expected: float
    score: float = Field(description="Higher matters more.")
    severity: Severity
    summary: str
    words: list[str] = Field(description="Those that rose.")
    shifts: list[AilmentShift]

    @classmethod
    def of(cls, incident: Incident, **more: object) -> Self:
        """`more` fills the fields of a subclass."""
        figures = {
            name: float(f"{getattr(incident, name):.6g}") for name in ("observed", "expected", "score")
        }
        times = {
            name: None if (time := getattr(incident, name)) is None else format_time(time)
            for name in ("onset", "raised", "updated", "resolved")
        }
        plain = {name: getattr(incident, name) for name in incident.__struct_fields__}
        return cls.model_validate(plain | figures | times | more, from_attributes=True)


class AlertEvent(BaseModel):
    """A step in an incident's life. Its id is the same each time that it is sent."""

    id: str
    step: Step
    alert: Alert

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(id=event.id, step=event.step, alert=Alert.of(event.incident))


def incident_path(incident_id: str) -> str:
    """Where the page shows an incident, after the daemon's address."""
    return f"/#/incident/{incident_id}"
