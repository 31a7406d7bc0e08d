# SPDX-License-Identifier: MIT
"""tiptoe view, by keys alone."""
import os
import re
import shutil
import signal

import pytest

from harness import BUILD, ROOT, objects, succeeded, tiptoe
from harness.crafted import DATA, Trace, busy_trace, entry
from harness.crafted_x64dbg import busy_recording
from harness.data_flow import find
from harness.terminal import Terminal

RELEASED = ROOT / "tests/released/traces"
SANITIZED = BUILD / "unit/tiptoe"
EVIL = "\\x1b]2;owned\\x07\\x1b[2J\u202e\\x12 at 7"


@pytest.fixture
def sleep(tmp_path):
    """Debian's sleep, as a log."""
    for suffix in "", ".meta":
        shutil.copy(RELEASED / f"log-1/sleep.bin{suffix}", tmp_path)
    return tmp_path / "sleep.bin"


@pytest.mark.arch("arm64")
def test_the_licence_check_is_solved(guest):
    (guest.dir / "key").write_text("FJB&HWBI*TBT")
    succeeded(guest.run("tiptoe record -- licence key"))
    with Terminal(guest.dir, "trace.bin") as view:
        view.expect("instruction 0 of")
        view.press("/", "OPEN-SESAME!", "Enter", then=r"(?s)completed by.*completed by.*Enter goes")
        view.press("j", "o", then='bytes 0-7 +computed one to one from bytes 4-11 of "key"')
        view.expect('bytes 8-11 +computed one to one from bytes 0-3 of "key"')
        view.press("k", "k", "Enter", then=r"^> .* eor +w\d+, w\d+, #7")
        view.expect(r"#0 +check\+")


@pytest.mark.matrix
def test_from_a_crash_to_its_cause(guest):
    (guest.dir / "config").write_text("mode=7\n")
    guest.run("COLOUR=red tiptoe record -- sample a b")
    with Terminal(guest.dir, "trace.bin", size=(140, 40)) as view:
        view.press("G", then=r"--- SIGSEGV at .*address 0x18")
        view.press("k", then=r"^> .* counter_of\+0x0 .*R8\[")
        view.expect(r"#1 +use\+")
        # The pointer was never set: only calloc() has written it, or the kernel before that.
        view.press("{", then=r"#\d+ +create\+")
        view.press("u", then=r"^> .* counter_of\+0x0")
        view.press("o", then=r"It comes from:\n.*copied from")


def test_a_list_gives_the_focus_back_and_a_cut_is_marked(sleep):
    change = max(line["n"] for line in objects("dump", sleep, "--count", 2000)
                 if "x0" in line.get("regs", ()))
    with Terminal(sleep.parent, sleep, change + 1, size=(80, 30)) as view:
        view.expect(r" W8\[0x[0-9a-f]+\]~$")
        view.press("S", "s", "Tab", "o", then="Origin of x0")
        view.expect("Enter goes there")
        view.press("Escape", then="Registers")
        view.press("o", then="Origin of x0")


def test_each_move_goes_where_the_commands_say(sleep):
    call = objects("calls", sleep, "--function", "_int_malloc", "--depth", "1")[2]
    n, before, after = call["n"], call["n"] - 1, call["end_n"]
    runs = [line["n"] for line in find(sleep, "--addr", call["pc"]) if line["type"] == "inst"]
    store = next(line for line in objects("dump", sleep, "--from", n, "--count", "9")
                 if any(access["op"] == "write" for access in line.get("mem", ())))
    place = f"{store['mem'][0]['addr']}/{sum(access['size'] for access in store['mem'])}"
    accesses = [line["n"] for line in find(sleep, "--addr", place)]
    change = max(line["n"] for line in objects("dump", sleep, "--count", n)
                 if "x3" in line.get("regs", ()))
    with Terminal(sleep.parent, sleep, before, program=SANITIZED) as view:
        view.expect(f"instruction {before} of")
        for wanted, *keys in [
            (after, "n"), (before, "N"), (n, "s"), (before, "S"), (n + 1, "j", "Down"),
            (after, "f"),
            (n + 1, "u"), (after, "C-r"), (before, "u", "F"), (n, "g", str(n), "Enter"),
            (runs[runs.index(n) + 1], "*"), (n, "#"), (store["n"], ":", str(store["n"]), "Enter"),
            (accesses[accesses.index(store["n"]) + 1], "]"), (store["n"], "["), (0, "<"),
            (runs[0], "g", "_int_malloc", "Enter"),
        ]:
            view.reach(wanted, *keys)
        view.reach(n, "g", str(n), "Enter")
        view.reach(change, "Tab", "PPage", "PPage", "PPage", "PPage", "j", "j", "j", "[")
        view.press("Escape", then="")
        view.press("j", then=r"x3 \*")
        view.press("x", " 0x10", "Enter", then=r"^.* 10( \?\?){8}")
        view.press("g", "nowhere", "Enter", then="nowhere")
        view.press("q", then="status 0\nrestored")


def test_lists_folds_and_the_mouse(sleep):
    first, second = (call["n"] for call in objects("syscalls", sleep)[:2])
    with Terminal(sleep.parent, sleep, size=(100, 30)) as view:
        view.press("?", then="Step back or on")
        view.press("?", "1", then=rf"(?s)^> +{first}  brk.*Enter goes")
        view.reach(first, "Enter")
        view.reach(second, ";")
        view.press("2", then=r'(?s)read +0x\w+ +".*Enter goes')
        view.press("<", "Escape", then=r"\? keys  g go")
        view.reach(0, "<")
        view.press("4", then=r"(?s)^\+ +5 +\d+  \| _dl_start\(.*Enter goes")
        assert "| | " not in view.screen()
        view.press("j", "z", then=r"\| \| ")
        view.press("Escape", then=r"\? keys  g go")
        view.press("z", then=r"(?s)loops folded.*Enter goes")
        loop = next(line for line in objects("dump", sleep, "--fold", "--count=2k")
                    if line["type"] == "loop")
        view.press(*["j"] * loop["n"], then=f"--- loop at .*: {loop['count']} passes")
        view.press("z", "<", then="instruction 0 of")
        view.click(9, 20)
        view.expect("instruction 3 of")
        view.click(9, 20, button=65)
        view.expect("instruction 6 of")
        view.click(1, 8 + 46)
        n, count = map(int, view.expect(r"instruction (\d{4,}) of (\d+)").groups())
        assert abs(n - count / 2) <= 1
        view.expect(r"^module +ld-linux-aarch64.so.1=")


def test_notes_are_kept_and_other_commands_show_the_names(sleep):
    notes = sleep.with_name("sleep.bin.notes")
    notes.write_bytes(b"\xef\xbb\xbf# mine\r\n"
                      b"recording of another\r\nbookmark 7 not this run's\r\n")
    with Terminal(sleep.parent, sleep, "6", program=SANITIZED) as view:
        view.press("r", "begin här", "Enter", then=r"^> +6  begin här\+0x4")
        view.press("a", "why?", "Enter", "m", "look", "Enter", "j", then=r"^\* +6 .*; why\?")
        view.press("'", then=r"^> +6  look\n *\n")
        view.reach(6, "Enter")
    assert notes.read_text().startswith("# mine\nrecording of another\nbookmark 7 not this run's\n")
    assert objects("calls", sleep, "--function", "begin här", "--depth", "1")[0]["n"] == 5
    with Terminal(sleep.parent, sleep, "6", size=(120, 24)) as view:
        view.expect(r"^\* +6  begin här\+0x4 .*; why\?")
    notes.write_text("name nowhere\n")
    assert "line 1 is no bookmark" in succeeded(tiptoe("info", sleep)).stderr


def test_any_size_will_do_and_colour_is_optional(sleep):
    with Terminal(sleep.parent, sleep, size=(10, 3), program=SANITIZED) as view:
        view.press("G", "Tab", "Space", "z", "z", then="Too small")
        for columns, lines, shown in ((40, 8, "instruction"), (200, 60, r"x30.*\n(.*\n)*.*Stack"),
                                      (80, 24, "Registers ─+ ─ Memory"), (3, 1, "To")):
            view.tmux("resize-window", "-x", columns, "-y", lines)
            view.expect(shown)
        view.tmux("resize-window", "-x", 80, "-y", 24)
        view.expect("--- end: exited")
        assert re.search(r"\[3[1-6]m", view.screen("-e"))
    with Terminal(sleep.parent, sleep, NO_COLOR="1") as view:
        view.press("j", "j", "j", "j", then=r"x0 \*")
        assert not re.search(r"\[3[1-6]m", view.screen("-e"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV], ids=str)
def test_the_terminal_is_restored_after_a_signal(sleep, number):
    with Terminal(sleep.parent, sleep) as view:
        view.expect("instruction 0 of")
        view.press("C-c", "j", then="instruction 1 of")
        os.kill(int((sleep.parent / "pid").read_text()), number)
        view.expect(f"status {128 + number}\nrestored")
        assert view.tmux("display", "-p", "#{alternate_on}#{mouse_any_flag}#{cursor_flag}") == \
            "001\n"


def test_hostile_text_stays_text(tmp_path):
    trace = Trace().symbol(EVIL, 0x1000).inst().store(b"\x1b[2J\x07\x9b0m").inst()
    trace.syscall(56, -100, DATA, result=3, strings=[{"arg": 1, "text": EVIL}])
    path = trace.syscall(63, 3, DATA, 8, result=8, entries=[entry(2, DATA, b"\x1b]2;own\x07")]) \
        .inst().save(tmp_path)
    for suffix in "", ".meta":
        os.rename(f"{path}{suffix}", tmp_path / f"-\033[2J.bin{suffix}")
    with Terminal(tmp_path, "--", "-\033[2J.bin", size=(200, 30), program=SANITIZED) as view:
        view.press("j", "j", then=r"^-\\x1b\[2J.bin  instruction 2 of(?s:.*) 1b 5b 32 4a 07 9b")
        view.expect(r"#0 +\\x1b\]2;owned\\x07")
        view.press("1", then=r'openat\(AT_FDCWD, "\\x1b\]2;owned(?s:.*)Enter goes')
        view.reach(3, "Enter")
        assert "own" not in view.tmux("display", "-p", "#{pane_title}")
        assert "\u202e" not in view.screen()


def test_a_truncated_trace_is_shown_as_far_as_it_goes(tmp_path):
    trace = Trace()
    for _ in range(100):
        trace.inst()
    path = trace.save(tmp_path, meta=False)
    path.write_bytes(path.read_bytes()[:-50])
    with Terminal(tmp_path, path, program=SANITIZED) as view:
        view.press("G", then="instruction 97 of 98,")
        view.expect("truncated")


def test_system_calls_alone_are_a_list(tmp_path):
    path = Trace(anchored=False).svc(129, 7, 15).save(tmp_path)
    with Terminal(tmp_path, path, program=SANITIZED) as view:
        view.expect(r"kill\(7, SIGTERM\) = 0")
        view.press("Enter", "G", "g", "0", "Enter", "n", then="needs an instruction")
        view.press("q", then="status 0")


@pytest.mark.parametrize("bits, register", [(64, "rax"), (32, "eax")])
def test_an_x64dbg_recording(tmp_path, bits, register):
    with Terminal(tmp_path, busy_recording(bits).save(tmp_path), program=SANITIZED) as view:
        view.press("j", then=rf"instruction 1 of 9(?s:.*){register} 7 (?s:.*)500000 61 \?\?")
        view.press("k", "o", then=rf"(?s)It comes from:.*{register}")


def test_a_directory_and_a_process_tree(tmp_path):
    path = Trace().inst().inst().save(tmp_path)
    for suffix in "", ".meta":
        os.rename(f"{path}{suffix}", tmp_path / f"trace.9.bin{suffix}")
    busy_trace().save(tmp_path)
    with Terminal(tmp_path, ".") as view:
        view.expect(r"(?s)trace.9.bin +2 instructions +/bin/demo.*Enter goes")
        view.press("j", "Enter", then="^trace.9.bin  instruction 0 of 2,")
    with Terminal(tmp_path, path) as view:
        view.press("p", then="trace.9.bin +process 9, child of 1, after fork")
        view.press("j", "Enter", then="^trace.9.bin  instruction 0 of 2,")
        view.press("p", "k", "Enter", then="^trace.bin  instruction 0 of 1")


def test_long_work_shows_progress_and_can_be_cancelled(sleep):
    os.mkfifo(sleep.parent / "names")
    with Terminal(sleep.parent, sleep, "--symbols", "sleep=names") as view:
        # The viewer reads the names twice, and its job then waits for them for ever.
        for shown in "instruction 0", "instruction 0 of":
            (sleep.parent / "names").write_text("0x1000 first\n")
            view.expect(shown)
        view.press("2", then="Esc cancels")
        view.press("Escape", then="^cancelled")


def test_it_needs_a_terminal(sleep):
    result = tiptoe("view", sleep)
    assert result.returncode == 2 and "needs a terminal" in result.stderr
