# SPDX-License-Identifier: MIT
"""The assembly behind tiptoe_run_at() survives the code that CFLAGS can add to functions."""
import pytest

from harness import QEMU, ROOT, run, succeeded
from harness.arch import ARCHES

CALLER = """
    #include <stdio.h>
    #include "arch/enter.h"

    static long answer(void) { return 1234567; }

    int main(void)
    {
        struct qbdt_state state = { 0 };

        printf("%lu", enter_code((uint64_t)answer, &state));
    }
"""


@pytest.mark.parametrize("flags", ["-O2 -fstack-protector-all", "-O0 --coverage"])
@pytest.mark.parametrize("target", ARCHES)
def test_the_result_comes_back(tmp_path, target, flags):
    (tmp_path / "caller.c").write_text(CALLER)
    target.tool("gcc", *flags.split(), "-static", f"-I{ROOT}", f"-I{ROOT}/user",
                f"-I{ROOT}/format/include", "caller.c", ROOT / "user/arch/enter.c", cwd=tmp_path)
    emulator = QEMU / target.pick(arm64="qemu-aarch64", x86_64="qemu-x86_64")
    assert succeeded(run(emulator, tmp_path / "a.out")).stdout == "1234567"
