/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The states of a thread under triggers and scopes. docs/internals/module.md has the diagram.
 * It is freestanding, so that the host can test it.
 */
#ifndef TIPTOE_FILTER_STATE_H
#define TIPTOE_FILTER_STATE_H

#include "uapi/records.h"

/* A recording interval lasts from leaving the first state to coming back to it. */
enum tiptoe_filter_state {
	TIPTOE_WAITING, /* for a trigger or for the scope to be mapped; natively, if stacks.c allows */
	TIPTOE_APPROACHING, /* followed; an interval has begun, but has not yet reached the scope */
	TIPTOE_IN_SCOPE, /* recorded; a thread without a filter is always here */
	TIPTOE_OUT_OF_SCOPE, /* followed, and its writes are kept */
	TIPTOE_IN_NATIVE_CALL, /* until the call that left the scope returns */
	TIPTOE_FILTER_STATES
};

enum tiptoe_filter_event {
	TIPTOE_BEGIN,
	TIPTOE_ENTER_SCOPE,
	TIPTOE_LEAVE_SCOPE,
	TIPTOE_CALL_NATIVELY,
	TIPTOE_RETURN,
	TIPTOE_END,
	TIPTOE_FILTER_EVENTS
};

struct tiptoe_transition {
	__u8 is_legal;
	__u8 to;
	__u8 adds_pause; /* a TIPTOE_RECORD_PAUSE */
	__u16 cause; /* of the state record that follows, or 0 */
};

static inline struct tiptoe_transition tiptoe_transition(enum tiptoe_filter_state from,
							 enum tiptoe_filter_event event)
{
#define ON(state, event, ...) [TIPTOE_##state][TIPTOE_##event] = { 1, .to = __VA_ARGS__ }
	static const struct tiptoe_transition table[TIPTOE_FILTER_STATES][TIPTOE_FILTER_EVENTS] = {
		ON(WAITING, BEGIN, TIPTOE_APPROACHING),
		ON(APPROACHING, ENTER_SCOPE, TIPTOE_IN_SCOPE, .cause = TIPTOE_CAUSE_TRIGGER),
		ON(APPROACHING, END, TIPTOE_WAITING),
		ON(IN_SCOPE, LEAVE_SCOPE, TIPTOE_OUT_OF_SCOPE),
		ON(IN_SCOPE, CALL_NATIVELY, TIPTOE_IN_NATIVE_CALL),
		ON(IN_SCOPE, END, TIPTOE_WAITING, .adds_pause = 1),
		ON(OUT_OF_SCOPE, ENTER_SCOPE, TIPTOE_IN_SCOPE, .cause = TIPTOE_CAUSE_SCOPE),
		ON(OUT_OF_SCOPE, END, TIPTOE_WAITING, .adds_pause = 1),
		ON(IN_NATIVE_CALL, RETURN, TIPTOE_OUT_OF_SCOPE),
		ON(IN_NATIVE_CALL, END, TIPTOE_WAITING, .adds_pause = 1),
	};
#undef ON

	return table[from][event];
}

#endif
