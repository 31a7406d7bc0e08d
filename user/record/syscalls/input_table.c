// SPDX-License-Identifier: MIT
/* What syscalls read, beside strings. It is what an analyst would look for, and not all of it. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>

#include "record/syscalls/syscall_table.h"
#include "util/alloc.h"

#define OPEN_HOW 24

#define INPUT(...) __VA_ARGS__, .output.flags = TIPTOE_OUTPUT_IS_INPUT
#define SENT(...) __VA_ARGS__, .output.flags = TIPTOE_OUTPUT_IS_INPUT | TIPTOE_OUTPUT_DATA
#define TAKES(arg, size) INPUT(BYTES(ALWAYS, size, ARG(arg)))
#define TAKES_MANY(arg, count, type) \
	INPUT(OUTPUT(ALWAYS, ARRAY, sizeof(type), ARG(arg)), COUNT(ARG(count)))
#define TAKES_BYTES(arg) TAKES_MANY(arg, (arg) + 1, char)
#define TAKES_TIME(arg) TAKES(arg, sizeof(struct timespec))
#define VECTOR(arg) OUTPUT(ALWAYS, IOVEC, 0, ARG(arg)), COUNT(ARG((arg) + 1))
#define STRINGS(arg) INPUT(OUTPUT(TIPTOE_ON_ENTRY, STRINGS, 0, ARG(arg)))

const struct syscall_row input_rows[] = {
	/* Data */
	{ CALL(write), SENT(BUFFER(1, 2)) },
	{ CALL(pwrite64), SENT(BUFFER(1, 2)) },
	{ CALL(writev), SENT(VECTOR(1)) },
	{ CALL(pwritev), SENT(VECTOR(1)) },
	{ CALL(pwritev2), SENT(VECTOR(1)) },
	{ CALL(process_vm_writev), SENT(VECTOR(1)) },
	{ CALL(process_vm_writev), INPUT(VECTOR(3)) },
	{ CALL(sendto), SENT(BUFFER(1, 2)) },
	{ CALL(sendmsg), SENT(OUTPUT(ALWAYS, MSGHDR, 0, ARG(1))) },
	{ CALL(sendmmsg), SENT(OUTPUT(POSITIVE, MMSGHDR, 0, ARG(1))) },
	{ CALL(mq_timedsend), TAKES_BYTES(1) },
	{ CALL(msgsnd), INPUT(OUTPUT(SUCCESS, ARRAY, 1, AT(1, sizeof(long))), COUNT(ARG(2))) },
	{ CALL(setxattr), TAKES_BYTES(2) },
	{ CALL(lsetxattr), TAKES_BYTES(2) },
	{ CALL(fsetxattr), TAKES_BYTES(2) },
	{ CALL(add_key), TAKES_BYTES(2) },
	{ CALL(sethostname), TAKES_BYTES(0) },
	{ CALL(setdomainname), TAKES_BYTES(0) },

	/* Where data is to go */
	{ CALL(readv), INPUT(VECTOR(1)) },
	{ CALL(preadv), INPUT(VECTOR(1)) },
	{ CALL(preadv2), INPUT(VECTOR(1)) },
	{ CALL(process_vm_readv), INPUT(VECTOR(1)) },
	{ CALL(process_vm_readv), INPUT(VECTOR(3)) },
	{ CALL(recvmsg), INPUT(OUTPUT(SUCCESS, MSGHDR, 0, ARG(1))) },
	{ CALL(recvmmsg), INPUT(OUTPUT(POSITIVE, MMSGHDR, 0, ARG(1))) },

	/* Sockets */
	{ CALL(connect), TAKES_BYTES(1) },
	{ CALL(bind), TAKES_BYTES(1) },
	{ CALL(sendto), TAKES_BYTES(4) },
	{ CALL(setsockopt), TAKES_BYTES(3) },

	/* Programs */
	{ CALL(execve), STRINGS(1) },
	{ CALL(execve), STRINGS(2) },
	{ CALL(execveat), STRINGS(2) },
	{ CALL(execveat), STRINGS(3) },
	{ CALL(clone3), TAKES_BYTES(0) },
	{ CALL(prlimit64), TAKES(2, sizeof(struct rlimit)) },
	{ CALL(setrlimit), TAKES(1, sizeof(struct rlimit)) },

	/* The rest */
	{ CALL(openat2), TAKES(2, OPEN_HOW) },
	{ CALL(rt_sigaction), TAKES(1, KERNEL_SIGACTION) },
	{ CALL(rt_sigprocmask), TAKES(1, KERNEL_SIGSET) },
	{ CALL(rt_sigsuspend), TAKES(0, KERNEL_SIGSET) },
	{ CALL(rt_sigtimedwait), TAKES(0, KERNEL_SIGSET) },
	{ CALL(nanosleep), TAKES_TIME(0) },
	{ CALL(clock_nanosleep), TAKES_TIME(2) },
	{ CALL(ppoll), TAKES_MANY(0, 1, struct pollfd) },
#ifdef SYS_poll
	{ CALL(poll), TAKES_MANY(0, 1, struct pollfd) },
#endif
};

const size_t input_row_count = ARRAY_SIZE(input_rows);
