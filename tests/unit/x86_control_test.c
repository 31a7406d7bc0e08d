// SPDX-License-Identifier: MIT
/* Holds the x86 tables' view of control flow to Capstone's. */
#include <capstone/capstone.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "arch/x86.h"
#include "tests/include/random.h"
#include "util/alloc.h"

#define PC 0x401000

static enum control_kind kind_by_name(const char *name)
{
	if (strstr(name, "call") && !strstr(name, "syscall") && !strstr(name, "vm"))
		return CONTROL_CALL;
	if (!strncmp(name, "ret", 3) || !strncmp(name, "iret", 4))
		return CONTROL_RETURN;
	if (strstr(name, "jmp"))
		return CONTROL_JUMP;
	if (name[0] == 'j' || !strncmp(name, "loop", 4))
		return CONTROL_CONDITIONAL;
	return !strcmp(name, "syscall") || !strcmp(name, "sysenter") ? CONTROL_SYSCALL :
								       CONTROL_NONE;
}

/* Returns whether it is a direct branch. */
static bool compare(const struct arch *arch, csh capstone, const cs_insn *decoded)
{
	struct arch_control control = arch->control(PC, decoded->bytes, decoded->size);
	const cs_x86 *x86 = &decoded->detail->x86;

	if (decoded->id == X86_INS_INT || control.kind == CONTROL_REPEAT)
		return false;
	if (control.kind != kind_by_name(cs_insn_name(capstone, decoded->id)))
		fail_msg("%s %s is of kind %d", decoded->mnemonic, decoded->op_str, control.kind);
	if (arch->branch_hint)
		assert_int_equal(arch->branch_hint(decoded->bytes, decoded->size),
				 control.kind == CONTROL_CALL	? QBDT_HINT_CALL :
				 control.kind == CONTROL_RETURN ? QBDT_HINT_RETURN :
				 control.kind == CONTROL_JUMP	? QBDT_HINT_JUMP :
								  QBDT_HINT_NONE);
	/* Processors differ on a shorter operand, and Capstone takes a shorter address for one. */
	if (!control.is_direct || memchr(decoded->bytes, 0x66, decoded->size) || x86->prefix[3])
		return false;
	assert_int_equal(control.target, x86->operands[0].imm & arch->address_mask);
	return true;
}

static void random_code_is_classed_as_capstone_names_it(void **state)
{
	const struct arch *arches[] = { &arch_x86_64, &arch_x86 };

	(void)state;
	for (size_t a = 0; a < ARRAY_SIZE(arches); a++) {
		size_t direct = 0;
		cs_insn *decoded;
		csh capstone;

		assert_int_equal(cs_open(CS_ARCH_X86, arches[a]->capstone_mode, &capstone), 0);
		cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
		for (int i = 0; i < 50000; i++) {
			uint8_t code[QBDT_MAX_CODE];

			random_fill(code, sizeof(code));
			if (cs_disasm(capstone, code, sizeof(code), PC, 1, &decoded)) {
				direct += compare(arches[a], capstone, decoded);
				cs_free(decoded, 1);
			}
		}
		assert_in_range(direct, 1000, 50000);
		cs_close(&capstone);
	}
}

static void conditions_follow_the_flags_and_the_count(void **state)
{
	enum {
		CF = 1,
		PF = 4,
		ZF = 0x40,
		SF = 0x80,
		OF = 0x800
	};
	static const struct {
		uint64_t flags, count;
		uint8_t opcode;
		bool taken;
	} cases[] = {
		{ OF, 0, 0x70, true },	{ CF, 0, 0x73, false },	     { ZF, 0, 0x74, true },
		{ CF, 0, 0x77, false }, { 0, 0, 0x77, true },	     { SF, 0, 0x78, true },
		{ PF, 0, 0x7b, false }, { SF | OF, 0, 0x7c, false }, { OF, 0, 0x7e, true },
		{ ZF, 2, 0xe0, false }, { ZF, 2, 0xe1, true },	     { 0, 1, 0xe2, false },
		{ 0, 0, 0xe2, true },	{ 0, 0, 0xe3, true },	     { 0, 1ULL << 32, 0xe3, false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const uint8_t code[] = { cases[i].opcode, 0x10 };
		const struct qbdt_inst inst = { .pc = PC, .code = code, .code_size = sizeof(code) };
		const struct qbdt_state before = { .regs[2] = cases[i].count,
						   .regs[X86_FLAGS_SLOT] = cases[i].flags };
		struct arch_flow flow;

		assert_true(arch_x86_64.flow(&inst, &before, &flow));
		assert_int_equal(flow.next, PC + 2 + (cases[i].taken ? 0x10 : 0));
	}
}

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static struct arch_flow flow_of(const struct arch *arch, struct qbdt_inst inst, uint64_t rcx,
				const uint8_t *code, size_t size)
{
	const struct qbdt_state before = { .regs = { 0x7f0000123456, [2] = rcx } };
	struct arch_flow flow;

	inst.pc = PC;
	inst.code = code;
	inst.code_size = size;
	assert_true(arch->flow(&inst, &before, &flow));
	return flow;
}

static bool repeats(uint64_t rcx, uint64_t flags, const uint8_t *code, size_t size)
{
	const struct qbdt_inst inst = { .reg_mask = rcx ? 1 << 2 | 1 << X86_FLAGS_SLOT : 0,
					.regs = (const uint64_t[]){ rcx - 1, flags } };
	const struct arch_flow flow = flow_of(&arch_x86_64, inst, rcx, code, size);

	assert_int_not_equal(arch_flow_allows(&flow, PC), arch_flow_allows(&flow, PC + size));
	return flow.next == PC;
}

static void a_repetition_ends_with_its_count_or_its_comparison(void **state)
{
	(void)state;
	assert_true(repeats(2, 0, BYTES("\xf3\xa4")));
	assert_false(repeats(1, 0, BYTES("\xf3\xa4")));
	assert_false(repeats(0, 0, BYTES("\xf3\xa4")));
	assert_false(repeats(0x100000001, 0, BYTES("\x67\xf3\xa4")));
	assert_true(repeats(2, 0x40, BYTES("\xf2\xaa")));
	assert_true(repeats(2, 0x40, BYTES("\xf3\xa6")));
	assert_false(repeats(2, 0, BYTES("\xf3\x48\xa7")));
	assert_true(repeats(2, 0, BYTES("\xf2\xae")));
	assert_false(repeats(2, 0x40, BYTES("\xf2\xaf")));
}

static uint64_t after_reading(const struct arch *arch, unsigned int read, const uint8_t *code,
			      size_t size)
{
	const struct qbdt_access access = {
		.direction = QBDT_READ,
		.size = read,
		.value = "\x11\x22\x33\x44\x55\x66\x00\x00\x33\0\0\0\0\0\0"
	};

	return flow_of(arch, (struct qbdt_inst){ .accesses = &access, .access_count = 1 }, 0, code,
		       size)
		.next;
}

static void a_far_pointer_has_its_operand_size(void **state)
{
	(void)state;
	assert_int_equal(after_reading(&arch_x86_64, 16, BYTES("\x48\xcf")), 0x665544332211);
	assert_int_equal(after_reading(&arch_x86_64, 8, BYTES("\xcb")), 0x44332211);
	assert_int_equal(after_reading(&arch_x86_64, 6, BYTES("\xff\x2f")), 0x44332211);
	assert_int_equal(after_reading(&arch_x86_64, 10, BYTES("\x48\xff\x2f")), 0x665544332211);
	assert_int_equal(after_reading(&arch_x86_64, 6, BYTES("\x48\xff\x2f")), 0x44332211);
}

static void only_amd_narrows_a_branch(void **state)
{
	const struct arch *intel = &arch_x86_64, *amd = intel->with_quirks(intel, X86_IS_AMD);

	(void)state;
	assert_int_equal(after_reading(intel, 8, BYTES("\x66\xeb\x10")), PC + 0x13);
	assert_int_equal(after_reading(amd, 8, BYTES("\x66\xeb\x10")), 0x1013);
	assert_int_equal(after_reading(intel, 8, BYTES("\x66\xff\xe0")), 0x7f0000123456);
	assert_int_equal(after_reading(amd, 8, BYTES("\x66\xff\xe0")), 0x3456);
	assert_int_equal(after_reading(intel, 8, BYTES("\x66\xc3")), 0x665544332211);
	assert_int_equal(after_reading(amd, 2, BYTES("\x66\xc3")), 0x2211);
	assert_int_equal(after_reading(amd, 8, BYTES("\x66\x66\x48\xe8\x10\0\0\0")), PC + 0x18);
	assert_int_equal(after_reading(intel, 8, BYTES("\x66\xe9\x10\0")), 0x1014);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_code_is_classed_as_capstone_names_it),
		cmocka_unit_test(conditions_follow_the_flags_and_the_count),
		cmocka_unit_test(a_repetition_ends_with_its_count_or_its_comparison),
		cmocka_unit_test(a_far_pointer_has_its_operand_size),
		cmocka_unit_test(only_amd_narrows_a_branch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
