// SPDX-License-Identifier: MIT
/* Checks each form that following inlines against the ordinary handler of the same instruction. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "isa/a64/a64_follow.h"

#include "isa/a64/a64_loop.h"
#include "tests/include/random.h"

#define ROUNDS 4000 /* for each form */
#define MEMORY_SIZE (2 * A64_PAGE)
#define MAX_WRITE_WORDS 4

static u8 memory[MEMORY_SIZE] __attribute__((aligned(A64_PAGE)));
static u8 old_memory[MEMORY_SIZE], followed_memory[MEMORY_SIZE];
static struct a64_cpu before, followed, handled;

static bool is_ordinary(struct a64_cpu *unused, u64 addr)
{
	return addr - (uintptr_t)memory < MEMORY_SIZE;
}

static void draw_state(void)
{
	for (size_t i = 0; i <= A64_ZR; i++) {
		u64 addr = (uintptr_t)memory + random64() % MEMORY_SIZE;
		const u64 values[] = { addr, addr & ~15ULL, random64() % 5 - 2, random64() };

		before.regs.x[i] = values[random64() % 4];
	}
	before.regs.pc = random64() >> 20 << 2;
	before.nzcv = random64() % 16;
	before.guarded = random64() % 2;
	before.features = random64() % 2 ? ~0ULL : ~A64_HAS_USCAT;
	a64_begin(&before);
	followed = handled = before;
}

/* Returns whether the inlined form ran. */
static bool compare(u32 code, u32 form, a64_handler handler)
{
	static u64 writes[MAX_WRITE_WORDS];
	enum a64_followed outcome;
	size_t words;

	draw_state();
	followed.writes = writes;
	memcpy(old_memory, memory, MEMORY_SIZE);
	outcome = a64_follow(&followed, code, form);
	words = followed.writes - writes;
	memcpy(followed_memory, memory, MEMORY_SIZE);
	memcpy(memory, old_memory, MEMORY_SIZE);
	if (outcome != A64_NOT_FOLLOWED)
		assert_true(handler(&handled, code));
	if (memcmp(&followed.regs, &handled.regs, sizeof(handled.regs)) != 0 ||
	    followed.nzcv != handled.nzcv || followed.next_pc != handled.next_pc ||
	    followed.btype != handled.btype || memcmp(followed_memory, memory, MEMORY_SIZE) != 0 ||
	    words != (handled.access_words && handled.accesses[1] >> 32 ? handled.access_words :
									  0) ||
	    memcmp(writes, handled.accesses, words * sizeof(u64)) != 0)
		fail_msg("%#010x differs as form %u", code, form);
	assert_true(!words || outcome == A64_MAY_HAVE_WRITTEN);
	assert_true(handled.next_pc == before.next_pc || outcome >= A64_BRANCHED);
	assert_true(!handled.btype || outcome == A64_LEFT);
	return outcome != A64_NOT_FOLLOWED;
}

static void check_form(u32 form, u32 mask, u32 pattern)
{
	u32 ran = 0;

	for (u32 round = 0; round < ROUNDS; round++) {
		/* Sparse bits make offsets that stay in the memory. */
		u32 bits = random64() & (round % 2 ? ~0U : random64() | 0xffc003ff);
		u32 code = (bits & ~mask) | pattern;
		a64_handler handler = a64_decode(code, ~0ULL);

		if (handler && a64_form_of(code) == form)
			ran += compare(code, form, handler);
	}
	if (ran < ROUNDS / 100)
		fail_msg("form %u ran only %u times", form, ran);
}

static void forms_do_as_their_handlers(void **state)
{
	static const struct a64_machine machine = { .is_ordinary = is_ordinary };

	before.machine = &machine;
	before.store_span = A64_PAGE;
	for (size_t i = 0; i < MEMORY_SIZE; i++)
		memory[i] = random64();
	assert_true(a64_learn_pages(&before, (uintptr_t)memory + 1, A64_PAGE));
#define FORM(number, mask, pattern, handler, outcome) check_form(number, mask, pattern);
	A64_FORMS(FORM)
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(forms_do_as_their_handlers) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
