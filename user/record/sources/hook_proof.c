// SPDX-License-Identifier: MIT
/* The daemon's part of TIPTOE_IOC_PROVE_HOOK: a throwaway process for each hook, until one lives. */
#include "record/sources/hook_proof.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/report.h"
#include "uapi/control.h"

#define MAX_ATTEMPTS 8

/* The call's errno, or ENOMEM if that is what has stopped the recording. */
static int cause_of_failure(int fd)
{
	struct tiptoe_status status = {};
	int error = errno;

	ioctl(fd, TIPTOE_IOC_COLLECT, &status);
	return status.stop_reason == TIPTOE_STOP_NO_MEMORY ? ENOMEM : error;
}

/* Returns 0 or an errno, unless the hook is silent. */
static int be_stepped(unsigned long hook)
{
	const struct tiptoe_start config = {
		.size = sizeof(config),
		.ring_size = 2 * TIPTOE_MIN_RING,
		.max_stall_ms = 1000,
	};
	int fd = open(TIPTOE_DEVICE, O_RDWR), proven;

	/* No core file. */
	if (fd < 0 || prctl(PR_SET_DUMPABLE, 0) || ioctl(fd, TIPTOE_IOC_START, &config) < 0)
		return errno;
	if (ioctl(fd, TIPTOE_IOC_PROVE_HOOK, hook) < 0)
		return errno;
	proven = ioctl(fd, TIPTOE_IOC_PROVE_HOOK, hook);
	if (proven < 0)
		return cause_of_failure(fd);
	return proven ? 0 : ECANCELED;
}

static int try_hook(unsigned long hook)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(be_stepped(hook));
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return errno;
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	return WTERMSIG(status) == SIGTRAP ? ENODEV : EINTR;
}

static int try_hooks(void)
{
	int error = ENODEV;

	for (unsigned long hook = 1; error == ENODEV; hook++) {
		error = EAGAIN;
		for (int attempt = 0; error == EAGAIN && attempt < MAX_ATTEMPTS; attempt++)
			error = try_hook(hook);
	}
	return error;
}

int hook_prove(int fd)
{
	int error;

	/* Where no proof is needed, there is no such call. */
	if (ioctl(fd, TIPTOE_IOC_PROVE_HOOK, 0))
		return 0;
	error = flock(fd, LOCK_EX) ? errno : try_hooks();
	flock(fd, LOCK_UN);
	if (!error)
		return 0;
	if (error == ECANCELED) {
		report_error("cannot record: the process that tests the step hook met a uprobe");
		return report_hint("remove the uprobes from tiptoe and its libraries for a moment");
	}
	errno = error;
	if (error != ERANGE)
		return report_error("cannot record: testing the step hook failed: %m");
	report_error("cannot record: no hook catches single steps on this kernel");
	return report_hint("the kernel log (dmesg) may say why; --syscalls-only needs no hook");
}
