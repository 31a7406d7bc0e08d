// SPDX-License-Identifier: MIT
/* What only some options of `record` need. */
#include <errno.h>
#include <linux/bpf.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "doctor/doctor_checks.h"
#include "record/targets/attach.h"

#define MOST_REGISTERS 64
#define EVENT_SOURCES "/sys/bus/event_source/devices/"
#define OLDEST_LINUX_FOR_BPF "5.8" /* for its ring buffer */

#ifdef __x86_64__
#define BREAKPOINT_SIZE sizeof(long)
#define SHARING ", from the same registers"
#else
#define BREAKPOINT_SIZE 4
#define SHARING ""
#endif

/* Claims them for this thread, switched off, until the kernel refuses. Leaves why in errno. */
static int count_free_registers(uint32_t type)
{
	static const uint64_t watched;
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.disabled = true,
		.exclude_kernel = true,
		.bp_type = type,
		.bp_addr = (uintptr_t)&watched,
		.bp_len = type == HW_BREAKPOINT_X ? BREAKPOINT_SIZE : sizeof(watched),
	};
	int fds[MOST_REGISTERS], count = 0;

	while (count < MOST_REGISTERS &&
	       (fds[count] = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0)) >= 0)
		count++;
	for (int i = 0; i < count; i++)
		close(fds[i]);
	return count;
}

void check_debug_registers(struct diagnosis *diagnosis, const struct survey *survey)
{
	const int breakpoints = count_free_registers(HW_BREAKPOINT_X);
	const int watchpoints = count_free_registers(HW_BREAKPOINT_W);

	if (breakpoints && watchpoints) {
		diagnosis_well(diagnosis, "%d breakpoints and %d watchpoints are free" SHARING,
			       breakpoints, watchpoints);
	} else if (errno == EACCES || errno == EPERM) {
		diagnosis_note(diagnosis, "unknown: perf_event_open() is refused");
		if (!survey->is_admin)
			diagnosis_fix(diagnosis, "ask again as root");
	} else if (errno == ENOSPC) {
		diagnosis_missing(diagnosis, STOPS_TRIGGERS,
				  "%d breakpoints and %d watchpoints are free", breakpoints,
				  watchpoints);
		diagnosis_fix(diagnosis, "end the perf session or kernel debugger that holds them; "
					 "a virtual machine must be given some by its hypervisor");
	} else {
		diagnosis_missing(diagnosis, STOPS_TRIGGERS, "the kernel offers none: %m");
		diagnosis_fix(diagnosis, "boot a kernel built with CONFIG_PERF_EVENTS=y");
	}
}

/* Attaches no program: a kernel that has the syscall, and lets us make it, says EBADF. */
static int error_of_bpf_syscall(void)
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.raw_tracepoint.prog_fd = -1;
	syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attributes, sizeof(attributes));
	return errno;
}

void check_bpf(struct diagnosis *diagnosis, const struct survey *survey)
{
	const int error = error_of_bpf_syscall();

	if (error == ENOSYS) {
		diagnosis_missing(diagnosis, STOPS_SYSCALLS_ONLY, "the kernel has no bpf() call");
		diagnosis_fix(diagnosis, "boot a kernel built with CONFIG_BPF_SYSCALL=y");
	} else if ((error == EPERM || error == EACCES) && survey->is_admin) {
		diagnosis_missing(diagnosis, STOPS_SYSCALLS_ONLY, "bpf() is refused, even to root");
		diagnosis_fix(diagnosis, "allow it in the seccomp filter or security policy");
	} else if (strverscmp(survey->system.release, OLDEST_LINUX_FOR_BPF) < 0) {
		diagnosis_missing(diagnosis, STOPS_SYSCALLS_ONLY,
				  "this kernel has no BPF ring buffer");
		diagnosis_fix(diagnosis, "boot Linux " OLDEST_LINUX_FOR_BPF " or later");
	} else if (access(EVENT_SOURCES "kprobe", F_OK) && access(EVENT_SOURCES "uprobe", F_OK)) {
		/* Either of them turns CONFIG_BPF_EVENTS on, and nothing else does. */
		diagnosis_missing(diagnosis, STOPS_SYSCALLS_ONLY,
				  "the kernel has no CONFIG_BPF_EVENTS");
		diagnosis_fix(
			diagnosis,
			"boot a kernel built with CONFIG_PERF_EVENTS=y and CONFIG_KPROBE_EVENTS=y");
	} else if (access("/proc/self/ns/mnt", F_OK)) {
		diagnosis_missing(diagnosis, STOPS_SYSCALLS_ONLY, "there is no /proc/self/ns");
		diagnosis_fix(diagnosis, "mount /proc");
	} else if (survey->lockdown && !strcmp(survey->lockdown, "confidentiality")) {
		diagnosis_missing(diagnosis, STOPS_SYSCALLS_ONLY,
				  "lockdown forbids it to read a thread's registers");
		diagnosis_fix(diagnosis, "boot with lockdown=integrity, or without lockdown");
	} else {
		diagnosis_well(diagnosis, "programs can attach to tracepoints");
	}
}

void check_cgroup(struct diagnosis *diagnosis, const struct survey *survey)
{
	char *root = attach_cgroup_root();

	(void)survey;
	if (root) {
		diagnosis_well(diagnosis, "mounted at %s", root);
	} else if (survey_file_says("/proc/filesystems", "nodev\tcgroup2", "")) {
		diagnosis_missing(diagnosis, STOPS_CGROUP, "not mounted");
		diagnosis_fix(
			diagnosis,
			"sudo mkdir -p /run/cgroup2 && sudo mount -t cgroup2 none /run/cgroup2");
	} else {
		diagnosis_missing(diagnosis, STOPS_CGROUP, "this kernel has none");
		diagnosis_fix(diagnosis, "boot a kernel built with CONFIG_CGROUPS=y");
	}
	free(root);
}
