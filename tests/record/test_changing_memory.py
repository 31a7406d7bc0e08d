# SPDX-License-Identifier: MIT
"""What the kernel wrote, and code that changes."""
import pytest

from harness import succeeded


@pytest.mark.matrix
@pytest.mark.debug
def test_the_recorded_writes_rebuild_every_buffer(recorder):
    output = succeeded(recorder.run(["kernel_writes", "described"], "--buffer-size", "64k",
                                    text=False)).stdout
    trace = recorder.trace()
    base, expected = int.from_bytes(output[:8], "little"), output[8:]
    arena = bytearray(len(expected))
    by_call = {call["n"]: [] for call in trace.calls()}
    for line in trace.lines:
        for write in [line] if line["type"] == "write" else line.get("mem", []):
            at = int(write["addr"], 16) - base
            if write.get("op", "write") == "write" and 0 <= at < len(arena):
                value = bytes.fromhex(write["value"])
                arena[at:at + len(value)] = value
                by_call.get(line.get("by", line["n"]), []).append(value)
    assert arena == expected

    def written(*names):
        return [b"".join(by_call[call["n"]]) for call in trace.calls(*names)]

    # Not a byte more than the kernel wrote, either.
    assert written("read") == [b"hello", b""] and written("readv") == [b", world"]
    assert written("poll", "ppoll") == [b"\1\0"]
    assert [len(value) for value in written("pread64")] == [200_000]
    assert len(written("getrandom")[-1]) == 37
    assert len(written("recvfrom")[0]) == 3 + 4 + 8
    assert len(written("recvmsg")[0]) == 8 + 4 + 4 + 4 + 28 + 5
    assert not [call["name"] for call in trace.calls() if call.get("undescribed")]


def test_select_writes_no_further_than_the_table_of_descriptors(recorder):
    said = succeeded(recorder.run(["kernel_writes", "selects"])).stdout
    trace = recorder.trace()
    [call] = trace.calls("select", "pselect6")
    written = "".join(write["value"] for write in trace.of_type("inst")[call["n"]]["mem"])
    assert written == "02".ljust(int(said.split()[1]) // 4, "0") and not trace.meta("write")


def test_a_call_that_the_table_lacks_is_marked(recorder):
    trace = recorder.same_as_untraced(["kernel_writes", "undescribed"])
    assert [call["name"] for call in trace.calls() if call.get("undescribed")] == ["getsockopt"]


@pytest.mark.debug
@pytest.mark.parametrize("scenario, options", [("remapped", []), ("aliased", []),
                                               ("aliased", ["--start", "aliased"])],
                         ids=["remapped", "aliased", "aliased-from-trigger"])
def test_memory_that_is_mapped_afresh_is_marked(recorder, scenario, options):
    trace = recorder.same_as_untraced(["kernel_writes", scenario], *options)
    assert not [call["name"] for call in trace.calls() if call.get("undescribed")]
    assert "discarded" in {line["cause"] for line in trace.meta("clobber")}


def check_both_versions_ran(trace, *modules):
    one, two = ([line for line in trace.dump("--module", module) if line["type"] == "inst"
                 and line["text"] in (f"mov w0, #{value}", f"mov eax, {value}")]
                for value, module in enumerate(modules, 1))
    assert one[0]["pc"] == two[0]["pc"] and one[0]["n"] < two[0]["n"]
    return one[0], two[0]


@pytest.mark.parametrize("scenario", ["in_place", "write_then_execute", "second_mapping"])
def test_the_listing_has_the_bytes_that_ran_each_time(recorder, scenario):
    trace = recorder.same_as_untraced(["changing_code", scenario])
    assert trace.output == b"1\n2\n"
    check_both_versions_ran(trace, "[anon]", "[anon]")


def test_a_library_replaced_at_the_same_address(recorder):
    succeeded(recorder.guest.run("for n in libone libtwo; do cp $(which $n) /tmp/$n.so; done"))
    assert succeeded(recorder.run(["changing_code", "replaced_library"])).stdout == "1\n2\n"
    one, two = check_both_versions_ran(recorder.trace(), "libone.so", "libtwo.so")
    assert (one["symbol"], two["symbol"]) == ("one", "two")
