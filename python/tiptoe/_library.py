# SPDX-License-Identifier: MIT
"""libtiptoe, as tiptoe.h declares it, and the rules that keep its handles safe."""
import ctypes
import operator
import threading
import warnings
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NoReturn, SupportsIndex

from . import _paths

HERE = Path(__file__).resolve().parent
SLOTS = 34
RUN, READ, WRITE, BACKWARDS = 1, 2, 4, 8
KNOWN = 2


class Error(Exception):
    """What the command line would report, with its hint."""


class TraceWarning(UserWarning):
    """Such as that a trace is truncated."""


def numbers(names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint64) for name in names.split()]


class State(ctypes.Structure):
    _fields_ = [("regs", c_uint64 * SLOTS), ("vectors", c_uint64 * 64), ("nzcv", c_uint8)]


class Access(ctypes.Structure):
    _fields_ = [*numbers("addr size"), ("value", c_void_p), ("direction", c_uint8),
                ("size_is_minimum", ctypes.c_bool), ("old_value", c_void_p)]


class Inst(ctypes.Structure):
    _fields_ = [("pc", c_uint64), ("code", c_void_p), ("code_size", c_uint8), ("nzcv", c_uint8),
                ("hint", c_uint8), ("vector_mask", c_uint32), ("reg_mask", c_uint64),
                ("regs", POINTER(c_uint64)), ("vectors", POINTER(c_uint64)),
                ("accesses", POINTER(Access)), ("access_count", c_size_t), ("svc", c_void_p)]


class Place(ctypes.Structure):
    _fields_ = [("pc", c_uint64), ("module", c_char_p), ("symbol", c_char_p),
                *numbers("module_offset symbol_offset")]


class Step(ctypes.Structure):
    _fields_ = [*numbers("size arch tid"), ("place", Place), ("text", c_char_p),
                ("before", POINTER(State)), ("inst", POINTER(Inst))]


class Frame(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("place", Place), ("kind", c_char_p),
                *numbers("function n call_n has_call")]


class Filter(ctypes.Structure):
    _fields_ = [*numbers("size flags"), ("loc", c_char_p), *numbers("addr bytes"),
                ("reg", c_char_p), ("module", c_char_p), *numbers("tid first end")]


Handler = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)
library = ctypes.CDLL(str(HERE / _paths.LIBRARY))
TYPES: dict[str, list[Any]] = {
    "set_message_handler": [None, Handler, c_void_p],
    "trace_open": [c_void_p, c_char_p],
    "trace_close": [None, c_void_p],
    "cursor_new": [c_void_p, c_void_p],
    "cursor_free": [None, c_void_p],
    "cursor_count": [c_uint64, c_void_p],
    "cursor_seek": [c_int, c_void_p, c_uint64],
    "cursor_tell": [c_uint64, c_void_p],
    "cursor_to_call": [c_int, c_void_p],
    "cursor_to_return": [c_int, c_void_p],
    "cursor_get_step": [c_int, c_void_p, POINTER(Step)],
    "cursor_get_frame": [c_int, c_void_p, c_uint64, c_size_t, POINTER(Frame)],
    "cursor_read": [c_int, c_void_p, c_uint64, c_size_t, c_void_p, c_void_p],
    "cursor_register_name": [c_char_p, c_void_p, c_size_t],
    "cursor_locate": [c_int, c_void_p, c_char_p, POINTER(c_uint64), POINTER(c_uint64)],
    "scan_new": [c_void_p, c_void_p, POINTER(Filter)],
    "scan_next": [c_int, c_void_p, POINTER(c_void_p), POINTER(c_size_t)],
    "scan_free": [None, c_void_p],
}
for _name, (_result, *_arguments) in TYPES.items():
    _function: Any = getattr(library, "tiptoe_" + _name)
    _function.restype, _function.argtypes = _result, _arguments

messages: dict[int, list[tuple[int, str]]] = {}


def _keep(kind: int, text: bytes, _: object) -> None:
    messages.setdefault(threading.get_ident(), []).append((kind, text.decode(errors="replace")))


_handler = Handler(_keep)
library.tiptoe_set_message_handler(_handler, None)


def check(has_failed: bool) -> None:
    """Raises or warns of what this thread's calls have reported."""
    said = messages.pop(threading.get_ident(), ())
    if has_failed:
        raise Error("; ".join(text for _, text in said) or "the trace cannot be read")
    if said:
        warnings.warn("; ".join(text for _, text in said), TraceWarning, stacklevel=4)


def unsigned(value: SupportsIndex) -> int:
    """ctypes would quietly cut it to 64 bits."""
    number = operator.index(value)
    if not 0 <= number < 1 << 64:
        raise ValueError(f"{number} does not fit in 64 bits without a sign")
    return number


def encoded(text: "str | None") -> "bytes | None":
    if not isinstance(text, (str, type(None))):
        raise TypeError(f"a string is wanted, not {type(text).__name__}")
    if text is not None and "\0" in text:
        raise ValueError("embedded null byte")
    return None if text is None else text.encode(errors="surrogateescape")


class Handles:
    """A trace with its cursor and scans. `with` gives the cursor, to one user at a time.

    Signal handlers and finalizers run in the middle of their own thread's work, while that may
    hold pointers into the cursor. So they cannot use it, and their closing waits.
    """

    def __init__(self, path: bytes) -> None:
        self.lock = threading.RLock()
        self.is_busy = self.is_closed = False
        self.scans: set[int] = set()
        self.spent: list[int] = []
        self.trace = self.cursor = None
        self.trace = library.tiptoe_trace_open(path)
        self.cursor = self.trace and library.tiptoe_cursor_new(self.trace)
        check(not self.cursor)

    def __enter__(self) -> Any:
        self.lock.acquire()
        if self.is_closed or self.is_busy:
            self.lock.release()
            raise Error("the trace is closed" if self.is_closed else "the trace is in use")
        self.is_busy = True
        return self.cursor

    def __exit__(self, *_: object) -> None:
        self.is_busy = False
        try:
            if self.is_closed or self.spent:
                self.release()
        finally:
            self.lock.release()

    def release(self) -> None:
        with self.lock:
            if self.is_busy:
                return
            self.is_busy = True
            if self.is_closed:
                self.spent += self.scans
            while self.spent:
                scan = self.spent.pop()
                if scan in self.scans:
                    self.scans.remove(scan)
                    library.tiptoe_scan_free(scan)
            if self.is_closed:
                cursor, trace, self.cursor, self.trace = self.cursor, self.trace, None, None
                library.tiptoe_cursor_free(cursor)
                library.tiptoe_trace_close(trace)
            self.is_busy = False

    def close(self) -> None:
        self.is_closed = True
        self.release()

    __del__ = close

    def __reduce__(self) -> NoReturn:
        raise TypeError("a trace cannot be copied or pickled: open it again")
