// SPDX-License-Identifier: MIT
#include <capstone/capstone.h>
#include <elf.h>
#include <string.h>

#include "arch/arch.h"
#include "arch/syscalls.h"

#define INST_SIZE 4
#define LINK_REGISTER 30
#define ZERO_REGISTER 31
#define BTI_C 0xd503245f
#define UNTAGGED UINT64_C(0x00ffffffffffffff)

#define IS_B_OR_BL(word) (((word)&0x7c000000) == 0x14000000)
#define IS_B_COND(word) (((word)&0xff000000) == 0x54000000)
#define IS_CBZ_OR_CBNZ(word) (((word)&0x7e000000) == 0x34000000)
#define IS_TBZ_OR_TBNZ(word) (((word)&0x7e000000) == 0x36000000)
/* BR, BLR, RET and their authenticating forms; bits 22-21 say which. */
#define IS_BRANCH_TO_REGISTER(word) (((word)&0xfe9f0000) == 0xd61f0000)
/* RETAASPPC and RETABSPPC, which return through x30 and name the place that signed it. */
#define IS_RET_WITH_LABEL(word) (((word)&0xffc0001f) == 0x5500001f)
#define IS_SVC(word) (((word)&0xffe0001f) == 0xd4000001)

static uint32_t word_at(const void *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

static uint32_t field(uint32_t word, int low, int width)
{
	return word >> low & ((1U << width) - 1);
}

static enum qbdt_hint hint_of(uint32_t word)
{
	static const uint8_t by_opcode[] = { QBDT_HINT_JUMP, QBDT_HINT_CALL, QBDT_HINT_RETURN,
					     QBDT_HINT_NONE };

	if (field(word, 26, 3) != 5)
		return QBDT_HINT_NONE;
	if (IS_B_OR_BL(word))
		return word >> 31 ? QBDT_HINT_CALL : QBDT_HINT_JUMP;
	if (IS_BRANCH_TO_REGISTER(word))
		return by_opcode[field(word, 21, 2)];
	return IS_RET_WITH_LABEL(word) ? QBDT_HINT_RETURN : QBDT_HINT_NONE;
}

static enum qbdt_hint branch_hint(const void *code, size_t size)
{
	return size == INST_SIZE ? hint_of(word_at(code)) : QBDT_HINT_NONE;
}

/* A stub opens with adrp x16 and ldr x17, [x16, #offset], perhaps behind a landing pad. */
static uint64_t stub_slot(uint64_t pc, const void *code, size_t size)
{
	const uint64_t sign = 1 << 20;
	uint32_t words[3], *adrp = words;
	uint64_t pages;

	if (size < sizeof(words))
		return 0;
	memcpy(words, code, sizeof(words));
	if (*adrp == BTI_C)
		adrp++, pc += INST_SIZE;
	if ((adrp[0] & 0x9f00001f) != 0x90000010 || (adrp[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = ((field(*adrp, 5, 19) << 2 | field(*adrp, 29, 2)) ^ sign) - sign;
	return ((pc >> 12) + pages) << 12 | (uint64_t)field(adrp[1], 10, 12) << 3;
}

static bool condition_holds(unsigned int condition, unsigned int nzcv)
{
	bool n = nzcv & 8, z = nzcv & 4, c = nzcv & 2, v = nzcv & 1;
	const bool even[] = { z, c, n, v, c && !z, n == v, n == v && !z };

	return condition >= 14 || even[condition / 2] != (condition & 1);
}

static uint64_t reg_or_zero(const struct qbdt_state *state, unsigned int number)
{
	return number == ZERO_REGISTER ? 0 : state->regs[number];
}

/* A branch by the signed count of instructions in a field of @word. */
static struct arch_flow direct(uint64_t pc, uint32_t word, int low, int width, bool taken)
{
	uint64_t sign = UINT64_C(1) << (width - 1);
	uint64_t target = pc + ((field(word, low, width) ^ sign) - sign) * INST_SIZE;

	return (struct arch_flow){ .next = taken ? target : pc + INST_SIZE,
				   .is_branch = true,
				   .is_direct = true,
				   .target = target };
}

static struct arch_flow indirect(uint64_t pointer, bool is_signed)
{
	return (struct arch_flow){ .next = pointer & UNTAGGED,
				   .is_signed = is_signed,
				   .is_branch = true,
				   .target = pointer & UNTAGGED };
}

static struct arch_flow flow_of(uint64_t pc, uint32_t word, const struct qbdt_state *before)
{
	uint64_t tested = reg_or_zero(before, field(word, 0, 5));
	bool if_set = field(word, 24, 1), is_signed = field(word, 11, 1);

	if (IS_B_OR_BL(word))
		return direct(pc, word, 0, 26, true);
	if (IS_B_COND(word))
		return direct(pc, word, 5, 19, condition_holds(field(word, 0, 4), before->nzcv));
	if (IS_CBZ_OR_CBNZ(word))
		return direct(pc, word, 5, 19,
			      !!(word >> 31 ? tested : (uint32_t)tested) == if_set);
	if (IS_TBZ_OR_TBNZ(word)) {
		unsigned int bit = field(word, 31, 1) << 5 | field(word, 19, 5);

		return direct(pc, word, 5, 14, (tested >> bit & 1) == if_set);
	}
	if (IS_RET_WITH_LABEL(word) || (hint_of(word) == QBDT_HINT_RETURN && is_signed))
		return indirect(before->regs[LINK_REGISTER], true);
	if (IS_BRANCH_TO_REGISTER(word))
		return indirect(reg_or_zero(before, field(word, 5, 5)), is_signed);
	return (struct arch_flow){ .next = pc + INST_SIZE };
}

static bool find_flow(const struct qbdt_inst *inst, const struct qbdt_state *before,
		      struct arch_flow *flow)
{
	if (inst->code_size != INST_SIZE)
		return false;
	*flow = flow_of(inst->pc, word_at(inst->code), before);
	return true;
}

static struct arch_control control(uint64_t pc, const void *code, size_t size)
{
	static const enum control_kind by_hint[] = { [QBDT_HINT_NONE] = CONTROL_CONDITIONAL,
						     [QBDT_HINT_CALL] = CONTROL_CALL,
						     [QBDT_HINT_RETURN] = CONTROL_RETURN,
						     [QBDT_HINT_JUMP] = CONTROL_JUMP };
	static const struct qbdt_state any_state;
	struct arch_flow flow;
	uint32_t word;

	if (size != INST_SIZE || field(word = word_at(code), 26, 3) != 5)
		return (struct arch_control){};
	flow = flow_of(pc, word, &any_state);
	if (!flow.is_branch)
		return (struct arch_control){ .kind = IS_SVC(word) ? CONTROL_SYSCALL :
								     CONTROL_NONE };
	return (struct arch_control){ by_hint[hint_of(word)], flow.is_direct, flow.target };
}

const struct arch arch_arm64 = {
	.name = "arm64",
	.qbdt_id = QBDT_ARCH_ARM64,
	.elf_machine = EM_AARCH64,
	.relocations = { R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64,
			 R_AARCH64_IRELATIVE },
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
	.has_fast_engine = true,
	.debug_registers =
		"as does each 8 bytes of a watch; most CPUs have 6 for code and 4 for data",
	.branch_hint = branch_hint,
	.stub_slot = stub_slot,
	.flow = find_flow,
	.syscalls = arm64_syscalls,
	.syscall_count = SYSCALL_NUMBERS,
};
