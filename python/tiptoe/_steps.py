# SPDX-License-Identifier: MIT
"""An instruction, and the moment before it."""
import ctypes
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, overload

from . import _library as c
from ._library import Error, check, encoded, library, unsigned
from ._rows import Flow, Row

if TYPE_CHECKING:
    from ._trace import Trace

MAX_BYTES = 64 << 20


class UnknownMemory(Error):
    """The trace does not show a byte."""


class Access(NamedTuple):
    op: str  # "read" or "write"
    addr: int
    size: int
    value: "bytes | None"


class Frame(NamedTuple):
    pc: int
    loc: "str | None"
    symbol: "str | None"
    kind: str
    n: int  # of its first instruction
    call_n: "int | None"


class Details(NamedTuple):
    tid: int
    pc: int
    loc: "str | None"
    symbol: "str | None"
    text: str
    code: bytes
    before: c.State
    changes: dict[str, int]
    accesses: tuple[Access, ...]


def names_of(place: c.Place) -> "tuple[str | None, str | None]":
    offset = f"+{place.symbol_offset:#x}" if place.symbol_offset else ""
    return (place.module and f"{place.module.decode()}+{place.module_offset:#x}",
            place.symbol and place.symbol.decode() + offset)


def accesses_of(inst: c.Inst) -> Iterator[Access]:
    for each in inst.accesses[:inst.access_count] if inst.access_count else ():
        for direction, op, value in ((1, "read", each.old_value if each.direction == 3 else
                                      each.value), (2, "write", each.value)):
            if each.direction & direction:
                yield Access(op, each.addr, each.size, value and ctypes.string_at(value, each.size))


class Step:
    """Instruction `n`. Its registers and memory are those before it. All is read on demand."""

    __slots__ = ("trace", "n", "_tid", "_pc", "_details")

    def __init__(self, trace: "Trace", n: int, tid: int = 0, pc: int = 0) -> None:
        self.trace = trace
        self.n = n
        self._tid = tid
        self._pc = pc
        self._details: "Details | None" = None

    def _seek(self, cursor: int) -> None:
        check(library.tiptoe_cursor_seek(cursor, unsigned(self.n)) < 0)

    def _load(self) -> Details:
        if self._details:
            return self._details
        step = c.Step(ctypes.sizeof(c.Step))
        with self.trace._handles as cursor:
            self._seek(cursor)
            check(library.tiptoe_cursor_get_step(cursor, step) < 1)
            inst = step.inst[0]
            slots = [slot for slot in range(inst.reg_mask.bit_length())
                     if inst.reg_mask >> slot & 1]
            names = self.trace._names
            self._details = Details(
                step.tid, inst.pc, *names_of(step.place), step.text.decode(),
                ctypes.string_at(inst.code, inst.code_size),
                c.State.from_buffer_copy(step.before[0]),
                {names[slot]: inst.regs[i] for i, slot in enumerate(slots) if slot in names},
                tuple(accesses_of(inst)))
        return self._details

    @property
    def tid(self) -> int:
        return self._tid or self._load().tid

    @property
    def pc(self) -> int:
        return self._pc or self._load().pc

    @property
    def loc(self) -> "str | None":
        """Such as "libc.so.6+0x8a4c0"."""
        return self._load().loc

    @property
    def symbol(self) -> "str | None":
        """Such as "memcpy+0x40". A C++ name is mangled."""
        return self._load().symbol

    @property
    def text(self) -> str:
        return self._load().text

    @property
    def code(self) -> bytes:
        return self._load().code

    @property
    def regs(self) -> dict[str, int]:
        """The general registers, and on AArch64 "nzcv"."""
        before = self._load().before
        values = before.regs[:]
        regs = {name: values[slot] for slot, name in self.trace._names.items()}
        return {**regs, "nzcv": before.nzcv} if "x0" in regs else regs

    @property
    def vectors(self) -> list[int]:
        """The low 128 bits of each, by number."""
        words = self._load().before.vectors
        return [words[2 * i] | words[2 * i + 1] << 64
                for i in range(32 if "x0" in self.trace._names.values() else 16)]

    @property
    def changes(self) -> dict[str, int]:
        """The general registers that it changed, with their new values."""
        return dict(self._load().changes)

    @property
    def accesses(self) -> tuple[Access, ...]:
        return self._load().accesses

    @property
    def stack(self) -> list[Frame]:
        """Innermost first."""
        frames: list[Frame] = []
        frame = c.Frame(ctypes.sizeof(c.Frame))
        with self.trace._handles as cursor:
            self._seek(cursor)
            while (found := library.tiptoe_cursor_get_frame(cursor, 0, len(frames), frame)) > 0:
                frames.append(Frame(frame.place.pc, *names_of(frame.place), frame.kind.decode(),
                                    frame.n, frame.call_n if frame.has_call else None))
            check(found < 0)
        return frames

    def _move(self, name: str) -> "Step | None":
        with self.trace._handles as cursor:
            self._seek(cursor)
            found = getattr(library, name)(cursor)
            check(found < 0)
            return Step(self.trace, library.tiptoe_cursor_tell(cursor)) if found else None

    @property
    def call(self) -> "Step | None":
        """The instruction that called its function."""
        return self._move("tiptoe_cursor_to_call")

    @property
    def after_return(self) -> "Step | None":
        """Its thread's first instruction after that function has ended."""
        return self._move("tiptoe_cursor_to_return")

    def address(self, loc: str) -> int:
        """Where a LOC such as "libfoo.so:key" or "sp+8" is now."""
        text, addr = encoded(str(loc)), ctypes.c_uint64()
        with self.trace._handles as cursor:
            self._seek(cursor)
            check(library.tiptoe_cursor_locate(cursor, text, addr, ctypes.c_uint64()) < 0)
        return addr.value

    def _read(self, where: "int | str", size: int) -> tuple[int, bytes, bytes]:
        addr, size = self.address(where) if isinstance(where, str) else unsigned(where), \
            unsigned(size)
        if size > MAX_BYTES:
            raise ValueError(f"{size} bytes are more than 64 MiB")
        values, states = ctypes.create_string_buffer(size), ctypes.create_string_buffer(size)
        with self.trace._handles as cursor:
            self._seek(cursor)
            check(library.tiptoe_cursor_read(cursor, addr, size, values, states) < 0)
        return addr, values.raw, states.raw

    def memory(self, where: "int | str", size: int) -> bytes:
        """Raises UnknownMemory unless the trace shows each byte."""
        addr, values, states = self._read(where, size)
        if rest := states.lstrip(bytes([c.KNOWN])):
            raise UnknownMemory(f"the byte at {addr + len(states) - len(rest):#x} is unknown "
                                f"before instruction {self.n}")
        return values

    def peek(self, where: "int | str", size: int) -> "list[int | None]":
        """The same, with None for each unknown byte."""
        _, values, states = self._read(where, size)
        return [value if state == c.KNOWN else None for value, state in zip(values, states)]

    def _follow(self, verb: str, value: "int | str", size: "int | None",
                options: dict[str, object]) -> Flow:
        text = value if isinstance(value, str) else f"{unsigned(value):#x}"
        if size is not None and text.isidentifier():
            text += "+0"  # the command finds "x1/2" ambiguous
        if size is not None or not isinstance(value, str):
            text += f"/{8 if size is None else unsigned(size)}"
        return Flow(self.trace._ask(verb, Row, str(self.n), text, **options))

    def origin(self, value: "int | str", size: "int | None" = None, **options: object) -> Flow:
        """Of a register by its name, or of memory: with a size, "x1" is where x1 points.

        The options are those of the command.
        """
        return self._follow("origin", value, size, options)

    def taint(self, value: "int | str", size: "int | None" = None, **options: object) -> Flow:
        return self._follow("taint", value, size, options)

    def heap(self, where: "int | str") -> "Row | None":
        """The block that holds it, with who allocated and who freed it."""
        loc = where if isinstance(where, str) else hex(unsigned(where))
        state, = self.trace._ask("at", Row, str(self.n), heap=loc)
        block: "Row | None" = state.heap.get("block")
        return block

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and (self.trace, self.n) == (other.trace, other.n)

    def __index__(self) -> int:
        return self.n

    def __hash__(self) -> int:
        return hash(self.n)

    def __repr__(self) -> str:
        return f"<Step {self.n}>"


class Steps(Sequence[Step]):
    """A slice of a trace, which takes no memory."""

    def __init__(self, trace: "Trace", numbers: range) -> None:
        self._trace = trace
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> Step: ...

    @overload
    def __getitem__(self, index: slice) -> "Steps": ...

    def __getitem__(self, index: "int | slice") -> "Step | Steps":
        if isinstance(index, slice):
            return Steps(self._trace, self._numbers[index])
        try:
            return Step(self._trace, self._numbers[index])
        except IndexError:
            raise IndexError(f"there is no step {index} among {len(self)}") from None

    def __iter__(self) -> Iterator[Step]:
        return (Step(self._trace, n) for n in self._numbers)

    def __contains__(self, step: object) -> bool:
        return isinstance(step, Step) and step.trace is self._trace and step.n in self._numbers
