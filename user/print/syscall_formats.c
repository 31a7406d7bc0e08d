// SPDX-License-Identifier: MIT
/* The constants are this machine's, as arm64 and x86-64 differ only in a few of open()'s. */
#include "print/syscall_formats.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/text.h"

/* clang-format off */
#define C(name) { #name, name, 0 }
#define IN(mask, name) { #name, name, mask }
#define NONE(name) { #name, 0, ~0U }
#define CONSTANTS(table, ...) const struct syscall_constant table[] = { __VA_ARGS__, {} }
#define OPEN_FLAGS(table, direct, large, directory, no_follow) static CONSTANTS(table,			\
	IN(O_ACCMODE, O_RDONLY), IN(O_ACCMODE, O_WRONLY), IN(O_ACCMODE, O_RDWR), C(O_CREAT),		\
	C(O_EXCL), C(O_NOCTTY), C(O_TRUNC), C(O_APPEND), C(O_NONBLOCK), C(O_SYNC), C(O_DSYNC),		\
	{ "O_DIRECT", direct, 0 }, { "O_LARGEFILE", large, 0 }, { "O_NOFOLLOW", no_follow, 0 },		\
	C(O_NOATIME), C(O_CLOEXEC), C(O_PATH), { "O_TMPFILE", 020000000 | (directory), 0 },		\
	{ "O_DIRECTORY", directory, 0 }, C(FASYNC))

OPEN_FLAGS(arm64_open_flags, 0200000, 0400000, 040000, 0100000);
OPEN_FLAGS(x86_open_flags, 040000, 0100000, 0200000, 0400000);
CONSTANTS(syscall_families, C(AF_UNSPEC), C(AF_UNIX), C(AF_INET), C(AF_INET6), C(AF_NETLINK),
	C(AF_PACKET), C(AF_BLUETOOTH), C(AF_ALG), C(AF_VSOCK));
CONSTANTS(syscall_file_types, IN(S_IFMT, S_IFREG), IN(S_IFMT, S_IFDIR), IN(S_IFMT, S_IFCHR),
	IN(S_IFMT, S_IFBLK), IN(S_IFMT, S_IFIFO), IN(S_IFMT, S_IFLNK), IN(S_IFMT, S_IFSOCK),
	C(S_ISUID), C(S_ISGID), C(S_ISVTX));
CONSTANTS(syscall_clone_flags, C(CLONE_VM), C(CLONE_FS), C(CLONE_FILES), C(CLONE_SIGHAND),
	C(CLONE_PIDFD), C(CLONE_PTRACE), C(CLONE_VFORK), C(CLONE_PARENT), C(CLONE_THREAD),
	C(CLONE_NEWNS), C(CLONE_SYSVSEM), C(CLONE_SETTLS), C(CLONE_PARENT_SETTID),
	C(CLONE_CHILD_CLEARTID), C(CLONE_UNTRACED), C(CLONE_CHILD_SETTID), C(CLONE_NEWCGROUP),
	C(CLONE_NEWUTS), C(CLONE_NEWIPC), C(CLONE_NEWUSER), C(CLONE_NEWPID), C(CLONE_NEWNET),
	C(CLONE_IO));
CONSTANTS(syscall_action_flags, { "SA_RESTORER", 0x4000000, 0 }, C(SA_ONSTACK), C(SA_RESTART),
	C(SA_NODEFER), C(SA_RESETHAND), C(SA_SIGINFO), C(SA_NOCLDSTOP), C(SA_NOCLDWAIT));
CONSTANTS(syscall_poll_events, C(POLLIN), C(POLLPRI), C(POLLOUT), C(POLLERR), C(POLLHUP),
	C(POLLNVAL), C(POLLRDNORM), C(POLLWRNORM), C(POLLRDHUP));
CONSTANTS(syscall_message_flags, C(MSG_OOB), C(MSG_PEEK), C(MSG_DONTROUTE), C(MSG_CTRUNC),
	C(MSG_TRUNC), C(MSG_DONTWAIT), C(MSG_EOR), C(MSG_WAITALL), C(MSG_ERRQUEUE), C(MSG_NOSIGNAL),
	C(MSG_MORE), C(MSG_WAITFORONE), C(MSG_FASTOPEN), C(MSG_CMSG_CLOEXEC));
static CONSTANTS(protections, NONE(PROT_NONE), C(PROT_READ), C(PROT_WRITE), C(PROT_EXEC),
	C(PROT_GROWSDOWN), { "PROT_BTI", 0x10, 0 }, { "PROT_MTE", 0x20, 0 });
static CONSTANTS(map_flags, IN(MAP_TYPE, MAP_SHARED), IN(MAP_TYPE, MAP_PRIVATE),
	IN(MAP_TYPE, MAP_SHARED_VALIDATE), C(MAP_FIXED), C(MAP_ANONYMOUS), { "MAP_32BIT", 0x40, 0 },
	C(MAP_NORESERVE), C(MAP_POPULATE), C(MAP_NONBLOCK), C(MAP_GROWSDOWN), C(MAP_DENYWRITE),
	C(MAP_EXECUTABLE), C(MAP_LOCKED), C(MAP_STACK), C(MAP_HUGETLB), C(MAP_FIXED_NOREPLACE));
static CONSTANTS(remap_flags, C(MREMAP_MAYMOVE), C(MREMAP_FIXED), C(MREMAP_DONTUNMAP));
static CONSTANTS(advice, C(MADV_NORMAL), C(MADV_RANDOM), C(MADV_SEQUENTIAL), C(MADV_WILLNEED),
	C(MADV_DONTNEED), C(MADV_FREE), C(MADV_REMOVE), C(MADV_DONTFORK), C(MADV_DOFORK),
	C(MADV_MERGEABLE), C(MADV_HUGEPAGE), C(MADV_NOHUGEPAGE), C(MADV_DONTDUMP), C(MADV_DODUMP),
	C(MADV_WIPEONFORK));
static CONSTANTS(file_advice, C(POSIX_FADV_NORMAL), C(POSIX_FADV_RANDOM), C(POSIX_FADV_SEQUENTIAL),
	C(POSIX_FADV_WILLNEED), C(POSIX_FADV_DONTNEED), C(POSIX_FADV_NOREUSE));
static CONSTANTS(at_flags, C(AT_STATX_FORCE_SYNC), C(AT_STATX_DONT_SYNC), C(AT_SYMLINK_NOFOLLOW),
	C(AT_REMOVEDIR), C(AT_SYMLINK_FOLLOW), C(AT_NO_AUTOMOUNT), C(AT_EMPTY_PATH));
static CONSTANTS(access_flags, C(AT_SYMLINK_NOFOLLOW), C(AT_EACCESS), C(AT_EMPTY_PATH));
static CONSTANTS(access_modes, NONE(F_OK), C(R_OK), C(W_OK), C(X_OK));
static CONSTANTS(whences, C(SEEK_SET), C(SEEK_CUR), C(SEEK_END), C(SEEK_DATA), C(SEEK_HOLE));
static CONSTANTS(descriptor_flags, C(O_NONBLOCK), C(O_CLOEXEC));
static CONSTANTS(close_flags, C(FD_CLOEXEC));
static CONSTANTS(file_commands, C(F_DUPFD), C(F_GETFD), C(F_SETFD), C(F_GETFL), C(F_SETFL),
	C(F_GETLK), C(F_SETLK), C(F_SETLKW), C(F_SETOWN), C(F_GETOWN), C(F_OFD_GETLK), C(F_OFD_SETLK),
	C(F_OFD_SETLKW), C(F_DUPFD_CLOEXEC), C(F_SETPIPE_SZ), C(F_GETPIPE_SZ), C(F_ADD_SEALS),
	C(F_GET_SEALS));
static CONSTANTS(locks, C(LOCK_SH), C(LOCK_EX), C(LOCK_NB), C(LOCK_UN));
static CONSTANTS(requests, C(TCGETS), C(TCSETS), C(TCSETSW), C(TCSETSF), C(TIOCSCTTY), C(TIOCGPGRP),
	C(TIOCSPGRP), C(TIOCSTI), C(TIOCGWINSZ), C(TIOCSWINSZ), C(FIONREAD), C(FIONBIO), C(TIOCNOTTY),
	C(FIONCLEX), C(FIOCLEX), C(TIOCGPTN), C(TIOCSPTLCK), C(SIOCGIFCONF), C(SIOCGIFFLAGS),
	C(SIOCGIFADDR), C(SIOCGIFHWADDR), C(SIOCGIFINDEX), { "BINDER_WRITE_READ", 0xc0306201, 0 });
static CONSTANTS(socket_types, IN(0xf, SOCK_STREAM), IN(0xf, SOCK_DGRAM), IN(0xf, SOCK_RAW),
	IN(0xf, SOCK_SEQPACKET), C(SOCK_CLOEXEC), C(SOCK_NONBLOCK));
static CONSTANTS(protocols, C(IPPROTO_IP), C(IPPROTO_ICMP), C(IPPROTO_TCP), C(IPPROTO_UDP),
	C(IPPROTO_ICMPV6), C(IPPROTO_SCTP), C(IPPROTO_RAW));
static CONSTANTS(netlink_protocols, C(NETLINK_ROUTE), C(NETLINK_SOCK_DIAG), C(NETLINK_AUDIT),
	C(NETLINK_NETFILTER), C(NETLINK_KOBJECT_UEVENT), C(NETLINK_GENERIC));
static CONSTANTS(levels, C(SOL_IP), C(SOL_SOCKET), C(SOL_TCP), C(SOL_IPV6), C(SOL_NETLINK));
static CONSTANTS(socket_options, C(SO_REUSEADDR), C(SO_TYPE), C(SO_ERROR), C(SO_BROADCAST),
	C(SO_SNDBUF), C(SO_RCVBUF), C(SO_KEEPALIVE), C(SO_LINGER), C(SO_REUSEPORT), C(SO_PASSCRED),
	C(SO_PEERCRED), C(SO_RCVTIMEO), C(SO_SNDTIMEO), C(SO_BINDTODEVICE), C(SO_ATTACH_FILTER));
static CONSTANTS(tcp_options, C(TCP_NODELAY), C(TCP_MAXSEG), C(TCP_CORK), C(TCP_KEEPIDLE),
	C(TCP_KEEPINTVL), C(TCP_KEEPCNT), C(TCP_INFO), C(TCP_QUICKACK));
static CONSTANTS(shutdowns, C(SHUT_RD), C(SHUT_WR), C(SHUT_RDWR));
static CONSTANTS(epoll_operations, C(EPOLL_CTL_ADD), C(EPOLL_CTL_DEL), C(EPOLL_CTL_MOD));
static CONSTANTS(epoll_flags, C(EPOLL_CLOEXEC));
static CONSTANTS(event_flags, C(EFD_SEMAPHORE), C(EFD_CLOEXEC), C(EFD_NONBLOCK));
static CONSTANTS(memfd_flags, C(MFD_CLOEXEC), C(MFD_ALLOW_SEALING), C(MFD_HUGETLB));
static CONSTANTS(random_flags, C(GRND_NONBLOCK), C(GRND_RANDOM), C(GRND_INSECURE));
static CONSTANTS(masks, C(SIG_BLOCK), C(SIG_UNBLOCK), C(SIG_SETMASK));
static CONSTANTS(wait_options, C(WNOHANG), C(WSTOPPED), C(WEXITED), C(WCONTINUED), C(WNOWAIT),
	C(__WALL), C(__WCLONE));
static CONSTANTS(clocks, C(CLOCK_REALTIME), C(CLOCK_MONOTONIC), C(CLOCK_PROCESS_CPUTIME_ID),
	C(CLOCK_THREAD_CPUTIME_ID), C(CLOCK_MONOTONIC_RAW), C(CLOCK_REALTIME_COARSE),
	C(CLOCK_MONOTONIC_COARSE), C(CLOCK_BOOTTIME));
static CONSTANTS(timer_flags, C(TIMER_ABSTIME));
static CONSTANTS(resources, C(RLIMIT_CPU), C(RLIMIT_FSIZE), C(RLIMIT_DATA), C(RLIMIT_STACK),
	C(RLIMIT_CORE), C(RLIMIT_RSS), C(RLIMIT_NPROC), C(RLIMIT_NOFILE), C(RLIMIT_MEMLOCK),
	C(RLIMIT_AS));
static CONSTANTS(futex_operations, C(FUTEX_WAIT), C(FUTEX_WAKE), C(FUTEX_WAIT_PRIVATE),
	C(FUTEX_WAKE_PRIVATE), C(FUTEX_CMP_REQUEUE_PRIVATE), C(FUTEX_WAKE_OP_PRIVATE),
	C(FUTEX_LOCK_PI_PRIVATE), C(FUTEX_UNLOCK_PI_PRIVATE), C(FUTEX_WAIT_BITSET),
	C(FUTEX_WAIT_BITSET_PRIVATE), C(FUTEX_WAKE_BITSET_PRIVATE),
	C(FUTEX_WAIT_BITSET|FUTEX_CLOCK_REALTIME), C(FUTEX_WAIT_BITSET_PRIVATE|FUTEX_CLOCK_REALTIME));
static CONSTANTS(process_options, C(PR_SET_PDEATHSIG), C(PR_GET_DUMPABLE), C(PR_SET_DUMPABLE),
	C(PR_SET_KEEPCAPS), C(PR_SET_NAME), C(PR_GET_NAME), C(PR_GET_SECCOMP), C(PR_SET_SECCOMP),
	C(PR_CAPBSET_READ), C(PR_CAPBSET_DROP), C(PR_SET_MM), C(PR_SET_PTRACER),
	C(PR_SET_CHILD_SUBREAPER), C(PR_SET_NO_NEW_PRIVS), C(PR_GET_NO_NEW_PRIVS),
	C(PR_SET_TAGGED_ADDR_CTRL), C(PR_SET_VMA));
static CONSTANTS(x86_options, { "ARCH_SET_GS", 0x1001, 0 }, { "ARCH_SET_FS", 0x1002, 0 },
	{ "ARCH_GET_FS", 0x1003, 0 }, { "ARCH_GET_GS", 0x1004, 0 });
static CONSTANTS(ptrace_requests, C(PTRACE_TRACEME), C(PTRACE_PEEKTEXT), C(PTRACE_PEEKDATA),
	C(PTRACE_POKETEXT), C(PTRACE_POKEDATA), C(PTRACE_CONT), C(PTRACE_KILL), C(PTRACE_SINGLESTEP),
	C(PTRACE_ATTACH), C(PTRACE_DETACH), C(PTRACE_SYSCALL), C(PTRACE_SETOPTIONS),
	C(PTRACE_GETREGSET), C(PTRACE_SETREGSET), C(PTRACE_SEIZE), C(PTRACE_INTERRUPT));
static CONSTANTS(seccomp_operations, C(SECCOMP_SET_MODE_STRICT), C(SECCOMP_SET_MODE_FILTER),
	C(SECCOMP_GET_ACTION_AVAIL));

#define FLAGS(table) { AS_FLAGS, false, table }
#define CHOICE(table) { AS_CHOICE, false, table }
#define TAKES(kind) { AS_##kind, false, NULL }
#define GIVES(kind) { AS_##kind, true, NULL }
#define WHEN(arg, value) true, arg, value
#define ANY false, 0, 0

/* All rows that fit count. Indexes are those of arguments. */
static const struct {
	const char *names;
	bool has_condition;
	uint8_t arg;
	uint32_t value;
	struct argument_format formats[QBDT_SVC_ARGS];
} rows[] = {
	{ "read pread64", ANY, { [1] = GIVES(DATA) } },
	{ "write pwrite64 mq_timedsend", ANY, { [1] = TAKES(DATA) } },
	{ "readv preadv preadv2 process_vm_readv", ANY, { [1] = GIVES(VECTOR) } },
	{ "writev pwritev pwritev2 process_vm_writev", ANY, { [1] = TAKES(VECTOR) } },
	{ "open mq_open", ANY, { [1] = TAKES(OPEN_FLAGS) } },
	{ "openat", ANY, { [2] = TAKES(OPEN_FLAGS) } },
	{ "openat2", ANY, { [2] = TAKES(OPEN_HOW) } },
	{ "stat lstat fstat", ANY, { [1] = GIVES(STAT) } },
	{ "newfstatat", ANY, { [2] = GIVES(STAT), FLAGS(at_flags) } },
	{ "statx unlinkat", ANY, { [2] = FLAGS(at_flags) } },
	{ "utimensat", ANY, { [3] = FLAGS(at_flags) } },
	{ "linkat fchownat", ANY, { [4] = FLAGS(at_flags) } },
	{ "access", ANY, { [1] = FLAGS(access_modes) } },
	{ "faccessat faccessat2", ANY, { [2] = FLAGS(access_modes), FLAGS(access_flags) } },
	{ "readlink", ANY, { [1] = GIVES(DATA) } },
	{ "readlinkat getxattr lgetxattr fgetxattr", ANY, { [2] = GIVES(DATA) } },
	{ "setxattr lsetxattr fsetxattr add_key", ANY, { [2] = TAKES(DATA) } },
	{ "getcwd", ANY, { GIVES(DATA) } },
	{ "sethostname setdomainname", ANY, { TAKES(DATA) } },
	{ "getrandom", ANY, { GIVES(DATA), [2] = FLAGS(random_flags) } },
	{ "lseek", ANY, { [2] = CHOICE(whences) } },
	{ "fadvise64", ANY, { [3] = CHOICE(file_advice) } },
	{ "flock", ANY, { [1] = FLAGS(locks) } },
	{ "fcntl", ANY, { [1] = CHOICE(file_commands) } },
	{ "fcntl", WHEN(1, F_GETFD), { [1] = { AS_COMMAND, false, file_commands } } },
	{ "fcntl", WHEN(1, F_GETFL), { [1] = { AS_COMMAND, false, file_commands } } },
	{ "fcntl", WHEN(1, F_SETFD), { [2] = FLAGS(close_flags) } },
	{ "fcntl", WHEN(1, F_SETFL), { [2] = TAKES(OPEN_FLAGS) } },
	{ "ioctl", ANY, { [1] = CHOICE(requests) } },
	{ "pipe pipe2", ANY, { GIVES(PAIR), FLAGS(descriptor_flags) } },
	{ "dup3", ANY, { [2] = FLAGS(descriptor_flags) } },
	{ "eventfd2", ANY, { [1] = FLAGS(event_flags) } },
	{ "memfd_create", ANY, { [1] = FLAGS(memfd_flags) } },
	{ "epoll_create1", ANY, { FLAGS(epoll_flags) } },
	{ "epoll_ctl", ANY, { [1] = CHOICE(epoll_operations) } },
	{ "poll ppoll", ANY, { TAKES(POLLS) } },
	{ "mmap", ANY, { [2] = FLAGS(protections), FLAGS(map_flags) } },
	{ "mprotect pkey_mprotect", ANY, { [2] = FLAGS(protections) } },
	{ "mremap", ANY, { [3] = FLAGS(remap_flags) } },
	{ "madvise", ANY, { [2] = CHOICE(advice) } },
	{ "socket socketpair", ANY, { CHOICE(syscall_families), FLAGS(socket_types), [3] = GIVES(PAIR) } },
	{ "socket", WHEN(0, AF_INET), { [2] = CHOICE(protocols) } },
	{ "socket", WHEN(0, AF_INET6), { [2] = CHOICE(protocols) } },
	{ "socket", WHEN(0, AF_NETLINK), { [2] = CHOICE(netlink_protocols) } },
	{ "connect bind", ANY, { [1] = TAKES(ADDRESS) } },
	{ "accept accept4 getsockname getpeername", ANY,
	  { [1] = GIVES(ADDRESS), GIVES(INT), FLAGS(socket_types) } },
	{ "sendto", ANY, { [1] = TAKES(DATA), [3] = FLAGS(syscall_message_flags), TAKES(ADDRESS) } },
	{ "recvfrom", ANY,
	  { [1] = GIVES(DATA), [3] = FLAGS(syscall_message_flags), GIVES(ADDRESS), GIVES(INT) } },
	{ "sendmsg", ANY, { [1] = TAKES(MESSAGE), FLAGS(syscall_message_flags) } },
	{ "recvmsg", ANY, { [1] = GIVES(MESSAGE), FLAGS(syscall_message_flags) } },
	{ "sendmmsg", ANY, { [1] = TAKES(MESSAGES), [3] = FLAGS(syscall_message_flags) } },
	{ "recvmmsg", ANY, { [1] = GIVES(MESSAGES), [3] = FLAGS(syscall_message_flags) } },
	{ "setsockopt", ANY, { [1] = CHOICE(levels), [3] = TAKES(DATA) } },
	{ "setsockopt", WHEN(4, sizeof(int)), { [3] = TAKES(INT) } },
	{ "getsockopt", ANY, { [1] = CHOICE(levels), [4] = GIVES(INT) } },
	{ "setsockopt getsockopt", WHEN(1, SOL_SOCKET), { [2] = CHOICE(socket_options) } },
	{ "setsockopt getsockopt", WHEN(1, SOL_TCP), { [2] = CHOICE(tcp_options) } },
	{ "shutdown", ANY, { [1] = CHOICE(shutdowns) } },
	{ "execve", ANY, { [1] = TAKES(STRINGS), TAKES(STRINGS) } },
	{ "execveat", ANY, { [2] = TAKES(STRINGS), TAKES(STRINGS), FLAGS(at_flags) } },
	{ "clone unshare", ANY, { TAKES(CLONE_FLAGS) } },
	{ "clone3", ANY, { TAKES(CLONE_ARGS) } },
	{ "wait4", ANY, { [1] = GIVES(STATUS), FLAGS(wait_options) } },
	{ "waitid", ANY, { [3] = FLAGS(wait_options) } },
	{ "rt_sigaction", ANY, { [1] = TAKES(ACTION), GIVES(ACTION) } },
	{ "rt_sigprocmask", ANY, { CHOICE(masks), TAKES(SIGNALS), GIVES(SIGNALS) } },
	{ "rt_sigsuspend rt_sigtimedwait", ANY, { TAKES(SIGNALS) } },
	{ "nanosleep", ANY, { TAKES(TIME), GIVES(TIME) } },
	{ "clock_nanosleep", ANY, { CHOICE(clocks), FLAGS(timer_flags), TAKES(TIME), GIVES(TIME) } },
	{ "clock_gettime clock_getres", ANY, { CHOICE(clocks), GIVES(TIME) } },
	{ "prlimit64", ANY, { [1] = CHOICE(resources), TAKES(LIMIT), GIVES(LIMIT) } },
	{ "sched_getaffinity", ANY, { [2] = GIVES(CPUS) } },
	{ "getrlimit", ANY, { CHOICE(resources), GIVES(LIMIT) } },
	{ "setrlimit", ANY, { CHOICE(resources), TAKES(LIMIT) } },
	{ "futex", ANY, { [1] = CHOICE(futex_operations) } },
	{ "prctl", ANY, { CHOICE(process_options) } },
	{ "arch_prctl", ANY, { CHOICE(x86_options) } },
	{ "ptrace", ANY, { CHOICE(ptrace_requests) } },
	{ "seccomp", ANY, { CHOICE(seccomp_operations) } },
};
/* clang-format on */

void syscall_formats(const char *name, const uint64_t *args, struct argument_format *formats)
{
	memset(formats, 0, QBDT_SVC_ARGS * sizeof(*formats));
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		if (!strstr(rows[i].names, name) || !text_is_one_of(name, rows[i].names) ||
		    (rows[i].has_condition && (uint32_t)args[rows[i].arg] != rows[i].value))
			continue;
		for (size_t arg = 0; arg < QBDT_SVC_ARGS; arg++)
			if (rows[i].formats[arg].kind)
				formats[arg] = rows[i].formats[arg];
	}
}

const struct syscall_constant *syscall_open_flags(const struct arch *arch)
{
	return arch->elf_machine == EM_AARCH64 ? arm64_open_flags : x86_open_flags;
}
