// SPDX-License-Identifier: MIT
// build: -static
/* System calls with strings of every awkward kind. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

/* In a page of its own, which nothing touches before the kernel does. */
static const struct {
	char before[1 << 17];
	char name[1 << 17];
} untouched = { "x", "/not/yet/in/memory" };

int main(void)
{
	static char long_name[PATH_MAX + 100];

	memset(long_name, 'n', sizeof(long_name) - 1);
	CHECK(close(open("/dev/null", O_RDONLY)) == 0);
	CHECK(open(untouched.name, O_RDONLY) < 0);
	CHECK(open("/no/\033[31m\"caf\xc3\xa9\"\\\xff\n", O_RDONLY) < 0);
	CHECK(open(long_name, O_RDONLY) < 0);
	CHECK(syscall(SYS_openat, AT_FDCWD, 8, O_RDONLY) < 0 && errno == EFAULT);
	CHECK(renameat(AT_FDCWD, "/no/from", AT_FDCWD, "/no/to") < 0);
	CHECK(syscall(999, 1, 2, 3, 4, 5, 6) < 0 && errno == ENOSYS);
	CHECK(syscall(-1) < 0 && errno == ENOSYS);
	return 3;
}
