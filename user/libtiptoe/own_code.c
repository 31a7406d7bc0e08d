// SPDX-License-Identifier: MIT
/* Recording the caller's own code: its thread is the target, and the code's start is the trigger. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/enter.h"
#include "libtiptoe/recorder.h"

struct own_run {
	struct tiptoe_recorder *recorder;
	int gate; /* an eventfd that holds the listener back; -1 if there is no listener */
	pthread_t listener;
};

typedef uint64_t widest_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
				 uint64_t, uint64_t);

static void *listen_meanwhile(void *context)
{
	struct own_run *run = context;
	eventfd_t count;

	eventfd_read(run->gate, &count);
	if (run->recorder->pid)
		recorder_listen(run->recorder);
	return NULL;
}

/* Hooks get a thread of their own, or the code would have to wait for them to catch up. */
static int start_listener(struct own_run *run)
{
	sigset_t all, mask;
	int error;

	run->gate = eventfd(0, EFD_CLOEXEC);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	error = run->gate < 0 ? errno : pthread_create(&run->listener, NULL, listen_meanwhile, run);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (!error)
		return 0;
	if (run->gate >= 0)
		close(run->gate);
	return report_error("cannot start a thread for the callbacks: %s", strerror(error));
}

/* Through syscall(), as in recorder_release(). */
static void open_gate(const struct own_run *run)
{
	if (run->gate >= 0)
		syscall(SYS_write, run->gate, &(eventfd_t){ 1 }, sizeof(eventfd_t));
}

static void join_listener(const struct own_run *run)
{
	if (run->gate < 0)
		return;
	pthread_join(run->listener, NULL);
	close(run->gate);
}

static int fork_recorder(struct tiptoe_recorder *recorder, uint64_t pc)
{
	struct tiptoe_target thread = { .kind = TIPTOE_TARGET_THREAD, .id = gettid() };
	struct record_options options = recorder->options;
	char start[sizeof("0x") + 2 * sizeof(pc)];
	int result;

	options.tasks = &thread;
	options.task_count = 1;
	options.max_hits = 1;
	options.follow_children = false;
	options.locations = locations_copy(&recorder->options.locations);
	snprintf(start, sizeof(start), "0x%" PRIx64, pc);
	result =
		locations_add_point(&options.locations, LOCATION_START, "the code to run", start) ?:
			recorder_fork(recorder, &options);
	locations_destroy(&options.locations);
	return result;
}

static int finish(struct own_run *run)
{
	tiptoe_stop(run->recorder);
	if (run->gate < 0)
		recorder_listen(run->recorder);
	join_listener(run);
	return recorder_reap(run->recorder, NULL);
}

/* From its return of 0 on, the thread's next visit to @pc is recorded. */
static int begin(struct own_run *run, struct tiptoe_recorder *recorder, uint64_t pc)
{
	bool has_begun;

	*run = (struct own_run){ .recorder = recorder, .gate = -1 };
	if (options_count_targets(&recorder->options))
		return report_error("to record your own code, leave the target out of the options");
	if (recorder_check_idle(recorder) || (recorder->observer && start_listener(run)))
		return -1;
	if (fork_recorder(recorder, pc)) {
		open_gate(run);
		join_listener(run);
		return -1;
	}
	has_begun = recorder_release(recorder);
	open_gate(run);
	if (!has_begun)
		finish(run);
	return has_begun ? 0 : -1;
}

static int end(struct own_run *run, uint64_t value, uint64_t *result)
{
	int error = errno, failed = finish(run);

	if (result)
		*result = value;
	errno = error;
	return !!failed;
}

int tiptoe_run_call(struct tiptoe_recorder *recorder, void (*function)(void), const uint64_t *args,
		    size_t arg_count, uint64_t *result)
{
	struct own_run run;
	uint64_t all[TIPTOE_EVENT_ARGS] = {};

	if (arg_count > ARRAY_SIZE(all))
		return report_error(
			"a call takes at most %zu arguments; tiptoe_run_at() takes a stack",
			ARRAY_SIZE(all));
	if (arg_count)
		memcpy(all, args, arg_count * sizeof(*args));
	if (begin(&run, recorder, (uintptr_t)function))
		return -1;
	return end(&run,
		   ((widest_function *)function)(all[0], all[1], all[2], all[3], all[4], all[5],
						 all[6], all[7]),
		   result);
}

int tiptoe_run_at(struct tiptoe_recorder *recorder, uint64_t pc, const struct qbdt_state *state,
		  uint64_t *result)
{
	struct qbdt_state copy = *state;
	struct own_run run;

	if (begin(&run, recorder, pc))
		return -1;
	return end(&run, enter_code(pc, &copy), result);
}

uint64_t tiptoe_return_address(void)
{
	return enter_return_address();
}
