# SPDX-License-Identifier: MIT
"""Programs with threads, children and JITs, which are too long to run on every engine."""
import lzma

import pytest

from harness.recording import Recorder

TEXT = "".join(f"{n * 7919 % 10007} line {n}\n" for n in range(2000)).encode()

PYTHON = """
import os, _thread
sums, done = [], [_thread.allocate_lock() for _ in range(3)]
def work(n):
    sums.append(sum(range(n * 1000)))
    done[n].release()
for n, lock in enumerate(done):
    lock.acquire()
    _thread.start_new_thread(work, (n,))
for lock in done:
    lock.acquire()
print(sorted(sums), flush=True)
os.waitpid(os.posix_spawn("/usr/bin/echo", ["echo", "child"], {}), 0)
"""

LUA = "local s = 0 for i = 1, 200000 do s = (s + i * i) % 1000003 end print(s)"


@pytest.fixture
def fastest(guest):
    return Recorder(guest, "auto")


@pytest.mark.slow
def test_xz_with_two_threads(fastest):
    trace = fastest.same_as_untraced(["xz", "-T2", "-0", "--block-size=8k"], input=TEXT)
    assert lzma.decompress(trace.output) == TEXT and len(trace.info["threads"]) == 3


@pytest.mark.slow
def test_python_with_threads_and_a_subprocess(fastest):
    trace = fastest.same_as_untraced(["python3", "-S", "-c", PYTHON], timeout=900)
    assert trace.output == b"[0, 499500, 1999000]\nchild\n"
    assert (len(trace.info["threads"]), len(trace.rest)) == (4, 2)


def test_luajit(fastest):
    trace = fastest.same_as_untraced(["luajit", "-e", LUA])
    assert int(trace.output) == sum(i * i for i in range(200_001)) % 1_000_003
    assert sum(module["instructions"] for module in trace.info["modules"]
               if module["name"] == "[anon]") > 1_000_000
