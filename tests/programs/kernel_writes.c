// SPDX-License-Identifier: MIT
// build: -static
/* Memory that the kernel writes. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define SLOT 512
#define LONG_READ 200000

/* Each call gets fresh slots of this. Its address and its final contents are the output. */
static _Alignas(4096) unsigned char arena[64 * SLOT + LONG_READ];
static size_t used;

static void *slot(void)
{
	used += SLOT;
	return arena + used - SLOT;
}

static void *holding(const void *value, size_t size)
{
	return memcpy(slot(), value, size);
}

#define SLOT_WITH(type, ...) holding(&(type){ __VA_ARGS__ }, sizeof(type))

static void files(void)
{
	int program = open("/proc/self/exe", O_RDONLY), *fds = slot();
	struct iovec parts[] = { { slot(), 3 }, { slot(), 0 }, { slot(), 100 } };

	CHECK(!pipe(fds) && write(fds[1], "hello, world", 12) == 12);
	CHECK(!ioctl(fds[0], FIONREAD, slot()));
	CHECK(poll(SLOT_WITH(struct pollfd, fds[0], POLLIN, -1), 1, -1) == 1);
	CHECK(read(fds[0], slot(), 5) == 5 && readv(fds[0], parts, 3) == 7);
	CHECK(read(-1, slot(), 5) < 0);
	CHECK(!fstat(program, slot()) && !statx(program, "", AT_EMPTY_PATH, STATX_ALL, slot()));
	CHECK(!statfs("/", slot()) && getcwd(slot(), SLOT));
	CHECK(readlink("/proc/self/exe", slot(), SLOT) > 0);
	CHECK(pread(program, arena + sizeof(arena) - LONG_READ, LONG_READ, 0) == LONG_READ);
}

static void sockets(void)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct iovec parts[] = { { slot(), 2 }, { slot(), 50 } };
	struct msghdr *message = SLOT_WITH(struct msghdr, slot(), 4, parts, 2, slot(), 64, -1);
	int *fds = slot(), poller = epoll_create1(0), yes = 1;

	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
	CHECK(!bind(fds[1], (struct sockaddr *)&name, sizeof(name.sun_family)));
	CHECK(!setsockopt(fds[0], SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes)));
	CHECK(write(fds[1], "first", 5) == 5 && write(fds[1], "second", 6) == 6);
	CHECK(!epoll_ctl(poller, EPOLL_CTL_ADD, fds[0],
			 &(struct epoll_event){ EPOLLIN, { .u64 = 9 } }));
	CHECK(epoll_wait(poller, slot(), 4, -1) == 1);
	CHECK(recvmsg(fds[0], message, 0) == 5 && message->msg_namelen > 4);
	CHECK(recvfrom(fds[0], slot(), 3, MSG_TRUNC, slot(), SLOT_WITH(socklen_t, 100)) == 6);
	CHECK(!getsockopt(fds[0], SOL_SOCKET, SO_TYPE, slot(), SLOT_WITH(socklen_t, 100)));
}

static void process(void)
{
	CHECK(getrandom(slot(), 37, 0) == 37 && !uname(slot()) && !sysinfo(slot()));
	CHECK(!syscall(SYS_clock_gettime, CLOCK_REALTIME, slot()) && times(slot()) != -1);
	CHECK(!getrusage(RUSAGE_SELF, slot()) && !getrlimit(RLIMIT_STACK, slot()));
	CHECK(!syscall(SYS_rt_sigaction, SIGINT, NULL, slot(), 8) && !sigaltstack(NULL, slot()));
	CHECK(!syscall(SYS_rt_sigprocmask, 0, NULL, slot(), 8) && !prctl(PR_GET_NAME, slot()));
	CHECK(syscall(SYS_sched_getaffinity, 0, SLOT, slot()) > 0 &&
	      !getresuid(slot(), slot(), slot()));
	if (!fork())
		_exit(5);
	CHECK(wait4(-1, slot(), 0, slot()) > 0);
}

static void described(void)
{
	void *address = arena;

	memset(arena, 0xaa, sizeof(arena) - LONG_READ);
	files();
	sockets();
	process();
	CHECK(write(1, &address, sizeof(address)) > 0 && write(1, arena, sizeof(arena)) > 0);
}

static void undescribed(void)
{
	CHECK(!getsockopt(socket(AF_UNIX, SOCK_DGRAM, 0), SOL_SOCKET, SO_GET_FILTER, slot(),
			  SLOT_WITH(socklen_t, 0)));
}

/* As is often done, it names a limit in place of the highest descriptor. */
static void selects(void)
{
	fd_set *set = slot();

	FD_SET(STDOUT_FILENO, set);
	CHECK(select(1 << 18, NULL, set, NULL, NULL) == 1);
	/* This is how far the kernel looks. */
	execl("/bin/grep", "grep", "FDSize", "/proc/self/status", NULL);
}

/* Each read finds zeros where the last recorded write put something else. */
static void remapped(void)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	volatile char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, flags, -1, 0), *heap;

	*page = 1;
	CHECK(!madvise((void *)page, 4096, MADV_DONTNEED) && !*page);
	*page = 2;
	CHECK(mmap((void *)page, 4096, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0) && !*page);
	*page = 3;
	CHECK(mremap((void *)page + 4096, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, page) &&
	      !*page);
	heap = sbrk(3 * 4096L);
	heap[8192] = 4;
	CHECK(sbrk(-3 * 4096L) && sbrk(3 * 4096L) && !heap[8192]);
}

#define BLOCK 0x10000L /* whole pages, whatever their size */

/* The same for a mapping that grows back, one that is left behind, and a second view of one. */
NAMED static void aliased(void)
{
	volatile char *page =
		mmap(NULL, 2 * BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int segment = shmget(IPC_PRIVATE, BLOCK, 0600);
	volatile char *one = shmat(segment, NULL, 0), *other = shmat(segment, NULL, 0);

	CHECK(!shmctl(segment, IPC_RMID, NULL));
	page[BLOCK] = 1;
	CHECK(mremap((void *)page, 2 * BLOCK, BLOCK, 0) == page);
	CHECK(mremap((void *)page, BLOCK, 2 * BLOCK, 0) == page && !page[BLOCK]);
	*page = 2;
	CHECK(mremap((void *)page, BLOCK, BLOCK, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) !=
	      MAP_FAILED);
	CHECK(!*page && !madvise((void *)page, BLOCK, MADV_FREE));
	*one = 3;
	*other = 4;
	CHECK(*one == 4);
}

SCENARIOS(SCENARIO(described), SCENARIO(undescribed), SCENARIO(selects), SCENARIO(remapped),
	  SCENARIO(aliased))
