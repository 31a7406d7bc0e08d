/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways to catch a step trap, best first. Context: Process. Locking: hook_lock, in proof.c. */
#ifndef TIPTOE_STEP_HOOK_H
#define TIPTOE_STEP_HOOK_H

#include <linux/types.h>

enum tiptoe_hook {
	TIPTOE_HOOK_NONE,
	TIPTOE_HOOK_FAULT,
	TIPTOE_HOOK_STEP,
	TIPTOE_HOOK_SIGNAL,
	TIPTOE_HOOKS
};

/* Removes the hook that is set, and sets @hook. After a failure, none is. */
int tiptoe_hook_set(enum tiptoe_hook hook);
const char *tiptoe_hook_name(enum tiptoe_hook hook);

/* Whether it has taken a step since it was set. */
bool tiptoe_hook_has_fired(void);

#endif
