// SPDX-License-Identifier: MIT
/* The x86-64 decoder and interpreter against Zydis, and on any bytes at all under the sanitizers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <Zydis/Zydis.h>
#include <cmocka.h>

#include "isa/x86/x64_loops.h"
#include "tests/include/random_x64.h"

#define ALL_FEATURES UINT64_MAX
#define PC (ARENA + 64)

static u8 memory[ARENA_SIZE];
static u64 xmm[X64_VECTORS][2], uppers[X64_VECTORS][2];
static struct x64_cpu cpu;

static bool stay(struct x64_cpu *unused)
{
	return false;
}

static int set_up(void **state)
{
	static const struct x64_machine machine = { .is_ordinary = is_in_data,
						    .move_window = stay };
	static const int changes;

	cpu = (struct x64_cpu){ .xmm = xmm,
				.uppers = uppers,
				.features = ALL_FEATURES,
				.machine = &machine,
				.code_changes = &changes,
				.usual_sp_size = UINT64_MAX,
				.memory = memory,
				.ignored_bits = -ARENA_SIZE };
	for (size_t i = 0; i < X64_CLASSES; i++)
		cpu.model.rules[i] = X64_RULE_IS_KNOWN;
	return 0;
}

static u64 value_of(ZydisRegister reg, const u64 *regs, u32 length)
{
	if (reg == ZYDIS_REGISTER_RIP)
		return PC + length;
	return reg ? regs[x64_slot(reg - ZYDIS_REGISTER_RAX)] : 0;
}

static bool has_access(bool write, u64 addr, u32 size)
{
	for (const u64 *access = cpu.accesses; access < cpu.accesses + cpu.access_words;
	     access += 2 + ((u32)access[1] + 7) / 8)
		if (access[0] == addr && access[1] == (size | (u64)write << 32))
			return true;
	return false;
}

/* Returns how many words its accesses take. */
static u32 check_operand(const struct x64_op *op, const ZydisDecodedOperand *operand,
			 const u64 *regs)
{
	const ZydisDecodedOperandMem *mem = &operand->mem;
	const bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	const bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
			    (op->kind != X64_COMPARE_EXCHANGE || !cpu.flags.result);
	const u32 size = operand->size / 8;
	u64 addr = value_of(mem->base, regs, op->length) +
		   value_of(mem->index, regs, 0) * mem->scale + mem->disp.value +
		   (mem->segment == ZYDIS_REGISTER_FS ? regs[X64_FS_BASE] : 0);

	if (writes && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	    mem->base == ZYDIS_REGISTER_RSP)
		addr -= size;
	if (op->kind == X64_BIT && op->reg != X64_ZERO)
		addr += ((s64)isa_sign_extend(regs[op->reg], 8 * size) >> 3) & -(s64)size;
	assert_true(!reads || has_access(false, addr, size));
	assert_true(!writes || has_access(true, addr, size));
	return (reads + writes) * (2 + (size + 7) / 8);
}

static void test_lengths_and_operands_are_those_of_zydis(void **state)
{
	static bool was_seen[ZYDIS_MNEMONIC_MAX_VALUE + 1];
	size_t mnemonics = 0;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	cpu.regs[X64_FS_BASE] = 0x7000;
	for (int round = 0; round < 60000; round++) {
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		ZydisDecodedInstruction instruction;
		u64 regs[X64_REGISTERS];
		struct drawn drawn;
		u32 words = 0;

		randomize_registers(&cpu);
		cpu.regs[X64_IP] = PC;
		draw(&drawn, PC, ALL_FEATURES);
		aim(&drawn, &cpu);
		assert_true(ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, drawn.code, X64_MAX_CODE,
								&instruction, operands)));
		assert_int_equal(drawn.op.length, instruction.length);
		mnemonics += !was_seen[instruction.mnemonic];
		was_seen[instruction.mnemonic] = true;
		memcpy(regs, cpu.regs, sizeof(regs));
		if (!x64_execute(&cpu, &drawn.op, 1))
			continue;
		if (drawn.op.kind == X64_NOP ||
		    (drawn.op.kind == X64_STRING && drawn.op.detail & X64_REPEATS && !regs[X64_CX]))
			instruction.operand_count = 0;
		for (int i = 0; i < instruction.operand_count; i++)
			if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
			    operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM)
				words += check_operand(&drawn.op, &operands[i], regs);
		assert_int_equal(words, cpu.access_words);
	}
	assert_in_range(mnemonics, 600, ZYDIS_MNEMONIC_MAX_VALUE);
}

/* Runs of whatever is there, with any rules, stay within the room that they are promised. */
static void test_any_code_stays_within_bounds(void **state)
{
	static struct x64_code_cache followed;
	static struct x64_cache cache;
	static u64 out[(64 + 2 * X64_MISS_ROOM) / sizeof(u64)];
	u64 total = 0;

	cpu.followed_code = &followed;
	for (int round = 0; round < 8000; round++) {
		const u32 limit = 1 + below(X64_LONGEST_RUN);
		struct isa_run run = { .cursor = out, .full = (u8 *)out + 64, .left = limit };
		struct drawn drawn;

		randomize_registers(&cpu);
		random_fill(&cpu.model, sizeof(cpu.model));
		cpu.regs[X64_IP] = ARENA;
		x64_set_window(&cpu, ARENA, ARENA + X64_PAGE, ARENA + 16 + below(100));
		for (u32 at = 0; at < 40; at += drawn.op.length) {
			draw(&drawn, ARENA + at, ALL_FEATURES);
			aim(&drawn, &cpu);
			drawn.code[below(64) % sizeof(drawn.code)] ^= one_in(4) ? random64() : 0;
			memcpy(memory + at, drawn.code, sizeof(drawn.code));
		}
		cpu.cache = round % 2 ? &cache : NULL;
		(cpu.cache ? x64_run_logging : x64_run_following)(&cpu, &run);
		assert_in_range(run.left, 0, limit);
		assert_int_equal(cpu.regs[X64_ZERO], 0);
		total += limit - run.left;
	}
	assert_in_range(total, 8000, UINT64_MAX);
}

static void test_a_class_without_a_rule_is_left_to_the_hardware(void **state)
{
	static const u8 shift[X64_MAX_CODE + 1] = { 0xc1, 0xe0, 5 };
	struct x64_op op;

	assert_true(x64_decode(&op, shift, PC, 0));
	assert_true(x64_execute(&cpu, &op, 1));
	cpu.model.rules[X64_OF_SHIFT_LEFT] = 0;
	assert_false(x64_execute(&cpu, &op, 1));
}

static void test_a_locked_access_that_is_misaligned_is_left_to_the_hardware(void **state)
{
	static const u8 lock_add[X64_MAX_CODE + 1] = { 0xf0, 0x01, 0x03 };
	struct x64_op op;

	assert_true(x64_decode(&op, lock_add, PC, 0));
	cpu.regs[X64_BX] = DATA + 60;
	assert_true(x64_execute(&cpu, &op, 1));
	cpu.regs[X64_BX] = DATA + 62;
	assert_false(x64_execute(&cpu, &op, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_lengths_and_operands_are_those_of_zydis, set_up),
		cmocka_unit_test_setup(test_any_code_stays_within_bounds, set_up),
		cmocka_unit_test_setup(test_a_class_without_a_rule_is_left_to_the_hardware, set_up),
		cmocka_unit_test_setup(
			test_a_locked_access_that_is_misaligned_is_left_to_the_hardware, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
