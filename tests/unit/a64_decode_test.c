// SPDX-License-Identifier: MIT
/* Known traps for a decoder, by example. tests/differential covers the breadth. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "isa/a64/a64.h"
#include "tests/include/random.h"

#define BASE 0x7f0000100000ULL
#define SOURCE 0x7f0000900000ULL
#define FLAG_N (1ULL << 31)
#define FLAG_C (1ULL << 29)
#define READ false
#define WRITE true

static struct side {
	struct a64_regs regs;
	struct a64_vectors vectors;
	struct a64_sve sve;
} before, after;

static struct access {
	u64 addr;
	u32 size;
	bool write;
	const u8 *value;
} accesses[A64_MAX_ACCESSES];

static u8 values[A64_MAX_ACCESS_BYTES];
static size_t count, value_bytes;

static void collect(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	(void)sink;
	assert_true(size && count < A64_MAX_ACCESSES);
	if (value) {
		assert_true(value_bytes + size <= sizeof(values));
		value = memcpy(values + value_bytes, value, size);
		value_bytes += size;
	}
	accesses[count++] = (struct access){ addr, size, write, value };
}

static struct a64_sink sink = { .access = collect };

static int reset(void **state)
{
	(void)state;
	memset(&before, 0, sizeof(before));
	before.regs.x[1] = BASE;
	after = before;
	after.regs.pc = 4;
	sink.zva_size = 64;
	sink.pac_mask = 0;
	return 0;
}

static bool decode(u32 code)
{
	const struct a64_state old = { &before.regs, &before.vectors, &before.sve };
	const struct a64_state new = { &after.regs, &after.vectors, &after.sve };

	count = value_bytes = 0;
	return a64_accesses(code, &old, &new, &sink);
}

#define DECODES_TO(code, number)                              \
	do {                                                  \
		assert_true(a64_classify(code) & A64_MEMORY); \
		assert_true(decode(code));                    \
		assert_int_equal(count, number);              \
	} while (0)

#define ACCESS_IS(i, is_write, address, bytes)                 \
	do {                                                   \
		assert_int_equal(accesses[i].write, is_write); \
		assert_int_equal(accesses[i].addr, address);   \
		assert_int_equal(accesses[i].size, bytes);     \
	} while (0)

#define VALUE_IS(i, ...)                                                          \
	do {                                                                      \
		assert_non_null(accesses[i].value);                               \
		assert_memory_equal(accesses[i].value, ((u64[8]){ __VA_ARGS__ }), \
				    accesses[i].size);                            \
	} while (0)

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(negative_index_is_extended_and_scaled)
{
	before.regs.x[2] = 0x12345678fffffffe;
	after.regs.x[0] = 42;
	DECODES_TO(0xf862d820 /* ldr x0, [x1, w2, sxtw #3] */, 1);
	ACCESS_IS(0, READ, BASE - 16, 8);
	VALUE_IS(0, 42);
}

TEST(vector_loads_have_their_true_sizes)
{
	DECODES_TO(0x3cdff020 /* ldur q0, [x1, #-1] */, 1);
	ACCESS_IS(0, READ, BASE - 1, 16);
	DECODES_TO(0x4c400020 /* ld4 {v0.16b-v3.16b}, [x1] */, 1);
	ACCESS_IS(0, READ, BASE, 64);
	DECODES_TO(0x4d40c820 /* ld1r {v0.4s}, [x1] */, 1);
	ACCESS_IS(0, READ, BASE, 4);
	for (u64 i = 0; i < 6; i++)
		after.vectors.v[i % 3][i / 3] = i;
	DECODES_TO(0x4c404c20 /* ld3 {v0.2d-v2.2d}, [x1] */, 1);
	ACCESS_IS(0, READ, BASE, 48);
	VALUE_IS(0, 0, 1, 2, 3, 4, 5);
}

TEST(values_that_no_register_holds_are_unknown)
{
	static const u32 codes[] = {
		0xf940003f, /* ldr xzr, [x1] */
		0xa9407c20, /* ldp x0, xzr, [x1] */
		0xad400020, /* ldp q0, q0, [x1] */
		0xf8408421, /* ldr x1, [x1], #8 */
		0xf8008421, /* str x1, [x1], #8 */
		0xc87f003f, /* ldxp xzr, x0, [x1] */
	};

	for (size_t i = 0; i < sizeof(codes) / sizeof(codes[0]); i++) {
		DECODES_TO(codes[i], 1);
		assert_int_equal(accesses[0].addr, BASE);
		assert_null(accesses[0].value);
	}
}

TEST(atomics_show_old_and_new_values)
{
	before.regs.x[0] = 0x102;
	after.regs.x[0] = 0xff;
	DECODES_TO(0x38200020 /* ldaddb w0, w0, [x1] */, 2);
	ACCESS_IS(0, READ, BASE, 1);
	VALUE_IS(0, 0xff);
	ACCESS_IS(1, WRITE, BASE, 1);
	VALUE_IS(1, 0x01);
	assert_int_equal(a64_classify(0xb820403f /* stsmax w0, [x1] */),
			 A64_MEMORY | A64_BLIND_ATOMIC);
	assert_int_equal(a64_atomic_result(0xb820403f /* stsmax w0, [x1] */, 0x80000000, 1), 1);
	assert_int_equal(a64_atomic_result(0xb820603f /* stumax w0, [x1] */, 0x80000000, 1),
			 0x80000000);
}

TEST(a_failed_compare_only_reads)
{
	const u32 code = 0x48227c24; /* casp x2, x3, x4, x5, [x1] */

	before.regs.x[4] = 4;
	before.regs.x[5] = 5;
	DECODES_TO(code, 2);
	ACCESS_IS(1, WRITE, BASE, 16);
	VALUE_IS(1, 4, 5);
	after.regs.x[3] = 9;
	DECODES_TO(code, 1);
	ACCESS_IS(0, READ, BASE, 16);
	VALUE_IS(0, 0, 9);
}

TEST(a_failed_store_exclusive_writes_nothing)
{
	const u32 code = 0x88208c22; /* stlxp w0, w2, w3, [x1] */

	assert_int_equal(a64_classify(code), A64_MEMORY | A64_STORE_EXCLUSIVE);
	before.regs.x[2] = 0xaaaaaaaa00000002;
	before.regs.x[3] = 3;
	DECODES_TO(code, 1);
	ACCESS_IS(0, WRITE, BASE, 8);
	VALUE_IS(0, 0x300000002);
	after.regs.x[0] = 1;
	DECODES_TO(code, 0);
	assert_false(decode(0xc81f7c22 /* stxr wzr, x2, [x1] */));
}

TEST(emulation_gets_operands_or_leaves_it_to_the_hardware)
{
	struct a64_atomic atomic;

	assert_int_equal(a64_classify(0xd5033f5f /* clrex */), A64_CLEAR_EXCLUSIVE);
	assert_int_equal(a64_classify(0xc87f803f /* ldaxp xzr, x0, [x1] */),
			 A64_MEMORY | A64_LOAD_EXCLUSIVE);
	after.regs.x[0] = 7;
	a64_load_exclusive(0xc87f803f /* ldaxp xzr, x0, [x1] */, &before.regs, &after.regs,
			   &atomic);
	assert_true(atomic.addr == BASE && atomic.size == 16 && atomic.value[1] == 7);
	assert_true(atomic.known[0] == 0 && atomic.known[1] == ~0ULL);

	assert_true(a64_atomic_operands(0xc8057c22 /* stxr w5, x2, [x1] */, &before.regs, &atomic));
	assert_int_equal(atomic.status_reg, 5);
	assert_false(
		a64_atomic_operands(0xc8027c22 /* stxr w2, x2, [x1] */, &before.regs, &atomic));
	assert_false(
		a64_atomic_operands(0xc8017c22 /* stxr w1, x2, [x1] */, &before.regs, &atomic));
	before.regs.x[1] = before.regs.x[31] = BASE + 8;
	assert_false(
		a64_atomic_operands(0xc8200c22 /* stxp w0, x2, x3, [x1] */, &before.regs, &atomic));
	assert_false(
		a64_atomic_operands(0x08007fe2 /* stxrb w0, w2, [sp] */, &before.regs, &atomic));
}

TEST(addresses_keep_their_tag_and_lose_their_signature)
{
	before.regs.x[1] = 0x3c55000000001000;
	DECODES_TO(0xf87ff420 /* ldraa x0, [x1, #-8] */, 1);
	ACCESS_IS(0, READ, 0x3c00000000000ff8, 8);
	sink.pac_mask = 0x007fff8000000000; /* 39-bit addresses */
	before.regs.x[1] = 0x3c55aa8000001000;
	DECODES_TO(0xf8a00420 /* ldrab x0, [x1] */, 1);
	ACCESS_IS(0, READ, 0x3c00000000001000, 8);
}

TEST(tag_stores_write_data_only_if_they_say_so)
{
	DECODES_TO(0xd9200820 /* stg x0, [x1] */, 0);
	DECODES_TO(0xd9600020 /* ldg x0, [x1] */, 0);
	DECODES_TO(0xd9ffe820 /* stz2g x0, [x1, #-32] */, 1);
	ACCESS_IS(0, WRITE, BASE - 32, 32);
	VALUE_IS(0, 0);
}

TEST(dc_zva_clears_the_aligned_block)
{
	before.regs.x[1] = BASE + 69;
	DECODES_TO(0xd50b7421 /* dc zva, x1 */, 1);
	ACCESS_IS(0, WRITE, BASE + 64, 64);
	VALUE_IS(0, 0);
	sink.zva_size = 2048;
	DECODES_TO(0xd50b7421 /* dc zva, x1 */, 1);
	ACCESS_IS(0, WRITE, BASE, 2048);
}

/* QEMU runs none of these. */
TEST(rcpc3)
{
	before.regs.x[2] = after.regs.x[2] = 2;
	before.regs.x[3] = after.regs.x[3] = 3;
	DECODES_TO(0xd9030822 /* stilp x2, x3, [x1, #-16]! */, 1);
	ACCESS_IS(0, WRITE, BASE - 16, 16);
	VALUE_IS(0, 2, 3);
	DECODES_TO(0x99031822 /* stilp w2, w3, [x1] */, 1);
	ACCESS_IS(0, WRITE, BASE, 8);
	DECODES_TO(0x99430822 /* ldiapp w2, w3, [x1], #8 */, 1);
	ACCESS_IS(0, READ, BASE, 8);
	VALUE_IS(0, 0x300000002);
	DECODES_TO(0x99800822 /* stlr w2, [x1, #-4]! */, 1);
	ACCESS_IS(0, WRITE, BASE - 4, 4);
	DECODES_TO(0xd9c00822 /* ldapr x2, [x1], #8 */, 1);
	ACCESS_IS(0, READ, BASE, 8);
	DECODES_TO(0x1d9fd820 /* stlur q0, [x1, #-3] */, 1);
	ACCESS_IS(0, WRITE, BASE - 3, 16);
	after.vectors.v[0][1] = 77;
	DECODES_TO(0x4d418420 /* ldap1 {v0.d}[1], [x1] */, 1);
	ACCESS_IS(0, READ, BASE, 8);
	VALUE_IS(0, 77);
}

TEST(sve_goes_by_active_lane)
{
	for (u32 vl = 16; vl <= 64; vl *= 4) {
		memset(before.sve.bytes, 0, sizeof(before.sve.bytes));
		before.sve.vl = after.sve.vl = vl;
		memcpy(before.sve.bytes + 32 * vl, &(u16){ 0x0111 }, 2);
		memcpy(before.sve.bytes + vl, (s32[]){ 5, -1, 6, 9 }, 16);
		DECODES_TO(0xa540a020 /* ld1w {z0.s}, p0/z, [x1] */, 1);
		ACCESS_IS(0, READ, BASE, 12);
		DECODES_TO(0xa4cda020 /* ld1h {z0.s}, p0/z, [x1, #-3, mul vl] */, 1);
		ACCESS_IS(0, READ, BASE - 3 * vl / 2, 6);
		DECODES_TO(0x85800420 /* ldr p0, [x1, #1, mul vl] */, 1);
		ACCESS_IS(0, READ, BASE + vl / 8, vl / 8);
		DECODES_TO(0x85614020 /* ld1w {z0.s}, p0/z, [x1, z1.s, sxtw #2] */, 3);
		ACCESS_IS(1, READ, BASE - 4, 4);
	}
}

TEST(sve_stays_within_the_stated_limits)
{
	before.sve.vl = after.sve.vl = A64_MAX_VL;
	memset(before.sve.bytes, 0x55, sizeof(before.sve.bytes));
	DECODES_TO(0xe470e020 /* st4b {z0.b-z3.b}, p0, [x1] */, A64_MAX_ACCESSES);
	before.sve.vl = after.sve.vl = 2 * A64_MAX_VL;
	assert_false(decode(0xe5804020 /* str z0, [x1] */));
}

/* The registers and flags of a copy from x2 to x1 of x3 bytes, when @done of @size are done. */
static void set_progress(struct a64_regs *regs, bool option_b, bool backward, u64 size, u64 done)
{
	u64 left = size - done, offset;

	if (option_b)
		offset = backward ? left : done;
	else
		offset = backward ? 0 : size;
	regs->x[1] = BASE + offset;
	regs->x[2] = SOURCE + offset;
	regs->x[3] = option_b || backward ? left : -left;
	regs->pstate = option_b ? FLAG_C | (backward ? FLAG_N : 0) : 0;
}

static void set_plain(struct a64_regs *regs, u64 offset, u64 size)
{
	regs->x[1] = BASE + offset;
	regs->x[2] = SOURCE + offset;
	regs->x[3] = size;
}

static void expect_moved(u32 code, bool is_copy, u64 offset, u64 size)
{
	DECODES_TO(code, size ? 1 + is_copy : 0);
	if (size && is_copy)
		ACCESS_IS(0, READ, SOURCE + offset, size);
	if (size) {
		ACCESS_IS(is_copy, WRITE, BASE + offset, size);
		assert_int_equal(!accesses[is_copy].value, is_copy || size > A64_MAX_ACCESS_BYTES);
	}
}

/* @cuts are the bytes done before the first stage and after each. */
static void run_stages(const u32 *codes, bool is_copy, bool option_b, bool backward,
		       const u64 *cuts)
{
	set_plain(&before.regs, 0, cuts[3]);
	before.regs.pstate = FLAG_N | (option_b ? 0 : FLAG_C); /* left by other code */
	for (int i = 0; i < 3; i++) {
		set_progress(&after.regs, option_b, backward, cuts[3], cuts[i + 1]);
		expect_moved(codes[i], is_copy, backward ? cuts[3] - cuts[i + 1] : cuts[i],
			     cuts[i + 1] - cuts[i]);
		before.regs = after.regs;
		after.regs.pc += 4;
	}
}

TEST(each_stage_of_a_copy_or_set_reports_its_share)
{
	static const u32 forward[] = { 0x19020461, 0x19420461,
				       0x19820461 }; /* cpyfp, cpyfm, cpyfe */
	static const u32 move[] = { 0x1d020461, 0x1d420461, 0x1d820461 }; /* cpyp, cpym, cpye */
	static const u32 set[] = { 0x19c40461, 0x19c44461, 0x19c48461 }; /* setp, setm, sete */
	static const u64 cuts[][4] = {
		{ 0, 0, 0, 0 },
		{ 0, 1, 1, 1 },
		{ 0, 0, 0, 1 },
		{ 0, 13, 9997, 10000 },
	};

	for (size_t i = 0; i < 8; i++) {
		run_stages(forward, true, i % 2, false, cuts[i / 2]);
		run_stages(move, true, i % 2, false, cuts[i / 2]);
		run_stages(move, true, i % 2, true, cuts[i / 2]);
		run_stages(set, false, i % 2, false, cuts[i / 2]);
	}
}

TEST(a_set_stores_the_low_byte)
{
	set_plain(&before.regs, 0, 3);
	before.regs.x[4] = 0x12ab;
	set_progress(&after.regs, true, false, 3, 3);
	expect_moved(0x19c40461 /* setp [x1]!, x3!, x4 */, false, 0, 3);
	VALUE_IS(0, 0xababab);
}

TEST(a_rewound_copy_reports_only_what_it_moved_first)
{
	for (int i = 0; i < 8; i++) {
		bool backward = i & 2;
		u64 done = i & 4 ? 300 : 100;

		set_progress(&before.regs, i & 1, backward, 1000, 100);
		before.regs.pc = 8;
		after.regs = before.regs;
		after.regs.pc = 4;
		set_plain(&after.regs, backward ? 0 : done, 1000 - done);
		expect_moved(0x1d420461 /* cpym [x1]!, [x2]!, x3! */, true,
			     backward ? 1000 - done : 100, done - 100);
	}
}

TEST(what_is_not_understood_says_so)
{
	static const u32 codes[] = {
		0xf83fd022, /* ld64b x2, [x1] */
		0xf820b022, /* st64bv x0, x2, [x1] */
		0xe1000020, /* ldr za[w12, 0], [x1] */
		0xa0400020, /* ld1b {z0.b, z1.b}, pn8/z, [x1] */
		0xbc200022, /* ldfadd s0, s2, [x1] */
		0xd50b7701, /* gcspushm x1 */
		0xd91f0c20, /* gcsstr x0, [x1] */
	};

	for (size_t i = 0; i < sizeof(codes) / sizeof(codes[0]); i++) {
		assert_true(a64_classify(codes[i]) & A64_MEMORY);
		assert_false(decode(codes[i]));
	}
	set_progress(&before.regs, true, false, 1ULL << 32, 0);
	set_progress(&after.regs, true, false, 1ULL << 32, 1ULL << 32);
	assert_false(decode(0x19c44461 /* setm [x1]!, x3!, x4 */));
}

/* The sanitizers and collect() do most of the checking. */
TEST(random_words_are_harmless)
{
	size_t accessing = 0;
	struct a64_atomic atomic;

	for (u32 i = 0; i < 2000000; i++) {
		u32 code = random64();
		unsigned int class = a64_classify(code);
		bool understood;

		if (i % 10000 == 0) {
			random_fill(&before, sizeof(before));
			random_fill(&after, sizeof(after));
			before.sve.vl = after.sve.vl = 16 * (1 + below(16));
		}
		understood = decode(code);
		assert_true(class & A64_MEMORY || (understood && !count));
		accessing += !!count;
		if (class & A64_LOAD_EXCLUSIVE)
			a64_load_exclusive(code, &before.regs, &after.regs, &atomic);
		if (class & (A64_STORE_EXCLUSIVE | A64_BLIND_ATOMIC))
			a64_atomic_operands(code, &before.regs, &atomic);
	}
	assert_true(accessing > 200000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(negative_index_is_extended_and_scaled, reset),
		cmocka_unit_test_setup(vector_loads_have_their_true_sizes, reset),
		cmocka_unit_test_setup(values_that_no_register_holds_are_unknown, reset),
		cmocka_unit_test_setup(atomics_show_old_and_new_values, reset),
		cmocka_unit_test_setup(a_failed_compare_only_reads, reset),
		cmocka_unit_test_setup(a_failed_store_exclusive_writes_nothing, reset),
		cmocka_unit_test_setup(emulation_gets_operands_or_leaves_it_to_the_hardware, reset),
		cmocka_unit_test_setup(addresses_keep_their_tag_and_lose_their_signature, reset),
		cmocka_unit_test_setup(tag_stores_write_data_only_if_they_say_so, reset),
		cmocka_unit_test_setup(dc_zva_clears_the_aligned_block, reset),
		cmocka_unit_test_setup(rcpc3, reset),
		cmocka_unit_test_setup(sve_goes_by_active_lane, reset),
		cmocka_unit_test_setup(sve_stays_within_the_stated_limits, reset),
		cmocka_unit_test_setup(each_stage_of_a_copy_or_set_reports_its_share, reset),
		cmocka_unit_test_setup(a_set_stores_the_low_byte, reset),
		cmocka_unit_test_setup(a_rewound_copy_reports_only_what_it_moved_first, reset),
		cmocka_unit_test_setup(what_is_not_understood_says_so, reset),
		cmocka_unit_test_setup(random_words_are_harmless, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
