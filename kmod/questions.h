/* SPDX-License-Identifier: GPL-2.0-only */
/* Parks a thread until the daemon has answered a question. */
#ifndef TIPTOE_QUESTIONS_H
#define TIPTOE_QUESTIONS_H

#include "uapi/control.h"

struct tiptoe_recording;
struct tiptoe_thread;

/*
 * From task work, with the question's record in the stream. Returns false if the thread was killed
 * or the recording stopped, as it does when the daemon takes too long. Other signals wait.
 */
bool tiptoe_ask(struct tiptoe_thread *thread, struct tiptoe_reply *answer);

/* The same, but with a daemon that is slow it gives way to any signal. Sets *@serial first. */
bool tiptoe_ask_unless_signalled(struct tiptoe_thread *thread, __u16 *serial);

/* The same for a question that is only its kind. */
bool tiptoe_ask_plainly(struct tiptoe_thread *thread, enum tiptoe_upcall_kind kind);

long tiptoe_reply(struct tiptoe_recording *recording,
		  const struct tiptoe_reply __user *user_answer);

#endif
