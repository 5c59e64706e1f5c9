"""Writes Python values in the syntax of a config."""

import json
import math
from collections.abc import Mapping
from typing import Any


def libconfig(value: Any, indent: str = "", width: float = math.inf) -> str:
    """A dict becomes a group, and a list a ( ) list. A nested one past `width` gets a line for each member."""
    inner = indent + "  "
    if isinstance(value, Mapping):
        members, between, ends = [f"{key} = {libconfig(item, inner, width)};" for key, item in value.items()], "", "{}"
    elif isinstance(value, (list, tuple, range)):
        members, between, ends = [libconfig(item, inner, width) for item in value], ",", "()"
    else:
        return json.dumps(value.item() if hasattr(value, "item") else value, ensure_ascii=False)
    line = f"{ends[0]} {(between + ' ').join(members)} {ends[1]}"
    if len(line) <= width - len(indent) or not any(mark in line[1:] for mark in "{("):
        return line
    return f"{ends[0]}\n{inner}" + f"{between}\n{inner}".join(members) + f"\n{indent}{ends[1]}"
