"""Checks what users type against a pydantic model, and explains each mistake."""

from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tomlkit
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from tomlkit.exceptions import TOMLKitError

from edge_daemon.errors import UserError

MAX_FILE_BYTES = 4_000_000
Model = TypeVar("Model", bound=BaseModel)
T = TypeVar("T")
AnyCase = Annotated[T, BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError(f"two of these keys differ only in letter case: {', '.join(value)}")
    return lowered


def read_table(path: Path, parse: Callable[[str], Any], limit_bytes: int = MAX_FILE_BYTES) -> dict[str, Any]:
    """A file's keys, in lower case, and values."""
    try:
        if path.stat().st_size > limit_bytes:
            raise ValueError(f"it is larger than the limit of {limit_bytes:,} bytes")
        table = _lower_keys(parse(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError, TOMLKitError) as error:
        raise UserError(f"cannot read {path}: {error}") from None
    if not isinstance(table, dict):
        raise UserError(f"{path} must hold named values")
    return table


def read_toml(path: Path) -> dict[str, Any]:
    return read_table(path, lambda text: tomlkit.parse(text).unwrap())


def _explain(model: type[BaseModel], problem: Any) -> str:
    where = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        known = {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
        if problem["loc"][-1] in known:
            return f"{where} is in the wrong section. Settings with no section go above the first [heading]"
        guess = get_close_matches(problem["loc"][-1], known, 1)
        return f"unknown key {where}. " + (f"Did you mean {guess[0]}?" if guess else "Remove it.")
    if problem["type"] == "missing":
        return f"{where} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    # A broker's address may hold a password, and a whole table may hold anything.
    if isinstance(problem["input"], dict) or where == "broker":
        return f"{where}: {message}".lstrip(": ")
    return f"{where} = {problem['input']!r:.80}: {message}"


def validated(model: type[Model], values: dict[str, Any], source: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{source}: " + "; ".join(_explain(model, p) for p in error.errors()[:3])) from None
