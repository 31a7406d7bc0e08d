// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The loop for a thread that is outside the scope: nothing is recorded but what it writes. */
#include "a64_follow_loop.h"

#define GUESSES (1 << 15)

/* The entry that was last run at each address, so that neighbours never collide. Only a guess. */
static u64 guesses[GUESSES];

u32 a64_form_of(u32 code)
{
	/* Atomics and prefetches are encoded among the loads and stores. */
	if (a64_matches(code, 0x3b200c00, 0x38200000) || a64_is_prefetch(code))
		return 0;
#define FORM(number, mask, pattern, handler, outcome) \
	if (a64_matches(code, mask, pattern))         \
		return number;
	A64_FORMS(FORM)
#undef FORM
	return 0;
}

static __attribute__((__noinline__)) u64 guess_again(u64 *guess, u32 code,
						     const struct a64_cpu *cpu)
{
	u64 entry = a64_entry_of(code, cpu->features);

	ISA_ONCE(*guess) = entry;
	return entry;
}

ISA_INLINE bool fetch(struct a64_cpu *cpu, u64 pc, struct fetching from, u64 *entry)
{
	u64 *guess = &guesses[pc / 4 % GUESSES], code;
	/* Reading needs no right to execute, which another thread may be taking away. */
	u32 failed = a64_read(cpu, pc, 4, &code) ^ 1;

	failed |= ISA_ONCE(*from.changes) ^ from.generation;
	*entry = ISA_ONCE(*guess);
	if (!ISA_RARELY(((u32)*entry ^ (u32)code) | failed))
		return true;
	if (failed)
		return false;
	*entry = guess_again(guess, code, cpu);
	return true;
}

static __attribute__((__noinline__)) void keep_writes(struct a64_cpu *cpu)
{
	cpu->writes =
		isa_copy_writes(cpu->writes, cpu->accesses, cpu->accesses + cpu->access_words);
}

ISA_INLINE void keep_accesses(struct a64_cpu *cpu)
{
	keep_writes(cpu);
}

void a64_run_following(struct a64_cpu *cpu, struct isa_run *run)
{
	run_windows(cpu, run);
}
