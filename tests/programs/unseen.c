// SPDX-License-Identifier: MIT
// build: -static -fno-ipa-cp
/* Memory that changes with no store. Each scenario ends in look(), and prints what it then finds. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define BLOCK 0x10000L /* whole pages, whatever their size */
#define OLD "old-one"
#define NEW "NEW+TWO"
#define SIZE ((long)sizeof(OLD))

static _Alignas(SIZE) char target[SIZE], bystander[SIZE];

NAMED static void look(const volatile char *changed, const char *unchanged)
{
	for (int i = 0; i < SIZE; i++)
		printf("%02x", (unsigned char)changed[i]);
	CHECK(!memcmp(unchanged, OLD, SIZE));
}

/* Reads it, so that the trace knows its old value. */
static char *begin(volatile char *memory)
{
	for (int i = 0; i < SIZE; i++)
		bystander[i] = OLD[i] + (memory[i] & 0);
	return (char *)memory;
}

static char *filled(char *memory)
{
	return begin(memcpy(memory, OLD, SIZE));
}

static int file_with(const char *name, const char *bytes)
{
	const int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);

	CHECK(pwrite(fd, bytes, SIZE, 0) == SIZE);
	return fd;
}

static char *map_file(int flags)
{
	close(file_with("/tmp/unseen", OLD));
	return begin(mmap(NULL, SIZE, PROT_READ, flags, open("/tmp/unseen", O_RDONLY), 0));
}

/* Until @pid is off the CPU, in call @nr or, with -1, stopped. */
static void await_call(pid_t pid, int nr)
{
	char name[32], line[64];
	ssize_t size;
	int fd;

	snprintf(name, sizeof(name), nr < 0 ? "/proc/%d/stat" : "/proc/%d/syscall", pid);
	fd = open(name, O_RDONLY);
	do {
		usleep(20000);
		CHECK((size = pread(fd, line, sizeof(line) - 1, 0)) > 0);
		line[size] = '\0';
	} while (nr < 0 ? !strstr(line, ") T") : *line == 'r' || strtol(line, NULL, 10) != nr);
}

/* The child writes once the parent sleeps, as what runs beside such a write is all unknown. */
static void in_child(void (*change)(pid_t parent))
{
	int status;

	if (!fork()) {
		await_call(getppid(), SYS_wait4);
		change(getppid());
		_exit(0);
	}
	CHECK(wait(&status) > 0 && !status);
}

static void run_aio(int operation, int fd, const void *buffer)
{
	struct iocb request = { .aio_lio_opcode = operation,
				.aio_fildes = fd,
				.aio_buf = (long)buffer,
				.aio_nbytes = SIZE };
	aio_context_t context = 0;
	struct io_event event;

	CHECK(!syscall(SYS_io_setup, 1, &context));
	CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }) == 1);
	CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1);
}

static void write_file(pid_t unused)
{
	(void)unused;
	CHECK(pwrite(open("/tmp/unseen", O_WRONLY), NEW, SIZE, 0) == SIZE);
}

static void shared_read_only(void)
{
	char *memory = map_file(MAP_SHARED);

	write_file(0);
	look(memory, bystander);
}

static void own_file(void)
{
	char *memory = map_file(MAP_PRIVATE);

	write_file(0);
	look(memory, bystander);
}

static void others_file(void)
{
	char *memory = map_file(MAP_PRIVATE);

	in_child(write_file);
	look(memory, bystander);
}

static void write_file_asynchronously(pid_t unused)
{
	(void)unused;
	run_aio(IOCB_CMD_PWRITE, open("/tmp/unseen", O_WRONLY), NEW);
}

static void others_aio(void)
{
	char *memory = map_file(MAP_PRIVATE);

	in_child(write_file_asynchronously);
	look(memory, bystander);
}

/* That program writes to its standard output. */
static void write_file_in_32_bits(pid_t unused)
{
	(void)unused;
	CHECK(dup2(open("/tmp/unseen", O_WRONLY), STDOUT_FILENO) > 0);
	CHECK(!execl("./old", "old", NULL));
}

static void others_32_bit(void)
{
	char *memory = map_file(MAP_PRIVATE);

	in_child(write_file_in_32_bits);
	look(memory, bystander);
}

static void truncated_file(void)
{
	char *memory = map_file(MAP_PRIVATE);

	CHECK(!truncate("/tmp/unseen", 1));
	look(memory, bystander);
}

static void write_proc(pid_t pid)
{
	char name[32];

	snprintf(name, sizeof(name), "/proc/%d/mem", pid);
	CHECK(pwrite(open(name, O_WRONLY), NEW, SIZE, (long)target) == SIZE);
}

static void write_vm(pid_t pid)
{
	CHECK(process_vm_writev(pid, &(struct iovec){ NEW, SIZE }, 1,
				&(struct iovec){ target, SIZE }, 1, 0) == SIZE);
}

#define OWN_AND_OTHERS(how)              \
	static void own_##how(void)      \
	{                                \
		filled(target);          \
		write_##how(getpid());   \
		look(target, bystander); \
	}                                \
	static void others_##how(void)   \
	{                                \
		filled(target);          \
		in_child(write_##how);   \
		look(target, bystander); \
	}
OWN_AND_OTHERS(proc)
OWN_AND_OTHERS(vm)

static int store_new(void *unused)
{
	(void)unused;
	memcpy(target, NEW, SIZE);
	return 0;
}

static void child_in_same_memory(int flags)
{
	static _Alignas(16) char stack[BLOCK];

	filled(target);
	CHECK(clone(store_new, stack + BLOCK, CLONE_VM | SIGCHLD | flags, NULL) > 0 &&
	      wait(NULL) > 0);
	look(target, bystander);
}

static void vforked(void)
{
	child_in_same_memory(CLONE_VFORK);
}

static void cloned(void)
{
	child_in_same_memory(0);
}

static char *blocks(int count)
{
	return mmap(NULL, count * BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
}

static void advice_over_hole(void)
{
	char *memory = blocks(3);

	filled(memory + 2 * BLOCK);
	CHECK(!munmap(memory + BLOCK, BLOCK) && madvise(memory, 3 * BLOCK, MADV_DONTNEED) < 0);
	look(memory + 2 * BLOCK, bystander);
}

static void aio(void)
{
	run_aio(IOCB_CMD_PREAD, file_with("/tmp/unseen", NEW), filled(target));
	look(target, bystander);
}

/* The read is still pending when its call returns. */
static void read_through_ring(unsigned int flags)
{
	struct io_uring_params params = { .flags = flags };
	const int fd = syscall(SYS_io_uring_setup, 4, &params);
	char *ring = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	int pipes[2];

	CHECK(fd >= 0 && !pipe(pipes));
	entries[2] = (struct io_uring_sqe){
		.opcode = IORING_OP_READ, .fd = pipes[0], .addr = (long)filled(target), .len = SIZE
	};
	*(unsigned int *)(ring + params.sq_off.array) = 2;
	__atomic_store_n((unsigned int *)(ring + params.sq_off.tail), 1, __ATOMIC_RELEASE);
	CHECK(syscall(SYS_io_uring_enter, fd, 1, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0) == 1);
	begin(target);
	CHECK(write(pipes[1], NEW, SIZE) == SIZE);
	CHECK(!syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0));
	look(target, bystander);
}

static void io_uring(void)
{
	read_through_ring(0);
}

static void polled_io_uring(void)
{
	read_through_ring(IORING_SETUP_SQPOLL);
}

static void *lock(void *mutex)
{
	CHECK(!pthread_mutex_lock(mutex));
	return NULL;
}

static void robust_futex(void)
{
	static pthread_mutex_t mutex;
	pthread_mutexattr_t attributes;
	pthread_t thread;

	filled(target);
	CHECK(!pthread_mutexattr_init(&attributes) &&
	      !pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) &&
	      !pthread_mutex_init(&mutex, &attributes));
	CHECK(!pthread_create(&thread, NULL, lock, &mutex) && !pthread_join(thread, NULL));
	look((char *)&mutex, bystander);
}

static sigjmp_buf after_fault;

static void on_fault(int number)
{
	siglongjmp(after_fault, number);
}

static void half_a_store(void)
{
	typedef unsigned long pair __attribute__((vector_size(16), aligned(1)));
	char *memory = filled(blocks(2) + BLOCK - SIZE);

	CHECK(!mprotect(memory + SIZE, BLOCK, PROT_READ) && signal(SIGSEGV, on_fault) != SIG_ERR);
	if (!sigsetjmp(after_fault, 1))
		*(volatile pair *)memory = (pair){ 0x4141414141414141, 1 };
	look(memory, bystander);
}

static void tcp_discards(void)
{
	struct sockaddr_in name = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	const int listener = socket(AF_INET, SOCK_STREAM, 0),
		  client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(name);

	CHECK(!bind(listener, (struct sockaddr *)&name, size) && !listen(listener, 1) &&
	      !getsockname(listener, (struct sockaddr *)&name, &size) &&
	      !connect(client, (struct sockaddr *)&name, size) && write(client, NEW, SIZE) == SIZE);
	CHECK(recv(accept(listener, NULL, NULL), filled(target), SIZE, MSG_TRUNC) == SIZE);
	look(target, bystander);
}

/* A stop makes the kernel go on through restart_syscall(), which then gets interrupted too. */
static void interrupt_twice(pid_t parent)
{
	await_call(parent, SYS_clock_nanosleep);
	CHECK(!kill(parent, SIGSTOP));
	await_call(parent, -1);
	CHECK(!kill(parent, SIGCONT));
	await_call(parent, SYS_restart_syscall);
	CHECK(!kill(parent, SIGUSR1));
}

static void on_signal(int number)
{
	(void)number;
}

static void restarted_sleep(void)
{
	static struct timespec left;

	filled(target);
	CHECK(signal(SIGUSR1, on_signal) != SIG_ERR);
	if (!fork()) {
		interrupt_twice(getppid());
		_exit(0);
	}
	CHECK(nanosleep(&(struct timespec){ 100, 0 }, &left) < 0 && wait(NULL) > 0);
	look((char *)&left.tv_nsec, bystander);
}

static void offsets(void)
{
	const int fd = open("/proc/self/exe", O_RDONLY);

	CHECK(lseek(fd, 70, SEEK_SET) == 70 && read(dup(fd), target, 5) == 5);
	CHECK(readv(fd, &(struct iovec){ target, SIZE }, 1) == SIZE);
}

SCENARIOS(SCENARIO(shared_read_only), SCENARIO(own_file), SCENARIO(others_file),
	  SCENARIO(others_aio), SCENARIO(others_32_bit), SCENARIO(truncated_file),
	  SCENARIO(own_proc), SCENARIO(others_proc), SCENARIO(own_vm), SCENARIO(others_vm),
	  SCENARIO(vforked), SCENARIO(cloned), SCENARIO(advice_over_hole), SCENARIO(aio),
	  SCENARIO(io_uring), SCENARIO(polled_io_uring), SCENARIO(robust_futex),
	  SCENARIO(half_a_store), SCENARIO(tcp_discards), SCENARIO(restarted_sleep),
	  SCENARIO(offsets))
