// SPDX-License-Identifier: MIT
#include "record/syscalls/syscall_table.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <time.h>

#include "util/alloc.h"

/* The kernel's own layouts, where libc's differ or are missing. */
#define CACHESTAT 40
#define USTAT 32
#define USER_DESC 16
#define CAPABILITY_SET 12
#define MOUNT_ID_UNIQUE 1
#define FUTEX2_NUMA_FLAG 4

/* Where clone() and struct clone_args have these. */
#ifdef __x86_64__
#define CHILD_TID_ARG 3
#else
#define CHILD_TID_ARG 4
#endif
#define CLONE3_FLAGS U64_AT(0, 0)
#define CLONE3_PIDFD U64_AT(0, 8)
#define CLONE3_CHILD_TID U64_AT(0, 16)
#define CLONE3_PARENT_TID U64_AT(0, 24)

#define FD_SET_AT(arg) OUTPUT(SUCCESS, FD_SET, 0, ARG(arg)), COUNT(ARG(0))
#define REVENTS                                                                               \
	OUTPUT(UNLESS_FAILED, ARRAY, sizeof(short), AT(0, offsetof(struct pollfd, revents))), \
		COUNT(ARG(1)), STRIDE(sizeof(struct pollfd))
#define TIMEOUT(on, arg) BYTES(on, sizeof(struct timespec), ARG(arg))
/* The length is written only if there is room for an address. */
#define ADDRESS_LENGTH(arg) WHERE(IS_SET(ARG(arg))), ONE((arg) + 1, socklen_t)
#define FAILS_WITH(error) WHERE(IS(RESULT, -(error)))

const struct syscall_row syscall_rows[] = {
	/* Files */
	{ CALL(read), BUFFER(1, 2), DATA },
	{ CALL(pread64), BUFFER(1, 2), DATA },
	{ CALL(readv), IOVEC(1) },
	{ CALL(preadv), IOVEC(1) },
	{ CALL(preadv2), IOVEC(1) },
	{ CALL(vmsplice), IOVEC(1) },
	{ CALL(getdents64), BUFFER(1, 2) },
	{ CALL(readlinkat), BUFFER(2, 3) },
	{ CALL(getcwd), BUFFER(0, 1) },
	{ CALL(lookup_dcookie), BUFFER(1, 2) },
	{ CALL(getxattr), BUFFER(2, 3) },
	{ CALL(lgetxattr), BUFFER(2, 3) },
	{ CALL(fgetxattr), BUFFER(2, 3) },
	{ CALL(getxattrat), OUTPUT(POSITIVE, RESULT, 1, U64_AT(4, 0)), COUNT(U32_AT(4, 8)) },
	{ CALL(listxattr), BUFFER(1, 2) },
	{ CALL(llistxattr), BUFFER(1, 2) },
	{ CALL(flistxattr), BUFFER(1, 2) },
	{ CALL(listxattrat), BUFFER(3, 4) },
	{ CALL(file_getattr), ARRAY(2, 3, char) },
	{ CALL(fstat), ONE(1, struct stat) },
	{ CALL(newfstatat), ONE(2, struct stat) },
	{ CALL(statx), ONE(4, struct statx) },
	{ CALL(statfs), ONE(1, struct statfs) },
	{ CALL(fstatfs), ONE(1, struct statfs) },
	{ CALL(cachestat), BYTES(SUCCESS, CACHESTAT, ARG(2)) },
	{ CALL(statmount), OUTPUT(SUCCESS, ARRAY, 1, ARG(1)), COUNT(U32_AT(1, 0)) },
	{ CALL(listmount), RESULTS(1, 2, __u64) },
	{ CALL(listns), RESULTS(1, 2, __u64) },
	{ CALL(pipe2), ONE(0, int[2]) },
	{ CALL(sendfile), BYTES(ALWAYS, sizeof(loff_t), ARG(2)) },
	{ CALL(splice), ONE(1, loff_t) },
	{ CALL(splice), ONE(3, loff_t) },
	{ CALL(copy_file_range), BYTES(POSITIVE, sizeof(loff_t), ARG(1)) },
	{ CALL(copy_file_range), BYTES(POSITIVE, sizeof(loff_t), ARG(3)) },
	{ CALL(name_to_handle_at), ONE(2, struct file_handle) },
	{ CALL(name_to_handle_at), OUTPUT(SUCCESS, ARRAY, 1, AT(2, sizeof(struct file_handle))),
	  COUNT(U32_AT(2, 0)) },
	{ CALL(name_to_handle_at), ONE(3, int) },
	{ CALL(name_to_handle_at), WHERE(HAS(ARG(4), MOUNT_ID_UNIQUE)),
	  BYTES(SUCCESS, sizeof(int), AT(3, sizeof(int))) },
	{ CALL(name_to_handle_at), FAILS_WITH(EOVERFLOW),
	  BYTES(FAILURE, sizeof(struct file_handle), ARG(2)) },
	{ CALL(name_to_handle_at), FAILS_WITH(EOVERFLOW), BYTES(FAILURE, sizeof(__u64), ARG(3)),
	  MAYBE },

	/* Asynchronous I/O */
	{ CALL(io_setup), ONE(1, aio_context_t) },
	{ CALL(io_getevents), RESULTS(3, 2, struct io_event) },
	{ CALL(io_pgetevents), RESULTS(3, 2, struct io_event) },
	{ CALL(io_uring_setup), ONE(1, struct io_uring_params) },

	/* Waiting */
	{ CALL(ppoll), REVENTS },
	{ CALL(ppoll), TIMEOUT(UNLESS_FAILED, 2) },
	{ CALL(ppoll), TIMEOUT(FAILURE, 2), MAYBE },
	{ CALL(pselect6), FD_SET_AT(1) },
	{ CALL(pselect6), FD_SET_AT(2) },
	{ CALL(pselect6), FD_SET_AT(3) },
	{ CALL(pselect6), TIMEOUT(UNLESS_FAILED, 4) },
	{ CALL(pselect6), TIMEOUT(FAILURE, 4), MAYBE },
	{ CALL(epoll_pwait), RESULTS(1, 2, struct epoll_event) },
	{ CALL(epoll_pwait2), RESULTS(1, 2, struct epoll_event) },
	{ CALL(nanosleep), TIMEOUT(INTERRUPTED, 1) },
	{ CALL(clock_nanosleep), WHERE(BITS_ARE(ARG(1), TIMER_ABSTIME, 0)),
	  TIMEOUT(INTERRUPTED, 3) },
	{ CALL(clock_nanosleep), NOTHING },
	/* The word after a NUMA futex gets its node. */
	{ CALL(futex_wake), WHERE(HAS(ARG(3), FUTEX2_NUMA_FLAG)), BYTES(ALWAYS, 4, AT(0, 4)),
	  MAYBE },
	{ CALL(futex_wake), NOTHING },
	{ CALL(futex_wait), WHERE(HAS(ARG(3), FUTEX2_NUMA_FLAG)), FROM_NOW_ON(4, AT(0, 4)) },
	{ CALL(futex_wait), NOTHING },

	/* Sockets and messages */
	{ CALL(socketpair), ONE(3, int[2]) },
	{ CALL(socketpair), BYTES(FAILURE, sizeof(int[2]), ARG(3)), MAYBE },
	{ CALL(accept), ADDRESS_LENGTH(1) },
	{ CALL(accept), SOCKLEN(SUCCESS, 1) },
	{ CALL(accept4), ADDRESS_LENGTH(1) },
	{ CALL(accept4), SOCKLEN(SUCCESS, 1) },
	{ CALL(getsockname), ONE(2, socklen_t) },
	{ CALL(getsockname), SOCKLEN(SUCCESS, 1) },
	{ CALL(getpeername), ONE(2, socklen_t) },
	{ CALL(getpeername), SOCKLEN(SUCCESS, 1) },
	{ CALL(recvfrom), BUFFER(1, 2), DATA },
	{ CALL(recvfrom), ADDRESS_LENGTH(4) },
	{ CALL(recvfrom), SOCKLEN(SUCCESS, 4) },
	{ CALL(recvmsg), OUTPUT(SUCCESS, MSGHDR, 0, ARG(1)) },
	{ CALL(recvmmsg), OUTPUT(POSITIVE, MMSGHDR, 0, ARG(1)), COUNT(ARG(2)) },
	{ CALL(recvmmsg), TIMEOUT(POSITIVE, 4) },
	{ CALL(sendmmsg),
	  OUTPUT(POSITIVE, RESULT, sizeof(int), AT(1, offsetof(struct mmsghdr, msg_len))),
	  COUNT(ARG(2)), STRIDE(sizeof(struct mmsghdr)) },
	{ CALL(mq_timedreceive), BUFFER(1, 2) },
	{ CALL(mq_timedreceive), ONE(3, unsigned int) },
	{ CALL(mq_getsetattr), ONE(2, struct mq_attr) },
	{ CALL(msgrcv), ONE(1, long) },
	{ CALL(msgrcv), OUTPUT(POSITIVE, RESULT, 1, AT(1, sizeof(long))), COUNT(ARG(2)) },

	/* Signals */
	{ CALL(rt_sigaction), BYTES(SUCCESS, KERNEL_SIGACTION, ARG(2)) },
	{ CALL(rt_sigprocmask), BYTES(SUCCESS, KERNEL_SIGSET, ARG(2)) },
	{ CALL(rt_sigpending), ARRAY(0, 1, char) },
	{ CALL(rt_sigtimedwait), ONE(1, siginfo_t) },
	{ CALL(sigaltstack), ONE(1, stack_t) },

	/* Time */
	{ CALL(clock_gettime), ONE(1, struct timespec) },
	{ CALL(clock_getres), ONE(1, struct timespec) },
	{ CALL(clock_adjtime), ONE(1, struct timex) },
	{ CALL(adjtimex), BYTES(ALWAYS, sizeof(struct timex), ARG(0)) },
	{ CALL(gettimeofday), ONE(0, struct timeval) },
	{ CALL(gettimeofday), ONE(1, struct timezone) },
	{ CALL(times), ONE(0, struct tms) },
	{ CALL(getitimer), ONE(1, struct itimerval) },
	{ CALL(setitimer), ONE(2, struct itimerval) },
	{ CALL(timer_create), ONE(2, int) },
	{ CALL(timer_create), BYTES(FAILURE, sizeof(int), ARG(2)), MAYBE },
	{ CALL(timer_gettime), ONE(1, struct itimerspec) },
	{ CALL(timer_settime), ONE(3, struct itimerspec) },
	{ CALL(timerfd_gettime), ONE(1, struct itimerspec) },
	{ CALL(timerfd_settime), ONE(3, struct itimerspec) },

	/* Processes. What a child writes in its parent's memory is passed on by vfork_writes.c. */
	{ CALL(clone), NOTHING },
	{ CALL(clone), WHERE(BITS_WITHIN(ARG(0), CLONE_PARENT_SETTID | CLONE_PIDFD, 1, ~0U)),
	  BYTES(POSITIVE, sizeof(int), ARG(2)) },
	{ CALL(clone), WHERE(HAS(ARG(0), CLONE_PIDFD)),
	  BYTES(FAILURE | INTERRUPTED, sizeof(int), ARG(2)), MAYBE },
	{ CALL(clone), WHERE(HAS(ARG(0), CLONE_VM | CLONE_CHILD_SETTID)),
	  FROM_NOW_ON(sizeof(pid_t), ARG(CHILD_TID_ARG)) },
	{ CALL(clone), WHERE(HAS(ARG(0), CLONE_VM | CLONE_CHILD_CLEARTID)),
	  FROM_NOW_ON(sizeof(pid_t), ARG(CHILD_TID_ARG)) },
	{ CALL(clone3), WHERE(HAS(CLONE3_FLAGS, CLONE_PIDFD)),
	  BYTES(POSITIVE, sizeof(int), CLONE3_PIDFD) },
	{ CALL(clone3), WHERE(HAS(CLONE3_FLAGS, CLONE_PIDFD)),
	  BYTES(FAILURE | INTERRUPTED, sizeof(int), CLONE3_PIDFD), MAYBE },
	{ CALL(clone3), WHERE(HAS(CLONE3_FLAGS, CLONE_PARENT_SETTID)),
	  BYTES(POSITIVE, sizeof(pid_t), CLONE3_PARENT_TID) },
	{ CALL(clone3), WHERE(HAS(CLONE3_FLAGS, CLONE_VM | CLONE_CHILD_SETTID)),
	  FROM_NOW_ON(sizeof(pid_t), CLONE3_CHILD_TID) },
	{ CALL(clone3), WHERE(HAS(CLONE3_FLAGS, CLONE_VM | CLONE_CHILD_CLEARTID)),
	  FROM_NOW_ON(sizeof(pid_t), CLONE3_CHILD_TID) },
	{ CALL(wait4), BYTES(POSITIVE, sizeof(int), ARG(1)) },
	{ CALL(wait4), BYTES(POSITIVE, sizeof(struct rusage), ARG(3)) },
	/* Six fields, even if it fails. The usage comes with a child, whose si_signo is not 0. */
	{ CALL(waitid), BYTES(ALWAYS, sizeof(int[3]), ARG(2)) },
	{ CALL(waitid), BYTES(ALWAYS, sizeof(int[3]), AT(2, offsetof(siginfo_t, si_pid))) },
	{ CALL(waitid), WHERE(IS_SET(U32_AT(2, 0))), ONE(4, struct rusage) },
	{ CALL(waitid), WHERE(IS(ARG(2), 0)), ONE(4, struct rusage), MAYBE },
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
	/* An unknown version is replaced with the kernel's own. */
	{ CALL(capget), WHERE(IS(ARG(1), 0)), BYTES(SUCCESS, sizeof(__u32), ARG(0)), MAYBE },
	{ CALL(capget), FAILS_WITH(EINVAL), BYTES(FAILURE, sizeof(__u32), ARG(0)), MAYBE },
	{ CALL(capset), FAILS_WITH(EINVAL), BYTES(FAILURE, sizeof(__u32), ARG(0)), MAYBE },
	{ CALL(capget), BYTES(SUCCESS, CAPABILITY_SET, ARG(1)) },
	{ CALL(capget), WHERE(WITHIN(U32_AT(0, 0), _LINUX_CAPABILITY_VERSION_2, ~0U)),
	  BYTES(SUCCESS, CAPABILITY_SET, AT(1, CAPABILITY_SET)) },
	{ CALL(lsm_get_self_attr), OUTPUT(POSITIVE | FAILURE, SOCKLEN, 1, ARG(1)),
	  COUNT(U32_AT(2, 0)), MAYBE },
	{ CALL(lsm_get_self_attr), BYTES(ALWAYS, sizeof(__u32), ARG(2)), MAYBE },
	{ CALL(lsm_list_modules), ALL_RESULTS(0, __u64) },
	{ CALL(lsm_list_modules), ONE(1, __u32) },
	{ CALL(lsm_list_modules), FAILS_WITH(E2BIG), BYTES(FAILURE, sizeof(__u32), ARG(1)) },
	{ CALL(getcpu), ONE(0, unsigned int) },
	{ CALL(getcpu), ONE(1, unsigned int) },
	{ CALL(sched_getaffinity), BUFFER(2, 1) },
	{ CALL(sched_getparam), ONE(1, int) },
	{ CALL(sched_rr_get_interval), ONE(1, struct timespec) },
	/* Newer kernels clear what lies beyond their own structure, whose size is its first field. */
	{ CALL(sched_getattr), WHERE(WITHIN(ARG(2), 57, ~0U)), ARRAY(1, 2, char), MAYBE },
	{ CALL(sched_getattr), OUTPUT(SUCCESS, ARRAY, 1, ARG(1)), COUNT(U32_AT(1, 0)) },
	{ CALL(sched_setattr), FAILS_WITH(E2BIG), BYTES(FAILURE, sizeof(__u32), ARG(1)) },
	{ CALL(perf_event_open), FAILS_WITH(E2BIG), BYTES(FAILURE, sizeof(__u32), AT(0, 4)),
	  MAYBE },
	{ CALL(get_robust_list), ONE(1, void *) },
	{ CALL(get_robust_list), ONE(2, size_t) },
	{ CALL(process_vm_readv), IOVEC(1) },

	/* Memory */
	{ CALL(mincore), OUTPUT(SUCCESS, PAGES, 1, ARG(2)), COUNT(ARG(1)) },
	{ CALL(mincore), FAILS_WITH(ENOMEM), OUTPUT(FAILURE, PAGES, 1, ARG(2)), COUNT(ARG(1)),
	  MAYBE },
	{ CALL(get_mempolicy), ONE(0, int) },
	{ CALL(get_mempolicy), OUTPUT(SUCCESS, NODES, 0, ARG(1)), COUNT(ARG(2)) },
	{ CALL(move_pages), OUTPUT(ZERO, ARRAY, sizeof(int), ARG(4)), COUNT(ARG(1)) },
	{ CALL(move_pages), OUTPUT(ALWAYS & ~ZERO, ARRAY, sizeof(int), ARG(4)), COUNT(ARG(1)),
	  MAYBE },

	/* The machine */
	{ CALL(getrandom), BUFFER(0, 1) },
	{ CALL(uname), ONE(0, struct utsname) },
	{ CALL(sysinfo), ONE(0, struct sysinfo) },

/* Newer architectures have only the syscalls that replaced these. */
#ifdef SYS_open
	{ CALL(stat), ONE(1, struct stat) },
	{ CALL(lstat), ONE(1, struct stat) },
	{ CALL(ustat), BYTES(SUCCESS, USTAT, ARG(1)) },
	{ CALL(getdents), BUFFER(1, 2) },
	{ CALL(readlink), BUFFER(1, 2) },
	{ CALL(pipe), ONE(0, int[2]) },
	{ CALL(poll), REVENTS },
	{ CALL(select), FD_SET_AT(1) },
	{ CALL(select), FD_SET_AT(2) },
	{ CALL(select), FD_SET_AT(3) },
	{ CALL(select), TIMEOUT(UNLESS_FAILED, 4) },
	{ CALL(select), TIMEOUT(FAILURE, 4), MAYBE },
	{ CALL(epoll_wait), RESULTS(1, 2, struct epoll_event) },
	{ CALL(time), ONE(0, time_t) },
#endif
#ifdef __x86_64__
	{ CALL(get_thread_area), BYTES(SUCCESS, USER_DESC, ARG(0)) },
	{ CALL(set_thread_area), ONE(0, int), MAYBE },
	{ CALL(uselib), UNKNOWN("it maps a library where that asks to be") },
	{ CALL(uprobe), UNKNOWN("a uprobe's handler may rewrite the stack") },
	{ CALL(uretprobe), UNKNOWN("a uprobe's handler may rewrite the stack") },
#endif
};

const size_t syscall_row_count = ARRAY_SIZE(syscall_rows);

#define N(name) [SYS_##name] = true

/* clang-format off */
const bool syscall_writes_nothing[TIPTOE_SYSCALL_NUMBERS] = {
	N(acct), N(add_key), N(bind), N(brk), N(chdir), N(chroot), N(clock_settime), N(close),
	N(close_range), N(connect), N(delete_module), N(dup), N(dup3), N(epoll_create1),
	N(epoll_ctl), N(eventfd2), N(execve), N(execveat), N(exit), N(exit_group), N(faccessat),
	N(faccessat2), N(fadvise64), N(fallocate), N(fanotify_init), N(fanotify_mark), N(fchdir),
	N(fchmod), N(fchmodat), N(fchmodat2), N(fchown), N(fchownat), N(fchroot), N(fdatasync),
	N(file_setattr), N(finit_module), N(flock), N(fremovexattr), N(fsconfig), N(fsetxattr),
	N(fsmount), N(fsopen), N(fspick), N(fsync), N(ftruncate), N(futex_requeue), N(futex_waitv),
	N(getegid), N(geteuid), N(getgid), N(getpgid), N(getpid), N(getppid), N(getpriority),
	N(getsid), N(gettid), N(getuid), N(init_module), N(inotify_add_watch), N(inotify_init1),
	N(inotify_rm_watch), N(io_cancel), N(io_destroy), N(io_submit), N(io_uring_enter),
	N(ioprio_get), N(ioprio_set), N(kcmp), N(kexec_file_load), N(kexec_load), N(kill),
	N(landlock_add_rule), N(landlock_create_ruleset), N(landlock_restrict_self), N(linkat),
	N(listen), N(lremovexattr), N(lseek), N(lsetxattr), N(lsm_set_self_attr), N(madvise),
	N(map_shadow_stack), N(mbind), N(membarrier), N(memfd_create), N(memfd_secret),
	N(migrate_pages), N(mkdirat), N(mknodat), N(mlock), N(mlock2), N(mlockall), N(mmap),
	N(mount), N(mount_setattr), N(move_mount), N(mprotect), N(mq_notify), N(mq_open),
	N(mq_timedsend), N(mq_unlink), N(mremap), N(mseal), N(msgget), N(msgsnd), N(msync),
	N(munlock), N(munlockall), N(munmap), N(nfsservctl), N(open_by_handle_at), N(open_tree),
	N(open_tree_attr), N(openat), N(openat2), N(personality), N(pidfd_getfd), N(pidfd_open),
	N(pidfd_send_signal), N(pivot_root), N(pkey_alloc), N(pkey_free), N(pkey_mprotect),
	N(process_madvise), N(process_mrelease), N(process_vm_writev), N(pwrite64), N(pwritev),
	N(pwritev2), N(readahead), N(reboot), N(remap_file_pages), N(removexattr), N(removexattrat),
	N(renameat), N(renameat2), N(request_key), N(restart_syscall), N(rseq), N(rseq_slice_yield),
	N(rt_sigqueueinfo), N(rt_sigreturn), N(rt_sigsuspend), N(rt_tgsigqueueinfo),
	N(sched_get_priority_max), N(sched_get_priority_min), N(sched_getscheduler),
	N(sched_setaffinity), N(sched_setparam), N(sched_setscheduler), N(sched_yield), N(semget),
	N(semop), N(semtimedop), N(sendmsg), N(sendto), N(set_mempolicy),
	N(set_mempolicy_home_node), N(set_robust_list), N(set_tid_address), N(setdomainname),
	N(setfsgid), N(setfsuid), N(setgid), N(setgroups), N(sethostname), N(setns), N(setpgid),
	N(setpriority), N(setregid), N(setresgid), N(setresuid), N(setreuid), N(setrlimit),
	N(setsid), N(settimeofday), N(setuid), N(setxattr), N(setxattrat), N(shmat), N(shmdt),
	N(shmget), N(shutdown), N(signalfd4), N(socket), N(swapoff), N(swapon), N(symlinkat),
	N(sync), N(sync_file_range), N(syncfs), N(tee), N(tgkill), N(timer_delete),
	N(timer_getoverrun), N(timerfd_create), N(tkill), N(truncate), N(umask), N(umount2),
	N(unlinkat), N(unshare), N(userfaultfd), N(utimensat), N(vhangup), N(write), N(writev),
#ifdef SYS_open
	N(_sysctl), N(access), N(afs_syscall), N(alarm), N(chmod), N(chown), N(creat),
	N(create_module), N(dup2), N(epoll_create), N(epoll_ctl_old), N(epoll_wait_old), N(eventfd),
	N(fork), N(futimesat), N(get_kernel_syms), N(getpgrp), N(getpmsg), N(inotify_init),
	N(ioperm), N(iopl), N(lchown), N(link), N(mkdir), N(mknod), N(open), N(pause), N(putpmsg),
	N(query_module), N(rename), N(rmdir), N(security), N(signalfd), N(symlink), N(tuxcall),
	N(unlink), N(utime), N(utimes), N(vfork), N(vserver),
#endif
};
/* clang-format on */
