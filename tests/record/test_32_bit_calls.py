# SPDX-License-Identifier: MIT
"""The 32-bit side of a 64-bit kernel."""
import errno
import shutil
import signal

import pytest

from harness import succeeded, tiptoe
from harness.elf import elf_32_bit, write_program
from harness.filters import functions
from harness.recording import Trace


@pytest.mark.stepped
def test_a_32_bit_program_runs_on_untraced_and_the_summary_says_so(guest):
    write_program(guest.dir / "old", elf_32_bit(guest.arch))
    result = guest.run("tiptoe record --syscalls-only -- busybox env ./old")
    assert result.returncode == 5 and "1 32-bit program ran untraced" in result.stderr
    trace = Trace(guest.dir / "trace.bin")
    assert trace.end["reason"] == "exec-32-bit" and trace.calls()[-1]["name"] == "execve"


@pytest.mark.arch("x86_64")
def test_a_32_bit_call_has_its_own_number_and_registers(guest):
    guest.arch.assemble(guest.dir / "both", """
_start: mov $0x100000001, %rbx; mov $2, %ecx; mov $3, %edx; mov $4, %esi; mov $5, %edi; mov $6, %ebp
        mov $20, %eax; int $0x80
        mov $39, %eax; syscall
        mov $252, %eax; mov $7, %ebx; int $0x80
""")
    assert guest.run("tiptoe record --syscalls-only -- ./both").returncode == 7
    trace = Trace(guest.dir / "trace.bin")
    old, new, _ = trace.calls()
    assert (old["name"], new["name"], old["result"]) == (None, "getpid", new["result"])
    listing = succeeded(tiptoe("dump", trace.path)).stdout
    assert "syscall32_20(0x1, 0x2, 0x3, 0x4, 0x5, 0x6)" in listing
    assert (trace.end["reason"], trace.end["status"]) == ("exit", 7)


# Each takes away the right to execute `page`.
MPROTECTS = {
    "int 0x80": "mov $page, %ebx; mov $4096, %ecx; mov $1, %edx; mov $125, %eax; int $0x80",
    "x32": "mov $page, %edi; mov $4096, %esi; mov $1, %edx; mov $0x4000000a, %eax; syscall",
}


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("abi", MPROTECTS)
def test_code_that_a_32_bit_call_has_protected_does_not_run(recorder, abi):
    recorder.arch.assemble(recorder.dir / "protects", f"""
_start: call page
        {MPROTECTS[abi]}
        mov %eax, %edi; neg %edi
        call page
        mov $231, %eax; syscall
        .balign 4096
page:   nop; nop; ret
""")
    if recorder.guest.run(["./protects"]).returncode == errno.ENOSYS:
        pytest.skip("this kernel has no x32")
    assert recorder.run(["./protects"]).returncode == 128 + signal.SIGSEGV
    assert recorder.trace().end["pc"] == recorder.trace().end["addr"]


@pytest.mark.arch("x86_64")
def test_a_library_that_a_32_bit_call_has_mapped_is_known(recorder):
    shutil.copy(recorder.arch.programs / "libplugin", recorder.dir / "libplugin.so")
    recorder.arch.assemble(recorder.dir / "maps", f"""
_start: mov $path, %edi; xor %esi, %esi; mov $2, %eax; syscall
        mov %eax, %edi; mov $0x30000000, %ebx; mov $8192, %ecx; mov $5, %edx; mov $0x12, %esi
        xor %ebp, %ebp; mov $192, %eax; int $0x80
        add ${recorder.arch.address_of("libplugin", "plugin_idle")}, %eax; call *%rax
        xor %edi, %edi; mov $231, %eax; syscall
path:   .asciz "libplugin.so"
""")
    whole = recorder.record(["./maps"])
    assert "libplugin.so" in [line["path"].split("/")[-1] for line in whole.meta("mapping")
                              if "path" in line]
    scoped = recorder.record(["./maps"], "--start", "libplugin.so:plugin_idle")
    assert functions(scoped) == ["plugin_idle"]
