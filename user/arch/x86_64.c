// SPDX-License-Identifier: MIT
#include <capstone/capstone.h>
#include <elf.h>

#include "arch/arch.h"

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.qbdt_id = QBDT_ARCH_X86_64,
	.elf_machine = EM_X86_64,
	.reg_names = { "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",
		       "r13", "r14", "r15", "rbp", "rsp", NULL, "rflags" },
	.vector_prefix = "xmm",
	.vector_count = 16,
	.result_slot = 0,
	.address_mask = UINT64_MAX,
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_64,
};
