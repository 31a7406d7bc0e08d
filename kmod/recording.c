// SPDX-License-Identifier: GPL-2.0-only
#include "recording.h"

void tiptoe_recording_put(struct tiptoe_recording *recording)
{
	might_sleep();
	kref_put(&recording->ref, recording->ops->release);
}

void tiptoe_recording_call_daemon(struct tiptoe_recording *recording)
{
	/* Ordered after what the daemon is to see; pairs with the exchange in COLLECT. */
	if (!xchg(&recording->needs_daemon, true))
		wake_up_interruptible(&recording->daemon_wait);
}

void tiptoe_recording_announce_stop(struct tiptoe_recording *recording)
{
	wake_up_all(&recording->room_wait);
	wake_up_all(&recording->reply_wait);
	tiptoe_recording_call_daemon(recording);
}

void tiptoe_recording_stop(struct tiptoe_recording *recording, enum tiptoe_stop_reason reason)
{
	if (cmpxchg(&recording->stop_reason, TIPTOE_RUNNING, reason) == TIPTOE_RUNNING)
		tiptoe_recording_announce_stop(recording);
}
