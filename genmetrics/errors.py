"""The one exception for bad input, and the checks and wording that several stages share."""

import difflib
import importlib.util
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave us cannot be used. The message is one sentence that names the cause."""


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name: it lists the valid ones and suggests the closest."""
    valid = list(valid)
    close = difflib.get_close_matches(str(name), valid, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return InputError(f"Unknown {what} {name!r}{hint}; choose from: {', '.join(valid) or 'none found'}.")


def joined(*notes: str) -> str:
    """Notes as one line, each once."""
    return "; ".join(dict.fromkeys(filter(None, notes)))


def some(names: Iterable[object], most: int = 5, between: str = ", ") -> str:
    """The first few of a list that may be long."""
    listed = list(map(str, names))
    return between.join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def choose(what: str, name: str, valid: Iterable[str]) -> str:
    """Return the valid spelling of `name`, whatever its letter case."""
    valid = list(valid)
    if name in valid:
        return name
    for option in valid:
        if option.casefold() == str(name).strip().casefold():
            return option
    raise unknown(what, name, valid)


def require(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the name of the extra to install unless all `modules` can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}: install genmetrics with its '{extra}' extra "
                f'(in a clone, pip install ".[{extra}]").'
            )


def check_device(device: str) -> None:
    """Refuse a device that this machine cannot use."""
    if device == "cpu":
        return
    kind, _, index = device.partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise unknown("device", device, ["cpu", "cuda", "cuda:N"])
    require("train", "CUDA", "torch")
    import torch

    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"Device {device!r} is not available: torch sees {torch.cuda.device_count()} CUDA devices.")
