// SPDX-License-Identifier: MIT
/*
 * Alignment alone can send memcpy or the loader down another path. The runs meet again at the
 * first location that both reach in a frame that was open when they diverged.
 */
#include "analysis/diff/compare.h"

struct scout {
	struct map seen; /* from a location and a depth to how far ahead it was first met, plus 1 */
	int64_t depth, lowest;
	bool has_ended;
};

static enum control_kind control_of(const struct comparison *comparison,
				    const struct diff_step *step)
{
	return comparison->arch->control(step->inst.pc, step->inst.code, step->inst.code_size).kind;
}

/* Matching steps have one key. */
static uint64_t key_of(const struct diff_step *step, int64_t depth)
{
	uint64_t location = step->inst.pc % PAGE_BYTES;

	if (step->module && step->module->name[0] != '[')
		location = step->inst.pc - step->module->slide;
	return map_mix(-depth, location);
}

/* Looks at one more step of one run. If the other has passed its counterpart, fills @lengths. */
static bool look(struct comparison *comparison, struct scout scouts[2], int side, size_t ahead,
		 size_t lengths[2])
{
	struct scout *scout = &scouts[side];
	const struct diff_step *step =
		scout->has_ended ? NULL : diff_run_peek(&comparison->runs[side], ahead);
	enum control_kind kind;
	uintptr_t other;
	void **slot;

	scout->has_ended = !step;
	if (!step)
		return false;
	/* A call that was not recorded has returned. */
	scout->depth -= step->discont & DISCONT_UNTRACED && scout->depth > scout->lowest;
	if (scout->depth <= scout->lowest) {
		scout->lowest = scout->depth;
		other = (uintptr_t)map_get(&scouts[!side].seen, key_of(step, scout->depth));
		if (other &&
		    compare_steps_match(comparison, step,
					diff_run_peek(&comparison->runs[!side], other - 1))) {
			lengths[side] = ahead;
			lengths[!side] = other - 1;
			return true;
		}
		slot = map_slot(&scout->seen, key_of(step, scout->depth));
		if (!*slot)
			*slot = (void *)(ahead + 1); // NOLINT(performance-no-int-to-ptr): a count.
	}
	kind = control_of(comparison, step);
	scout->depth += (kind == CONTROL_CALL) - (kind == CONTROL_RETURN);
	return false;
}

/* After a branch on input, all that follows may owe something to it. */
static void take_detour(struct comparison *comparison, int side, size_t length)
{
	enum cause least = CAUSE_ADDRESSES;

	while (length--) {
		const struct diff_step *step = diff_run_peek(&comparison->runs[side], 0);
		const bool decides = control_of(comparison, step) == CONTROL_CONDITIONAL;

		if (compare_take_alone(comparison, side, least) == CAUSE_INPUT && decides)
			least = CAUSE_INPUT;
	}
}

bool compare_rejoin(struct comparison *comparison)
{
	const struct cursor_inst *last = &comparison->last[0];
	const bool called = comparison->arch->control(last->pc, last->code, last->code_size).kind ==
			    CONTROL_CALL;
	struct scout scouts[2] = { { .depth = called }, { .depth = called } };
	size_t lengths[2];
	bool found = false;

	for (size_t ahead = 0; ahead < MAX_AHEAD && !found; ahead++)
		found = look(comparison, scouts, 0, ahead, lengths) ||
			look(comparison, scouts, 1, ahead, lengths);
	for (int side = 0; side < 2; side++) {
		map_free(&scouts[side].seen, NULL);
		if (found)
			take_detour(comparison, side, lengths[side]);
	}

	return found;
}
