/* SPDX-License-Identifier: GPL-2.0-only */
/* Upcalls: a thread sleeps until the daemon has replied to one of its records. */
#ifndef TIPTOE_UPCALL_H
#define TIPTOE_UPCALL_H

#include "uapi/control.h"

struct tiptoe_recording;
struct tiptoe_thread;

/*
 * Returns false if the thread was killed or the recording stopped, as it does when the daemon takes
 * too long. Other signals wait. Context: Task work, with the upcall's record in the stream.
 */
bool tiptoe_upcall(struct tiptoe_thread *thread, struct tiptoe_reply *reply);

/* The same, but with a daemon that is slow it gives way to any signal. Sets *@serial first. */
bool tiptoe_upcall_interruptible(struct tiptoe_thread *thread, __u16 *serial);

/* The same for an upcall that is only its kind. */
bool tiptoe_upcall_plain(struct tiptoe_thread *thread, enum tiptoe_upcall_kind kind);

/* Context: Process. */
long tiptoe_reply(struct tiptoe_recording *recording, const struct tiptoe_reply __user *user_reply);

#endif
