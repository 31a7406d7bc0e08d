// SPDX-License-Identifier: MIT
/* Every way to form an address. The test finds the bases of fs and gs by these arrays' names. */
#include "program.h"

uint64_t cells[64], fs_base[8], gs_base[8];

static void set_bases(void)
{
	/* arch_prctl(ARCH_SET_FS) */
	asm volatile("mov $158, %%eax; syscall; xor %%ecx, %%ecx; xor %%r11d, %%r11d"
		     :
		     : "D"(0x1002), "S"(fs_base)
		     : "rax", "rcx", "r11", "cc", "memory");
	asm volatile("wrgsbase %0" : : "r"(gs_base) : "memory");
}

static void segments(uint64_t index)
{
	asm volatile("	mov	%%fs:8, %%rax\n"
		     "	add	%%rax, %%gs:(, %0, 8)\n"
		     "	xor	%%gs:3(%0), %%ax\n"
		     "	movb	%%ah, %%fs:7\n"
		     "	movabs	%%gs:16, %%eax\n"
		     "	mov	%0, %%rsi\n"
		     "	lodsw	%%fs:(%%rsi)\n"
		     "	mov	%%rax, %%fs:(%k0)\n"
		     /* The other segments begin at 0. */
		     "	.byte 0x26; add %%rax, cells\n"
		     "	cs add	cells + 8, %%rax\n"
		     :
		     : "r"(index)
		     : "rax", "rsi", "cc", "memory");
}

/* An immediate comes between the displacement and the address that it is relative to. */
static void relative(void)
{
	asm volatile("	mov	cells + 3(%%rip), %%rax\n"
		     "	movl	$0x12345678, cells + 9(%%rip)\n"
		     "	addw	$0x1234, cells + 17(%%rip)\n"
		     "	imul	$1000, cells + 20(%%rip), %%eax\n"
		     "	rolq	$5, cells + 32(%%rip)\n"
		     "	cmpb	$1, cells + 40(%%rip)\n"
		     "	setg	cells + 41(%%rip)\n"
		     "	mov	cells + 48(%%eip), %%eax\n"
		     "	movabs	%%rax, cells + 56\n" ::
			     : "rax", "cc", "memory");
}

/* The registers' upper halves are noise, and the sums wrap. */
static void narrow(uint64_t noise)
{
	asm volatile("	mov	(%k0), %%rax\n"
		     "	add	%%rax, 64(%k0, %k1, 8)\n"
		     "	sub	cells + 16(, %k1, 4), %%eax\n"
		     "	mov	%%eax, -0x7ffffff0(%k2)\n"
		     :
		     : "r"(noise << 32 | (uintptr_t)cells), "r"(noise << 32 | 0xfffffffe),
		       "r"((noise << 32) + (uintptr_t)cells + 0x80000000)
		     : "rax", "cc", "memory");
}

static void scaled(int64_t index)
{
	asm volatile("	mov	%0, %%r13\n"
		     "	mov	%1, %%r12\n"
		     "	movsbq	(%%r13, %%r12), %%rax\n"
		     "	movzwl	-3(%%r13, %%r12, 2), %%edx\n"
		     "	cmovl	100(%%r13, %%r12, 4), %%edx\n"
		     "	shld	$3, %%rax, (%%r13, %%r12, 8)\n"
		     "	negb	(%%r13)\n"
		     "	mull	4(%%r13)\n"
		     "	movbe	%%rax, 8(%%r13)\n"
		     /* The base is overwritten by what it points to. */
		     "	mov	(%%r13), %%r13\n"
		     :
		     : "r"(cells + 32), "r"(index)
		     : "rax", "rdx", "r12", "r13", "cc", "memory");
}

static void bits(int64_t offset)
{
	asm volatile("	bt	%1, (%0)\n"
		     "	btc	%1, (%0)\n"
		     "	bts	%k1, 1(%0)\n"
		     "	btr	%w1, 3(%0)\n"
		     "	btcl	$77, (%0)\n"
		     :
		     : "r"(cells + 32), "r"(offset)
		     : "cc", "memory");
}

static void hints(uint64_t anywhere)
{
	asm volatile("	nopl	(%0)\n"
		     "	lea	8(%0, %0, 2), %%rax\n"
		     "	prefetcht0 (%0)\n"
		     "	prefetchw (%0)\n"
		     "	endbr64\n"
		     "	mfence\n"
		     :
		     : "r"(anywhere)
		     : "rax");
}

void run(void)
{
	set_bases();
	randomize(cells, sizeof(cells));
	randomize(fs_base, sizeof(fs_base));
	randomize(gs_base, sizeof(gs_base));
	for (int round = 0; round < ROUNDS(25, 60); round++) {
		segments(random64() % 8);
		relative();
		narrow(random64());
		scaled((int64_t)random64() % 24);
		bits((int64_t)random64() % 1900);
		hints(random64());
	}
}
