// SPDX-License-Identifier: MIT
// build: -static
/* Misuses /dev/tiptoe, which must refuse each time. */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "uapi.h"

#define REFUSED(call, error) CHECK((long)(call) == -1 && errno == (error))
#define START_REFUSED(field, value, error)                         \
	do {                                                       \
		struct tiptoe_start bad = good;                    \
                                                                   \
		bad.field = (value);                               \
		REFUSED(ioctl(fd, TIPTOE_IOC_START, &bad), error); \
	} while (0)

static const struct tiptoe_output bad_output = { .pointer = TIPTOE_CALL_ARGS };
static struct tiptoe_start good = {
	.size = sizeof(good),
	.ring_size = TIPTOE_MIN_RING,
	.max_stall_ms = 200,
};

static void arguments(void)
{
	int fd = open(TIPTOE_DEVICE, O_RDWR);
	struct tiptoe_status status;
	void *ring;

	REFUSED(ioctl(fd, TIPTOE_IOC_COLLECT, &status), EINVAL);
	REFUSED(ioctl(fd, TIPTOE_IOC_TRACE_EXEC), EINVAL);
	REFUSED(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0), EINVAL);
	REFUSED(ioctl(fd, _IO(TIPTOE_IOC, 99)), ENOTTY);
	REFUSED(ioctl(fd, TIPTOE_IOC_START, NULL), EFAULT);
	START_REFUSED(size, 8, EINVAL);
	START_REFUSED(flags, 1U << 31, EINVAL);
	START_REFUSED(ring_size, TIPTOE_MIN_RING / 2, EINVAL);
	START_REFUSED(ring_size, TIPTOE_MIN_RING + 4096, EINVAL);
	START_REFUSED(ring_size, TIPTOE_MAX_RING, ENOMEM);
	START_REFUSED(max_stall_ms, 0, EINVAL);
	START_REFUSED(output_count, TIPTOE_MAX_OUTPUTS + 1, EINVAL);
	START_REFUSED(output_count, 1, EFAULT);
	good.outputs = (unsigned long)&bad_output;
	START_REFUSED(output_count, 1, EINVAL);

	CHECK(ioctl(fd, TIPTOE_IOC_START, &good) > 0);
	REFUSED(ioctl(fd, TIPTOE_IOC_START, &good), EBUSY);
	REFUSED(ioctl(fd, TIPTOE_IOC_OPEN_FILE, 1), ENOENT);
	REFUSED(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, TIPTOE_TAILS_SPAN), EPERM);
	REFUSED(mmap(NULL, 1 << 26, PROT_READ, MAP_SHARED, fd, TIPTOE_TAILS_SPAN), EINVAL);
	ring = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, TIPTOE_TAILS_SPAN);
	REFUSED(mprotect(ring, 4096, PROT_WRITE), EACCES);

	CHECK(!setuid(65534));
	REFUSED(ioctl(fd, TIPTOE_IOC_TRACE_EXEC), EPERM);
	REFUSED(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, TIPTOE_TAILS_SPAN), EPERM);
}

static void wild_tails(void)
{
	int fd = open(TIPTOE_DEVICE, O_RDWR | O_CLOEXEC);
	int rings = ioctl(fd, TIPTOE_IOC_START, &good), status;
	struct tiptoe_position *tails = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 0);
	unsigned long random = 1;

	if (!fork()) {
		CHECK(!ioctl(fd, TIPTOE_IOC_TRACE_EXEC));
		execlp("counted", "counted", NULL);
		_exit(1);
	}
	while (!waitpid(-1, &status, WNOHANG)) {
		struct tiptoe_status progress;

		random = random * 6364136223846793005 + 1442695040888963407;
		tails[(random >> 20) % rings].bytes = random >> (random >> 58);
		CHECK(!ioctl(fd, TIPTOE_IOC_COLLECT, &progress));
	}
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

SCENARIOS(SCENARIO(arguments), SCENARIO(wild_tails))
