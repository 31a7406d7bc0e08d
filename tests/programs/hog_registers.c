// SPDX-License-Identifier: MIT
/* Takes every watchpoint of CPU 0, as a system-wide perf session can, and runs its arguments. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv)
{
	static long unwritten;
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.exclude_kernel = 1,
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = (unsigned long)&unwritten,
		.bp_len = sizeof(unwritten),
		.disabled = 1,
	};

	while (syscall(SYS_perf_event_open, &attributes, -1, 0, -1, 0) >= 0)
		;
	CHECK(errno == ENOSPC && argc > 1);
	return execvp(argv[1], argv + 1);
}
