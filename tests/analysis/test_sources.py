# SPDX-License-Identifier: MIT
"""origin and taint on recordings of data_sources.c, whose sources are easy to mistake."""
import json
import re

import pytest

from harness import succeeded, tiptoe
from harness.data_flow import ask, find, ties

LINE = "name: a line of text\n"
SKIPPED = 37  # of the standard input, before the program starts
PAGE = 65536
recordings = {}


def syscalls(path, name):
    listing = succeeded(tiptoe("dump", path, "--json")).stdout
    calls = map(json.loads, re.findall(r'^{"type":"syscall".*', listing, re.M))
    return [call for call in calls if call["name"] == name]


def buffer_of(call):
    return f"{call['args'][1]}/{int(call['args'][2], 16)}"


class Sources:
    def __init__(self, guest, options=""):
        (guest.dir / "in").write_bytes(bytes(range(256)))
        (guest.dir / "line").write_text(LINE)
        (guest.dir / "big").write_bytes(bytes(range(256)) * (2 * PAGE // 256))
        (guest.dir / "sub").mkdir()
        (guest.dir / "sub/in").write_text("other")
        names = succeeded(guest.run(f"(dd bs={SKIPPED} count=1 of=/dev/null && "
                                    f"tiptoe record {options} -- data_sources) <in")).stdout.split()
        self.path = guest.dir / "trace.bin"
        self.writes = dict(zip(names, (call for call in syscalls(self.path, "write")
                                       if call["args"][0] != "0x1")))

    def origin(self, name):
        return ask("origin", self.path, self.writes[name]["n"], buffer_of(self.writes[name]))

    def only(self, name):
        source, = self.origin(name)["source"]
        return source

    def taint(self, offset):
        """The sinks of what pread got from that offset."""
        call, = (call for call in syscalls(self.path, "pread64") if call["args"][3] == hex(offset))
        return ask("taint", self.path, call["n"], buffer_of(call), "--after")["sink"]


@pytest.fixture
def sources(guest):
    if guest not in recordings:
        recordings[guest] = Sources(guest)
    return recordings[guest]


@pytest.mark.stepped
def test_an_offset_is_the_true_one_whatever_moved_the_position(sources):
    for name in [name for name in sources.writes if name.startswith("after_")] + ["inherited"]:
        answer = sources.origin(name)
        source, = answer["source"]
        assert source["offset"] == bytes.fromhex(answer["value"][0]["value"])[0], name
    assert sources.only("inherited")["offset"] == SKIPPED
    assert "offset" not in sources.only("pipe")


@pytest.mark.stepped
def test_only_untouched_memory_is_the_image_s_or_a_mapping_s(sources):
    assert (sources.only("untouched")["kind"], sources.only("untouched")["copied"]) == \
        ("image", True)
    assert not any(source["copied"] for source in sources.origin("masked")["source"])
    assert (sources.only("moved")["file"], sources.only("moved")["offset"]) == ("in", 30)
    expected = {"moved": ("syscall", "pread64"), "moved_untouched": ("mapping", "mmap"),
                "grown": ("mapping", "mremap"), "discarded": ("mapping", "madvise"),
                "received_static": ("syscall", "recvmmsg"),
                "received_mapped": ("syscall", "recvmmsg")}
    assert {name: (sources.only(name)["kind"], sources.only(name).get("syscall"))
            for name in expected} == expected


def test_a_mapped_file_stays_the_source(sources):
    expected = {"file_grown": ("mapping", PAGE + 8), "file_discarded": ("mapping", 16),
                "file_shared": ("unrecorded", PAGE + 24)}
    for name, (kind, offset) in expected.items():
        source = sources.only(name)
        assert (source["kind"], source["file"], source["offset"]) == (kind, "big", offset)
        assert "ld-linux" not in json.dumps(source)


def test_a_relative_name_has_its_directory(sources):
    assert [sources.only(name)["file"] for name in ("beneath", "within")] == ["sub/in"] * 2


@pytest.mark.stepped
def test_a_call_s_result_is_one_source(sources):
    assert sources.only("result")["syscall"] == "lseek"


@pytest.mark.parametrize("options", ["--start late", pytest.param("--start late --snapshot",
                                                                  marks=pytest.mark.slow)])
def test_what_was_there_when_a_late_recording_began_is_not_the_image_s(guest, options):
    sources = Sources(guest, options)
    assert [sources.only(name)["kind"] for name in ("masked", "untouched")] == ["initial"] * 2


@pytest.mark.stepped
def test_a_length_owes_nothing_to_the_heap_s_history(sources):
    for name, last in (("strlen", len(LINE) - 1), ("difference", LINE.index(":"))):
        found = sources.origin(name)["source"]
        assert {source.get("file") for source in found if source["kind"] == "syscall"} == {"line"}
        assert found[0]["file"] == "line" and last in ties(found, "offset")[0]
    assert [(source["file"], source["offset"], source["size"])
            for source in sources.origin("sum_less_base")["source"]] == [("in", 9, 1)]


@pytest.mark.stepped
def test_a_size_on_the_stack_taints_no_later_call(sources):
    sinks = sources.taint(120)
    assert [(sink["n"], sink["bytes"]) for sink in sinks if sink["kind"] == "syscall"] == \
        [(sources.writes["alloca"]["n"], [[4, 6]])]
    assert [sink["bytes"] for sink in sinks if sink["kind"] == "stack"] == [[[0, 0]], [[1, 1]]]


@pytest.mark.stepped
def test_every_byte_crosses_between_threads(sources):
    assert [(sink["n"], sink["bytes"], sink["copied"], sink["uncertain"])
            for sink in sources.taint(140) if sink["kind"] in ("syscall", "unrecorded")] == \
        [(sources.writes["handed_over"]["n"], [[0, 15]], True, False)]
    source = sources.only("handed_over")
    assert (source["file"], source["offset"], source["size"]) == ("in", 140, 16)


@pytest.mark.slow
def test_a_derived_key_leads_with_its_password_and_its_salt_on_one_screen(guest):
    (guest.dir / "pw").write_text("a password\n")
    shown = succeeded(guest.run("tiptoe record -- openssl enc -aes-256-cbc -pbkdf2 -iter 20 "
                                "-pass file:pw -P", timeout=900)).stdout
    path = guest.dir / "trace.bin"
    match = find(path, "--bytes", re.search("key=(.*)", shown)[1], "--limit", 1)[0]
    text = succeeded(tiptoe("origin", path, match["n"], match["addr"] + "/32", "--after")).stdout
    first = "".join(text.partition("It comes from:\n")[2].splitlines()[:2])
    assert "getrandom" in first and 'bytes 0-9 of "pw"' in first
    assert len(text.splitlines()) <= 36
