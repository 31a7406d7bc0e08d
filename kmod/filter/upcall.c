// SPDX-License-Identifier: GPL-2.0-only
#include "filter/upcall.h"

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "filter/filter_table.h"
#include "thread.h"

/* Giving up may cost an instruction its table, so a daemon that is merely busy is waited for. */
#define GRACE (HZ / 2)

/* On its thread's stack. It has its reply once it is off the recording's list. */
struct upcall {
	struct list_head link;
	struct tiptoe_stream *stream;
	struct tiptoe_reply *reply;
	u16 serial;
};

static void wait_for_reply(struct tiptoe_recording *recording, struct upcall *upcall)
{
	long max_stall = msecs_to_jiffies(recording->config.max_stall_ms);
	long grace = upcall->serial ? GRACE : MAX_SCHEDULE_TIMEOUT;
	unsigned int state = TASK_KILLABLE | TASK_FREEZABLE;
	struct tiptoe_stream *stream = upcall->stream;
	DEFINE_WAIT_FUNC(wait, woken_wake_function);

	add_wait_queue(&recording->reply_wait, &wait);
	while (!list_empty(&upcall->link) && !tiptoe_recording_stopped(recording) &&
	       !signal_pending_state(state, current)) {
		u32 replies = READ_ONCE(recording->replies);
		long limit;

		/* One to another upcall, or one that came too late: the daemon is alive. */
		if (replies != stream->replies_seen)
			stream->reply_wait = 0;
		stream->replies_seen = replies;
		limit = min(max_stall - stream->reply_wait, grace);
		if (limit <= 0)
			tiptoe_recording_stop(recording, TIPTOE_STOP_STALLED);
		else
			stream->reply_wait += limit - wait_woken(&wait, state, limit);
		if (stream->reply_wait >= grace)
			state = TASK_INTERRUPTIBLE;
	}
	remove_wait_queue(&recording->reply_wait, &wait);
}

static bool make_upcall(struct tiptoe_thread *thread, struct tiptoe_reply *reply, u16 serial)
{
	struct upcall upcall = { .stream = thread->stream, .reply = reply, .serial = serial };
	struct tiptoe_recording *recording = thread->recording;
	bool has_reply;

	mutex_lock(&recording->upcalls_lock);
	list_add_tail(&upcall.link, &recording->upcalls);
	mutex_unlock(&recording->upcalls_lock);

	if (tiptoe_stream_publish_killable(thread->stream)) {
		tiptoe_recording_call_daemon(recording);
		wait_for_reply(recording, &upcall);
	}

	mutex_lock(&recording->upcalls_lock);
	has_reply = list_empty(&upcall.link);
	list_del(&upcall.link);
	mutex_unlock(&recording->upcalls_lock);
	if (has_reply)
		thread->stream->reply_wait = 0;
	return has_reply;
}

bool tiptoe_upcall(struct tiptoe_thread *thread, struct tiptoe_reply *reply)
{
	return make_upcall(thread, reply, 0);
}

bool tiptoe_upcall_interruptible(struct tiptoe_thread *thread, __u16 *serial)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_reply reply;

	*serial = stream->serial = stream->serial % U16_MAX + 1;
	return make_upcall(thread, &reply, *serial);
}

bool tiptoe_upcall_plain(struct tiptoe_thread *thread, enum tiptoe_upcall_kind kind)
{
	struct tiptoe_upcall *upcall =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_UPCALL, sizeof(*upcall));
	struct tiptoe_reply reply;

	if (!upcall)
		return false;
	upcall->kind = kind;
	return tiptoe_upcall(thread, &reply);
}

static struct upcall *find_upcall(struct tiptoe_recording *recording,
				  const struct tiptoe_reply *reply)
{
	struct upcall *upcall;

	lockdep_assert_held(&recording->upcalls_lock);
	list_for_each_entry(upcall, &recording->upcalls, link)
		if (upcall->stream->header.thread == reply->thread &&
		    upcall->serial == reply->serial)
			return upcall;
	return NULL;
}

long tiptoe_reply(struct tiptoe_recording *recording, const struct tiptoe_reply __user *user_reply)
{
	struct tiptoe_filter_table *table = NULL;
	struct tiptoe_reply reply;
	struct upcall *upcall;

	if (copy_from_user(&reply, user_reply, sizeof(reply)))
		return -EFAULT;
	if (reply.zone_count)
		table = tiptoe_table_load(&reply);
	if (IS_ERR(table))
		return PTR_ERR(table);

	mutex_lock(&recording->upcalls_lock);
	upcall = find_upcall(recording, &reply);
	if (upcall) {
		if (table)
			table = xchg(&upcall->stream->space->table, table);
		*upcall->reply = reply;
		list_del_init(&upcall->link);
	}
	if (upcall || reply.serial)
		WRITE_ONCE(recording->replies, recording->replies + 1);
	mutex_unlock(&recording->upcalls_lock);
	wake_up_all(&recording->reply_wait);
	tiptoe_table_put(table);
	return upcall ? 0 : -ESRCH;
}
