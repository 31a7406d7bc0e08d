// SPDX-License-Identifier: MIT
// build: -march=armv8.2-a+lse -fno-builtin
/*
 * Takes bytes from a file by many routes, each into a slot of 32 bytes. For each it prints the
 * route's name, and then writes the slot to the file "out".
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

#define SLOT 32
#define FILE_SIZE 20000

static unsigned char in[FILE_SIZE], work[1024], slot[SLOT];
static int fd, out;

static void deliver(const char *name)
{
	puts(name);
	CHECK(write(out, slot, SLOT) == SLOT);
	memset(slot, 0, SLOT);
}

/* x0 points to the input, and x1 to the slot. */
#define ROUTE(name, code)                                                                        \
	do {                                                                                     \
		asm volatile("mov x0, %0; mov x1, %1;" code                                      \
			     :                                                                   \
			     : "r"(in), "r"(slot)                                                \
			     : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "v0", "v1", "v2", "v3", \
			       "cc", "memory");                                                  \
		deliver(name);                                                                   \
	} while (0)

static void atomics(void)
{
	ROUTE("casal", "ldp x2, x3, [x0]; str x2, [x1]; ldr x4, [x0, #251];"
		       "casal x4, x3, [x1]; str x4, [x1, #8]");
	ROUTE("casal_fails", "ldp x2, x3, [x0]; str x2, [x1]; ldr x4, [x0, #16];"
			     "casal x4, x3, [x1]; str x4, [x1, #8]");
	ROUTE("swp", "ldp x2, x3, [x0]; str x2, [x1]; swp x3, x4, [x1]; str x4, [x1, #8]");
	ROUTE("ldadd", "ldp w2, w3, [x0]; str w2, [x1]; ldadd w3, w4, [x1]");
}

/* Among these are those whose read and write sets Capstone has had wrong. */
static void instructions(void)
{
	ROUTE("cmp", "ldp x2, x3, [x0]; cmp x2, x3; tst x2, x3; cmn x3, #1; stp x2, x3, [x1]");
	ROUTE("writeback", "ldr x2, [x0, #8]!; ldr x3, [x0], #8; str x2, [x1], #8; str x3, [x1]");
	ROUTE("ldrsw", "mov x2, #32; ldrsw x2, [x0, x2, lsl #2]; str x2, [x1]");
	ROUTE("unchanged", "ldr x2, [x0]; str x2, [x1]; ldr x2, [x0, #251]; str x2, [x1]");
	ROUTE("stxr", "ldr x2, [x0]; 1: ldxr x3, [x1]; stxr w4, x2, [x1]; cbnz w4, 1b");
	ROUTE("movk", "ldr x2, [x0]; movk x2, #0x4141, lsl #16; str x2, [x1]");
	ROUTE("bfi", "ldp x2, x3, [x0]; bfi x2, x3, #16, #24; str x2, [x1]");
	ROUTE("rev_extr", "ldp x2, x3, [x0]; rev x2, x2; extr x2, x2, x3, #24; str x2, [x1]");
	ROUTE("eor", "ldp w2, w3, [x0]; eor w2, w2, w3; eor w3, w3, w3; stp w2, w3, [x1]");
	ROUTE("and", "ldr x2, [x0, #8]; mov x3, #0xff00; and x2, x2, x3; str x2, [x1]");
	ROUTE("lsr", "ldr w2, [x0]; lsr w2, w2, #12; str w2, [x1]");
	ROUTE("csel", "ldp w2, w3, [x0]; cmp x1, #0; csel w2, w2, w3, eq; str w2, [x1]");
	ROUTE("cset", "ldrb w2, [x0, #9]; cmp w2, #9; cset w2, eq; str w2, [x1]");
	ROUTE("lane", "ldr q0, [x0]; add x0, x0, #64; ld1 {v0.s}[2], [x0];"
		      "ins v0.b[0], v0.b[15]; str q0, [x1]");
	ROUTE("ld2_zip", "ld2 {v0.8h, v1.8h}, [x0]; zip2 v2.16b, v0.16b, v1.16b;"
			 "ext v3.16b, v0.16b, v1.16b, #5; stp q2, q3, [x1]");
	ROUTE("xtn2", "ldp q0, q1, [x0]; xtn2 v0.16b, v1.8h; str q0, [x1]");
	ROUTE("fcvtn2", "ldp q0, q1, [x0]; fcvtn2 v0.4s, v1.2d; str q0, [x1]");
	ROUTE("tbl", "ldr q0, [x0, #32]; movi v1.8b, #3; tbl v0.8b, {v0.16b}, v1.8b; str s0, [x1]");
	ROUTE("lookup", "ldrb w2, [x0, #7]; add x0, x0, #100; ldrb w2, [x0, x2]; strb w2, [x1]");
}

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
	static const size_t sizes[] = { 1, 3, 7, 15, 17, 31, 33, 65, 129, 600 };
	pthread_t thread;

	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		memset(work, 0, sizeof(work));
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
	slot[0] = strlen((char *)in + 245);
	deliver("strlen");
	CHECK(!pthread_create(&thread, NULL, copy_in_thread, in + 90) &&
	      !pthread_join(thread, NULL));
	deliver("thread");
}

static void spoil_registers(int number)
{
	asm volatile("mov x3, %0; dup v3.2d, x3" : : "r"((long)number) : "x3", "v3");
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

	/* getpid, and kill with SIGUSR1 */
	CHECK(signal(SIGUSR1, spoil_registers) != SIG_ERR);
	ROUTE("signal", "ldr x3, [x0, #40]; ldr q3, [x0, #60]; mov x5, x1; mov x8, #172; svc #0;"
			"mov x1, #10; mov x8, #129; svc #0; str x3, [x5]; str q3, [x5, #16]");
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && (fd = open(argv[1], O_RDONLY)) >= 0);
	CHECK(read(fd, in, FILE_SIZE) == FILE_SIZE);
	CHECK((out = open("out", O_WRONLY | O_CREAT | O_TRUNC, 0666)) >= 0);
	instructions();
	if (getauxval(AT_HWCAP) & HWCAP_ATOMICS)
		atomics();
	library();
	kernel();
	return 0;
}
