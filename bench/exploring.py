# SPDX-License-Identifier: MIT
"""Times the viewer and the Python package: exploring.py TRACE SECONDS_FOR_A_SCAN"""
import collections
import os
import pty
import select
import subprocess
import sys
import tempfile
import time

import tiptoe

STEPS = 1_000_000
MOVES = {"a step": "s", "a step back": "S", "a page": " ", "over a call": "n", "out": "f",
         "to the call": "F", "the next run": "*", "the previous run": "#", "the next access": "]",
         "the previous write": "{", "a register's change": "\t[\t\t\t"}


def drain(terminal: int, quiet: float) -> float:
    """When the output ended."""
    last = time.monotonic()
    while select.select([terminal], [], [], quiet)[0]:
        os.read(terminal, 65536)
        last = time.monotonic()
    return last


def press(terminal: int, keys: str) -> float:
    began = time.monotonic()
    os.write(terminal, keys.encode())
    select.select([terminal], [], [], 1)
    return drain(terminal, 0.15) - began


def time_viewer(path: str, count: int, scan: float) -> None:
    terminal, far = pty.openpty()
    with tempfile.TemporaryDirectory() as cache:
        began = time.monotonic()
        viewer = subprocess.Popen(["tiptoe", "view", path], stdin=far, stdout=far, env={
            **os.environ, "XDG_CACHE_HOME": cache, "TERM": "xterm", "COLUMNS": "140"})
        shown = b""
        while b"Registers" not in shown:
            shown += os.read(terminal, 65536)
        print(f"The viewer's first screen, without an index: {time.monotonic() - began:.2f} s")
        drain(terminal, 3)
        times = collections.defaultdict(list)
        for part in range(1, 6):
            times["to a number"].append(press(terminal, f"g{count * part // 5 - 5000}\r"))
            for name, keys in MOVES.items():
                times[name].append(press(terminal, keys))
        print(f"  {'Milliseconds':24} {'mean':>8} {'worst':>8} {'scan / worst':>14}")
        for name, each in times.items():
            worst = max(each)
            print(f"  {name:24} {200 * sum(each):8.0f} {1000 * worst:8.0f} {scan / worst:14.0f}")
        os.write(terminal, b"q")
        viewer.wait()


def time_python(trace: tiptoe.Trace, scan: float) -> None:
    """The filter is a range of code, widened until a million steps of the whole run are in it."""
    pc, size = trace[len(trace) // 2].pc, 4
    while True:
        began, total, count = time.monotonic(), 0, 0
        for count, step in enumerate(trace.executions(pc - size // 2, size), 1):
            total += step.pc
        took = time.monotonic() - began
        if count >= STEPS:
            break
        size *= 8
    began = time.monotonic()
    for count, step in enumerate([step] * count, 1):
        total += step.pc
    print(f"Python visits {count} filtered steps in {took:.2f} s; a scan takes {scan:.2f} s, "
          f"and the loop alone {time.monotonic() - began:.2f} s")


with tiptoe.open(sys.argv[1]) as opened:
    time_viewer(sys.argv[1], len(opened), float(sys.argv[2]))
    time_python(opened, float(sys.argv[2]))
