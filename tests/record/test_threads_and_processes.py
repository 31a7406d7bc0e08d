# SPDX-License-Identifier: MIT
"""Every thread and child is followed from its first instruction."""
import collections
import re

import pytest

from harness import run, succeeded


def writes(instructions, mnemonic):
    return [access for line in instructions if line["text"].startswith(mnemonic)
            for access in line["mem"] if access["op"] == "write"]


def first_instruction(trace, tid):
    return next(line for line in trace.of_type("inst") if line["tid"] == tid)


@pytest.mark.arch("arm64")
@pytest.mark.matrix
def test_contended_exclusives_count_every_addition_once(recorder):
    trace = recorder.same_as_untraced(["exclusives", "contended"])
    assert trace.output == b"4000\n"
    stored = writes(trace.instructions_in("add"), "stlxr")
    assert sorted(int.from_bytes(bytes.fromhex(access["value"]), "little") for access in stored) \
        == list(range(1, 4001))


@pytest.mark.arch("arm64")
@pytest.mark.debug
def test_a_branch_out_of_an_exclusive_pair(recorder):
    trace = recorder.same_as_untraced(["exclusives", "branches"])
    swaps = trace.instructions_in("swap_if")
    assert re.findall("ldxr|stxr|clrex", " ".join(line["text"] for line in swaps)) == \
        ["ldxr", "stxr", "ldxr", "clrex"]
    assert [access["value"] for access in writes(swaps, "stxr")] == ["05" + "00" * 7]
    assert [access["value"] for access in writes(trace.instructions_in("swap_halves"), "stxp")] == \
        ["02" + "00" * 7 + "01" + "00" * 7]


@pytest.mark.arch("arm64")
def test_a_store_exclusive_fails_after_a_value_changed_and_changed_back(recorder):
    succeeded(recorder.run(["exclusives", "changed_and_changed_back"]))
    recorder.trace()


@pytest.mark.debug
@pytest.mark.matrix
def test_every_kind_of_child_is_followed_from_its_first_instruction(recorder):
    def after(call):
        return hex(int(call["pc"], 16) + recorder.arch.call_size)

    trace = recorder.same_as_untraced(["family", "every_kind"])
    assert trace.output == b"0x300\n0x700\n0x400\n"
    thread, *forks = trace.calls("clone", "clone3", "vfork")
    assert first_instruction(trace, int(thread["result"], 16))["pc"] == after(thread)
    assert len([call for call in trace.calls("sched_setaffinity")
                if call["tid"] == int(thread["result"], 16)]) == 20

    pids = [int(call["result"], 16) for call in forks]
    assert [(line["name"], line["cause"], other.end.get("status"))
            for line, other in trace.rest] == [
        (f"trace.{pids[0]}.bin", "fork", 3), (f"trace.{pids[1]}.bin", "fork", None),
        (f"trace.{pids[1]}-2.bin", "exec", 7), (f"trace.{pids[2]}.bin", "fork", 4)]
    children = [other for line, other in trace.rest if line["cause"] == "fork"]
    for call, pid, child in zip(forks, pids, children):
        assert first_instruction(child, pid)["pc"] == after(call)
    assert children[1].calls()[-1]["strings"] == [{"arg": 0, "text": "/proc/self/exe"}]
    assert first_instruction(trace.rest[2][1], pids[1])["symbol"] == "_start"


def test_no_children_leaves_them_alone_but_follows_threads(recorder):
    trace = recorder.same_as_untraced(["family", "every_kind"], "--no-children")
    assert (trace.rest, len(trace.info["threads"])) == ([], 2)
    assert sorted(path.name for path in recorder.dir.iterdir()) == ["trace.bin", "trace.bin.meta"]


@pytest.mark.debug
def test_exec_from_a_thread_that_is_not_the_leader(recorder):
    trace = recorder.same_as_untraced(["family", "exec_from_a_thread"], status=7)
    pid = trace.info["recording"]["pid"]
    (line, program), = trace.rest
    assert (trace.end["reason"], line["name"]) == ("exec", f"trace.{pid}-2.bin")
    assert trace.calls("execve")[0]["tid"] != pid
    assert [thread["tid"] for thread in program.info["threads"]] == [pid]


def test_a_process_outlives_its_first_thread(recorder):
    trace = recorder.same_as_untraced(["family", "leader_leaves_first"], status=6)
    assert trace.end["status"] == 6


def test_a_child_outlives_the_program(recorder):
    (_, child), = recorder.same_as_untraced(["family", "orphan"]).rest
    assert child.end["status"] == 8


def test_memory_shared_with_a_child_is_marked_on_both_sides(recorder):
    trace = recorder.same_as_untraced(["family", "shared_memory"])
    for side in trace, trace.rest[0][1]:
        assert [line["size"] for line in side.meta("volatile") if line["cause"] == "shared"] == \
            [4096]


def test_a_setuid_program_gets_its_rights(recorder):
    succeeded(recorder.guest.run("install -m 4755 /usr/local/bin/family /tmp/family-setuid"))
    trace = recorder.same_as_untraced(["family", "run_setuid"])
    assert trace.output == b"uid 65534, euid 0\n"
    assert trace.rest[0][1].calls("geteuid")[0]["result"] == "0x0"


def test_the_stack_and_the_backtrace_are_the_programs_own(recorder):
    assert recorder.same_as_untraced(["own_stack"]).output.count(b"0x") >= 3


def test_a_shell_pipeline_with_a_jit(recorder):
    trace = recorder.same_as_untraced(
        ["dash", "-c", r"printf 'aab\nxyz\naaab1\n' | grep -P '^(a+)b\d?$' | tr a A"])
    assert trace.output == b"AAb\nAAAb1\n"
    grep, = (other for _, other in trace.rest if other.info["module"]["path"] == "/usr/bin/grep")
    assert sum(module["instructions"] for module in grep.info["modules"]
               if module["name"] == "[anon]") > 100


@pytest.mark.debug(step=False)
def test_200_threads_at_once(recorder):
    trace = recorder.same_as_untraced(["family", "many_threads"])
    assert len(trace.info["threads"]) == len(trace.meta("thread_end")) == 201
    exits = collections.Counter(line["tid"] for line in trace.meta("syscall")
                                if line["nr"] == recorder.arch.call_number("exit"))
    assert list(exits.values()) == [1] * 200


@pytest.mark.slow
@pytest.mark.debug(step=False)
def test_500_short_lived_children(recorder):
    # Few descriptors, so that a leak shows; and away from the shared directory, which is slow.
    succeeded(recorder.guest.run(f"""
        set -e; here=$PWD; cd $(mktemp -d); ulimit -n 64
        {recorder.shell(["family", "many_forks"])}
        tar cf $here/traces.tar .; rm -r $PWD"""))
    succeeded(run("tar", "xf", "traces.tar", cwd=recorder.dir))
    children = recorder.trace().others(second_opinion=False)
    assert [child.end["status"] for _, child in children] == [n % 100 for n in range(500)]


@pytest.mark.slow
def test_the_daemons_memory_follows_the_threads_alive(recorder):
    result = succeeded(recorder.run(["family", "threads_in_turn"], "--buffer-size", "64k"))
    after_2000, after_3000 = map(int, re.findall(r"\d+", result.stdout))
    assert len(recorder.trace().meta("thread_end")) == 3001
    # A thread's replayed registers alone take 800 bytes.
    assert after_3000 - after_2000 < 400
