// SPDX-License-Identifier: MIT
/*
 * Makes up instructions and states. Nothing here computes an address: when an access misses the
 * buffer, the fault says by how much, and the base register moves by as much.
 */
#include <signal.h>

#include "differential.h"

#define STATES_PER_INSTRUCTION 6
#define CLREX 0xd5033f5f
#define FFR 16

static u8 noise[2 * BUFFER_SIZE];

void seed_trials(u64 seed)
{
	random_state = seed;
	random_fill(noise, sizeof(noise));
}

static void fill(u8 *bytes, size_t size)
{
	memcpy(bytes, noise + below(sizeof(noise) - size), size);
}

/* Of each kind that tells a zero extension from a sign extension and from none. */
static u64 draw_index(void)
{
	switch (below(5)) {
	case 0:
		return -below(256);
	case 1:
		return (u32)random64();
	case 2:
		return random64();
	default:
		return below(64);
	}
}

static bool is_contiguous_speculative(u32 code)
{
	return (code & 0xfe00e000) == 0xa4006000 || (code & 0xfe10e000) == 0xa410a000;
}

static u64 draw_target(const struct group *group)
{
	u64 offset = below(BUFFER_SIZE);

	if (group->setup == SPECULATIVE_LANES && below(2))
		offset = BUFFER_SIZE - 1 - below(64);
	return BUFFER_ADDR + (below(2) ? offset : offset & -16);
}

static void set_lanes(struct a64_sve *sve, u32 z, u32 lane_size, u64 base)
{
	for (u32 at = 0; at < sve->vl; at += lane_size) {
		u64 value = base + below(96);

		memcpy(sve->bytes + (size_t)z * sve->vl + at, &value, lane_size);
	}
}

static u8 *predicate(struct a64_sve *sve, u32 number)
{
	return sve->bytes + (size_t)(32 * 8 + number) * (sve->vl / 8);
}

static void set_leading(struct a64_sve *sve, u32 number, u32 count)
{
	u8 *bits = predicate(sve, number);

	memset(bits, 0, sve->vl / 8);
	memset(bits, 0xff, count / 8);
	if (count % 8)
		bits[count / 8] = (1U << count % 8) - 1;
}

static void draw_sve(const struct group *group, u64 target, struct trial *trial)
{
	struct a64_sve *sve = &trial->before.sve;
	u32 governing = FIELD(trial->code, 10) & 7;

	fill(sve->bytes, sve_size(sve->vl));
	if (below(2))
		set_leading(sve, governing, below(4) ? below(sve->vl + 1) : below(2) * sve->vl);
	/* QEMU's contiguous ldff1 and ldnf1 load the wrong lanes if the first few are inactive. */
	if (is_contiguous_speculative(trial->code))
		predicate(sve, governing)[0] |= 1;
	trial->void_lanes = group->setup == SPECULATIVE_LANES && !below(8);
	set_leading(sve, FFR, trial->void_lanes ? below(sve->vl) : sve->vl);
	if (group->setup == LANES || group->setup == SPECULATIVE_LANES) {
		set_lanes(sve, FIELD(trial->code, 16), 4U << below(2), draw_index());
		set_lanes(sve, FIELD(trial->code, 5), 4U << below(2), target);
	}
}

static int run(const struct group *group, struct trial *trial, u64 base, u64 *fault_addr)
{
	if (group->setup == SIGNED_BASE)
		base = cpu_sign(base, trial->code >> 23 & 1);
	trial->before.regs.x[FIELD(trial->code, group->setup == BLOCK ? 0 : 5)] = base;
	memcpy(BUFFER, trial->memory, BUFFER_SIZE);
	return cpu_run(trial, &trial->after, fault_addr);
}

/* A stage of a copy or set starts from the registers that the stages before it leave. */
static int run_stages(const struct group *group, struct trial *trial)
{
	u32 code = trial->code, shift = is_copy(code) ? 22 : 14;
	u64 alignment = !is_copy(code) && code & 1 << 26 ? -16 : -1; /* setg* sets whole granules */
	u64 size = below(below(2) ? BUFFER_SIZE : 64) & alignment, fault;
	u64 to = below(BUFFER_SIZE - size) & alignment, from = below(BUFFER_SIZE - size);
	struct a64_regs *regs = &trial->before.regs;
	int signal = 0;

	if (!(code & 1 << 26) && from < to) /* cpyf* must not overtake its source */
		from = to;
	regs->x[FIELD(code, 0)] = BUFFER_ADDR + to;
	regs->x[FIELD(code, 16)] = BUFFER_ADDR + from;
	for (u32 stage = 0; stage <= (code >> shift & 3) && !signal; stage++) {
		if (stage) {
			memcpy(regs->x, trial->after.regs.x, sizeof(regs->x));
			regs->pstate = trial->after.regs.pstate;
			size = regs->x[FIELD(code, 5)];
		}
		trial->code = (code & ~(3U << shift)) | stage << shift;
		signal = run(group, trial, size, &fault);
	}
	return signal;
}

static int run_on_new_state(const struct group *group, struct trial *trial)
{
	struct a64_regs *regs = &trial->before.regs;
	u64 target = draw_target(group);
	u64 base = target | (below(4) ? 0 : random64() << 56), fault;
	u32 rs = FIELD(trial->code, 16);
	int signal;

	for (int i = 0; i < 32; i++)
		regs->x[i] = random64();
	regs->x[rs] = draw_index();
	regs->pstate = below(16) << 28;
	draw_sve(group, target, trial);
	if (a64_is_copy_or_set(trial->code))
		return run_stages(group, trial);
	if ((trial->code & 0x3b000000) == 0x18000000) /* a literal has no base to move */
		trial->code = (trial->code & 0xff00001f) | ((target - regs->pc) / 4 & 0x7ffff) << 5;

	signal = run(group, trial, base, &fault);
	if (signal == SIGSEGV) {
		base += (target - UNTAGGED(fault)) & -16;
		signal = run(group, trial, base, &fault);
	}
	if (!signal && group->setup == COMPARE && below(3)) {
		/* The compare has left the old value here. Half of a pair must not be enough. */
		regs->x[rs] = trial->after.regs.x[rs];
		if (below(3))
			regs->x[rs | 1] = trial->after.regs.x[rs | 1];
		signal = run(group, trial, base, &fault);
	}
	return signal;
}

bool run_trial(const struct group *group, enum sharing sharing, u32 vl, struct trial *trial)
{
	int signal = SIGSEGV;
	u32 mask, pattern;

	parse_pattern(group->pattern, &mask, &pattern);
	trial->code = draw_code(mask, pattern, sharing);
	if ((trial->code & 0xffe0fc00) == 0x9ac01000) /* irg gives another result every time */
		return false;
	trial->prelude = CLREX;
	if (group->setup == MONITOR && below(4)) /* a load-exclusive of the same bytes into xzr */
		trial->prelude = (trial->code & 0xc02003e0) | 0x085f7c1f;
	trial->before.regs.pc = cpu_pc(below(2));
	trial->before.sve.vl = vl;
	fill(trial->memory, BUFFER_SIZE);
	for (int i = 0; i < STATES_PER_INSTRUCTION && signal && signal != SIGILL; i++)
		signal = run_on_new_state(group, trial);
	return !signal;
}
