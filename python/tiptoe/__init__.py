# SPDX-License-Identifier: MIT
"""Read tiptoe's traces: any instruction by its number, filtered scans, and the analyses."""
import os

from ._library import Error, TraceWarning
from ._rows import Call, Entry, Finding, Flow, Handler, Match, Row, String, Syscall
from ._steps import Access, Frame, Step, Steps, UnknownMemory
from ._trace import Trace

__all__ = ["Access", "Call", "Entry", "Error", "Finding", "Flow", "Frame", "Handler", "Match",
           "Row", "Step", "Steps", "String", "Syscall", "Trace", "TraceWarning", "UnknownMemory",
           "open"]


def open(path: "str | os.PathLike[str]") -> Trace:
    """Opens a QBDT trace, a replay log or an x64dbg recording, and indexes it if need be."""
    return Trace(path)
