// SPDX-License-Identifier: MIT
// build: -fno-builtin -Wl,-z,lazy -lm
// build arm64: -march=armv8.2-a+lse
/*
 * Takes bytes from a file by many routes, each into a slot of 32 bytes. For each it prints the
 * route's name, and then writes the slot to the file "out".
 */
#include <complex.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

#define SLOT 32
#define FILE_SIZE 20000

static unsigned char in[FILE_SIZE], work[10000];
static _Alignas(SLOT) unsigned char slot[SLOT];
static int fd, out;

static void deliver(const char *name)
{
	puts(name);
	CHECK(write(out, slot, SLOT) == SLOT);
	memset(slot, 0, SLOT);
}

#include "routes.h"

static void *copy_in_thread(void *from)
{
	return memcpy(slot, from, SLOT);
}

static int compare(const void *left, const void *right)
{
	return *(const unsigned char *)right - *(const unsigned char *)left;
}

static void take(const char *name, const void *from)
{
	memcpy(slot, from, SLOT);
	deliver(name);
}

static void library(void)
{
	static const size_t sizes[] = { 1, 3, 7, 15, 17, 31, 33, 65, 129, 600, 9000 };
	pthread_t thread;
	double number;

	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		memset(work, 0, 2 * SLOT);
		memcpy(work + SLOT + 1, in + 3, sizes[i]);
		take("memcpy", work + 1 + sizes[i]);
	}
	memmove(work + 40, work + 35, 300);
	take("memmove", work + 30);
	memset(work, in[77], 200);
	take("memset", work + 150);
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.strcpy): the input has a NUL at 251. */
	take("strcpy", strcpy((char *)work, (char *)in + 201) + 18);
	take("strncpy", strncpy((char *)work, (char *)in + 231, SLOT));
	snprintf((char *)work, sizeof(work), "%.10s%.30s", in + 65, in + 97);
	take("snprintf", work);
	memcpy(work, in + 1, SLOT);
	qsort(work, SLOT, 1, compare);
	take("qsort", work);
	/* The first call of a function goes through the loader, which saves the vector registers. */
	memcpy(&number, in + 50, sizeof(number));
	number = creal(number);
	memcpy(slot, &number, sizeof(number));
	deliver("resolver");
	slot[0] = strlen((char *)in + 245);
	deliver("strlen");
	CHECK(!pthread_create(&thread, NULL, copy_in_thread, in + 90) &&
	      !pthread_join(thread, NULL));
	deliver("thread");
}

static void kernel(void)
{
	const struct iovec pieces[] = { { slot + 20, 12 }, { slot, 20 } };
	unsigned char *mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	unsigned char *elsewhere = mmap(NULL, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	take("long_read", in + FILE_SIZE - 500);
	CHECK(lseek(fd, 1000, SEEK_SET) == 1000 && readv(dup(fd), pieces, 2) == SLOT);
	deliver("readv");
	CHECK(pread(fd, slot, 16, 7000) == 16 && read(fd, slot + 16, 16) == 16);
	deliver("pread");
	CHECK(mapped != MAP_FAILED && elsewhere != MAP_FAILED);
	take("mmap", mapped + 3000);
	memcpy(mapped, in + 5000, SLOT);
	CHECK(mremap(mapped, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
	take("mremap", elsewhere);

	CHECK(signal(SIGUSR1, spoil_registers) != SIG_ERR);
	ROUTE("signal", ACROSS_A_SIGNAL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && (fd = open(argv[1], O_RDONLY)) >= 0);
	CHECK(read(fd, in, FILE_SIZE) == FILE_SIZE);
	CHECK((out = open("out", O_WRONLY | O_CREAT | O_TRUNC, 0666)) >= 0);
	instructions();
	library();
	kernel();
	return 0;
}
