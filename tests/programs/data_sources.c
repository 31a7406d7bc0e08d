// SPDX-License-Identifier: MIT
// build: -fno-builtin
/*
 * Makes values whose sources are easy to mistake. For each it prints a name, and then writes the
 * value to the file "out". A byte of the file "in" is its own offset; "line" is a line of text.
 * "big" has two pages, and "sub/in" is another file.
 */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define PAGE 65536 /* the largest there is */
#define QUEUED 16

static int in, out;
static volatile long masked = 0x0123456789abcdef, untouched = 0x7766554433221100;

static void deliver(const char *name, const void *value, size_t size)
{
	puts(name);
	CHECK(write(out, value, size) == (ssize_t)size);
}

static void deliver_word(const char *name, long word)
{
	deliver(name, &word, sizeof(word));
}

static void deliver_next(const char *name, int fd)
{
	char bytes[2];

	CHECK(read(fd, bytes, sizeof(bytes)) == sizeof(bytes));
	deliver(name, bytes, sizeof(bytes));
}

static void positions(void)
{
	int copy = open("copy", O_WRONLY | O_CREAT, 0600), ends[2];
	char skipped[5];

	CHECK(!pipe(ends));
	CHECK(sendfile(ends[1], in, NULL, 11) == 11);
	deliver_next("after_sendfile", in);
	CHECK(splice(in, NULL, ends[1], NULL, 13, 0) == 13);
	deliver_next("after_splice", in);
	CHECK(copy_file_range(in, NULL, copy, NULL, 17, 0) == 17);
	deliver_next("after_copy_file_range", in);
	CHECK(readv(dup(in), &(struct iovec){ skipped, sizeof(skipped) }, 1) == sizeof(skipped));
	deliver_next("after_duplicate", in);
	if (!fork())
		_exit(lseek(in, 200, SEEK_SET) != 200);
	CHECK(wait(NULL) > 0);
	deliver_next("after_child", in);
	deliver_next("inherited", STDIN_FILENO);
	deliver_next("pipe", ends[0]);
}

static char *map(size_t size)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

static void mappings(void)
{
	char *old = map(PAGE), *new = map(2 * PAGE);

	CHECK(pread(in, old + 100, 8, 30) == 8);
	CHECK(mremap(old, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, new) == new);
	deliver_word("moved", *(long *)(new + 100));
	deliver_word("moved_untouched", *(long *)(new + 200));
	deliver_word("grown", *(long *)(new + PAGE));
	CHECK(!madvise(new, PAGE, MADV_DONTNEED));
	deliver_word("discarded", *(long *)(new + 100));
}

static void file_mappings(void)
{
	const int big = open("big", O_RDONLY);
	char *grown = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, big, 0);
	const char *shared = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, big, PAGE);

	grown = mremap(grown, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
	deliver_word("file_grown", *(long *)(grown + PAGE + 8));
	*(volatile long *)(grown + 16) = 0;
	CHECK(!madvise(grown, PAGE, MADV_DONTNEED));
	deliver_word("file_discarded", *(volatile long *)(grown + 16));
	deliver_word("file_shared", *(const long *)(shared + 24));
}

static void directories(void)
{
	deliver_next("beneath", openat(open("sub", O_RDONLY), "in", O_RDONLY));
	CHECK(!chdir("sub"));
	deliver_next("within", open("in", O_RDONLY));
}

/* Whatever was allocated before decides where the line is, but not how long it is. */
static void lengths(void)
{
	static char *volatile earlier, *volatile start, *volatile end;
	FILE *file = fopen("line", "r");
	char *text = NULL;
	unsigned char size;
	size_t capacity;

	CHECK(pread(in, &size, 1, 77) == 1);
	CHECK((earlier = malloc(size)));
	CHECK(getline(&text, &capacity, file) > 0);
	start = strdup(text);
	deliver_word("strlen", strlen(start));
	end = memchr(start, ':', 20);
	deliver_word("difference", end - start);
	CHECK(pread(in, &size, 1, 9) == 1);
	end = start + size;
	deliver_word("sum_less_base", end - start);
}

static NAMED void on_stack(const unsigned char *request)
{
	char *first = alloca(request[0]), second[request[1]];

	memcpy(first, request + 4, 3);
	deliver("alloca", first, 3);
	memset(second, 1, 5);
	deliver("array", second, 5);
}

static void stack(void)
{
	unsigned char request[8];

	CHECK(pread(in, request, sizeof(request), 120) == sizeof(request));
	on_stack(request);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile char queue[QUEUED], queued;

static void *produce(void *secret)
{
	for (int i = 0; i < QUEUED; i++) {
		pthread_mutex_lock(&lock);
		queue[i] = ((char *)secret)[i];
		queued++;
		pthread_mutex_unlock(&lock);
		sched_yield();
	}
	return NULL;
}

static void threads(void)
{
	char secret[QUEUED], taken[QUEUED];
	pthread_t thread;

	CHECK(pread(in, secret, QUEUED, 140) == QUEUED);
	CHECK(!pthread_create(&thread, NULL, produce, secret));
	for (int i = 0; i < QUEUED; sched_yield()) {
		pthread_mutex_lock(&lock);
		if (i < queued) {
			taken[i] = queue[i];
			i++;
		}
		pthread_mutex_unlock(&lock);
	}
	pthread_join(thread, NULL);
	deliver("handed_over", taken, QUEUED);
}

static void messages(void)
{
	static long first[PAGE / sizeof(long)];
	long *second = (long *)map(PAGE);
	struct iovec pieces[] = { { &first[4000], 8 }, { second, 8 } };
	struct mmsghdr headers[] = { { .msg_hdr = { .msg_iov = &pieces[0], .msg_iovlen = 1 } },
				     { .msg_hdr = { .msg_iov = &pieces[1], .msg_iovlen = 1 } } };
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	CHECK(send(ends[1], "message1", 8, 0) == 8 && send(ends[1], "message2", 8, 0) == 8);
	CHECK(recvmmsg(ends[0], headers, 2, 0, NULL) == 2);
	deliver_word("received_static", first[4000]);
	deliver_word("received_mapped", *second);
}

NAMED void late(void)
{
	deliver_word("masked", masked);
	deliver_word("untouched", untouched);
}

int main(void)
{
	in = open("in", O_RDONLY);
	out = open("out", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	CHECK(in >= 0 && out >= 0);
	masked ^= 0x5a5a5a5a5a5a5a5a;
	late();
	deliver_word("result", lseek(in, 0, SEEK_CUR));
	positions();
	mappings();
	lengths();
	stack();
	threads();
	messages();
	file_mappings();
	directories();
	return 0;
}
