// SPDX-License-Identifier: MIT
/* Threads that share memory, and threads that would hold the others up if they could. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "tests/include/random.h"

#define WORKERS 4
#define CELLS 32
#define CROWD 500
#define GROUP "/sys/fs/cgroup/turns"

struct shared {
	volatile uint64_t cells[CELLS], guarded, spun;
	atomic_long counter;
	atomic_int spinlock, token;
} shared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static atomic_int sibling, is_over;
static atomic_long beats;

NAMED void look(const void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

static void run_all(void *(*body)(void *), long count)
{
	static pthread_t threads[CROWD];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_barrier_init(&barrier, NULL, count);
	for (long i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], &small, body, (void *)i));
	for (long i = 0; i < count; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void show_shared(void)
{
	look(&shared);
	CHECK(write(STDOUT_FILENO, &shared, sizeof(shared)) == sizeof(shared));
}

static void pass_token(long self)
{
	while (atomic_load(&shared.token) != self)
		;
	atomic_store(&shared.token, (self + 1) % WORKERS);
}

NAMED void *mix(void *self)
{
	uint64_t seed = strtoul(getenv("SEED") ?: "1", NULL, 10) * WORKERS + (long)self;

	pthread_barrier_wait(&barrier);
	for (long i = 0, rounds = strtol(getenv("ROUNDS") ?: "1000", NULL, 10); i < rounds; i++) {
		unsigned int choice = random_next(&seed);

		if (i % 256 == 0)
			pass_token((long)self);
		if (choice % 4 == 0) {
			pthread_mutex_lock(&mutex);
			shared.guarded++;
			pthread_mutex_unlock(&mutex);
		} else if (choice % 4 == 1) {
			while (atomic_exchange_explicit(&shared.spinlock, 1, memory_order_acquire))
				;
			shared.spun++;
			atomic_store_explicit(&shared.spinlock, 0, memory_order_release);
		} else if (choice % 4 == 2) {
			atomic_fetch_add(&shared.counter, 1);
		} else {
			shared.cells[choice / 4 % CELLS] += shared.cells[choice / 128 % CELLS] + 1;
		}
		if (choice % 251 == 0)
			sched_yield();
	}
	return NULL;
}

static void lock_spin_and_race(void)
{
	run_all(mix, WORKERS);
	show_shared();
}

static void *add(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < 100; i++)
		atomic_fetch_add(&shared.counter, 1);
	return unused;
}

static void crowd(void)
{
	run_all(add, CROWD);
	show_shared();
}

static void *serve_fault(void *fd)
{
	static char page[1 << 16] __attribute__((aligned(1 << 16))) = { 42 };
	struct uffdio_copy copy = { .src = (uintptr_t)page, .len = getpagesize() };
	struct uffd_msg message;

	while (read((int)(long)fd, &message, sizeof(message)) == sizeof(message)) {
		copy.dst = message.arg.pagefault.address & -(uint64_t)getpagesize();
		CHECK(!ioctl((int)(long)fd, UFFDIO_COPY, &copy));
	}
	return NULL;
}

/* The first page faults in an instruction, and the second in a system call. */
static void fault_served_by_sibling(void)
{
	const long size = getpagesize(), fd = syscall(SYS_userfaultfd, 0);
	char *area = mmap(NULL, 2 * size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)area, 2 * size },
					 UFFDIO_REGISTER_MODE_MISSING,
					 0 };
	pthread_t server;

	CHECK(!ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK(!ioctl(fd, UFFDIO_REGISTER, &range));
	CHECK(!pthread_create(&server, NULL, serve_fault, (void *)fd));
	CHECK(*(volatile char *)area == 42);
	CHECK(write(STDOUT_FILENO, area + size, 1) == 1);
}

static void *beat(void *unused)
{
	sibling = gettid();
	while (!is_over)
		beats++;
	return unused;
}

static pthread_t start_sibling(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, beat, NULL));
	while (!beats)
		;
	return thread;
}

static void work_for_several_turns(void)
{
	for (int i = 0; i < 2000; i++)
		shared.cells[i % CELLS]++;
}

static void stopped_sibling(void)
{
	pthread_t thread = start_sibling();
	int to_child[2], to_parent[2], status;
	char byte;

	CHECK(!pipe(to_child) && !pipe(to_parent));
	if (!fork()) {
		CHECK(!ptrace(PTRACE_SEIZE, sibling, 0, 0) &&
		      !ptrace(PTRACE_INTERRUPT, sibling, 0, 0));
		CHECK(waitpid(sibling, NULL, __WALL) == sibling && write(to_parent[1], "", 1) == 1);
		_exit(read(to_child[0], &byte, 1) != 1);
	}
	CHECK(read(to_parent[0], &byte, 1) == 1);
	work_for_several_turns();
	is_over = true;
	CHECK(write(to_child[1], "", 1) == 1 && wait(&status) > 0 && !status);
	pthread_join(thread, NULL);
}

static void set(const char *path, const char *text, int number)
{
	int fd = open(path, O_WRONLY);

	CHECK(text ? write(fd, text, strlen(text)) > 0 : dprintf(fd, "%d", number) > 0);
	close(fd);
}

static bool is_frozen(void)
{
	int fd = open(GROUP "/one/cgroup.events", O_RDONLY);
	char text[64] = "";

	CHECK(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strstr(text, "frozen 1");
}

static void frozen_sibling(void)
{
	pthread_t thread;

	mkdir(GROUP, 0755);
	mkdir(GROUP "/one", 0755);
	set(GROUP "/one/cgroup.type", "threaded", 0);
	set(GROUP "/cgroup.procs", "0", 0);
	thread = start_sibling();
	set(GROUP "/one/cgroup.threads", NULL, sibling);
	set(GROUP "/one/cgroup.freeze", "1", 0);
	while (!is_frozen())
		;
	work_for_several_turns();
	is_over = true;
	set(GROUP "/one/cgroup.freeze", "0", 0);
	pthread_join(thread, NULL);
}

static void pin(pthread_t thread, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	CHECK(!pthread_setaffinity_np(thread, sizeof(cpus), &cpus));
}

static void *hog(void *unused)
{
	pin(pthread_self(), 1);
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 50 }));
	work_for_several_turns();
	shared.token = 1;
	while (!is_over)
		;
	return unused;
}

/* Two real-time threads spin on the one CPU of an ordinary one, which the first thread outlasts. */
static void real_time(void)
{
	pthread_t starved = start_sibling(), hogs[2];

	pin(starved, 1);
	pin(pthread_self(), 0);
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&hogs[i], NULL, hog, NULL));
	while (!shared.token)
		;
	work_for_several_turns();
	is_over = true;
	pthread_join(hogs[0], NULL);
	pthread_join(hogs[1], NULL);
	pthread_join(starved, NULL);
}

static void *read_noise(void *unused)
{
	const size_t size = 8 << 20;
	int sink = open("/dev/null", O_WRONLY), noise = open("/dev/urandom", O_RDONLY);

	while (!is_over)
		CHECK(syscall(SYS_sendfile, sink, noise, NULL, size) > 0);
	return unused;
}

static void long_call(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, read_noise, NULL));
	work_for_several_turns();
	is_over = true;
	pthread_join(thread, NULL);
}

NAMED void watch_sibling(void)
{
	for (long seen = beats; beats == seen;)
		sched_yield();
	shared.guarded = 7;
	look(&shared);
}

static void *sleep_for_ever(void *unused)
{
	sibling = gettid();
	pause();
	return unused;
}

NAMED void alone(void)
{
	shared.guarded = 7;
	look(&shared);
}

static void busy_sibling(void)
{
	start_sibling();
	watch_sibling();
}

static void sleeping_sibling(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, sleep_for_ever, NULL));
	while (!sibling)
		sched_yield();
	usleep(200000);
	alone();
}

static void *store_and_leave(void *byte)
{
	*(volatile char *)byte = 2;
	return NULL;
}

/* The sibling's whole life may fall between two of this thread's system calls. */
NAMED static void brief_sibling(void)
{
	static volatile char byte;
	pthread_t thread;

	for (int i = 0; i < 20; i++) {
		byte = 1;
		CHECK(!pthread_create(&thread, NULL, store_and_leave, (void *)&byte));
		CHECK(!pthread_join(thread, NULL) && byte == 2);
	}
}

SCENARIOS(SCENARIO(brief_sibling), SCENARIO(lock_spin_and_race), SCENARIO(crowd),
	  SCENARIO(fault_served_by_sibling), SCENARIO(stopped_sibling), SCENARIO(frozen_sibling),
	  SCENARIO(real_time), SCENARIO(long_call), SCENARIO(busy_sibling),
	  SCENARIO(sleeping_sibling))
