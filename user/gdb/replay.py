# SPDX-License-Identifier: MIT
"""What "tiptoe replay" has gdb run: it connects, loads the trace's functions and adds commands."""
import json
import os
import re
from typing import Any

import gdb

HERE = os.path.dirname(os.path.abspath(__file__))
FATAL_SIGNALS = "SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGSYS SIGTERM SIGKILL"
STEPPING = "stepi nexti step next finish".split()


def quietly(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def name_thread() -> None:
    """gdb does not say which thread a monitor command or a reverse step is for, but a read does."""
    try:
        gdb.selected_inferior().read_memory(0, 1)
    except gdb.error:
        pass


def monitor(command: str) -> str:
    name_thread()
    text = quietly(f"monitor {command}")
    if re.search(r"^tiptoe: (?!warning: )", text, re.M):
        raise gdb.GdbError(text.strip())
    gdb.write(text)
    return text


def move(command: str) -> None:
    """gdb does not know that it has moved, so all that it remembers has to go."""
    tid = int(re.findall(r"^\w.*?, thread (\d+) is at ", monitor(command), re.M)[0])
    for refresh in "maintenance flush register-cache", "maintenance flush dcache", "info threads":
        quietly(refresh)
    next(each for each in gdb.selected_inferior().threads() if each.ptid[1] == tid).switch()
    quietly("sharedlibrary")
    for point in gdb.breakpoints():
        if point.expression and point.enabled:
            point.enabled = False
            point.enabled = True
    gdb.execute("frame")


def in_frame(command: str) -> str:
    """The server knows a caller by its stack pointer. An inlined one has its callee's registers."""
    selected, newest = gdb.selected_frame(), gdb.newest_frame()
    sp = int(selected.read_register("sp"))
    if (selected.pc(), sp) == (newest.pc(), int(newest.read_register("sp"))):
        return command
    return f"frame {sp:#x} {command}"


def without_variables(text: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        value = gdb.convenience_variable(match[1])
        return match[0] if value is None else f"{int(value):#x}"

    return re.sub(r"\$(\w+)", value_of, text)


def about_value(command: str, text: str) -> str:
    """An expression of the program's becomes an address or a register. Others stay as they are."""
    if gdb.selected_frame().architecture().name().startswith("i386"):
        text = re.sub(r"\$sp\b", "$rsp", text)  # to tiptoe, sp has 16 bits
    options, expression = re.findall(r"^((?:--\w+\s+)*)(.*)$", text.strip(), re.S)[0]
    as_given = f"{command} {without_variables(text)}"
    if re.search(r"/\s*\w+$", expression):
        return in_frame(as_given) if "$" in as_given else as_given
    try:
        address = gdb.parse_and_eval(f"&({expression})")
        if address.type.target().code == gdb.TYPE_CODE_ERROR:
            return as_given
        return f"{command} {options}{int(address):#x}/{address.type.target().sizeof}"
    except gdb.error as error:
        found = re.search(r"is in register \$(\w+)", str(error))
        if "isn't an lvalue" in str(error):
            raise gdb.GdbError(f"{expression} is neither in memory nor in a register here")
    if not found:
        return in_frame(as_given) if "$" in as_given else as_given
    if command == "last-write" and not expression.startswith("$"):
        raise gdb.GdbError(f"{expression} is in a register: try 'origin {expression}', "
                           f"or 'last-write *{expression}' for what it points to")
    return in_frame(f"{command} {options}{found[1]}")


class When(gdb.Command):
    """Say which instruction of the trace is next."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        monitor(f"when {argument}")


class Goto(gdb.Command):
    """Go to before an instruction of the trace.
Usage: goto N | end | end-N | call | return
The last two are the selected frame's."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        command = f"goto {without_variables(argument)}"
        move(in_frame(command) if argument.strip().lower() in ("call", "return") else command)


class LastWrite(gdb.Command):
    """Go back to the instruction that last wrote some memory.
Usage: last-write EXPRESSION | LOC[/BYTES]"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        move(about_value("last-write", argument))


class Origin(gdb.Command):
    """Follow a value back to where it came from.
Usage: origin [--addresses] [--after] [--all] EXPRESSION | REGISTER | LOC[/BYTES]"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        monitor(about_value("origin", argument))


class Taint(gdb.Command):
    """Follow a value on to what it reached.
Usage: taint [--addresses] [--after] [--all] EXPRESSION | REGISTER | LOC[/BYTES]"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        monitor(about_value("taint", argument))


class NameThread(gdb.Command):
    """Tell tiptoe which thread is selected. The stepping commands do that by themselves."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        name_thread()


def quoted(path: str) -> str:
    return re.sub(r"""([\s\\'"])""", r"\\\1", path)


def connect(settings: dict[str, Any]) -> None:
    def attach_functions(event: gdb.NewObjFileEvent) -> None:
        for entry in settings["functions"]:
            if event.new_objfile.filename == f"target:{entry['module']}":
                event.new_objfile.add_separate_debug_file(f"{HERE}/{entry['symbols']}")

    debug = [gdb.parameter("debug-file-directory"),
             *(f"{root}/usr/lib/debug" for root in settings["roots"] if root.isprintable())]
    for command in (f"set debug-file-directory {':'.join(map(str, debug))}", "set non-stop off",
                    "set breakpoint pending on", "set remotetimeout 3600", "set sysroot target:",
                    f"handle {FATAL_SIGNALS} nopass"):
        quietly(command)
    gdb.events.new_objfile.connect(attach_functions)
    quietly(f"target remote {HERE}/socket")
    for entry in settings["functions"]:
        if not entry["module"]:
            quietly(f"add-symbol-file {quoted(HERE)}/{entry['symbols']} -o {entry['slide']}")


def main() -> None:
    When("when", gdb.COMMAND_STATUS)
    Goto("goto", gdb.COMMAND_RUNNING)
    LastWrite("last-write", gdb.COMMAND_RUNNING, gdb.COMPLETE_EXPRESSION)
    Origin("origin", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)
    Taint("taint", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)
    NameThread("tiptoe-thread", gdb.COMMAND_OBSCURE)
    for name in [*STEPPING, *(f"reverse-{name}" for name in STEPPING)]:
        quietly(f"define hook-{name}\ntiptoe-thread\nend")
    with open(f"{HERE}/settings.json") as file:
        connect(json.load(file))
    monitor("when")


main()
