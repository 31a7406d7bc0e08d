// SPDX-License-Identifier: GPL-2.0-only
#include "questions.h"

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "plan.h"
#include "thread.h"

/* On the asking thread's stack. It is answered once it is off the recording's list. */
struct question {
	struct list_head link;
	struct tiptoe_stream *stream;
	struct tiptoe_answer *answer;
};

static void wait_for_answer(struct tiptoe_recording *recording, struct question *question)
{
	long max_stall = msecs_to_jiffies(recording->config.max_stall_ms), patience = max_stall;
	DEFINE_WAIT_FUNC(wait, woken_wake_function);

	add_wait_queue(&recording->answer_wait, &wait);
	while (!list_empty(&question->link) && !tiptoe_recording_stopped(recording) &&
	       !fatal_signal_pending(current)) {
		u32 answers = READ_ONCE(recording->answers);

		if (!patience)
			tiptoe_recording_stop(recording, TIPTOE_STOP_STALLED);
		else
			patience = wait_woken(&wait, TASK_KILLABLE | TASK_FREEZABLE, patience);
		/* Others were ahead of us, so the daemon is alive. */
		if (READ_ONCE(recording->answers) != answers)
			patience = max_stall;
	}
	remove_wait_queue(&recording->answer_wait, &wait);
}

bool tiptoe_ask(struct tiptoe_thread *thread, struct tiptoe_answer *answer)
{
	struct question question = { .stream = thread->stream, .answer = answer };
	struct tiptoe_recording *recording = thread->recording;
	bool answered;

	mutex_lock(&recording->questions_lock);
	list_add_tail(&question.link, &recording->questions);
	mutex_unlock(&recording->questions_lock);

	if (tiptoe_stream_publish_killable(thread->stream)) {
		tiptoe_recording_call_daemon(recording);
		wait_for_answer(recording, &question);
	}

	mutex_lock(&recording->questions_lock);
	answered = list_empty(&question.link);
	list_del(&question.link);
	mutex_unlock(&recording->questions_lock);
	return answered;
}

bool tiptoe_ask_plainly(struct tiptoe_thread *thread, enum tiptoe_question_kind kind)
{
	struct tiptoe_question *question =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_QUESTION, sizeof(*question));
	struct tiptoe_answer answer;

	if (!question)
		return false;
	question->kind = kind;
	return tiptoe_ask(thread, &answer);
}

static struct question *find_question(struct tiptoe_recording *recording, u64 thread)
{
	struct question *question;

	list_for_each_entry(question, &recording->questions, link)
		if (question->stream->header.thread == thread)
			return question;
	return NULL;
}

long tiptoe_answer(struct tiptoe_recording *recording,
		   const struct tiptoe_answer __user *user_answer)
{
	struct tiptoe_plan *plan = NULL;
	struct tiptoe_answer answer;
	struct question *question;

	if (copy_from_user(&answer, user_answer, sizeof(answer)))
		return -EFAULT;
	if (answer.reserved)
		return -EINVAL;
	if (answer.zone_count)
		plan = tiptoe_plan_load(&answer);
	if (IS_ERR(plan))
		return PTR_ERR(plan);

	mutex_lock(&recording->questions_lock);
	question = find_question(recording, answer.thread);
	if (question) {
		if (plan)
			plan = xchg(&question->stream->space->plan, plan);
		*question->answer = answer;
		list_del_init(&question->link);
		WRITE_ONCE(recording->answers, recording->answers + 1);
	}
	mutex_unlock(&recording->questions_lock);
	wake_up_all(&recording->answer_wait);
	tiptoe_plan_put(plan);
	return question ? 0 : -ESRCH;
}
