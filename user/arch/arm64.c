// SPDX-License-Identifier: MIT
#include <capstone/capstone.h>
#include <elf.h>
#include <string.h>

#include "arch/arch.h"
#include "arch/syscalls.h"
#include "isa/a64/a64_fields.h"
#include "qbdt_util.h"

#define INST_SIZE 4
#define BTI_C 0xd503245f
#define UNTAGGED UINT64_C(0x00ffffffffffffff)

static enum qbdt_hint branch_hint(const void *code, size_t size)
{
	static const uint8_t hints[A64_BRANCH_CLASSES] = {
		[A64_B_ALWAYS] = QBDT_HINT_JUMP, [A64_BL] = QBDT_HINT_CALL,
		[A64_BR] = QBDT_HINT_JUMP,	 [A64_BLR] = QBDT_HINT_CALL,
		[A64_RET] = QBDT_HINT_RETURN,
	};

	return size == INST_SIZE ? hints[a64_branch_class(get32(code))] : QBDT_HINT_NONE;
}

/* A stub opens with adrp x16 and ldr x17, [x16, #offset], perhaps behind a landing pad. */
static uint64_t stub_slot(uint64_t pc, const void *code, size_t size)
{
	uint32_t words[3], *adrp = words;
	uint64_t pages;

	if (size < sizeof(words))
		return 0;
	memcpy(words, code, sizeof(words));
	if (*adrp == BTI_C)
		adrp++, pc += INST_SIZE;
	if ((adrp[0] & 0x9f00001f) != 0x90000010 || (adrp[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = a64_signed_bits(*adrp, 23, 5) << 2 | a64_bits(*adrp, 30, 29);
	return ((pc >> 12) + pages) << 12 | (uint64_t)a64_bits(adrp[1], 21, 10) << 3;
}

static uint64_t reg_or_zero(const struct qbdt_state *state, unsigned int number)
{
	return number == A64_ZR ? 0 : state->regs[number];
}

static bool find_flow(const struct qbdt_inst *inst, const struct qbdt_state *before,
		      struct arch_flow *flow)
{
	enum a64_branch branch;
	uint32_t word;

	if (inst->code_size != INST_SIZE)
		return false;
	word = get32(inst->code);
	branch = a64_branch_class(word);
	*flow = (struct arch_flow){ .next = inst->pc + INST_SIZE, .is_branch = branch };
	if (branch >= A64_BR) {
		flow->next = flow->target =
			reg_or_zero(before, a64_branch_register(word)) & UNTAGGED;
		flow->is_signed = a64_branch_is_signed(word);
	} else if (branch) {
		flow->is_direct = true;
		flow->target = inst->pc + a64_branch_offset(word, branch);
		if (a64_branch_is_taken(word, branch, reg_or_zero(before, a64_rt(word)),
					before->nzcv % 16))
			flow->next = flow->target;
	}
	return true;
}

static struct arch_control control(uint64_t pc, const void *code, size_t size)
{
	static const enum control_kind by_hint[] = { [QBDT_HINT_NONE] = CONTROL_CONDITIONAL,
						     [QBDT_HINT_CALL] = CONTROL_CALL,
						     [QBDT_HINT_RETURN] = CONTROL_RETURN,
						     [QBDT_HINT_JUMP] = CONTROL_JUMP };
	const uint32_t word = size == INST_SIZE ? get32(code) : 0;
	const enum a64_branch branch = a64_branch_class(word);

	if (!branch)
		return (struct arch_control){ .kind = a64_is_svc(word) ? CONTROL_SYSCALL :
									 CONTROL_NONE };
	return (struct arch_control){ by_hint[branch_hint(code, size)], branch < A64_BR,
				      branch < A64_BR ? pc + a64_branch_offset(word, branch) : 0 };
}

const struct arch arch_arm64 = {
	.name = "arm64",
	.qbdt_id = QBDT_ARCH_ARM64,
	.elf_machine = EM_AARCH64,
	.relocations = { R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64,
			 R_AARCH64_IRELATIVE, R_AARCH64_TLS_TPREL, R_AARCH64_TLSDESC,
			 R_AARCH64_TLS_DTPMOD },
	.reg_names = { "x0",  "x1",  "x2",  "x3",  "x4",  "x5",	 "x6",	"x7",  "x8",  "x9",  "x10",
		       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
		       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp" },
	.vector_prefix = "v",
	.vector_count = 32,
	.has_nzcv = true,
	.word_size = 8,
	.sp_slot = 31,
	.result_slot = 0,
	.syscall_arg_slots = { 0, 1, 2, 3, 4, 5 },
	.second_result_slot = 1,
	.inst_alignment = INST_SIZE,
	.address_mask = UNTAGGED,
	.capstone_arch = CS_ARCH_ARM64,
	.capstone_mode = CS_MODE_LITTLE_ENDIAN,
	.control = control,
	.debug_registers =
		"as does each 8 bytes of a watch; most CPUs have 6 for code and 4 for data",
	.branch_hint = branch_hint,
	.stub_slot = stub_slot,
	.flow = find_flow,
	.syscalls = arm64_syscalls,
	.syscall_count = SYSCALL_NUMBERS,
};
