// SPDX-License-Identifier: MIT
/* What every path through the filter's transitions must mean for the trace. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "filter/filter_state.h"

#define LONGEST_PATH 12

/* @is_open says whether the interval has recorded anything. Returns the states that it met. */
static unsigned int walk(enum tiptoe_filter_state from, bool is_open, int steps)
{
	unsigned int met = 1U << from;

	for (int event = 0; steps && event < TIPTOE_FILTER_EVENTS; event++) {
		const struct tiptoe_transition move = tiptoe_transition(from, event);
		const bool records = move.to == TIPTOE_IN_SCOPE, ends = move.to == TIPTOE_WAITING;
		const int cause = is_open ? TIPTOE_CAUSE_SCOPE : TIPTOE_CAUSE_TRIGGER;

		if (!move.is_legal)
			continue;
		assert_int_not_equal(move.to, from);
		assert_int_equal(move.cause, records ? cause : 0);
		assert_int_equal(move.adds_pause, ends && is_open);
		met |= walk(move.to, records || (is_open && !ends), steps - 1);
	}
	return met;
}

static void every_gap_has_a_cause_and_every_recorded_interval_a_pause(void **state)
{
	(void)state;
	assert_int_equal(walk(TIPTOE_WAITING, false, LONGEST_PATH),
			 (1U << TIPTOE_FILTER_STATES) - 1);
}

static void an_interval_can_end_anywhere_and_begins_only_once(void **state)
{
	(void)state;
	for (int from = 0; from < TIPTOE_FILTER_STATES; from++) {
		const struct tiptoe_transition end = tiptoe_transition(from, TIPTOE_END);

		assert_int_equal(end.is_legal && end.to == TIPTOE_WAITING, from != TIPTOE_WAITING);
		assert_int_equal(tiptoe_transition(from, TIPTOE_BEGIN).is_legal,
				 from == TIPTOE_WAITING);
	}
}

static void a_callback_of_a_native_call_is_not_recorded(void **state)
{
	const struct tiptoe_transition back =
		tiptoe_transition(TIPTOE_IN_NATIVE_CALL, TIPTOE_RETURN);

	(void)state;
	assert_false(tiptoe_transition(TIPTOE_IN_NATIVE_CALL, TIPTOE_ENTER_SCOPE).is_legal);
	assert_true(back.is_legal && back.to == TIPTOE_OUT_OF_SCOPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_gap_has_a_cause_and_every_recorded_interval_a_pause),
		cmocka_unit_test(an_interval_can_end_anywhere_and_begins_only_once),
		cmocka_unit_test(a_callback_of_a_native_call_is_not_recorded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
