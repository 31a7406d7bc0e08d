// SPDX-License-Identifier: GPL-2.0-only
/*
 * A running task is adopted: it gets a parked thread, so that the probes follow it at once, and a
 * kick, on which it begins to step. One that sleeps in a call sleeps on.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "targets.h"

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "kick.h"
#include "step.h"

/* Read under RCU. The lock also keeps two adoptions of one process apart. */
static LIST_HEAD(recordings);
static DEFINE_MUTEX(recordings_lock);

#define for_each_recording(recording) list_for_each_entry_rcu(recording, &recordings, targets.link)

void tiptoe_targets_init(struct tiptoe_recording *recording)
{
	recording->targets.daemon = get_pid(task_tgid(current));
}

void tiptoe_targets_open(struct tiptoe_recording *recording)
{
	mutex_lock(&recordings_lock);
	list_add_tail_rcu(&recording->targets.link, &recordings);
	mutex_unlock(&recordings_lock);
}

void tiptoe_targets_close(struct tiptoe_recording *recording)
{
	mutex_lock(&recordings_lock);
	list_del_rcu(&recording->targets.link);
	mutex_unlock(&recordings_lock);
}

void tiptoe_targets_destroy(struct tiptoe_recording *recording)
{
	/* If it was ever on the list, a reader may still be looking at it. */
	if (recording->targets.link.next)
		synchronize_rcu();
	put_pid(recording->targets.daemon);
}

void tiptoe_targets_stop_all(enum tiptoe_stop_reason reason)
{
	struct tiptoe_recording *recording;

	mutex_lock(&recordings_lock);
	list_for_each_entry(recording, &recordings, targets.link)
		tiptoe_recording_stop(recording, reason);
	mutex_unlock(&recordings_lock);
}

/* From here on, functions that take a task are called under RCU. */

static bool has_rule(const struct tiptoe_recording *recording)
{
	/* Pairs with the release in attach_by_rule(). */
	return smp_load_acquire(&recording->targets.by_rule);
}

static bool fits_rule(const struct tiptoe_targets *targets, struct task_struct *task)
{
	return targets->cgroup ? tiptoe_task_is_in_cgroup(task, targets->cgroup) :
				 uid_eq(task_uid(task), targets->uid);
}

static bool has_left(const struct tiptoe_recording *recording, struct task_struct *task)
{
	return has_rule(recording) && recording->targets.cgroup &&
	       !fits_rule(&recording->targets, task);
}

static bool is_daemon_process(struct task_struct *task)
{
	struct tiptoe_recording *recording;

	for_each_recording(recording)
		if (recording->targets.daemon == task_tgid(task))
			return true;
	return false;
}

/* Whether neither @task nor its @parent has had an exec since the fork. */
static bool runs_parents_code(struct task_struct *task, struct task_struct *parent)
{
	const u64 at_fork = READ_ONCE(task->parent_exec_id);

	return READ_ONCE(task->self_exec_id) == at_fork &&
	       READ_ONCE(parent->self_exec_id) == at_fork;
}

/*
 * Anyone's daemon: two that recorded each other would wait for each other. A daemon also waits for
 * its parser, a child and a grandchild that run its own code.
 */
static bool is_daemon(struct task_struct *task)
{
	for (int generation = 0; !is_daemon_process(task); generation++) {
		struct task_struct *parent = rcu_dereference(task->real_parent);

		if (generation == 2 || !runs_parents_code(task, parent))
			return false;
		task = parent;
	}
	return true;
}

/* Returns why @task can be no target, or 0. */
static int refusal(const struct tiptoe_recording *recording, struct task_struct *task)
{
	if (READ_ONCE(task->flags) & PF_EXITING || !task_pid_nr_ns(task, recording->pid_ns))
		return -ESRCH;
	if (task->flags & TIPTOE_NEVER_IN_USER_MODE || tiptoe_arch_is_32_bit(task))
		return -ENOEXEC;
	return is_daemon(task) ? -EDEADLK : 0;
}

static bool rule_takes(const struct tiptoe_recording *recording, struct task_struct *task)
{
	return has_rule(recording) && !tiptoe_recording_stopped(recording) &&
	       fits_rule(&recording->targets, task) && !refusal(recording, task);
}

bool tiptoe_targets_allow(const struct tiptoe_recording *recording, struct task_struct *task)
{
	bool left;

	rcu_read_lock();
	left = has_left(recording, task);
	rcu_read_unlock();
	return !left;
}

/* The space that @recording has for @task's process already, or NULL. */
static struct tiptoe_address_space *find_space(struct tiptoe_recording *recording,
					       struct task_struct *task)
{
	struct task_struct *sibling;

	for_each_thread(task, sibling) {
		struct tiptoe_thread *thread = tiptoe_thread_find(sibling);

		if (thread && thread->recording == recording &&
		    thread->stream->space->exec_id == READ_ONCE(task->self_exec_id))
			return thread->stream->space;
	}
	return NULL;
}

/* Returns 0 also if @recording has the task already. */
static int adopt(struct tiptoe_recording *recording, struct task_struct *task)
{
	struct tiptoe_thread *thread = tiptoe_thread_create(
		recording, task, find_space(recording, task), NULL, TIPTOE_NATIVE);

	if (thread == ERR_PTR(-ESTALE))
		thread = tiptoe_thread_create(recording, task, NULL, NULL, TIPTOE_NATIVE);
	if (thread == ERR_PTR(-EBUSY)) {
		thread = tiptoe_thread_find(task);
		return thread && thread->recording != recording ? -EBUSY : 0;
	}
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	/* Either its exit and the recording's end find the thread, or we see them. */
	smp_mb();
	if (READ_ONCE(task->flags) & PF_EXITING || tiptoe_recording_stopped(recording))
		tiptoe_thread_let_go(thread);
	else
		tiptoe_kick(recording, task);
	return 0;
}

static void announce_again(struct tiptoe_recording *recording, struct task_struct *process)
{
	struct tiptoe_address_space *space = tiptoe_recording_has(recording, TIPTOE_FILTERED) ?
						     find_space(recording, process) :
						     NULL;
	struct task_struct *task;

	if (!space)
		return;
	set_bit(TIPTOE_SPACE_CHANGED_UNSEEN, &space->flags);
	for_each_thread(process, task)
		if (tiptoe_thread_find(task))
			tiptoe_kick(recording, task);
}

void tiptoe_targets_notice_code(void)
{
	struct tiptoe_recording *recording;

	rcu_read_lock();
	for_each_recording(recording)
		announce_again(recording, current);
	rcu_read_unlock();
}

/* A thread that is made meanwhile joins the list's end, or has a parent that we have adopted. */
static int adopt_process(struct tiptoe_recording *recording, struct task_struct *process)
{
	int refused = -ESRCH, err = 0;
	struct task_struct *task;

	for_each_thread(process, task) {
		int why = refusal(recording, task);

		if (has_rule(recording) && !rule_takes(recording, task))
			continue;
		if (why) {
			refused = refused == -ESRCH ? why : refused;
			continue;
		}
		refused = 0;
		/* Under a rule, a sibling that sleeps may have yet to leave another recording. */
		err = adopt(recording, task) ?: err;
		if (err && (err != -EBUSY || !has_rule(recording)))
			break;
	}
	return err ?: refused;
}

static int attach_by_id(struct tiptoe_recording *recording, struct tiptoe_target *target)
{
	struct task_struct *task;
	int err = -ESRCH;

	rcu_read_lock();
	task = pid_task(find_pid_ns(target->id, recording->pid_ns), PIDTYPE_PID);
	if (task && target->kind == TIPTOE_TARGET_THREAD)
		err = refusal(recording, task) ?: adopt(recording, task);
	else if (task)
		err = adopt_process(recording, task);
	rcu_read_unlock();
	target->busy_pid = target->id;
	return err;
}

/* Returns the pid of a task that fits the rule and that another recording has, or 0. */
static pid_t find_busy(struct tiptoe_recording *recording)
{
	struct task_struct *process, *task;

	for_each_process_thread(process, task)
		if (fits_rule(&recording->targets, task) && !refusal(recording, task) &&
		    tiptoe_thread_find(task))
			return task_tgid_nr_ns(task, recording->pid_ns);
	return 0;
}

/* A group's id is the inode number of its directory. Android lacks cgroup_get_from_fd(). */
static int set_cgroup(struct tiptoe_targets *targets, unsigned int fd)
{
	struct file *file = fget(fd);

	if (!file)
		return -EBADF;
	if (file_inode(file)->i_sb->s_magic == CGROUP2_SUPER_MAGIC &&
	    S_ISDIR(file_inode(file)->i_mode))
		targets->cgroup = file_inode(file)->i_ino;
	fput(file);
	return targets->cgroup ? 0 : -EBADF;
}

static int set_rule(struct tiptoe_targets *targets, const struct tiptoe_target *target)
{
	if (targets->cgroup || targets->by_rule)
		return -EINVAL;
	if (target->kind == TIPTOE_TARGET_CGROUP)
		return set_cgroup(targets, target->id);
	targets->uid = make_kuid(current_user_ns(), target->id);
	return uid_valid(targets->uid) ? 0 : -EINVAL;
}

static int attach_by_rule(struct tiptoe_recording *recording, struct tiptoe_target *target)
{
	int err = set_rule(&recording->targets, target);
	struct task_struct *process;

	if (err)
		return err;
	rcu_read_lock();
	target->busy_pid = find_busy(recording);
	if (!target->busy_pid) {
		smp_store_release(&recording->targets.by_rule, true);
		smp_mb(); /* a task that joins now is seen below, or sees the rule */
		for_each_process(process)
			if (adopt_process(recording, process) == -ENOMEM)
				err = -ENOMEM;
	}
	rcu_read_unlock();
	return target->busy_pid ? -EBUSY : err;
}

long tiptoe_targets_attach(struct tiptoe_recording *recording,
			   struct tiptoe_target __user *user_target)
{
	static const char *const kinds[] = { "process", "thread", "the cgroup at descriptor",
					     "uid" };
	struct tiptoe_target target;
	int err;

	if (copy_from_user(&target, user_target, sizeof(target)))
		return -EFAULT;
	if (target.kind >= ARRAY_SIZE(kinds) || target.reserved)
		return -EINVAL;
	mutex_lock(&recordings_lock);
	if (has_rule(recording))
		err = -EINVAL;
	else if (target.kind <= TIPTOE_TARGET_THREAD)
		err = attach_by_id(recording, &target);
	else
		err = attach_by_rule(recording, &target);
	mutex_unlock(&recordings_lock);
	if (!err)
		pr_info("uid %u, in pid %d, is recording %s %u\n",
			from_kuid(&init_user_ns, current_uid()), task_tgid_nr(current),
			kinds[target.kind], target.id);
	return err == -EBUSY && put_user(target.busy_pid, &user_target->busy_pid) ? -EFAULT : err;
}

int tiptoe_targets_adopt_current(struct tiptoe_recording *recording)
{
	int err;

	mutex_lock(&recordings_lock);
	rcu_read_lock();
	err = task_pid_nr_ns(current, recording->pid_ns) ? adopt(recording, current) : -ESRCH;
	rcu_read_unlock();
	mutex_unlock(&recordings_lock);
	return err;
}

void tiptoe_targets_notice(struct task_struct *task)
{
	struct tiptoe_recording *recording;
	struct tiptoe_thread *thread;

	smp_mb(); /* pairs with attach_by_rule() */
	rcu_read_lock();
	thread = tiptoe_thread_find(task);
	for_each_recording(recording) {
		if (thread && thread->recording == recording ? has_left(recording, task) :
							       rule_takes(recording, task))
			tiptoe_kick(recording, task);
	}
	rcu_read_unlock();
}

/* @own is only compared. */
static void join_recordings(const struct tiptoe_recording *own)
{
	struct tiptoe_recording *recording;

	mutex_lock(&recordings_lock);
	rcu_read_lock();
	for_each_recording(recording) {
		int err = recording != own && rule_takes(recording, current) ?
				  adopt_process(recording, current) :
				  0;

		if (err == -ENOMEM)
			tiptoe_recording_stop(recording, TIPTOE_STOP_NO_MEMORY);
		else if (err == -EBUSY)
			atomic64_inc(&recording->targets.busy);
	}
	rcu_read_unlock();
	mutex_unlock(&recordings_lock);
}

void tiptoe_targets_review_current(void)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	const struct tiptoe_recording *own = NULL;

	if (thread && !tiptoe_targets_allow(thread->recording, current)) {
		thread->is_working = true;
		tiptoe_breakpoints_release(&thread->filter.breakpoints);
		tiptoe_step_end(thread, TIPTOE_THREAD_LEFT_CGROUP, 0);
	} else if (thread) {
		own = thread->recording;
		if (thread->phase == TIPTOE_NATIVE)
			tiptoe_step_suspend(thread);
		tiptoe_thread_unclaim(thread);
	}
	join_recordings(own);
}
