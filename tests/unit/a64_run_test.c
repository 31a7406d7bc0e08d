// SPDX-License-Identifier: MIT
/*
 * Fuzzes the interpreter under the sanitizers. The guest tests check its results against the hardware's; here
 * its records are checked against what the step engine would make of the same registers.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "isa/a64/a64_log.h"
#include "isa/a64/a64_loop.h"
#include "tests/include/random_a64.h"

#define ROUNDS 1000000
#define MEMORY_SIZE (2 * A64_PAGE)
#define VL 32
#define CHECK(condition)                                          \
	do {                                                      \
		if (!(condition))                                 \
			fail_msg("%#010x: %s", code, #condition); \
	} while (0)

static u8 memory[MEMORY_SIZE] __attribute__((aligned(A64_PAGE))), old_memory[MEMORY_SIZE];
static struct a64_cpu cpu, decoded;
static struct a64_regs old_regs;
static struct a64_vectors vectors, old_vectors;
static struct a64_sve sve, old_sve;
static struct a64_atomic monitor;

static u64 random_value(void)
{
	u64 bits = random64(), addr = (uintptr_t)memory + (bits >> 8) % MEMORY_SIZE;

	switch (bits >> 61) {
	case 0 ... 2:
		return draw_bits(64);
	case 3:
		return addr | bits << 56;
	default:
		return addr & ~15ULL;
	}
}

static bool is_ordinary(struct a64_cpu *unused, u64 addr)
{
	return addr - (uintptr_t)memory < MEMORY_SIZE;
}

static int compare_and_swap(struct a64_cpu *unused, u64 addr, u32 size, u64 old[2],
			    const u64 new[2])
{
	u8 *bytes = memory + ((addr & ~A64_TAG_MASK) - (uintptr_t)memory);
	bool same = !memcmp(bytes, old, size);

	memcpy(same ? bytes : (u8 *)old, same ? (const u8 *)new : bytes, size);
	return same;
}

static void before_exclusive(struct a64_cpu *unused, u64 addr)
{
}

static bool sign(struct a64_cpu *unused, bool key_b, u64 *pointer, u64 modifier)
{
	*pointer ^= (modifier + key_b) << 48 & cpu.pac_mask;
	return true;
}

static struct a64_sve *fetch_sve(struct a64_cpu *unused)
{
	return &sve;
}

static void add_decoded(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	u64 *words = a64_add_access(&decoded, write, addr, size);

	assert_non_null(value);
	words[(size - 1) / 8] = 0;
	memcpy(words, value, size);
}

/* The system's encodings share a long prefix. */
static u32 random_code(void)
{
	return below(16) ? draw_code(0, 0, SOMETIMES) : draw_code(0xfc000000, 0xd4000000, MOSTLY);
}

static void make_state(u32 code)
{
	const u32 fields[] = { a64_rt(code), a64_rn(code), a64_rt2(code), a64_rm(code) };

	for (size_t i = 0; i < 4; i++) {
		cpu.regs.x[fields[i]] = random_value();
		a64_set_v(&cpu, fields[i], random_value(), random_value());
	}
	cpu.regs.pc = (uintptr_t)memory + A64_PAGE;
	cpu.nzcv = random64() >> 60;
	if (a64_classify(code) & A64_SVE_MEMORY) {
		a64_need_sve(&cpu);
		for (u32 i = 0; i < 32; i++)
			a64_z(&cpu, i);
		old_sve = sve;
	}
	old_regs = cpu.regs;
	old_vectors = vectors;
	a64_begin(&cpu);
}

/* Applies the recorded writes to the old memory, which must then be the new. */
static void check_memory(u32 code)
{
	for (const u64 *access = cpu.accesses; access < cpu.accesses + cpu.access_words;) {
		u64 offset = (access[0] & ~A64_TAG_MASK) - (uintptr_t)memory;
		u32 size = access[1];

		CHECK(offset < MEMORY_SIZE && offset + size <= MEMORY_SIZE);
		if (access[1] >> 32)
			memcpy(old_memory + offset, access + 2, size);
		CHECK(!memcmp(old_memory + offset, access + 2, size));
		access += 2 + (size + 7) / 8;
	}
	CHECK(!memcmp(memory, old_memory, MEMORY_SIZE));
}

static void check_shapes(u32 code)
{
	static struct a64_sink sink = { .access = add_decoded, .zva_size = 64 };
	const struct a64_state before = { &old_regs, &old_vectors, &old_sve };
	const struct a64_state after = { &cpu.regs, &vectors, &sve };

	decoded.access_words = 0;
	CHECK(a64_accesses(code, &before, &after, &sink));
	CHECK(decoded.access_words == cpu.access_words);
	CHECK(!memcmp(decoded.accesses, cpu.accesses, cpu.access_words * sizeof(u64)));
}

/* Returns whether it ran. */
static bool check(a64_handler handler, u32 code)
{
	u32 class = a64_classify(code), gprs = 0, changed_vectors = 0, nzcv = cpu.nzcv;
	bool ran = handler(&cpu, code);

	for (u32 i = 0; i < 32; i++) {
		gprs |= (u32)(cpu.regs.x[i] != old_regs.x[i]) << i;
		changed_vectors |= (u32)(vectors.v[i][0] != old_vectors.v[i][0] ||
					 vectors.v[i][1] != old_vectors.v[i][1])
				   << i;
	}
	CHECK(gprs == cpu.changed_gprs && changed_vectors == cpu.changed_vectors);
	CHECK(!changed_vectors || class & A64_VECTORS);
	if (!ran) {
		CHECK(!gprs && !changed_vectors && cpu.nzcv == nzcv);
		cpu.access_words = 0;
	}
	if (ran && !(class & A64_BLIND_ATOMIC))
		check_shapes(code);
	if (class & A64_MEMORY)
		check_memory(code);
	return ran;
}

static void random_instructions_record_what_they_do(void **state)
{
	static const struct a64_machine machine = { is_ordinary, compare_and_swap, before_exclusive,
						    sign };
	u32 ran = 0, refused = 0, accessed = 0;

	cpu = (struct a64_cpu){ .vectors = &vectors,
				.features = ~0ULL,
				.vl = VL,
				.fetch_sve = fetch_sve,
				.machine = &machine,
				.monitor = &monitor,
				.pac_mask = 0x7fULL << 48,
				.dczid = 4,
				.store_span = A64_PAGE };
	sve.vl = VL;
	for (size_t i = 0; i < sizeof(sve.bytes); i++)
		sve.bytes[i] = random64() >> 56;
	for (size_t i = 0; i < MEMORY_SIZE; i++)
		memory[i] = old_memory[i] = random64() >> 56;
	for (u32 round = 0; round < ROUNDS; round++) {
		u32 code = random_code();
		a64_handler handler = a64_decode(code, cpu.features);

		if (!handler)
			continue;
		make_state(code);
		*(check(handler, code) ? &ran : &refused) += 1;
		accessed += cpu.access_words > 0;
	}
	assert_true(ran > ROUNDS / 10 && refused > ROUNDS / 100 && accessed > ROUNDS / 100);
}

static bool stay_in_window(struct a64_cpu *unused)
{
	return false;
}

static void both_loops_run_a_program_up_to_its_system_call(void **state)
{
	static const struct a64_machine machine = { is_ordinary, .move_window = stay_in_window };
	static const u32 program[] = {
		0xf8008401, /* 1: str x1, [x0], #8 */
		0xf1000421, /* subs x1, x1, #1 */
		0x54ffffc1, /* b.ne 1b */
		0xd4000001, /* svc #0 */
	};
	const u64 start = (uintptr_t)program, data = (uintptr_t)memory;
	const u64 misses[] = { (u64)program[0] << 32,	  start,
			       (u64)program[1] << 32 | 1, start + 4,
			       (u64)program[2] << 32 | 2, start + 8 };
	static struct a64_cache cache;
	const u64 writes[] = { data, 8 | 1ULL << 32, 2, data + 8, 8 | 1ULL << 32, 1 };
	static const int changes;

	for (int follows = 0; follows < 2; follows++) {
		u64 out[16];
		struct isa_run run = { out, out + 12, 100 };

		cpu = (struct a64_cpu){ .regs = { { data, 2 }, start },
					.features = ~0ULL,
					.machine = &machine,
					.store_span = A64_PAGE,
					.window_start = start,
					.window_end = start + sizeof(program),
					.code_changes = &changes };
		cpu.cache = &cache;
		(follows ? a64_run_following : a64_run_logging)(&cpu, &run);
		assert_true(run.needs_hardware && cpu.regs.pc == start + 12 && run.left == 94);
		assert_ptr_equal(run.cursor, out + 6);
		assert_memory_equal(out, follows ? writes : misses, sizeof(misses));
	}
	assert_memory_equal(cache.values.data + data % ISA_DATA_CACHE, memory, 16);
}

static void missing_features_go_to_the_hardware(void **state)
{
	static const struct {
		u32 code;
		u64 feature;
	} cases[] = {
		{ 0x1ac24020, A64_HAS_CRC32 }, /* crc32b w0, w1, w2 */
		{ 0xf8200041, A64_HAS_ATOMICS }, /* ldadd x0, x1, [x2] */
		{ 0xc8a07c41, A64_HAS_ATOMICS }, /* cas x0, x1, [x2] */
		{ 0xf8bfc020, A64_HAS_LRCPC }, /* ldapr x0, [x1] */
		{ 0xd9400020, A64_HAS_ILRCPC }, /* ldapur x0, [x1] */
		{ 0xd65f0bff, A64_HAS_PACA }, /* retaa */
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		assert_non_null(a64_decode(cases[i].code, cases[i].feature));
		assert_null(a64_decode(cases[i].code, ~cases[i].feature));
	}
}

/* QEMU runs these in the obvious way, so comparing with it would not notice. */
static void unpredictable_encodings_go_to_the_hardware(void **state)
{
	static const u32 codes[] = {
		0xf8408421, /* ldr x1, [x1], #8 */
		0xf8008c21, /* str x1, [x1, #8]! */
		0xa9400020, /* ldp x0, x0, [x1] */
		0xad400020, /* ldp q0, q0, [x1] */
		0xa9810420, /* stp x0, x1, [x1, #16]! */
		0xc87f0020, /* ldxp x0, x0, [x1] */
		0xc8c07c20, /* ldlar x0, [x1], without its ones in Rs */
		0xc85f0020, /* ldxr x0, [x1], without its ones in Rt2 */
	};

	for (size_t i = 0; i < sizeof(codes) / sizeof(codes[0]); i++)
		assert_null(a64_decode(codes[i], ~0ULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_instructions_record_what_they_do),
		cmocka_unit_test(both_loops_run_a_program_up_to_its_system_call),
		cmocka_unit_test(missing_features_go_to_the_hardware),
		cmocka_unit_test(unpredictable_encodings_go_to_the_hardware),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
