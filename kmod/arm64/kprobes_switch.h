/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The administrator can switch all kprobes off, through debugfs. The next step of each target would
 * then kill it, so that write first ends every recording.
 */
#ifndef TIPTOE_KPROBES_SWITCH_H
#define TIPTOE_KPROBES_SWITCH_H

#include <linux/types.h>

/* Context: Process. Locking: hook_lock. */
void tiptoe_kprobes_switch_watch(void);
void tiptoe_kprobes_switch_unwatch(void);

/* Whether they have been switched off, or are about to be, since the watch began. Context: Any. */
bool tiptoe_kprobes_are_off(void);

#endif
