// SPDX-License-Identifier: MIT
/* Asks a child, which is the context manager, for a number. take_reply() returns that. */
#include <fcntl.h>
#include <linux/android/binder.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define BUFFER_SIZE 0x10000

struct __attribute__((packed)) transaction {
	uint32_t command;
	struct binder_transaction_data data;
};

static int open_binder(void)
{
	int fd = open("/dev/binder", O_RDWR);

	CHECK(fd >= 0 && mmap(NULL, BUFFER_SIZE, PROT_READ, MAP_PRIVATE, fd, 0) != MAP_FAILED);
	return fd;
}

static void put(int fd, const void *commands, size_t size)
{
	struct binder_write_read call = { .write_size = size, .write_buffer = (uintptr_t)commands };

	CHECK(!ioctl(fd, BINDER_WRITE_READ, &call));
}

static void send_number(int fd, uint32_t command, uint64_t number)
{
	struct transaction transaction = {
		command, { .data_size = sizeof(number), .data.ptr.buffer = (uintptr_t)&number }
	};

	put(fd, &transaction, sizeof(transaction));
}

static const uint64_t *receive(int fd, uint32_t wanted)
{
	for (;;) {
		char returns[256];
		struct binder_write_read call = { .read_size = sizeof(returns),
						  .read_buffer = (uintptr_t)returns };
		struct transaction found;

		CHECK(!ioctl(fd, BINDER_WRITE_READ, &call));
		for (size_t at = 0; at < call.read_consumed; at += _IOC_SIZE(found.command)) {
			memcpy(&found.command, returns + at, sizeof(found.command));
			at += sizeof(found.command);
			CHECK(found.command != BR_DEAD_REPLY && found.command != BR_FAILED_REPLY);
			if (found.command != wanted)
				continue;
			memcpy(&found.data, returns + at, sizeof(found.data));
			return (const uint64_t *)found.data.data.ptr.buffer;
		}
	}
}

static void serve(int ready, int count)
{
	int fd = open_binder();

	CHECK(!ioctl(fd, BINDER_SET_CONTEXT_MGR, 0));
	put(fd, &(uint32_t){ BC_ENTER_LOOPER }, sizeof(uint32_t));
	CHECK(write(ready, "", 1) == 1);
	while (count--)
		send_number(fd, BC_REPLY, *receive(fd, BR_TRANSACTION) * 0x1111);
	_exit(0);
}

NAMED uint64_t take_reply(const volatile uint64_t *reply)
{
	return *reply;
}

int main(void)
{
	int ready[2], fd, status;

	CHECK(!pipe(ready));
	if (!fork())
		serve(ready[1], 2);
	close(ready[1]);
	CHECK(read(ready[0], &status, 1) == 1);
	fd = open_binder();
	/* The second reply takes the place of the first. */
	for (uint64_t number = 1; number <= 2; number++) {
		struct __attribute__((packed)) {
			uint32_t command;
			const uint64_t *buffer;
		} done = { BC_FREE_BUFFER, NULL };

		send_number(fd, BC_TRANSACTION, number);
		done.buffer = receive(fd, BR_REPLY);
		printf("%p %lx\n", (void *)done.buffer, take_reply(done.buffer));
		put(fd, &done, sizeof(done));
	}
	CHECK(wait(&status) > 0 && !status);
	return 0;
}
