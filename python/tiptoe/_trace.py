# SPDX-License-Identifier: MIT
"""A trace: its steps, scans that are filtered in C, and its analyses."""
import ctypes
import itertools
import os
import re
import struct
from collections.abc import Iterator

from . import _library as c
from . import _rows
from ._library import Error, Handles, check, encoded, library, unsigned
from ._rows import AnyRow, Call, Entry, Flow, Handler, Match, Row, String, Syscall
from ._steps import Step, Steps

FOUND = struct.Struct("3Q")


class Trace(Steps):
    """A sequence of steps. Threads may share one, and then take turns.

    Each scan takes `after` and `before`, which leave those instructions out; `tid`; `module`; and
    `reverse`. Each analysis takes its command's options, as in `strings(made=True, from_=100)`.
    """

    def __init__(self, path: "str | os.PathLike[str]") -> None:
        self.path = os.path.abspath(os.fsdecode(path))
        self._handles = Handles(encoded(self.path) or b"")
        with self._handles as cursor:
            names = (library.tiptoe_cursor_register_name(cursor, slot) for slot in range(c.SLOTS))
            self._names = {slot: name.decode() for slot, name in enumerate(names) if name}
            super().__init__(self, range(library.tiptoe_cursor_count(cursor)))

    def close(self) -> None:
        self._handles.close()

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Trace {self.path!r} of {len(self)} instructions>"

    def _batches(self, wanted: c.Filter) -> Iterator[Iterator[Step]]:
        handles, found, count = self._handles, ctypes.c_void_p(), ctypes.c_size_t()
        with handles:
            scan = library.tiptoe_scan_new(handles.trace, wanted)
            if scan:
                handles.scans.add(scan)
            check(not scan)
        try:
            # So that a wrong filter raises at once.
            yield iter(())
            while True:
                with handles:
                    status = library.tiptoe_scan_next(scan, found, count)
                    check(status < 0)
                    batch = ctypes.string_at(found, count.value * FOUND.size)
                if not status:
                    return
                yield (Step(self, n, tid, pc) for n, tid, pc in FOUND.iter_unpack(batch))
        finally:
            handles.spent.append(scan)

    def _scan(self, flags: int, where: "int | str" = 0, size: "int | None" = None,
              reg: "str | None" = None, *, after: "int | None" = None, before: "int | None" = None,
              tid: "int | None" = None, module: "str | None" = None,
              reverse: bool = False) -> Iterator[Step]:
        if 0 in (size, tid):
            raise ValueError("the size is 0" if size == 0 else "there is no thread 0")
        batches = self._batches(c.Filter(
            ctypes.sizeof(c.Filter), flags | (c.BACKWARDS if reverse else 0),
            encoded(where) if isinstance(where, str) else None,
            0 if isinstance(where, str) else unsigned(where), unsigned(size or 0), encoded(reg),
            encoded(module), unsigned(tid or 0),
            0 if after is None else min(unsigned(after) + 1, len(self)),
            len(self) if before is None else min(unsigned(before), len(self))))
        next(batches)
        return itertools.chain.from_iterable(batches)

    def steps(self, *, after: "int | None" = None, before: "int | None" = None,
              tid: "int | None" = None, module: "str | None" = None,
              reverse: bool = False) -> Iterator[Step]:
        return self._scan(0, after=after, before=before, tid=tid, module=module, reverse=reverse)

    def executions(self, where: "int | str", size: "int | None" = None, *,
                   after: "int | None" = None, before: "int | None" = None,
                   tid: "int | None" = None, module: "str | None" = None,
                   reverse: bool = False) -> Iterator[Step]:
        """Of the instruction at an address or a LOC; with `size`, of any in that range."""
        if size is None and not re.search(r"/\d\w*$", str(where)):
            size = 1
        return self._scan(c.RUN, where, size, after=after,
                          before=before, tid=tid, module=module, reverse=reverse)

    def reads(self, where: "int | str", size: "int | None" = None, *,
              after: "int | None" = None, before: "int | None" = None,
              tid: "int | None" = None, module: "str | None" = None,
              reverse: bool = False) -> Iterator[Step]:
        return self._scan(c.READ, where, size, after=after,
                          before=before, tid=tid, module=module, reverse=reverse)

    def writes(self, where: "int | str", size: "int | None" = None, *,
               after: "int | None" = None, before: "int | None" = None,
               tid: "int | None" = None, module: "str | None" = None,
               reverse: bool = False) -> Iterator[Step]:
        """The kernel's count too, and changes of mappings, as those of the instruction before."""
        return self._scan(c.WRITE, where, size, after=after,
                          before=before, tid=tid, module=module, reverse=reverse)

    def accesses(self, where: "int | str", size: "int | None" = None, *,
                 after: "int | None" = None, before: "int | None" = None,
                 tid: "int | None" = None, module: "str | None" = None,
                 reverse: bool = False) -> Iterator[Step]:
        return self._scan(c.READ | c.WRITE, where, size, after=after,
                          before=before, tid=tid, module=module, reverse=reverse)

    def changes(self, register: str, *, after: "int | None" = None, before: "int | None" = None,
                tid: "int | None" = None, module: "str | None" = None,
                reverse: bool = False) -> Iterator[Step]:
        return self._scan(0, reg=str(register), after=after, before=before, tid=tid, module=module,
                          reverse=reverse)

    def _ask(self, verb: str, kind: type[AnyRow], /, *operands: str,
             **options: object) -> Iterator[AnyRow]:
        self._check_open()
        return self._while_open(_rows.ask(verb, kind, [self.path, *operands], options))

    def _check_open(self) -> None:
        if self._handles.is_closed:
            raise Error("the trace is closed")

    def _while_open(self, rows: Iterator[AnyRow]) -> Iterator[AnyRow]:
        for row in rows:
            self._check_open()
            yield row

    def _ask_for_one(self, verb: str, /, **options: object) -> Row:
        row, = self._ask(verb, Row, **options)
        return row

    def info(self, **options: object) -> Row:
        return self._ask_for_one("info", **options)

    def verify(self) -> Row:
        return self._ask_for_one("verify")

    def cfg(self, **options: object) -> Row:
        return self._ask_for_one("cfg", **options)

    def diff(self, other: "Trace | str | os.PathLike[str]", **options: object) -> list[Row]:
        path = other.path if isinstance(other, Trace) else os.fsdecode(other)
        return list(self._ask("diff", Row, path, **options))

    def find(self, **options: object) -> Iterator[Match]:
        """Such as `find(string="key")` or `find(crypto=True)`."""
        return self._ask("find", Match, **options)

    def strings(self, **options: object) -> Iterator[String]:
        return self._ask("strings", String, **options)

    def syscalls(self, **options: object) -> Iterator[Syscall]:
        return self._ask("syscalls", Syscall, **options)

    def calls(self, **options: object) -> Iterator[Call]:
        return self._ask("calls", Call, **options)

    def folded(self, **options: object) -> Iterator[Row]:
        """The lines of `dump --fold`."""
        return self._ask("dump", Row, fold=True, **options)

    def unpack(self, **options: object) -> list[Entry]:
        return list(self._ask("unpack", Entry, **options))

    def dispatchers(self, **options: object) -> list[Row]:
        return list(self._ask("handlers", Row, list=True, **options))

    def handlers(self, **options: object) -> Iterator[Handler]:
        return (row for row in self._ask("handlers", Handler, **options) if row.type == "handler")

    def taint(self, **options: object) -> Flow:
        """From a source by name, such as `file="key"` or `arg=1`."""
        return Flow(self._ask("taint", Row, **options))
