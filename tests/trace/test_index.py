# SPDX-License-Identifier: MIT
"""The index gives the answers of a plain replay. check_index.c asks both."""
import random

import pytest

from harness import BUILD, ROOT, objects, run, succeeded, tiptoe
from harness.crafted import BASE, DATA, entry
from harness.crafted_runs import F, G, H, MAIN, SP, STACK, program
from harness.crafted_x64dbg import CODE, HEAP, Recording

SIZE = 3 * 4096


def check(path, seed, epoch_size=200):
    """Returns the counts of epochs, and of the bytes, frames, hits and origins that agreed."""
    counts = succeeded(run(BUILD / "unit" / "check_index", path, epoch_size, seed)).stdout.split()
    assert all(map(int, counts)), counts
    return [int(count) for count in counts]


class RandomRun:
    """Threads that call, take signals, leave the scope and lose track of memory."""

    def __init__(self, seed, threads=4):
        self.random, self.run, self.threads = random.Random(seed), program(), threads
        self.memory = bytearray(self.random.randbytes(SIZE))
        self.returns, self.gap_odds = {1: []}, self.random.choice([0, 0.02, 0.2])
        self.has_races, self.follows = seed % 3 == 0, seed % 2 == 0
        self.run.lines[0].update(ordered=not self.has_races)
        if self.follows:
            self.run.lines[0].update(outside="follow")
        actions = [self.load, self.store, self.call, self.ret, self.switch, self.signal, self.read,
                   self.leave, self.clobber, self.run_others]
        odds = [60, 40, 12, 14, 3, 1, 2, 2, 1, seed % 4 == 1]
        for action in self.random.choices(actions, odds, k=3000):
            action()

    @property
    def open(self):
        return self.returns[self.run.tid]

    @property
    def sp(self):
        return STACK - 0x100000 * (self.run.tid - 1) - 0x100 * len(self.open)

    def place(self, sizes=(1, 4, 8, 16)):
        """Most are few, and lie across the end of a page."""
        at = self.random.choice([4096 - 40 + self.random.randrange(80)] * 3 +
                                [self.random.randrange(SIZE - 600)])
        return slice(at, at + self.random.choice(sizes))

    def change(self, at):
        self.memory[at] = self.random.randbytes(at.stop - at.start)
        return bytes(self.memory[at])

    def load(self):
        at = self.place([8])
        value = bytes(self.memory[at])
        self.run.inst(0xf9400020, regs={0: int.from_bytes(value, "little")},
                      entries=[entry(1, DATA + at.start, value)])

    def store(self):
        at = self.place()
        value = self.change(at)
        self.run.store(value if self.random.random() < 0.95 else len(value), DATA + at.start)

    def call(self):
        self.open.append((self.run.here + 4, False))
        self.run.call(self.random.choice([F, G, H])).put(sp=self.sp)

    def ret(self):
        if self.open:
            to, is_signal = self.open.pop()
            if is_signal:
                self.run.sigreturn(to, self.sp)
            else:
                self.run.put(sp=self.sp).ret(to)

    def signal(self):
        self.open.append((self.run.here, True))
        self.run.signal(10).resume(H, self.sp, "signal").nops()

    def switch(self):
        tid = self.random.randint(1, self.threads)
        since = max(self.run.n - self.random.randrange(60), 0) if self.has_races else None
        self.run.thread(tid, since=since, count=10**6, anchored=False)
        if tid not in self.returns:
            self.returns[tid] = []
            self.run.anchor(BASE + MAIN, {SP: self.sp})
        self.run.nops()

    def read(self):
        at = self.place([3, 100, 500])
        self.run.syscall(63, 0, DATA + at.start, at.stop - at.start, result=at.stop - at.start)
        self.run.event("write", by=self.run.n - 1, addr=hex(DATA + at.start),
                       value=self.change(at).hex())

    def leave(self):
        if self.follows or self.random.random() < self.gap_odds:
            to, at = self.run.here + 4, self.place()
            self.run.call(0x20000).leave_scope()
            value = self.change(at)
            if self.follows:
                self.run.event("write", by=self.run.n - 1, addr=hex(DATA + at.start),
                               value=value.hex())
            self.run.come_back(to, self.sp).nops()

    def run_others(self):
        self.run.event("unrecorded_threads")
        self.run.nops(self.random.randint(1, 20))
        self.change(self.place())
        self.run.event("unrecorded_threads_end")
        self.run.nops()

    def clobber(self):
        at = self.place([8, 500])
        self.change(at)
        if self.random.random() < self.gap_odds:
            self.run.event("clobber", addr="0x0", size=2**56, cause="unrecorded")
        else:
            kind, cause = self.random.choice([("clobber", "mapping")] * 5 +
                                             [("volatile", "shared")])
            self.run.event(kind, addr=hex(DATA + at.start), size=at.stop - at.start, cause=cause)


@pytest.mark.parametrize("seed", range(12))
def test_random_runs(tmp_path, seed):
    assert check(RandomRun(seed).run.nops().save(tmp_path), seed)[0] > 10


def test_a_run_without_its_meta(tmp_path):
    check(RandomRun(1, threads=1).run.nops().save(tmp_path, meta=False), 1)


@pytest.mark.parametrize("name", ["arm64-threads", "x86_64-threads", "arm64-v4", "x86_64-v9"])
def test_released_traces(name):
    check(ROOT / f"tests/released/traces/7a151e8/{name}.bin", 1)


@pytest.mark.parametrize("bits", [32, 64])
def test_an_x64dbg_recording(tmp_path, bits):
    made, numbers, words = Recording(bits), random.Random(bits), {}
    for n in range(2000):
        addr = HEAP + numbers.randrange(40) * bits // 8
        old, tid = words.setdefault(addr, numbers.getrandbits(bits)), 1 + n // 300 % 2
        if numbers.random() < 0.5:
            words[addr] = numbers.getrandbits(32) | old >> 32 << 32
            made.inst("8903", [(addr, old, words[addr])], tid=tid, bx=addr, ip=CODE + n % 50 * 2)
        else:
            made.inst("8b03", [(addr, old)], tid=tid, bx=addr, ip=CODE + 0x100 + n % 50 * 2)
    check(made.save(tmp_path), bits)


@pytest.mark.matrix
@pytest.mark.parametrize("options", [
    [], ["--parallel"], ["--module", "crossed_threads"],
    ["--module", "crossed_threads", "--start", "main", "--outside", "run"], ["--start", "report"]],
    ids=" ".join)
def test_recordings(recorder, options):
    recorder.run(["crossed_threads", "Wilhelmina-Rose"], *options)
    check(recorder.trace().path, 1, 1000 if recorder.trace().count > 10000 else 20)


def test_the_stack_at_a_moment(tmp_path):
    made = program().nops().call(F).put(sp=STACK - 16).signal(10).resume(H, STACK - 999, "signal")
    path = made.call(G).nops(2).save(tmp_path)
    assert [(frame["symbol"], frame["kind"], frame["n"], frame.get("call_n"))
            for frame in objects("at", path, "end", "--stack")[0]["stack"]] == [
        ("g+0x4", "call", 4, 3), ("h", "signal", 3, None), ("f+0x4", "call", 2, 1),
        ("main+0x4", "running", 0, None)]
    assert "[SIGUSR1]" in succeeded(tiptoe("at", path, "end-1", "--stack")).stdout


@pytest.mark.parametrize("wanted", [["--addr", f"{DATA + 4096:#x}/2"], ["--insn", "ret"],
                                    ["--value", hex(STACK - 0x100)]], ids=" ".join)
def test_a_reverse_search_finds_the_same_the_other_way(tmp_path, wanted):
    path = RandomRun(4).run.save(tmp_path)
    forwards = [row for row in objects("find", path, *wanted) if "n" in row]
    backwards = [row for row in objects("find", path, *wanted, "--reverse") if "n" in row]
    assert len(forwards) > 5 and backwards == forwards[::-1]
    middle = forwards[len(forwards) // 2]["n"]
    assert [row["n"] for row in objects("find", path, *wanted, "--reverse", "--from", middle)
            if "n" in row] == [row["n"] for row in backwards if row["n"] <= middle]
