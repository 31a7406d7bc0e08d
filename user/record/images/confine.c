// SPDX-License-Identifier: MIT
#include "record/images/confine.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "util/alloc.h"

#define MAX_ALLOCATED (UINT64_C(1) << 30)
#define MAX_MAPPED (UINT64_C(8) << 30)

/* Returns how much stays mapped. With libtiptoe, that is all of the caller's memory. */
static uint64_t unmap_shared(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uint64_t total = 0;
	size_t capacity = 0;
	char *line = NULL;

	while (maps && getline(&line, &capacity, maps) > 0) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (rest[strlen(" rwx")] == 's')
			munmap((void *)start, end - start);
		else
			total += end - start;
	}
	free(line);
	if (maps)
		fclose(maps);
	return total;
}

static void limit(int resource, uint64_t value)
{
	struct rlimit old;

	if (!getrlimit(resource, &old) && value < old.rlim_max)
		setrlimit(resource, &(struct rlimit){ value, value });
}

bool confine_resources(int fd)
{
	uint64_t inherited;

	if (dup2(fd, CONFINED_FD) < 0)
		return false;
	for (fd = 0; fd < CONFINED_FD; fd++)
		close(fd);
	closefrom(CONFINED_FD + 1);
	inherited = unmap_shared();
	limit(RLIMIT_DATA, inherited + MAX_ALLOCATED);
	limit(RLIMIT_AS, inherited + MAX_MAPPED);
	limit(RLIMIT_CORE, 0);
	return true;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

static bool filter_syscalls(void)
{
	const uint32_t native = arch_native()->elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
	struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, native, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(sendto),
		ALLOW(recvmsg),
		ALLOW(lseek),
		ALLOW(close),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(munmap),
		ALLOW(sysinfo), /* for qsort() */
		ALLOW(exit_group),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
	};

	/* EINVAL is from a kernel without filters. */
	return !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ ARRAY_SIZE(filter), filter }) ||
	       errno == EINVAL;
}

bool confine_rights(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	const bool has_changed = !setgroups(0, NULL) &&
				 !setresgid(CONFINED_UID, CONFINED_UID, CONFINED_UID) &&
				 !setresuid(CONFINED_UID, CONFINED_UID, CONFINED_UID);

	/* One who records by a capability may lack the one to change users. */
	if (!has_changed && (!getuid() || !geteuid()))
		return false;
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_DUMPABLE, 0) &&
	       !prctl(PR_SET_PDEATHSIG, SIGKILL) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       filter_syscalls();
}
