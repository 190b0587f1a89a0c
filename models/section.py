"""What every table of the configuration shares: strict keys, durations and word lists."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

from socioscope.models.windows import parse_duration


def _seconds(value: Any) -> int:
    return parse_duration(str(value))


def _words(value: Any) -> Any:
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


Duration = Annotated[int, BeforeValidator(_seconds)]
Words = Annotated[list[str], BeforeValidator(_words)]
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,63}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, hide_input_in_errors=True)
