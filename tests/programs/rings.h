/* SPDX-License-Identifier: MIT */
/* The least that a daemon does, for the programs that then misbehave as one. */
#ifndef RINGS_H
#define RINGS_H

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "uapi/control.h"
/* So that a thread's draws do not depend on the others' speed. */
#define RANDOM_PER_THREAD
#include "tests/include/random.h"

// NOLINTBEGIN(bugprone-macro-parentheses): @record is being declared.
#define for_each_record(record, chunk)                                         \
	for (const struct tiptoe_record *record = (const void *)((chunk) + 1); \
	     (const char *)(record) < (const char *)(chunk) + (chunk)->size;   \
	     (record) = (const void *)((const char *)(record) + (record)->size))
// NOLINTEND(bugprone-macro-parentheses)

struct rings {
	int fd, count;
	size_t size;
	struct tiptoe_position *tails;
	char *areas;
};

static inline size_t rings_area_size(const struct rings *rings)
{
	return getpagesize() + rings->size;
}

/* Returns false, with nothing left open, if the module refuses @start. */
static inline bool rings_open(struct rings *rings, const struct tiptoe_start *start)
{
	rings->fd = open(TIPTOE_DEVICE, O_RDWR | O_CLOEXEC);
	CHECK(rings->fd >= 0);
	rings->count = ioctl(rings->fd, TIPTOE_IOC_START, start);
	if (rings->count <= 0) {
		close(rings->fd);
		return false;
	}
	rings->size = start->ring_size;
	rings->tails = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, rings->fd, 0);
	rings->areas = mmap(NULL, rings->count * rings_area_size(rings), PROT_READ, MAP_SHARED,
			    rings->fd, TIPTOE_TAILS_SPAN);
	CHECK(rings->tails != MAP_FAILED && rings->areas != MAP_FAILED);
	return true;
}

static inline void rings_close(struct rings *rings)
{
	munmap(rings->tails, getpagesize());
	munmap(rings->areas, rings->count * rings_area_size(rings));
	close(rings->fd);
}

static inline void rings_trace_exec(const struct rings *rings)
{
	while (ioctl(rings->fd, TIPTOE_IOC_TRACE_EXEC))
		CHECK(errno == EAGAIN);
}

/* Waits a moment for chunks, and gives @take a copy of each. */
static inline void rings_drain(struct rings *rings, void (*take)(const struct tiptoe_chunk *chunk))
{
	static uint64_t copy[TIPTOE_MIN_RING / sizeof(uint64_t)];
	struct tiptoe_status status;

	poll(&(struct pollfd){ rings->fd, POLLIN, 0 }, 1, 10);
	CHECK(!ioctl(rings->fd, TIPTOE_IOC_COLLECT, &status));
	for (int i = 0; i < rings->count; i++) {
		const char *area = rings->areas + i * rings_area_size(rings);
		const char *data = area + getpagesize();
		__u64 head = __atomic_load_n((const __u64 *)area, __ATOMIC_ACQUIRE);
		__u64 *tail = &rings->tails[i].bytes;

		while (*tail != head) {
			uint32_t size = *(const uint32_t *)(data + *tail % rings->size);

			CHECK(size >= sizeof(struct tiptoe_chunk) && size <= sizeof(copy));
			for (uint32_t at = 0; at < size; at += sizeof(*copy))
				copy[at / sizeof(*copy)] =
					*(const uint64_t *)(data + (*tail + at) % rings->size);
			__atomic_store_n(tail, *tail + size, __ATOMIC_RELEASE);
			take((const void *)copy);
		}
	}
}

#endif
