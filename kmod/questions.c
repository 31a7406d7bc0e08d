// SPDX-License-Identifier: GPL-2.0-only
#include "questions.h"

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "plan.h"
#include "thread.h"

/* Giving up may cost an instruction its plan, so a daemon that is merely busy is waited for. */
#define GRACE (HZ / 2)

/* On the asking thread's stack. It is answered once it is off the recording's list. */
struct upcall {
	struct list_head link;
	struct tiptoe_stream *stream;
	struct tiptoe_reply *answer;
	u16 serial;
};

static void wait_for_answer(struct tiptoe_recording *recording, struct upcall *upcall)
{
	long max_stall = msecs_to_jiffies(recording->config.max_stall_ms);
	long grace = upcall->serial ? GRACE : MAX_SCHEDULE_TIMEOUT;
	unsigned int state = TASK_KILLABLE | TASK_FREEZABLE;
	struct tiptoe_stream *stream = upcall->stream;
	DEFINE_WAIT_FUNC(wait, woken_wake_function);

	add_wait_queue(&recording->answer_wait, &wait);
	while (!list_empty(&upcall->link) && !tiptoe_recording_stopped(recording) &&
	       !signal_pending_state(state, current)) {
		u32 answers = READ_ONCE(recording->answers);
		long limit;

		/* One to another question, or one that came too late: the daemon is alive. */
		if (answers != stream->answers_seen)
			stream->unanswered = 0;
		stream->answers_seen = answers;
		limit = min(max_stall - stream->unanswered, grace);
		if (limit <= 0)
			tiptoe_recording_stop(recording, TIPTOE_STOP_STALLED);
		else
			stream->unanswered += limit - wait_woken(&wait, state, limit);
		if (stream->unanswered >= grace)
			state = TASK_INTERRUPTIBLE;
	}
	remove_wait_queue(&recording->answer_wait, &wait);
}

static bool ask(struct tiptoe_thread *thread, struct tiptoe_reply *answer, u16 serial)
{
	struct upcall upcall = { .stream = thread->stream, .answer = answer, .serial = serial };
	struct tiptoe_recording *recording = thread->recording;
	bool answered;

	mutex_lock(&recording->questions_lock);
	list_add_tail(&upcall.link, &recording->questions);
	mutex_unlock(&recording->questions_lock);

	if (tiptoe_stream_publish_killable(thread->stream)) {
		tiptoe_recording_call_daemon(recording);
		wait_for_answer(recording, &upcall);
	}

	mutex_lock(&recording->questions_lock);
	answered = list_empty(&upcall.link);
	list_del(&upcall.link);
	mutex_unlock(&recording->questions_lock);
	if (answered)
		thread->stream->unanswered = 0;
	return answered;
}

bool tiptoe_ask(struct tiptoe_thread *thread, struct tiptoe_reply *answer)
{
	return ask(thread, answer, 0);
}

bool tiptoe_ask_unless_signalled(struct tiptoe_thread *thread, __u16 *serial)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_reply answer;

	*serial = stream->serial = stream->serial % U16_MAX + 1;
	return ask(thread, &answer, *serial);
}

bool tiptoe_ask_plainly(struct tiptoe_thread *thread, enum tiptoe_upcall_kind kind)
{
	struct tiptoe_upcall *upcall =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_UPCALL, sizeof(*upcall));
	struct tiptoe_reply answer;

	if (!upcall)
		return false;
	upcall->kind = kind;
	return tiptoe_ask(thread, &answer);
}

static struct upcall *find_question(struct tiptoe_recording *recording,
				    const struct tiptoe_reply *answer)
{
	struct upcall *upcall;

	list_for_each_entry(upcall, &recording->questions, link)
		if (upcall->stream->header.thread == answer->thread &&
		    upcall->serial == answer->serial)
			return upcall;
	return NULL;
}

long tiptoe_reply(struct tiptoe_recording *recording, const struct tiptoe_reply __user *user_answer)
{
	struct tiptoe_plan *plan = NULL;
	struct tiptoe_reply answer;
	struct upcall *upcall;

	if (copy_from_user(&answer, user_answer, sizeof(answer)))
		return -EFAULT;
	if (answer.zone_count)
		plan = tiptoe_plan_load(&answer);
	if (IS_ERR(plan))
		return PTR_ERR(plan);

	mutex_lock(&recording->questions_lock);
	upcall = find_question(recording, &answer);
	if (upcall) {
		if (plan)
			plan = xchg(&upcall->stream->space->plan, plan);
		*upcall->answer = answer;
		list_del_init(&upcall->link);
	}
	if (upcall || answer.serial)
		WRITE_ONCE(recording->answers, recording->answers + 1);
	mutex_unlock(&recording->questions_lock);
	wake_up_all(&recording->answer_wait);
	tiptoe_plan_put(plan);
	return upcall ? 0 : -ESRCH;
}
