# SPDX-License-Identifier: MIT
"""The analyses. The program runs each, and its lines of JSON become objects."""
import json
import operator
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex, TypeVar

from . import _paths
from ._library import HERE, Error, TraceWarning

# Text can look like a number, so the key decides.
TEXT_KEYS = {"text", "decoded", "name", "symbol", "loc", "data_loc", "file", "path", "function",
             "stub", "command", "build_id", "message", "soname", "variable"}
BYTES_KEYS = {"value", "old_value", "data", "code"}


def convert(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return Row(value)
    if isinstance(value, list):
        return [convert(key, each) for each in value]
    if not isinstance(value, str) or key in TEXT_KEYS:
        return value
    if key in BYTES_KEYS and re.fullmatch("(?:[0-9a-f]{2})*", value):
        return bytes.fromhex(value)
    return int(value, 16) if re.fullmatch("0x[0-9a-f]+", value) else value


class Row:
    """Has the keys of the manual as attributes. Addresses are ints, and memory is bytes."""

    def __init__(self, line: dict[str, Any]) -> None:
        vars(self).update((key, convert(key, value)) for key, value in line.items())

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self).get(key, default)

    def __getattr__(self, key: str) -> Any:
        if key.endswith("_") and key[:-1] in vars(self):
            return vars(self)[key[:-1]]
        raise AttributeError(f"this row has no '{key}', only: {', '.join(vars(self))}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and vars(self) == vars(other)

    def __repr__(self) -> str:
        fields = ", ".join(f"{key}={value!r}" for key, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class Match(Row):
    type: str
    n: int
    tid: int
    pc: "int | None" = None
    loc: "str | None" = None
    symbol: "str | None" = None


class String(Match):
    text: str
    addr: int
    encoding: str
    op: str
    made: bool
    function: "str | None" = None


class Syscall(Match):
    name: str
    args: list[int]
    decoded: list[str]
    result: "int | None" = None
    error: "str | None" = None
    data: "bytes | None" = None


class Call(Match):
    name: str
    depth: int
    args: list[int]
    result: "int | None" = None
    end_n: int
    instructions: int


class Entry(Match):
    layer: int
    process_start: bool


class Handler(Match):
    opcode: "int | None" = None
    addr: "int | None" = None


class Finding(Row):
    kind: str
    bytes: list[list[int]]
    copied: bool
    n: "int | None" = None
    syscall: "str | None" = None
    file: "str | None" = None
    offset: "int | None" = None


class Flow:
    """The answer of origin or taint: its `findings` are sources or sinks."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.steps: list[Row] = []
        self.findings: list[Finding] = []
        self.value = self.summary = Row({})
        for row in rows:
            if row.type == "step":
                self.steps.append(row)
            elif row.type in ("source", "sink"):
                row.__class__ = Finding
                assert isinstance(row, Finding)
                self.findings.append(row)
            elif row.type == "value":
                self.value = row
            else:
                self.summary = row


AnyRow = TypeVar("AnyRow", bound=Row)


def option_words(options: dict[str, object]) -> Iterator[str]:
    for name, given in options.items():
        for value in given if isinstance(given, (list, tuple)) else [given]:
            option = "--" + name.rstrip("_").replace("_", "-")
            if isinstance(value, SupportsIndex) and not isinstance(value, bool):
                value = operator.index(value)
            if isinstance(value, bytes):
                value = value.hex() if name == "bytes" else os.fsdecode(value)
            elif name in ("addr", "function") and isinstance(value, int):
                value = hex(value)
            if value is not None and value is not False:
                yield option if value is True else f"{option}={value}"


def ask(verb: str, kind: type[AnyRow], operands: list[str],
        options: dict[str, object]) -> Iterator[AnyRow]:
    """The command runs only as far as its rows are taken."""
    argv = [str(HERE / _paths.PROGRAM), verb, "--json", *option_words(options), "--", *operands]
    with tempfile.TemporaryFile() as errors, subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process:
        try:
            for line in process.stdout or ():
                yield kind(json.loads(line))
            status = process.wait()
        finally:
            process.kill()
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    if status not in (0, 1):
        raise Error("; ".join(re.findall(r"^(?:tiptoe(?: \w+)?|hint): (.*)", said, re.M))
                    or f"tiptoe {verb} ended with {status}")
    for text in re.findall(r"^tiptoe: warning: (.*)", said, re.M):
        warnings.warn(text, TraceWarning, stacklevel=2)
