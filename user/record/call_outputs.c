// SPDX-License-Identifier: MIT
#include "record/call_outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>
#ifdef SYS_arch_prctl
#include <asm/prctl.h>
#endif

#include "common/alloc.h"

/* The kernel's own layouts, where libc's differ. */
#define KERNEL_SIGSET 8
#define KERNEL_SIGACTION 32
#define KERNEL_TERMIOS 36

#define SUCCESS (TIPTOE_ON_ZERO | TIPTOE_ON_POSITIVE)
#define UNLESS_FAILED (SUCCESS | TIPTOE_ON_INTERRUPTED)
#define POSITIVE TIPTOE_ON_POSITIVE
#define INTERRUPTED TIPTOE_ON_INTERRUPTED

/* A row is a call, perhaps narrowed by one argument, and then one thing that it writes. */
#define CALL(name) .nr = SYS_##name
#define WITH_BITS(name, arg, bits, equal) \
	CALL(name), .selector = (arg), .mask = (bits), .value = (equal)
#define WITH(name, arg, equal) WITH_BITS(name, arg, ~0U, equal)
#define FUTEX(operation) WITH_BITS(futex, 1, (__u32)FUTEX_CMD_MASK, operation)

#define OUTPUT(on, type, arg, count_arg, bytes)                                             \
	.when = (on), .kind = TIPTOE_OUTPUT_##type, .pointer = (arg), .count = (count_arg), \
	.size = (bytes)
#define BYTES(on, arg, bytes) OUTPUT(on, FIXED, arg, 0, bytes)
#define ONE(arg, type) BYTES(SUCCESS, arg, sizeof(type))
#define BUFFER(arg, size_arg) OUTPUT(POSITIVE, RESULT, arg, size_arg, 1)
#define RESULTS(arg, count_arg, type) OUTPUT(POSITIVE, RESULT, arg, count_arg, sizeof(type))
#define IOVEC(arg) OUTPUT(POSITIVE, IOVEC, arg, (arg) + 1, 0)
#define SOCKLEN(arg) OUTPUT(SUCCESS, SOCKLEN, arg, (arg) + 1, 0)
#define FD_SET_AT(arg) OUTPUT(SUCCESS, BITS, arg, 0, 0)
#define NOTHING .when = 0

/* A call that is in neither table, such as clone3 or most ioctls, is marked in the trace. */
const struct tiptoe_output call_outputs[] = {
	/* Files */
	{ CALL(read), BUFFER(1, 2) },
	{ CALL(pread64), BUFFER(1, 2) },
	{ CALL(readv), IOVEC(1) },
	{ CALL(preadv), IOVEC(1) },
	{ CALL(preadv2), IOVEC(1) },
	{ CALL(getdents64), BUFFER(1, 2) },
	{ CALL(readlinkat), BUFFER(2, 3) },
	{ CALL(getcwd), BUFFER(0, 1) },
	{ CALL(getxattr), BUFFER(2, 3) },
	{ CALL(lgetxattr), BUFFER(2, 3) },
	{ CALL(fgetxattr), BUFFER(2, 3) },
	{ CALL(listxattr), BUFFER(1, 2) },
	{ CALL(llistxattr), BUFFER(1, 2) },
	{ CALL(flistxattr), BUFFER(1, 2) },
	{ CALL(fstat), ONE(1, struct stat) },
	{ CALL(newfstatat), ONE(2, struct stat) },
	{ CALL(statx), ONE(4, struct statx) },
	{ CALL(statfs), ONE(1, struct statfs) },
	{ CALL(fstatfs), ONE(1, struct statfs) },
	{ CALL(pipe2), ONE(0, int[2]) },
	{ CALL(sendfile), ONE(2, loff_t) },
	{ CALL(splice), BYTES(POSITIVE, 1, sizeof(loff_t)) },
	{ CALL(splice), BYTES(POSITIVE, 3, sizeof(loff_t)) },
	{ CALL(copy_file_range), BYTES(POSITIVE, 1, sizeof(loff_t)) },
	{ CALL(copy_file_range), BYTES(POSITIVE, 3, sizeof(loff_t)) },
	{ WITH(fcntl, 1, F_GETLK), ONE(2, struct flock) },
	{ WITH(fcntl, 1, F_OFD_GETLK), ONE(2, struct flock) },
	{ WITH(fcntl, 1, F_DUPFD), NOTHING },
	{ WITH(fcntl, 1, F_DUPFD_CLOEXEC), NOTHING },
	{ WITH(fcntl, 1, F_GETFD), NOTHING },
	{ WITH(fcntl, 1, F_SETFD), NOTHING },
	{ WITH(fcntl, 1, F_GETFL), NOTHING },
	{ WITH(fcntl, 1, F_SETFL), NOTHING },
	{ WITH(fcntl, 1, F_SETLK), NOTHING },
	{ WITH(fcntl, 1, F_SETLKW), NOTHING },
	{ WITH(fcntl, 1, F_OFD_SETLK), NOTHING },
	{ WITH(fcntl, 1, F_OFD_SETLKW), NOTHING },
	{ WITH(ioctl, 1, TCGETS), BYTES(SUCCESS, 2, KERNEL_TERMIOS) },
	{ WITH(ioctl, 1, TIOCGWINSZ), ONE(2, struct winsize) },
	{ WITH(ioctl, 1, TIOCGPGRP), ONE(2, pid_t) },
	{ WITH(ioctl, 1, FIONREAD), ONE(2, int) },
	{ WITH(ioctl, 1, FIONBIO), NOTHING },
	{ WITH(ioctl, 1, FIOCLEX), NOTHING },
	{ WITH(ioctl, 1, TCSETS), NOTHING },

	/* Waiting */
	{ CALL(ppoll), OUTPUT(UNLESS_FAILED, POLLFD, 0, 1, 0) },
	{ CALL(ppoll), BYTES(UNLESS_FAILED, 2, sizeof(struct timespec)) },
	{ CALL(pselect6), FD_SET_AT(1) },
	{ CALL(pselect6), FD_SET_AT(2) },
	{ CALL(pselect6), FD_SET_AT(3) },
	{ CALL(pselect6), BYTES(UNLESS_FAILED, 4, sizeof(struct timespec)) },
	{ CALL(epoll_pwait), RESULTS(1, 2, struct epoll_event) },
	{ CALL(epoll_pwait2), RESULTS(1, 2, struct epoll_event) },
	{ CALL(nanosleep), BYTES(INTERRUPTED, 1, sizeof(struct timespec)) },
	{ WITH(clock_nanosleep, 1, 0), BYTES(INTERRUPTED, 3, sizeof(struct timespec)) },
	{ WITH(clock_nanosleep, 1, TIMER_ABSTIME), NOTHING },
	{ FUTEX(FUTEX_WAIT), NOTHING },
	{ FUTEX(FUTEX_WAKE), NOTHING },
	{ FUTEX(FUTEX_WAIT_BITSET), NOTHING },
	{ FUTEX(FUTEX_WAKE_BITSET), NOTHING },
	{ FUTEX(FUTEX_REQUEUE), NOTHING },
	{ FUTEX(FUTEX_CMP_REQUEUE), NOTHING },
	{ FUTEX(FUTEX_WAKE_OP), ONE(4, int) },

	/* Sockets and messages */
	{ CALL(socketpair), ONE(3, int[2]) },
	{ CALL(accept), SOCKLEN(1) },
	{ CALL(accept4), SOCKLEN(1) },
	{ CALL(getsockname), SOCKLEN(1) },
	{ CALL(getpeername), SOCKLEN(1) },
	{ WITH(getsockopt, 1, SOL_SOCKET), SOCKLEN(3) },
	{ CALL(recvfrom), BUFFER(1, 2) },
	{ CALL(recvfrom), SOCKLEN(4) },
	{ CALL(recvmsg), OUTPUT(SUCCESS, MSGHDR, 1, 0, 0) },
	{ CALL(mq_timedreceive), BUFFER(1, 2) },
	{ CALL(mq_timedreceive), ONE(3, unsigned int) },
	{ CALL(mq_getsetattr), ONE(2, struct mq_attr) },

	/* Signals */
	{ CALL(rt_sigaction), BYTES(SUCCESS, 2, KERNEL_SIGACTION) },
	{ CALL(rt_sigprocmask), BYTES(SUCCESS, 2, KERNEL_SIGSET) },
	{ CALL(rt_sigpending), OUTPUT(SUCCESS, ARRAY, 0, 1, 1) },
	{ CALL(rt_sigtimedwait), ONE(1, siginfo_t) },
	{ CALL(sigaltstack), ONE(1, stack_t) },

	/* Time */
	{ CALL(clock_gettime), ONE(1, struct timespec) },
	{ CALL(clock_getres), ONE(1, struct timespec) },
	{ CALL(gettimeofday), ONE(0, struct timeval) },
	{ CALL(gettimeofday), ONE(1, struct timezone) },
	{ CALL(times), ONE(0, struct tms) },
	{ CALL(getitimer), ONE(1, struct itimerval) },
	{ CALL(setitimer), ONE(2, struct itimerval) },
	{ CALL(timer_create), ONE(2, int) },
	{ CALL(timer_gettime), ONE(1, struct itimerspec) },
	{ CALL(timer_settime), ONE(3, struct itimerspec) },
	{ CALL(timerfd_gettime), ONE(1, struct itimerspec) },
	{ CALL(timerfd_settime), ONE(3, struct itimerspec) },

	/* Processes. A child that shares memory and is no thread writes in another trace. */
	{ WITH_BITS(clone, 0, CLONE_VM | CLONE_PARENT_SETTID | CLONE_PIDFD, 0), NOTHING },
	{ WITH_BITS(clone, 0, CLONE_THREAD | CLONE_PARENT_SETTID | CLONE_PIDFD, CLONE_THREAD),
	  NOTHING },
	{ WITH_BITS(clone, 0, CLONE_THREAD | CLONE_PARENT_SETTID,
		    CLONE_THREAD | CLONE_PARENT_SETTID),
	  ONE(2, pid_t) },
	{ CALL(wait4), BYTES(POSITIVE, 1, sizeof(int)) },
	{ CALL(wait4), BYTES(POSITIVE, 3, sizeof(struct rusage)) },
	{ CALL(getrusage), ONE(1, struct rusage) },
	{ CALL(getrlimit), ONE(1, struct rlimit) },
	{ CALL(prlimit64), ONE(3, struct rlimit) },
	{ CALL(getresuid), ONE(0, uid_t) },
	{ CALL(getresuid), ONE(1, uid_t) },
	{ CALL(getresuid), ONE(2, uid_t) },
	{ CALL(getresgid), ONE(0, gid_t) },
	{ CALL(getresgid), ONE(1, gid_t) },
	{ CALL(getresgid), ONE(2, gid_t) },
	{ CALL(getgroups), RESULTS(1, 0, gid_t) },
	{ CALL(getcpu), ONE(0, unsigned int) },
	{ CALL(getcpu), ONE(1, unsigned int) },
	{ CALL(sched_getaffinity), BUFFER(2, 1) },
	{ CALL(sched_getparam), ONE(1, int) },
	{ CALL(sched_rr_get_interval), ONE(1, struct timespec) },
	{ CALL(get_robust_list), ONE(1, void *) },
	{ CALL(get_robust_list), ONE(2, size_t) },
	{ WITH(prctl, 0, PR_GET_NAME), ONE(1, char[16]) },
	{ WITH(prctl, 0, PR_SET_NAME), NOTHING },
	{ WITH(prctl, 0, PR_SET_NO_NEW_PRIVS), NOTHING },
	{ WITH(prctl, 0, PR_CAPBSET_READ), NOTHING },

	/* The machine */
	{ CALL(getrandom), BUFFER(0, 1) },
	{ CALL(uname), ONE(0, struct utsname) },
	{ CALL(sysinfo), ONE(0, struct sysinfo) },

/* Newer architectures have only the calls that replaced these. */
#ifdef SYS_open
	{ CALL(stat), ONE(1, struct stat) },
	{ CALL(lstat), ONE(1, struct stat) },
	{ CALL(getdents), BUFFER(1, 2) },
	{ CALL(readlink), BUFFER(1, 2) },
	{ CALL(pipe), ONE(0, int[2]) },
	{ CALL(poll), OUTPUT(UNLESS_FAILED, POLLFD, 0, 1, 0) },
	{ CALL(select), FD_SET_AT(1) },
	{ CALL(select), FD_SET_AT(2) },
	{ CALL(select), FD_SET_AT(3) },
	{ CALL(select), BYTES(UNLESS_FAILED, 4, sizeof(struct timeval)) },
	{ CALL(epoll_wait), RESULTS(1, 2, struct epoll_event) },
	{ CALL(time), ONE(0, time_t) },
#endif
#ifdef SYS_arch_prctl
	{ WITH(arch_prctl, 0, ARCH_GET_FS), ONE(1, void *) },
	{ WITH(arch_prctl, 0, ARCH_GET_GS), ONE(1, void *) },
	{ WITH(arch_prctl, 0, ARCH_SET_FS), NOTHING },
	{ WITH(arch_prctl, 0, ARCH_SET_GS), NOTHING },
#endif
};

const unsigned int call_output_count = ARRAY_SIZE(call_outputs);

#define N(name) [SYS_##name] = true

/* The module itself reports what the calls that map memory do to it. */
/* clang-format off */
static const bool writes_nothing[TIPTOE_CALL_NUMBERS] = {
	N(bind), N(brk), N(chdir), N(chroot), N(close), N(close_range), N(connect), N(dup), N(dup3),
	N(epoll_create1), N(epoll_ctl), N(eventfd2), N(execve), N(execveat), N(exit), N(exit_group),
	N(faccessat), N(faccessat2), N(fadvise64), N(fallocate), N(fchdir), N(fchmod), N(fchmodat),
	N(fchown), N(fchownat), N(fdatasync), N(flock), N(fsetxattr), N(fsync), N(ftruncate),
	N(getegid), N(geteuid), N(getgid), N(getpgid), N(getpid), N(getppid), N(getpriority),
	N(getsid), N(gettid), N(getuid), N(inotify_add_watch), N(inotify_init1),
	N(inotify_rm_watch), N(kill), N(linkat), N(listen), N(lseek), N(lsetxattr), N(madvise),
	N(membarrier), N(memfd_create), N(mkdirat), N(mknodat), N(mlock), N(mlockall), N(mmap),
	N(mount), N(mprotect), N(mremap), N(msync), N(munlock), N(munlockall), N(munmap), N(openat),
	N(openat2), N(personality), N(pidfd_open), N(pidfd_send_signal), N(pwrite64), N(pwritev),
	N(pwritev2), N(readahead), N(renameat), N(renameat2), N(rseq), N(rt_sigqueueinfo),
	N(rt_sigreturn), N(rt_sigsuspend), N(rt_tgsigqueueinfo), N(sched_get_priority_max),
	N(sched_get_priority_min), N(sched_getscheduler), N(sched_setaffinity), N(sched_setparam),
	N(sched_setscheduler), N(sched_yield), N(sendmsg), N(sendto), N(set_robust_list),
	N(set_tid_address), N(setfsgid), N(setfsuid), N(setgid), N(setgroups), N(setns), N(setpgid),
	N(setpriority), N(setregid), N(setresgid), N(setresuid), N(setreuid), N(setrlimit),
	N(setsid), N(setsockopt), N(setuid), N(setxattr), N(shmat), N(shmdt), N(shmget),
	N(shutdown), N(signalfd4), N(socket), N(symlinkat), N(sync), N(syncfs), N(tee), N(tgkill),
	N(timer_delete), N(timer_getoverrun), N(timerfd_create), N(tkill), N(truncate), N(umask),
	N(umount2), N(unlinkat), N(unshare), N(utimensat), N(write), N(writev),
#ifdef SYS_open
	N(access), N(alarm), N(chmod), N(chown), N(creat), N(dup2), N(epoll_create), N(eventfd),
	N(fork), N(futimesat), N(getpgrp), N(inotify_init), N(lchown), N(link), N(mkdir), N(mknod),
	N(open), N(pause), N(rename), N(rmdir), N(signalfd), N(symlink), N(unlink), N(utime),
	N(utimes),
#endif
};
/* clang-format on */

bool call_is_described(const struct tiptoe_call *call)
{
	if (call->record.flags & TIPTOE_CALL_REFUSED)
		return false;
	if (call->nr >= 0 && call->nr < TIPTOE_CALL_NUMBERS && writes_nothing[call->nr])
		return true;
	/* It may have filled part of a buffer before it met the bad address. */
	if (call->result == (__u64)-EFAULT)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(call_outputs); i++) {
		const struct tiptoe_output *output = &call_outputs[i];

		if (output->nr == call->nr &&
		    (call->args[output->selector] & output->mask) == output->value)
			return true;
	}
	return false;
}
