"""Settings from a file, the environment and options, in rising precedence."""

import difflib
import functools
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel, ValidationError

from socioscope.daemon.settings import Settings
from socioscope.models.errors import UserError

_PREFIX = "SOCIOSCOPE_"
_QUOTING = """Text goes in straight quotes, as in window = "1d", and a path with backslashes in single ones"""
READING = ("column", "encoding", "date_order")
COUNTING = ("regions", "text_places", "watch", "count", *READING)
ANALYSIS = ("window", "horizon", "mix_window", "exposure", "ailment_signal", "distance", "false_alarm_every")


@dataclass(frozen=True)
class Configuration:
    """Where a command's settings come from, kept so that they can be read again."""

    file: Path | None
    options: Mapping[str, Any]

    def load(self) -> Settings:
        values = _merge(_merge(self._read_file(), _read_environment()), self.options)
        try:
            return Settings.model_validate(values)
        except ValidationError as error:
            raise UserError("\n".join(_explain(problem) for problem in error.errors())) from None

    def _read_file(self) -> dict[str, Any]:
        if self.file is None:
            return {}
        try:
            table = tomllib.loads(self.file.read_text("utf-8-sig"))
        except OSError as error:
            raise UserError(f"cannot read {self.file}: {error.strerror}") from None
        except UnicodeError:
            raise UserError(f"{self.file} is not in UTF-8, as TOML must be: save it so") from None
        except ValueError as error:
            raise UserError(f"{self.file}: {error}. {_QUOTING}") from None
        values = {key.replace("-", "_"): value for key, value in table.items()}
        signals = values.get("signals")
        for signal in signals.values() if isinstance(signals, dict) else ():
            if isinstance(signal, dict) and isinstance(signal.get("model"), str):
                signal["model"] = self.file.parent / _at_home(signal["model"])
        for key, value in values.items():
            if isinstance(value, str) and key in ("state", "regions"):
                values[key] = _at_home(value)
            elif isinstance(value, str) and _repeatable(key):
                values[key] = [value]
        if isinstance(regions := values.get("regions"), str) and (self.file.parent / regions).is_file():
            values["regions"] = str(self.file.parent / regions)
        return values


def _at_home(path: str) -> str:
    """No shell stands between the file and us to expand a tilde."""
    return str(Path(path).expanduser()) if path.startswith("~/") else path


def _read_environment() -> dict[str, Any]:
    """SOCIOSCOPE_KAFKA__PASSWORD sets a table's key; repeatable options are separated by semicolons."""
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if not variable.startswith(_PREFIX) or variable == f"{_PREFIX}CONFIG":
            continue
        path = variable.removeprefix(_PREFIX).lower().split("__")
        value: Any = text.split(";") if len(path) == 1 and _repeatable(path[0]) else text
        for key in reversed(path):
            value = {key: value}
        values = _merge(values, value)
    return values


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        if isinstance(below, dict) and isinstance(value, dict):
            value = _merge(below, value)
        elif below and _repeatable(key):
            value = _merge(_as_table(below), _as_table(value))
        merged[key] = value
    return merged


def _as_table(pairs: Any) -> dict[str, Any]:
    return pairs if isinstance(pairs, dict) else dict(str(pair).partition("=")[::2] for pair in pairs)


def _repeatable(name: str) -> bool:
    field = Settings.model_fields.get(name)
    return bool(field and field.description and get_origin(field.annotation) is dict)


def _explain(problem: Mapping[str, Any]) -> str:
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(path[-1], _keys(Settings), 1)
        message = "no such setting" + (f"; did you mean {close[0]}?" if close else "")
        if len(path) > 1 and path[-1] in Settings.model_fields:
            message = "no such setting in this table; move it above the file's first [table]"
    elif problem["type"] == "string_pattern_mismatch" and problem["loc"][-1] == "[key]":
        message = "a name has up to 64 letters, digits, _ or -, and no spaces"
    elif problem["type"] == "literal_error":
        message += f", not {problem['input']!r}"
    return f"{'.'.join(path)}: {message}" if path else message


def _keys(annotation: Any) -> list[str]:
    """The keys of a table and of every table within it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return [*fields, *(key for field in fields.values() for key in _keys(field.annotation))]
    return [key for argument in get_args(annotation) for key in _keys(argument)]


def _option(name: str) -> Callable[[Any], Any]:
    field = Settings.model_fields[name]
    choices = [
        choice
        for part in (field.annotation, *get_args(field.annotation))
        if get_origin(part) is Literal
        for choice in get_args(part)
    ]
    repeatable = _repeatable(name)
    return click.option(
        f"--{name.replace('_', '-')}",
        multiple=repeatable,
        metavar="NAME=VALUE" if repeatable else "|".join(choices) or "VALUE",
        help=f"{field.description}  [default: {field.default}]" if field.default else field.description,
    )


def with_configuration(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command --config and the named settings as options; it gets a Configuration first."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def call(config: Path | None, **arguments: Any) -> None:
            given = {name: value for name in names if (value := arguments.pop(name)) not in (None, ())}
            for name in filter(_repeatable, given):
                # Under an ASCII locale, Python hands over a word's accents as escaped bytes.
                given[name] = [
                    it.encode(errors="surrogateescape").decode(errors="replace") for it in given[name]
                ]
            command(Configuration(config, given), **arguments)

        for name in reversed(names):
            _option(name)(call)
        return click.option(
            "--config", type=click.Path(path_type=Path), envvar=f"{_PREFIX}CONFIG", help="A TOML file."
        )(call)

    return decorate
