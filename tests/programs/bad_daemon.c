// SPDX-License-Identifier: MIT
// build: -static
/* Misuses /dev/tiptoe, which must refuse each time. */
#include <sched.h>

#include "rings.h"
#include "uapi/x86_operands.h"

#define REFUSED(call, error) CHECK((long)(call) == -1 && errno == (error))
#define START_REFUSED(field, value, error)                         \
	do {                                                       \
		struct tiptoe_start bad = good;                    \
                                                                   \
		bad.field = (value);                               \
		REFUSED(ioctl(fd, TIPTOE_IOC_START, &bad), error); \
	} while (0)

static const struct tiptoe_output bad_output = { .pointer.arg = TIPTOE_OPERAND_RESULT + 1 };
static struct tiptoe_start good = {
	.size = sizeof(good),
	.ring_size = TIPTOE_MIN_RING,
	.max_stall_ms = 200,
};

static void arguments(void)
{
	int fd = open(TIPTOE_DEVICE, O_RDWR);
	struct tiptoe_status status;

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
}

/* Each ring's head is the module's only copy. */
static void ring_headers(void)
{
	int memory = open("/proc/self/mem", O_RDWR), zeros = open("/dev/zero", O_RDONLY);
	size_t page = getpagesize();
	struct rings rings;
	__u64 *head, wild = -1;

	CHECK(rings_open(&rings, &good));
	head = (__u64 *)rings.areas;
	REFUSED(mmap(NULL, page, PROT_WRITE, MAP_SHARED, rings.fd, TIPTOE_TAILS_SPAN), EPERM);
	REFUSED(mmap(NULL, page, PROT_WRITE, MAP_PRIVATE, rings.fd, TIPTOE_TAILS_SPAN), EINVAL);
	REFUSED(mmap(NULL, 1 << 26, PROT_READ, MAP_SHARED, rings.fd, TIPTOE_TAILS_SPAN), EINVAL);
	REFUSED(mmap(NULL, 2 * page, PROT_WRITE, MAP_SHARED, rings.fd, TIPTOE_TAILS_SPAN - page),
		EINVAL);
	REFUSED(mremap(rings.tails, page, 2 * TIPTOE_TAILS_SPAN, MREMAP_MAYMOVE), EFAULT);
	REFUSED(mprotect(head, page, PROT_WRITE), EACCES);
	REFUSED(read(zeros, head, sizeof(*head)), EFAULT);
	REFUSED(pwrite(memory, &wild, sizeof(wild), (off_t)head), EIO);
	REFUSED(write(rings.fd, &wild, sizeof(wild)), EINVAL);
	CHECK(!*head);
}

static void check_useless(int fd)
{
	static const unsigned long requests[] = {
		TIPTOE_IOC_VERSION,    TIPTOE_IOC_START,
		TIPTOE_IOC_TRACE_EXEC, TIPTOE_IOC_COLLECT,
		TIPTOE_IOC_STOP,       TIPTOE_IOC_OPEN_FILE,
		TIPTOE_IOC_ATTACH,     TIPTOE_IOC_REPLY,
		TIPTOE_IOC_COUNTERS,   TIPTOE_IOC_ADD_X86_DESCRIPTORS,
	};
	char bytes[sizeof(good)] = {};

	for (size_t i = 0; i < sizeof(requests) / sizeof(requests[0]); i++)
		REFUSED(ioctl(fd, requests[i], bytes), EPERM);
	REFUSED(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0), EPERM);
	REFUSED(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, TIPTOE_TAILS_SPAN), EPERM);
	REFUSED(read(fd, bytes, sizeof(bytes)), EINVAL);
	CHECK(open(TIPTOE_DEVICE, O_RDONLY) < 0 && (errno == EACCES || errno == EPERM));
}

/* Nor does it help to be root in a user namespace. */
static void descriptor_without_rights(void)
{
	int fd = open(TIPTOE_DEVICE, O_RDWR);

	CHECK(ioctl(fd, TIPTOE_IOC_START, &good) > 0);
	CHECK(!setuid(65534));
	check_useless(fd);
	CHECK(!unshare(CLONE_NEWUSER));
	check_useless(fd);
}

SCENARIOS(SCENARIO(arguments), SCENARIO(ring_headers), SCENARIO(descriptor_without_rights))
