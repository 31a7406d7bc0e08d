// SPDX-License-Identifier: MIT
/* Holds the AArch64 table's view of branches to Capstone's. */
#include <capstone/capstone.h>
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "qbdt_sample.h"

#define PC 0x7f0000000000

static struct arch_flow flow_of(uint32_t word, const struct qbdt_state *state)
{
	struct qbdt_inst inst = { .pc = PC, .code = &word, .code_size = sizeof(word) };
	struct arch_flow flow;

	assert_true(arch_arm64.flow(&inst, state, &flow));
	return flow;
}

static bool starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static enum qbdt_hint hint_for(const char *mnemonic)
{
	if (!strcmp(mnemonic, "bl") || starts(mnemonic, "blr"))
		return QBDT_HINT_CALL;
	if (!strcmp(mnemonic, "b") || !strcmp(mnemonic, "br") || starts(mnemonic, "bra"))
		return QBDT_HINT_JUMP;
	return starts(mnemonic, "ret") ? QBDT_HINT_RETURN : QBDT_HINT_NONE;
}

static bool is_conditional(const char *mnemonic)
{
	return starts(mnemonic, "b.") || starts(mnemonic, "bc.") || starts(mnemonic, "cb") ||
	       starts(mnemonic, "tbz") || starts(mnemonic, "tbnz");
}

/* Returns whether Capstone takes @word for a branch. */
static bool compare_with_capstone(csh capstone, uint32_t word)
{
	struct arch_flow flow = flow_of(word, &(struct qbdt_state){});
	cs_insn *insn;

	if (!cs_disasm(capstone, (const uint8_t *)&word, sizeof(word), PC, 1, &insn))
		return false;
	assert_int_equal(arch_arm64.branch_hint(&word, sizeof(word)), hint_for(insn->mnemonic));
	assert_int_equal(flow.is_branch,
			 hint_for(insn->mnemonic) || is_conditional(insn->mnemonic));
	assert_int_equal(flow.is_direct, flow.is_branch && strchr(insn->op_str, '#'));
	assert_int_equal(flow.is_signed, hint_for(insn->mnemonic) && strchr(insn->mnemonic, 'a'));
	if (flow.is_direct)
		assert_int_equal(flow.target, strtoull(strrchr(insn->op_str, '#') + 1, NULL, 0));
	if (!flow.is_branch)
		assert_int_equal(flow.next, PC + 4);
	cs_free(insn, 1);
	return flow.is_branch;
}

static void branches_are_those_that_capstone_sees(void **unused)
{
	int random_branches = 0, register_branches = 0;
	uint64_t seed = 1;
	csh capstone;

	(void)unused;
	assert_int_equal(cs_open(arch_arm64.capstone_arch, arch_arm64.capstone_mode, &capstone), 0);
	for (int i = 0; i < 100000; i++)
		random_branches += compare_with_capstone(capstone, random_next(&seed));
	for (uint32_t opcode = 0; opcode < 16; opcode++)
		for (uint32_t low = 0; low < 0x1000; low++)
			register_branches +=
				compare_with_capstone(capstone, 0xd61f0000 | opcode << 21 | low);
	assert_true(random_branches > 5000 && register_branches > 4000);
	cs_close(&capstone);
}

/* The flags of `cmp a, b` must give each condition its meaning in C. */
static void conditions_follow_a_comparison(void **unused)
{
	static const int32_t values[] = { INT32_MIN, -2, -1, 0, 1, 2, INT32_MAX };

	(void)unused;
	for (int i = 0; i < 49; i++) {
		int32_t a = values[i / 7], b = values[i % 7], difference;
		uint32_t ua = a, ub = b;
		bool v = __builtin_sub_overflow(a, b, &difference), n = difference < 0;
		const bool taken[] = { a == b,	 a != b, ua >= ub,  ua<ub, n, !n, v, !v, ua> ub,
				       ua <= ub, a >= b, a<b, a> b, a <= b,
				       true,	 true };
		struct qbdt_state state = { .nzcv = n << 3 | (a == b) << 2 | (ua >= ub) << 1 | v };

		for (uint32_t condition = 0; condition < 16; condition++)
			assert_int_equal(flow_of(0x54000100 | condition, &state).next,
					 PC + (taken[condition] ? 32 : 4));
	}
}

static void register_tests_have_their_width(void **unused)
{
	struct qbdt_state state = { .regs = { [1] = UINT64_C(1) << 32, [31] = 1 } };

	(void)unused;
	assert_int_equal(flow_of(0x34000101, &state).next, PC + 32); /* cbz w1 */
	assert_int_equal(flow_of(0xb4000101, &state).next, PC + 4); /* cbz x1 */
	assert_int_equal(flow_of(0xb500011f, &state).next, PC + 4); /* cbnz xzr */
	assert_int_equal(flow_of(0x37000101, &state).next, PC + 4); /* tbnz w1, #0 */
	assert_int_equal(flow_of(0xb7000101, &state).next, PC + 32); /* tbnz x1, #32 */
}

static void only_a_signed_pointer_has_bits_to_spare(void **unused)
{
	struct qbdt_state state = { .regs = { [30] = 0x2a35ffff80001000 } };
	struct arch_flow ret = flow_of(0xd65f03c0, &state), retaa = flow_of(0xd65f0bff, &state);

	(void)unused;
	assert_false(arch_flow_allows(&ret, 0xffff80001000));
	assert_true(arch_flow_allows(&retaa, 0xffff80001000));
	assert_true(arch_flow_allows(&retaa, 0x7f80001000));
	assert_false(arch_flow_allows(&retaa, 0xffff80001004));
	assert_false(arch_flow_allows(&retaa, 0xefff80001000));
}

static void tables_are_found(void **unused)
{
	(void)unused;
	assert_ptr_equal(arch_by_elf_machine(EM_AARCH64), arch_by_qbdt_id(QBDT_ARCH_ARM64));
	assert_null(arch_by_elf_machine(EM_ARM));
	assert_null(arch_syscall(&arch_arm64, 300));
	assert_null(arch_syscall(&arch_arm64, UINT64_MAX));
	assert_int_equal(arch_syscall_strings(&arch_arm64, 38), 0xa); /* renameat */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_are_those_that_capstone_sees),
		cmocka_unit_test(conditions_follow_a_comparison),
		cmocka_unit_test(register_tests_have_their_width),
		cmocka_unit_test(only_a_signed_pointer_has_bits_to_spare),
		cmocka_unit_test(tables_are_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
