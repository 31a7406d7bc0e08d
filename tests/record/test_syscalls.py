# SPDX-License-Identifier: MIT
"""System calls, from the module and from BPF."""
import re

import pytest

from harness import objects, succeeded, tiptoe


def outline(trace):
    """Only each call's own arguments count; the other registers can hold random cookies."""
    texts = [f"{call['name']}{call['args'][:len(call['decoded'])]} = {call.get('result')}"
             for call in objects("syscalls", trace.path)]
    assert len(texts) == len(trace.calls())
    pid = trace.calls()[0]["tid"]
    return [(re.sub(rf"\b({pid}|{pid:#x})\b", "PID", text), call["pc"], call["strings"])
            for text, call in zip(texts, trace.calls())]


@pytest.mark.matrix
@pytest.mark.parametrize("command", [["calls"], ["sha256sum", "/etc/passwd"]], ids=lambda c: c[0])
def test_both_producers_give_the_same_calls(recorder, command):
    guest = recorder.guest
    # Android's kernels have no pid namespaces.
    namespace = "" if guest.run("test -e /proc/self/ns/pid").returncode else \
        "unshare --pid --fork --mount-proc"
    traces = []
    for options in [], ["--syscalls-only"]:
        # With the same addresses, every call is the same in both runs, but for the pid.
        words = recorder.shell(command, "-o", f"{len(traces)}.bin", *options)
        guest.run(f"""{namespace} sh -c 'echo 4999 >/proc/sys/kernel/ns_last_pid
                      exec setarch -R "$@"' sh {words}""")
        traces.append(recorder.trace(f"{len(traces)}.bin"))
    module, bpf = traces
    assert len(module.calls()) > 15
    assert outline(bpf) == outline(module)
    assert (bpf.count, bpf.end["lost"], bpf.end["status"]) == (0, 0, module.end["status"])


def test_the_calls_are_those_that_strace_sees(recorder):
    command = ["sort", "/etc/passwd"]
    # Without random addresses: the loader saves a munmap where a library happens to be aligned.
    seen = succeeded(recorder.guest.run(["setarch", "-R", "strace", "-qq", *command])).stderr
    succeeded(recorder.guest.run(["setarch", "-R", *recorder.words(command)]))
    trace = recorder.trace()
    assert ["execve"] + [call["name"] for call in trace.calls()] == re.findall(r"^\w+", seen, re.M)


def test_each_call_is_at_its_own_instruction_with_its_result_and_strings(recorder):
    trace = recorder.same_as_untraced(["calls"], status=3)
    instructions = trace.of_type("inst")
    text, result = recorder.arch.pick(arm64=("svc #0", "x0"), x86_64=("syscall", "rax"))
    for call in trace.calls():
        instruction = instructions[call["n"]]
        assert (instruction["text"], instruction["pc"]) == (text, call["pc"])
        before = recorder.arch.pick(arm64=call["args"][0], x86_64=hex(call["nr"]))
        assert instruction["regs"].get(result, before) == call.get("result", before)
    opened = [(call["strings"], call.get("error")) for call in trace.calls("openat")]
    assert opened == [
        ([{"arg": 1, "text": "/dev/null"}], None),
        ([{"arg": 1, "text": "/not/yet/in/memory"}], "ENOENT"),
        ([{"arg": 1, "text": '/no/\\x1b[31m"café"\\x5c\\xff\\x0a'}], "ENOENT"),
        ([{"arg": 1, "text": "n" * 4096, "truncated": True}], "ENAMETOOLONG"),
        ([], "EFAULT"),
    ]
    listing = succeeded(tiptoe("dump", trace.path)).stdout
    assert 'renameat(AT_FDCWD, "/no/from", AT_FDCWD, "/no/to") = -2 ENOENT' in listing
    assert "\033" not in listing


@pytest.mark.debug
def test_bpf_needs_no_module_and_follows_children(recorder):
    script = "counted; kill -TERM $$"
    result = recorder.guest.run("rmmod tiptoe && " +
                                recorder.shell(["dash", "-c", script], "--syscalls-only"))
    assert result.returncode == 128 + 15
    assert recorder.guest.run("test -d /sys/module/tiptoe").returncode == 1
    trace = recorder.trace()
    assert (trace.end["reason"], trace.end["signal"]) == ("signal", 15)
    (fork, forked), (exec_, execed) = trace.others()
    assert (fork["cause"], forked.end["reason"], exec_["cause"]) == ("fork", "exec", "exec")
    assert [call["name"] for call in execed.calls()] == ["exit_group"]
    assert execed.end["status"] == 7


def record_preempted(recorder, urgent_threads):
    """Returns how many events were lost, and whether each thread's calls are the ones it made."""
    result = succeeded(recorder.run(["preempted", str(urgent_threads)], "--syscalls-only",
                                    "--buffer-size", "32m"))
    trace = recorder.trace()
    found = [(int(call["args"][1], 16), 2**64 - int(call["args"][0], 16), call.get("error"))
             for call in trace.calls("close") if int(call["args"][0], 16) >= 2**63]
    made = [(thread, n + 1, "EBADF")
            for thread, count in enumerate(result.stdout.split()) for n in range(int(count))]
    refused = [line for line in trace.meta("syscall") if "refused" in line]
    return trace.end["lost"], sorted(found) == made and not refused


@pytest.mark.matrix
@pytest.mark.parametrize("recorder", ["step"], indirect=True)
def test_bpf_sees_the_calls_of_a_thread_that_preempts_it(recorder):
    assert record_preempted(recorder, 1) == (0, True)


@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.parametrize("recorder", ["step"], indirect=True)
def test_bpf_says_so_if_too_many_threads_preempt_it(recorder):
    lost, is_exact = record_preempted(recorder, 20)
    assert lost or is_exact


def test_bpf_counts_what_it_drops(recorder):
    script = "kill -STOP $PPID; i=0; while [ $((i+=1)) -le 2000 ]; do kill -0 $$; done; " \
             "kill -CONT $PPID"
    result = succeeded(recorder.run(["dash", "-c", script], "--syscalls-only",
                                    "--buffer-size", "64k"))
    trace = recorder.trace()
    assert re.search(r"lost \d+ events", result.stderr)
    assert trace.end["lost"] > 0 and len(trace.calls("kill")) + trace.end["lost"] >= 2002
