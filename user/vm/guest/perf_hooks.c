// SPDX-License-Identifier: MIT
/*
 * A thread's breakpoints need hooks in the scheduler, which the kernel patches in for the first perf
 * event and out a second after the last. If another CPU is running the scheduler just then, QEMU 7.2
 * can keep the old code, and no trigger fires. So one event is made safely, and is never closed.
 */
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/alloc.h"
#include "vm/guest/system.h"

static atomic_int spinning;
static atomic_bool is_patched;

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void *keep_cpu_from_scheduling(void *cpu)
{
	move_to((int)(long)cpu);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	spinning++;
	while (!is_patched)
		continue;
	return NULL;
}

void system_hold_perf_hooks(void)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(event),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
	};
	pthread_t *threads;
	int started = 0;
	cpu_set_t all;

	if (sched_getaffinity(0, sizeof(all), &all))
		return;
	threads = xcalloc(CPU_COUNT(&all), sizeof(*threads));
	move_to(0);
	for (long cpu = 1; cpu < CPU_COUNT(&all); cpu++)
		started += !pthread_create(&threads[started], NULL, keep_cpu_from_scheduling,
					   (void *)cpu);
	while (spinning < started)
		sched_yield();
	syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	is_patched = true;
	while (started--)
		pthread_join(threads[started], NULL);
	free(threads);
	sched_setaffinity(0, sizeof(all), &all);
}
