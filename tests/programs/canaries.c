// SPDX-License-Identifier: MIT
// build: -static
/* System calls on buffers full of canaries. Now and then, all of them are written out. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timex.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define SLOT 512
#define SLOTS 256
#define BLOCK 0x10000 /* whole pages, whatever their size */
#define CANARY 0xa5
#define NT_PRSTATUS 1

/* Slots, and then a block whose successor is made unwritable. */
static _Alignas(BLOCK) unsigned char arena[SLOTS * SLOT + 2 * BLOCK] = { [0 ... SLOTS * SLOT +
									  2 * BLOCK - 1] = CANARY };
static unsigned char *const edge = arena + SLOTS * SLOT + BLOCK;
static size_t used;

static void *slot(void)
{
	used += SLOT;
	CHECK(used <= SLOTS * SLOT);
	return arena + used - SLOT;
}

#define WITH(type, ...) ((type *)memcpy(slot(), &(type){ __VA_ARGS__ }, sizeof(type)))
#define LENGTH(value) WITH(socklen_t, value)
#define OK(name, ...) CHECK(syscall(SYS_##name, __VA_ARGS__) >= 0)
#define FAILS(error, name, ...) CHECK(syscall(SYS_##name, __VA_ARGS__) < 0 && errno == (error))
/* For what an older or smaller kernel lacks. */
#define TRY(...) (void)syscall(__VA_ARGS__)

static void files(void)
{
	const int fd = open("/tmp/canaries", O_RDWR | O_CREAT | O_TRUNC, 0600);
	const int copy = open("/tmp", O_RDWR | O_TMPFILE, 0600);
	struct iovec parts[] = { { slot(), 3 }, { slot(), 100 } };
	struct file_handle *handle = WITH(struct file_handle, .handle_bytes = 100);
	int *pipes = slot();

	CHECK(write(fd, "0123456789", 10) == 10);
	OK(pipe2, pipes, 0);
	OK(preadv, fd, parts, 2, 1, 0);
	OK(preadv2, fd, WITH(struct iovec, slot(), 50), 1, 2, 0, 0);
	OK(sendfile, pipes[1], fd, WITH(long, 1), 4);
	OK(splice, fd, WITH(long, 2), pipes[1], NULL, 3, 0);
	OK(splice, pipes[0], NULL, copy, WITH(long, 7), 2, 0);
	OK(copy_file_range, fd, WITH(long, 1), copy, WITH(long, 2), 3, 0);
	OK(vmsplice, pipes[0], WITH(struct iovec, slot(), 100), 1, 0);
	OK(vmsplice, pipes[1], WITH(struct iovec, slot(), 9), 1, 0);
	OK(fsetxattr, fd, "trusted.a", "value", 5, 0);
	OK(fgetxattr, fd, "trusted.a", slot(), SLOT);
	OK(getxattr, "/tmp/canaries", "trusted.a", slot(), 0);
	OK(lgetxattr, "/tmp/canaries", "trusted.a", slot(), 20);
	FAILS(ERANGE, getxattr, "/tmp/canaries", "trusted.a", slot(), 2);
	OK(listxattr, "/tmp/canaries", slot(), SLOT);
	OK(llistxattr, "/tmp/canaries", slot(), SLOT);
	OK(flistxattr, fd, slot(), SLOT);
	OK(newfstatat, AT_FDCWD, "/", slot(), 0);
	FAILS(ENOENT, newfstatat, AT_FDCWD, "/none", slot(), 0);
	OK(fstatfs, fd, slot());
	OK(readlinkat, AT_FDCWD, "/proc/self/exe", slot(), 5);
	OK(name_to_handle_at, AT_FDCWD, "/tmp/canaries", handle, slot(), 0);
	FAILS(EOVERFLOW, name_to_handle_at, AT_FDCWD, "/tmp",
	      WITH(struct file_handle, .handle_bytes = 0), slot(), 0);
	OK(fcntl, fd, F_GETLK, WITH(struct flock, F_WRLCK, SEEK_SET, 0, 1, 0));
	OK(fcntl, fd, F_GETOWN_EX, slot());
	OK(fcntl, fd, F_GET_RW_HINT, slot());
	OK(fcntl, pipes[0], F_GETPIPE_SZ, slot());
	OK(ioctl, fd, FIGETBSZ, slot());
	OK(ioctl, fd, FIOQSIZE, slot());
	TRY(SYS_ioctl, fd, FS_IOC_GETFLAGS, slot());
	FAILS(ENOTTY, ioctl, fd, 0x7777, slot());
	TRY(451 /* cachestat */, fd, (long[2]){}, slot(), 0);
	TRY(465 /* listxattrat */, AT_FDCWD, "/tmp/canaries", 0, slot(), SLOT);
	TRY(468 /* file_getattr */, AT_FDCWD, "/tmp/canaries", slot(), 40, 0);
	TRY(458 /* listmount */, (long[3]){ 24, -1 }, slot(), 4, 0);
	TRY(461 /* lsm_list_modules */, slot(), LENGTH(SLOT), 0);
	TRY(459 /* lsm_get_self_attr */, 100, slot(), LENGTH(SLOT), 0);
	unlink("/tmp/canaries");
}

static void terminal(void)
{
	const int fd = open("/dev/ptmx", O_RDWR | O_NOCTTY);
	const unsigned long requests[] = { TCGETS,   TCGETA,   TIOCGWINSZ, TIOCGPTN,   TIOCOUTQ,
					   TIOCGETD, TIOCGPKT, TIOCGEXCL,  TIOCGPTLCK, TIOCGDEV };

	for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++)
		OK(ioctl, fd, requests[i], slot());
}

static struct mmsghdr *two_messages(void)
{
	struct mmsghdr *messages = slot();

	for (int i = 0; i < 2; i++)
		messages[i].msg_hdr =
			(struct msghdr){ slot(), 100, WITH(struct iovec, slot(), 20), 1, slot(),
					 100,	 -1 };
	return messages;
}

static void sockets(void)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct mmsghdr *sent = slot();
	int *pair = slot(), listener = socket(AF_UNIX, SOCK_STREAM, 0), yes = 1;
	int inet = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(name);

	OK(socketpair, AF_UNIX, SOCK_DGRAM, 0, pair);
	OK(bind, pair[1], &name, sizeof(name.sun_family));
	OK(setsockopt, pair[0], SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes));
	for (int i = 0; i < 2; i++)
		sent[i].msg_hdr = (struct msghdr){ .msg_iov = WITH(struct iovec, "datagram", 8 - i),
						   .msg_iovlen = 1 };
	OK(sendmmsg, pair[1], sent, 2, 0);
	OK(recvmmsg, pair[0], two_messages(), 2, 0, WITH(struct timespec, 100, 0));
	FAILS(EAGAIN, recvmmsg, pair[0], two_messages(), 2, MSG_DONTWAIT, NULL);
	OK(getsockname, pair[1], slot(), LENGTH(3));
	OK(getsockname, pair[1], NULL, LENGTH(0));
	OK(getpeername, pair[0], slot(), LENGTH(100));
	OK(getsockopt, pair[0], SOL_SOCKET, SO_PEERCRED, slot(), LENGTH(100));
	OK(bind, listener, &name, sizeof(name.sun_family));
	OK(getsockname, listener, &name, &size);
	OK(listen, listener, 2);
	for (int i = 0; i < 2; i++)
		OK(connect, socket(AF_UNIX, SOCK_STREAM, 0), &name, size);
	OK(accept4, listener, slot(), LENGTH(100), 0);
	OK(accept, listener, NULL, slot());
	OK(getsockopt, inet, IPPROTO_TCP, TCP_INFO, slot(), LENGTH(SLOT));
	OK(getsockopt, inet, IPPROTO_IP, IP_TTL, slot(), LENGTH(100));
	OK(ioctl, inet, SIOCGIFINDEX, WITH(struct ifreq, .ifr_name = "lo"));
	OK(ioctl, inet, SIOCGIFMTU, WITH(struct ifreq, .ifr_name = "lo"));
	OK(ioctl, inet, SIOCGIFCONF, WITH(struct ifconf, SLOT, { slot() }));
}

static void messages(void)
{
	const int queue = msgget(IPC_PRIVATE, 0600), set = semget(IPC_PRIVATE, 3, 0600);
	const int segment = shmget(IPC_PRIVATE, 1, 0600);
	const int posix = syscall(SYS_mq_open, "canaries", O_RDWR | O_CREAT, 0600,
				  &(struct mq_attr){ .mq_maxmsg = 1, .mq_msgsize = 32 });
	const int key =
		syscall(SYS_add_key, "user", "canary", "secret", 6, KEY_SPEC_THREAD_KEYRING);

	OK(msgsnd, queue, ((long[2]){ 5, 0x636261 }), 3, 0);
	OK(msgrcv, queue, slot(), 100, 0, 0);
	OK(msgctl, queue, IPC_STAT, slot());
	OK(msgctl, 0, MSG_INFO, slot());
	OK(msgctl, queue, IPC_RMID, NULL);
	OK(semctl, set, 0, IPC_STAT, slot());
	OK(semctl, 0, 0, SEM_INFO, slot());
	OK(semctl, set, 0, IPC_RMID, NULL);
	OK(shmctl, segment, IPC_STAT, slot());
	OK(shmctl, 0, IPC_INFO, slot());
	OK(shmctl, 0, SHM_INFO, slot());
	OK(shmctl, segment, IPC_RMID, NULL);
	OK(mq_timedsend, posix, "post", 4, 3, NULL);
	OK(mq_getsetattr, posix, NULL, slot());
	OK(mq_timedreceive, posix, slot(), 32, slot(), NULL);
	OK(mq_unlink, "canaries");
	if (key < 0 && syscall(SYS_keyctl, KEYCTL_READ, key, NULL, 0) < 0 && errno == ENOSYS)
		return;
	OK(keyctl, KEYCTL_READ, key, slot(), 100);
	OK(keyctl, KEYCTL_READ, key, slot(), 2);
	OK(keyctl, KEYCTL_DESCRIBE, key, slot(), 100);
	OK(keyctl, KEYCTL_CAPABILITIES, slot(), 10);
}

static void ignore(int number)
{
	(void)number;
}

static void waiting(void)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	const struct timespec forever = { 1000, 0 };
	const int timer = syscall(SYS_timerfd_create, CLOCK_MONOTONIC, 0);
	const unsigned long usr1 = 1UL << (SIGUSR1 - 1);
	struct pollfd *polled = slot();
	int *id = slot(), *words = memset(slot(), 0, 8);

	CHECK(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
	OK(setitimer, ITIMER_REAL, &often, slot());
	FAILS(EINTR, nanosleep, &forever, slot());
	FAILS(EINTR, clock_nanosleep, CLOCK_MONOTONIC, 0, &forever, slot());
	FAILS(EINTR, clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, (long[2]){ 1L << 33 }, slot());
	polled->fd = timer;
	polled->events = POLLIN;
	FAILS(EINTR, ppoll, polled, 1, WITH(struct timespec, 1000, 0), NULL, 0);
	OK(getitimer, ITIMER_REAL, slot());
	OK(setitimer, ITIMER_REAL, &(struct itimerval){}, NULL);
	OK(pselect6, 2, NULL, WITH(long, 2), NULL, WITH(struct timespec, 9, 0), NULL);
	OK(timer_create, CLOCK_MONOTONIC, NULL, id);
	OK(timer_settime, *id, 0, &(struct itimerspec){}, slot());
	OK(timer_gettime, *id, slot());
	OK(timerfd_settime, timer, 0, &(struct itimerspec){}, slot());
	OK(timerfd_gettime, timer, slot());
	OK(rt_sigprocmask, SIG_BLOCK, &usr1, NULL, 8);
	OK(kill, getpid(), SIGUSR1);
	OK(rt_sigpending, slot(), 8);
	OK(rt_sigtimedwait, &usr1, slot(), NULL, 8);
	OK(futex, words, FUTEX_WAKE_OP_PRIVATE, 1, 1, words + 1,
	   FUTEX_OP(FUTEX_OP_ADD, 7, FUTEX_OP_CMP_EQ, 0));
	OK(futex, WITH(int, 0), FUTEX_LOCK_PI_PRIVATE, 0, NULL);
	OK(clock_getres, CLOCK_MONOTONIC, slot());
	OK(gettimeofday, slot(), slot());
	OK(adjtimex, WITH(struct timex, 0));
	OK(clock_adjtime, CLOCK_REALTIME, WITH(struct timex, 0));
}

static void children(void)
{
	struct clone_args args = { .flags = CLONE_PIDFD | CLONE_PARENT_SETTID,
				   .pidfd = (long)slot(),
				   .parent_tid = (long)slot(),
				   .exit_signal = SIGCHLD };
	const long pid = syscall(SYS_clone3, &args, sizeof(args));

	if (!pid) {
		ptrace(PTRACE_TRACEME);
		_exit(raise(SIGSTOP));
	}
	OK(waitid, P_PID, pid, slot(), WSTOPPED, slot());
	OK(ptrace, PTRACE_PEEKDATA, pid, &edge, slot());
	OK(ptrace, PTRACE_GETSIGINFO, pid, 0, slot());
	OK(ptrace, PTRACE_GETEVENTMSG, pid, 0, slot());
	OK(ptrace, PTRACE_GETREGSET, pid, NT_PRSTATUS, WITH(struct iovec, slot(), SLOT));
	OK(ptrace, PTRACE_GETSIGMASK, pid, 8, slot());
	OK(ptrace, PTRACE_GET_SYSCALL_INFO, pid, SLOT, slot());
	OK(process_vm_readv, pid, WITH(struct iovec, slot(), 100), 1,
	   WITH(struct iovec, "in the child", 12), 1, 0);
	OK(waitid, P_PID, pid, slot(), WEXITED | WNOHANG, slot());
	OK(kill, pid, SIGKILL);
	OK(waitid, P_PID, pid, slot(), WEXITED, NULL);
	FAILS(ECHILD, waitid, P_ALL, 0, slot(), WEXITED, slot());
	FAILS(ECHILD, wait4, -1, slot(), 0, slot());
}

static void process(void)
{
	aio_context_t *context = WITH(aio_context_t, 0);

	OK(setgroups, 2, ((gid_t[]){ 4, 5 }));
	OK(getgroups, 10, slot());
	OK(getgroups, 0, slot());
	OK(getresgid, slot(), slot(), slot());
	OK(capget, WITH(struct __user_cap_header_struct, _LINUX_CAPABILITY_VERSION_3, 0), slot());
	OK(capget, WITH(struct __user_cap_header_struct, _LINUX_CAPABILITY_VERSION_1, 0), slot());
	FAILS(EINVAL, capget, WITH(struct __user_cap_header_struct, 1, 0), slot());
	OK(getcpu, slot(), slot(), NULL);
	OK(sched_getparam, 0, slot());
	OK(sched_rr_get_interval, 0, slot());
	OK(sched_getattr, 0, slot(), 48, 0);
	OK(sched_getattr, 0, slot(), 100, 0);
	FAILS(E2BIG, sched_setattr, 0, WITH(int, 100), 0);
	OK(get_robust_list, 0, slot(), slot());
	OK(prlimit64, 0, RLIMIT_CORE, NULL, slot());
	OK(prctl, PR_GET_PDEATHSIG, slot());
	OK(prctl, PR_GET_CHILD_SUBREAPER, slot());
	OK(prctl, PR_GET_DUMPABLE, slot());
	TRY(SYS_prctl, PR_GET_TID_ADDRESS, slot());
	TRY(SYS_prctl, 0x41555856 /* PR_GET_AUXV */, slot(), 100, 0, 0);
	TRY(SYS_prctl, PR_SET_VMA, PR_SET_VMA_ANON_NAME, edge, BLOCK, "name");
	OK(seccomp, SECCOMP_GET_NOTIF_SIZES, 0, slot());
	OK(mincore, arena, BLOCK, slot());
	TRY(SYS_get_mempolicy, slot(), slot(), 1025, NULL, 0);
	TRY(SYS_move_pages, 0, 2, ((void *[]){ arena, edge }), NULL, slot(), 0);
	OK(syslog, 3, slot(), SLOT);
	OK(io_setup, 1, context);
	OK(io_submit, *context, 1,
	   &(struct iocb *){ WITH(struct iocb, .aio_lio_opcode = IOCB_CMD_POLL,
				  .aio_fildes = open("/dev/ptmx", O_RDWR), .aio_buf = POLLOUT) });
	OK(io_getevents, *context, 1, 4, slot(), NULL);
	OK(io_uring_setup, 2, WITH(struct io_uring_params, 0));
#ifdef __x86_64__
	OK(arch_prctl, 0x1003 /* ARCH_GET_FS */, slot());
	OK(time, slot());
	OK(stat, "/", slot());
	OK(modify_ldt, 2, slot(), 16);
#endif
}

static void show(void)
{
	CHECK(write(1, arena, edge - arena) == edge - arena);
}

/* Each of these gets partway into its buffer. */
static void partial(void)
{
	static char data[2 * 4096];
	int pipes[2];

	memset(data, 'd', sizeof(data));
	CHECK(!mprotect(edge, BLOCK, PROT_READ) && !pipe(pipes));
	CHECK(write(pipes[1], data, sizeof(data)) == sizeof(data));
	FAILS(EFAULT, uname, edge - 200);
	show();
	FAILS(EFAULT, read, pipes[0], edge - 300, 1000);
	show();
	TRY(SYS_read, pipes[0], edge - 5000, sizeof(data));
}

int main(void)
{
	files();
	terminal();
	sockets();
	messages();
	waiting();
	children();
	process();
	partial();
	show();
	return 0;
}
