// SPDX-License-Identifier: MIT
/* Syscalls whose outputs depend on a command. Numbers stand where Debian 12's headers lack names. */
#include "record/syscalls/syscall_table.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/quota.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/user.h>
#ifdef __x86_64__
#include <asm/prctl.h>
#endif

#include "util/alloc.h"

#define FCNTL(command) WITH(fcntl, 1, command)
#define PRCTL(option) WITH(prctl, 0, option)
#define PTRACE(request) WITH(ptrace, 0, request)
#define KEYCTL(command) WITH(keyctl, 0, command)
#define BPF(command) WITH(bpf, 0, command)
#define BPF_ANY(low, high) WITH_ANY(bpf, 0, low, high)
#define BPF_FIELD(field) offsetof(union bpf_attr, field)
#define FUTEX_ANY(low, high) CALL(futex), WHERE(BITS_WITHIN(ARG(1), 0x7f, low, high))
#define FUTEX(operation) FUTEX_ANY(operation, operation)
#define FUTEX_UNLOCKS_ROBUST CALL(futex), WHERE(HAS(ARG(1), 512))
#define OPTIONS(level, low, high) \
	CALL(getsockopt), WHERE(IS(ARG(1), level), WITHIN(ARG(2), low, high))
#define OPTION(level, name) OPTIONS(level, name, name)
/* The top bit says that the ring is a registered one. */
#define REGISTER(low, high) \
	CALL(io_uring_register), WHERE(BITS_WITHIN(ARG(1), 0x7fffffff, low, high))
#define QUOTA(name, arg, low, high) \
	CALL(name), WHERE(BITS_WITHIN(ARG(arg), ~0xffU, (__u32)(low) << 8, (__u32)(high) << 8))
#define QUOTA_ROWS(name, arg)                                                                      \
	{ QUOTA(name, arg, Q_SYNC, Q_GETNEXTQUOTA), NOTHING },                                     \
		{ QUOTA(name, arg, Q_GETFMT, Q_GETFMT), ONE(3, __u32) },                           \
		{ QUOTA(name, arg, Q_GETINFO, Q_GETINFO), ONE(3, struct if_dqinfo) },              \
		{ QUOTA(name, arg, Q_GETQUOTA, Q_GETQUOTA), ONE(3, struct if_dqblk) },             \
		{ QUOTA(name, arg, Q_GETNEXTQUOTA, Q_GETNEXTQUOTA), ONE(3, struct if_nextdqblk) }, \
	{                                                                                          \
		QUOTA(name, arg, 0x5801, 0x5809), BYTES(SUCCESS, LARGEST_XFS_QUOTA, ARG(3)), MAYBE \
	}

#define LARGEST_XFS_QUOTA 160
#define MOST_SEMAPHORES 65535
#define LONGEST_FILE_SYSTEM_NAME 256
#define NETFILTER "netfilter writes its tables through pointers, or past the length"

const struct syscall_row command_rows[] = {
	{ WITH_ANY(fcntl, 1, F_DUPFD, 17), NOTHING },
	{ WITH_ANY(fcntl, 1, F_OFD_GETLK, F_OFD_SETLKW), NOTHING },
	{ WITH_ANY(fcntl, 1, F_SETLEASE, F_SETLEASE + 16), NOTHING },
	{ FCNTL(F_GETLK), ONE(2, struct flock) },
	{ FCNTL(F_OFD_GETLK), ONE(2, struct flock) },
	{ FCNTL(F_GETOWN_EX), ONE(2, struct f_owner_ex) },
	{ FCNTL(17 /* F_GETOWNER_UIDS */), ONE(2, uid_t[2]) },
	{ FCNTL(F_GET_RW_HINT), ONE(2, __u64) },
	{ FCNTL(F_GET_FILE_RW_HINT), ONE(2, __u64) },
	{ FCNTL(F_SETLEASE + 15 /* F_GETDELEG */), ONE(2, __u64) },

	/* The word of a PI futex changes while its waiters sleep. */
	{ FUTEX_ANY(FUTEX_WAIT, FUTEX_LOCK_PI2), NOTHING },
	{ FUTEX(FUTEX_WAKE_OP), ONE(4, int) },
	{ FUTEX(FUTEX_WAKE_OP), BYTES(FAILURE, sizeof(int), ARG(4)), MAYBE },
	{ FUTEX_ANY(FUTEX_LOCK_PI, FUTEX_TRYLOCK_PI), FROM_NOW_ON(sizeof(int), ARG(0)) },
	{ FUTEX(FUTEX_LOCK_PI2), FROM_NOW_ON(sizeof(int), ARG(0)) },
	{ FUTEX_ANY(FUTEX_WAIT_REQUEUE_PI, FUTEX_CMP_REQUEUE_PI),
	  FROM_NOW_ON(sizeof(int), ARG(4)) },
	{ FUTEX_UNLOCKS_ROBUST, FROM_NOW_ON(sizeof(int), ARG(0)) },
	{ FUTEX_UNLOCKS_ROBUST, BYTES(ALWAYS, sizeof(void *), ARG(4)), MAYBE },

	{ WITH_ANY(prctl, 0, 0, 81), NOTHING },
	{ PRCTL(PR_SET_VMA), NOTHING },
	{ PRCTL(PR_SET_PTRACER), NOTHING },
	{ PRCTL(PR_GET_PDEATHSIG), ONE(1, int) },
	{ PRCTL(PR_GET_NAME), ONE(1, char[16]) },
	{ PRCTL(PR_GET_TSC), ONE(1, int) },
	{ PRCTL(PR_GET_CHILD_SUBREAPER), ONE(1, int) },
	{ PRCTL(PR_GET_TID_ADDRESS), ONE(1, void *) },
	{ PRCTL(74 /* PR_GET_SHADOW_STACK_STATUS */), ONE(1, long) },
	{ PRCTL(80 /* PR_GET_CFI */), ONE(2, long), MAYBE },
	{ PRCTL(0x41555856 /* PR_GET_AUXV */), BUFFER(1, 2) },
	{ CALL(prctl), WHERE(IS(ARG(0), PR_SET_MM), IS(ARG(1), PR_SET_MM_MAP_SIZE)), ONE(2, int) },
	{ CALL(prctl), WHERE(IS(ARG(0), PR_SCHED_CORE), IS(ARG(1), PR_SCHED_CORE_GET)),
	  ONE(4, __u64) },

	/* Socket options keep to their length, but for a few. */
	{ OPTION(SOL_SOCKET, SO_GET_FILTER), UNKNOWN("its length counts instructions") },
	{ OPTION(IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE), UNKNOWN("it maps pages of data") },
	{ OPTIONS(IPPROTO_IP, 64, 79), UNKNOWN(NETFILTER) },
	{ OPTIONS(IPPROTO_IP, 81, ~0U), UNKNOWN(NETFILTER) },
	{ OPTIONS(IPPROTO_IPV6, 64, 65), UNKNOWN(NETFILTER) },
	{ WITH(getsockopt, 1, IPPROTO_SCTP), UNKNOWN("some of SCTP's write past the length") },
	{ WITH_ANY(getsockopt, 1, 284, ~0U),
	  UNKNOWN("MPTCP's write through pointers; later ones are new") },
	{ CALL(getsockopt), ONE(4, socklen_t) },
	{ CALL(getsockopt), BYTES(FAILURE, sizeof(socklen_t), ARG(4)), MAYBE },
	{ CALL(getsockopt), SOCKLEN(SUCCESS, 3) },
	{ CALL(setsockopt), NOTHING },
	{ CALL(setsockopt), WHERE(IS(ARG(1), IPPROTO_IP), WITHIN(ARG(2), 64, 199)),
	  UNKNOWN(NETFILTER) },
	{ CALL(setsockopt), WHERE(IS(ARG(1), IPPROTO_IPV6), WITHIN(ARG(2), 64, 65)),
	  UNKNOWN(NETFILTER) },
	{ CALL(setsockopt), WHERE(IS(ARG(1), SOL_XDP), IS(ARG(2), 4 /* XDP_UMEM_REG */)),
	  OUTPUT(TIPTOE_ON_ENTRY, ARRAY, 1, U64_AT(3, 0)), COUNT(U64_AT(3, 8)) },

	{ WITH_ANY(ptrace, 0, PTRACE_TRACEME, PTRACE_SINGLESTEP), NOTHING },
	{ WITH_ANY(ptrace, 0, 13 /* PTRACE_SETREGS */, PTRACE_DETACH), NOTHING },
	{ PTRACE(PTRACE_SYSCALL), NOTHING },
	{ WITH_ANY(ptrace, 0, PTRACE_SYSEMU, PTRACE_SYSEMU_SINGLESTEP), NOTHING },
	{ WITH_ANY(ptrace, 0, PTRACE_SETOPTIONS, 0x4212), NOTHING },
	{ WITH_ANY(ptrace, 0, PTRACE_PEEKTEXT, PTRACE_PEEKUSER), ONE(3, long) },
	{ PTRACE(PTRACE_GETEVENTMSG), ONE(3, long) },
	{ PTRACE(PTRACE_GETSIGINFO), ONE(3, siginfo_t) },
	{ PTRACE(PTRACE_GETREGSET), OUTPUT(SUCCESS, ARRAY, 1, U64_AT(3, 0)), COUNT(U64_AT(3, 8)) },
	{ WITH_ANY(ptrace, 0, PTRACE_GETREGSET, PTRACE_SETREGSET),
	  BYTES(SUCCESS, sizeof(size_t), AT(3, 8)) },
	{ PTRACE(PTRACE_PEEKSIGINFO), ALL_RESULTS(3, siginfo_t) },
	{ PTRACE(PTRACE_GETSIGMASK), ONE(3, __u64) },
	{ PTRACE(PTRACE_SECCOMP_GET_FILTER), ALL_RESULTS(3, struct sock_filter) },
	{ WITH_ANY(ptrace, 0, PTRACE_SECCOMP_GET_METADATA, PTRACE_GET_RSEQ_CONFIGURATION),
	  BUFFER(3, 2) },
	{ PTRACE(0x4211 /* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG */), ARRAY(3, 2, char) },

	{ WITH_ANY(seccomp, 0, SECCOMP_SET_MODE_STRICT, SECCOMP_GET_ACTION_AVAIL), NOTHING },
	{ WITH(seccomp, 0, SECCOMP_GET_NOTIF_SIZES), ONE(2, struct seccomp_notif_sizes) },

	{ WITH_ANY(syslog, 0, 0, 10), NOTHING },
	{ WITH_ANY(syslog, 0, 2, 4), BUFFER(1, 2) },

	{ WITH_ANY(keyctl, 0, KEYCTL_GET_KEYRING_ID, KEYCTL_WATCH_KEY), NOTHING },
	{ KEYCTL(KEYCTL_DESCRIBE), BUFFER(2, 3), IF_FITS },
	{ KEYCTL(KEYCTL_READ), BUFFER(2, 3), IF_FITS },
	{ KEYCTL(KEYCTL_GET_SECURITY), BUFFER(2, 3) },
	{ KEYCTL(KEYCTL_DH_COMPUTE), BUFFER(2, 3) },
	{ KEYCTL(KEYCTL_PKEY_QUERY), ONE(4, struct keyctl_pkey_query) },
	{ WITH_ANY(keyctl, 0, KEYCTL_PKEY_ENCRYPT, KEYCTL_PKEY_SIGN), ALL_RESULTS(4, char) },
	{ KEYCTL(KEYCTL_CAPABILITIES), ARRAY(1, 2, char) },

	{ WITH_ANY(msgctl, 1, IPC_RMID, IPC_SET), NOTHING },
	{ WITH(msgctl, 1, IPC_STAT), ONE(2, struct msqid_ds) },
	{ WITH(msgctl, 1, MSG_STAT), ONE(2, struct msqid_ds) },
	{ WITH(msgctl, 1, MSG_STAT_ANY), ONE(2, struct msqid_ds) },
	{ WITH(msgctl, 1, IPC_INFO), ONE(2, struct msginfo) },
	{ WITH(msgctl, 1, MSG_INFO), ONE(2, struct msginfo) },
	{ WITH_ANY(shmctl, 1, IPC_RMID, SHM_STAT_ANY), NOTHING },
	{ WITH(shmctl, 1, IPC_STAT), ONE(2, struct shmid_ds) },
	{ WITH(shmctl, 1, SHM_STAT), ONE(2, struct shmid_ds) },
	{ WITH(shmctl, 1, SHM_STAT_ANY), ONE(2, struct shmid_ds) },
	{ WITH(shmctl, 1, IPC_INFO), ONE(2, struct shminfo) },
	{ WITH(shmctl, 1, SHM_INFO), ONE(2, struct shm_info) },
	{ WITH_ANY(semctl, 2, IPC_RMID, SEM_STAT_ANY), NOTHING },
	{ WITH(semctl, 2, IPC_STAT), ONE(3, struct semid_ds) },
	{ WITH(semctl, 2, SEM_STAT), ONE(3, struct semid_ds) },
	{ WITH(semctl, 2, SEM_STAT_ANY), ONE(3, struct semid_ds) },
	{ WITH(semctl, 2, IPC_INFO), ONE(3, struct seminfo) },
	{ WITH(semctl, 2, SEM_INFO), ONE(3, struct seminfo) },
	{ WITH(semctl, 2, GETALL), ONE(3, short[MOST_SEMAPHORES]), MAYBE },

	QUOTA_ROWS(quotactl, 0),
	QUOTA_ROWS(quotactl_fd, 1),

	{ BPF(BPF_MAP_CREATE), NOTHING },
	{ BPF_ANY(BPF_MAP_UPDATE_ELEM, BPF_MAP_DELETE_ELEM), NOTHING },
	{ BPF_ANY(BPF_OBJ_PIN, BPF_PROG_DETACH), NOTHING },
	{ BPF_ANY(BPF_PROG_GET_FD_BY_ID, BPF_MAP_GET_FD_BY_ID), NOTHING },
	{ BPF(BPF_RAW_TRACEPOINT_OPEN), NOTHING },
	{ BPF(BPF_BTF_GET_FD_BY_ID), NOTHING },
	{ BPF(BPF_MAP_FREEZE), NOTHING },
	{ BPF_ANY(BPF_LINK_CREATE, BPF_LINK_GET_FD_BY_ID), NOTHING },
	{ BPF_ANY(BPF_ENABLE_STATS, BPF_PROG_BIND_MAP + 1), NOTHING },
	{ BPF_ANY(BPF_PROG_GET_NEXT_ID, BPF_MAP_GET_NEXT_ID),
	  BYTES(SUCCESS, sizeof(__u32), AT(1, BPF_FIELD(next_id))) },
	{ BPF(BPF_BTF_GET_NEXT_ID), BYTES(SUCCESS, sizeof(__u32), AT(1, BPF_FIELD(next_id))) },
	{ BPF(BPF_LINK_GET_NEXT_ID), BYTES(SUCCESS, sizeof(__u32), AT(1, BPF_FIELD(next_id))) },
	{ BPF(BPF_PROG_LOAD), OUTPUT(ALWAYS, ARRAY, 1, U64_AT(1, BPF_FIELD(log_buf))),
	  COUNT(U32_AT(1, BPF_FIELD(log_size))), MAYBE },
	{ BPF(BPF_BTF_LOAD), OUTPUT(ALWAYS, ARRAY, 1, U64_AT(1, BPF_FIELD(btf_log_buf))),
	  COUNT(U32_AT(1, BPF_FIELD(btf_log_size))), MAYBE },
	{ BPF(BPF_PROG_LOAD), OUTPUT(ALWAYS, ARRAY, 1, ARG(1)), COUNT(ARG(2)), MAYBE },
	{ BPF(BPF_BTF_LOAD), OUTPUT(ALWAYS, ARRAY, 1, ARG(1)), COUNT(ARG(2)), MAYBE },
	{ BPF(BPF_MAP_LOOKUP_ELEM), UNKNOWN("only the map knows the size of its values") },
	{ BPF(BPF_MAP_GET_NEXT_KEY), UNKNOWN("only the map knows the size of its keys") },
	{ BPF(BPF_OBJ_GET_INFO_BY_FD),
	  UNKNOWN("the kind of object decides which pointers it follows") },

	{ REGISTER(IORING_REGISTER_BUFFERS, IORING_REGISTER_FILE_ALLOC_RANGE), NOTHING },
	{ REGISTER(27, 31), NOTHING },
	{ REGISTER(IORING_REGISTER_PROBE, IORING_REGISTER_PROBE),
	  BYTES(SUCCESS, sizeof(struct io_uring_probe), ARG(2)) },
	{ REGISTER(IORING_REGISTER_PROBE, IORING_REGISTER_PROBE),
	  OUTPUT(SUCCESS, ARRAY, sizeof(struct io_uring_probe_op),
		 AT(2, sizeof(struct io_uring_probe))),
	  COUNT(ARG(3)), MAYBE },
	{ REGISTER(IORING_REGISTER_IOWQ_MAX_WORKERS, IORING_REGISTER_IOWQ_MAX_WORKERS),
	  ONE(2, __u32[2]) },
	{ REGISTER(IORING_REGISTER_RING_FDS, IORING_REGISTER_RING_FDS),
	  RESULTS(2, 3, struct io_uring_rsrc_update) },
	{ REGISTER(26, 26) /* the status of a ring of buffers */, ONE(2, __u32[10]) },
	{ REGISTER(27, 28) /* NAPI */, BYTES(ALWAYS, 16, ARG(2)), MAYBE },

#ifdef __x86_64__
	{ PTRACE(PTRACE_GETREGS), ONE(3, struct user_regs_struct) },
	{ PTRACE(PTRACE_GETFPREGS), ONE(3, struct user_fpregs_struct) },
	{ PTRACE(PTRACE_SINGLEBLOCK), NOTHING },
	{ WITH_ANY(arch_prctl, 0, ARCH_SET_GS, ARCH_SET_FS), NOTHING },
	{ WITH_ANY(arch_prctl, 0, ARCH_GET_FS, ARCH_GET_GS), ONE(1, void *) },
	{ WITH_ANY(arch_prctl, 0, ARCH_GET_CPUID, ARCH_REQ_XCOMP_GUEST_PERM), NOTHING },
	{ WITH_ANY(arch_prctl, 0, ARCH_GET_XCOMP_SUPP, ARCH_GET_XCOMP_PERM), ONE(1, __u64) },
	{ WITH(arch_prctl, 0, ARCH_GET_XCOMP_GUEST_PERM), ONE(1, __u64) },
	/* An early interface to CET, which glibc still tries; tagged addresses; shadow stacks. */
	{ WITH_ANY(arch_prctl, 0, 0x3001, 0x5005), NOTHING },
	{ WITH(arch_prctl, 0, 0x3001), ONE(1, __u64[3]) },
	{ WITH(arch_prctl, 0, 0x4001), ONE(1, __u64) },
	{ WITH(arch_prctl, 0, 0x4003), ONE(1, __u64) },
	{ WITH(arch_prctl, 0, 0x5005), ONE(1, __u64) },
	{ CALL(modify_ldt), BUFFER(1, 2), WHERE(BITS_ARE(ARG(0), ~2U, 0)) },
	{ CALL(modify_ldt), NOTHING },
	{ WITH(sysfs, 0, 2), BYTES(SUCCESS, LONGEST_FILE_SYSTEM_NAME, ARG(2)), MAYBE },
	{ CALL(sysfs), NOTHING },
#endif
};

const size_t command_row_count = ARRAY_SIZE(command_rows);
