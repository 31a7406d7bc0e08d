/* SPDX-License-Identifier: GPL-2.0-only */
/* Which running tasks a recording takes: by id, or all that are in a cgroup or have a uid. */
#ifndef TIPTOE_TARGETS_H
#define TIPTOE_TARGETS_H

#include <linux/list.h>
#include <linux/uidgid.h>

#include "uapi/control.h"

struct pid;
struct task_struct;
struct tiptoe_recording;

struct tiptoe_targets {
	struct list_head link; /* among the open recordings */
	struct pid *daemon;
	bool by_rule; /* set once, after @cgroup or else @uid */
	u64 cgroup; /* its id, which is never 0 */
	kuid_t uid;
	atomic64_t busy;
};

/* Context: Process. */

/* These go with a recording's creation, its daemon's coming and going, and its freeing. */
void tiptoe_targets_init(struct tiptoe_recording *recording);
void tiptoe_targets_open(struct tiptoe_recording *recording);
void tiptoe_targets_close(struct tiptoe_recording *recording);
void tiptoe_targets_destroy(struct tiptoe_recording *recording);

/* Stops every recording that has a daemon. */
void tiptoe_targets_stop_all(enum tiptoe_stop_reason reason);

long tiptoe_targets_attach(struct tiptoe_recording *recording,
			   struct tiptoe_target __user *user_target);

/* Takes the calling thread, although it may be a daemon. */
int tiptoe_targets_adopt_current(struct tiptoe_recording *recording);

/* What a kicked task does: joins a recording, leaves one, or takes up a new filter table. */
void tiptoe_targets_review_current(void);

/* Context: Atomic, in any task, also with interrupts off. */

/* Kicks @task if a rule now takes it, or no longer does. */
void tiptoe_targets_notice(struct task_struct *task);

/* The calling thread has mapped code unseen: has its process's traced threads look again. */
void tiptoe_targets_notice_code(void);

/* Whether a task that a thread of @recording has made may be followed. */
bool tiptoe_targets_allow(const struct tiptoe_recording *recording, struct task_struct *task);

#endif
