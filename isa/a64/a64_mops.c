// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Memory copy and set instructions. The CPU chooses how much each of the three stages moves, so
 * the range is found from where the boundary between done and not done was before and after.
 */
#include "a64_decode.h"

#define FLAG_N (1ULL << 31)
#define FLAG_C (1ULL << 29)
#define MAX_MOVE_SIZE 0x007fffffffffffffULL

/* What the address and size registers mean. */
enum format {
	PLAIN, /* start and size: before a prologue, or after the kernel has rewound to it */
	OPTION_A, /* the address is fixed, and the size is the boundary's signed offset from it */
	OPTION_B, /* the address is the boundary */
};

struct progress {
	enum format before;
	enum format after;
	bool backward;
};

static u64 boundary(u32 code, const struct a64_regs *regs, u32 reg, enum format format,
		    bool backward)
{
	u64 size = regs->x[a64_rn(code)];

	if (format == OPTION_A)
		return regs->x[reg] + size;
	if (format == PLAIN && backward)
		return regs->x[reg] + (size < MAX_MOVE_SIZE ? size : MAX_MOVE_SIZE);
	return regs->x[reg];
}

/* Returns the size of what was moved at the address in @reg. */
static u64 moved(const struct a64_step *step, const struct progress *progress, u32 reg, u64 *addr)
{
	bool backward = progress->backward;
	u64 from = boundary(step->code, step->before->regs, reg, progress->before, backward);
	u64 to = boundary(step->code, step->after->regs, reg, progress->after, backward);

	*addr = backward ? to : from;
	return backward ? from - to : to - from;
}

static struct progress find_progress(const struct a64_step *step, bool prologue, bool is_move)
{
	const struct a64_regs *before = step->before->regs, *after = step->after->regs;
	enum format option = after->pstate & FLAG_C ? OPTION_B : OPTION_A;
	bool is_unfinished = prologue && after->pc == before->pc;
	struct progress progress = {
		.before = prologue ? PLAIN : option,
		/* Linux rewinds when a thread moves to a CPU that has the other option. */
		.after = after->pc < before->pc || is_unfinished ? PLAIN : option,
	};

	if (!is_move)
		progress.backward = false;
	else if (option == OPTION_B && !is_unfinished)
		progress.backward = after->pstate & FLAG_N;
	else if (prologue)
		progress.backward = after->x[a64_rt(step->code)] == before->x[a64_rt(step->code)];
	else
		progress.backward = (s64)before->x[a64_rn(step->code)] > 0;
	return progress;
}

bool a64_copy_or_set(const struct a64_step *step)
{
	u32 code = step->code, rd = a64_rt(code), rn = a64_rn(code), rs = a64_rm(code);
	bool is_set = a64_bits(code, 23, 22) == 3;
	u32 stage = is_set ? a64_bits(code, 15, 14) : a64_bits(code, 23, 22);
	struct progress progress;
	u64 size, source, destination;

	if (a64_bits(code, 31, 30) || stage == 3 || rd == rn || rd == rs || rn == rs ||
	    rd == A64_ZR || rn == A64_ZR || (rs == A64_ZR && !is_set))
		return false;
	progress = find_progress(step, stage == 0, !is_set && a64_bit(code, 26));
	size = moved(step, &progress, rd, &destination);
	if (size >> 32 || (!is_set && moved(step, &progress, rs, &source) != size))
		return false;
	if (!size)
		return true;
	if (is_set) {
		a64_report_fill(step, destination, size, a64_x(step->before->regs, rs));
	} else {
		a64_report(step, false, source, size, NULL);
		a64_report(step, true, destination, size, NULL);
	}
	return true;
}
