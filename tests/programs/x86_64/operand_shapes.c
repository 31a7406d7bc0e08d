// SPDX-License-Identifier: MIT
// build: -static
/* Accesses whose address or size no operand spells out, most of them next to a guard page. */
#include "routines.h"

#define END (DATA + PAGE)
#define MEBIBYTE (1UL << 20)

ROUTINE(fill, "mov %rsi, %rcx; mov $0x5a, %eax; rep stosb; mov %rcx, %rax");
ROUTINE(fill_nothing, "xor %ecx, %ecx; rep stosb; mov %rcx, %rax");
ROUTINE(fill_too_far, "mov %rsi, %rcx; mov $0x5a, %eax; rep stosb");
ROUTINE(copy_backward, "mov %rsi, %rcx; lea -2(%rdi), %rsi; std; rep movsb; cld; mov %rcx, %rax");
ROUTINE(search, "mov %esi, %eax; mov $100, %ecx; repne scasb; mov %rcx, %rax");

static void strings(void)
{
	patterned_pages(PAGE);
	ATTEMPT(fill_nothing, END, 0);
	ATTEMPT(search, DATA, DATA[4]);
	ATTEMPT(copy_backward, DATA + 15, 10);
	ATTEMPT(fill, END - 1, 1);
	ATTEMPT(fill_too_far, END - 3, 10);
	save_data(PAGE);
}

static void long_fill(void)
{
	ATTEMPT(fill, fresh_pages(DATA, MEBIBYTE, 0), MEBIBYTE);
	save_data(MEBIBYTE);
}

#define ONES "vpcmpeqd %ymm0, %ymm0, %ymm0; xor %eax, %eax; vpxor %ymm1, %ymm1, %ymm1;"
/* Bit i of @bits makes lane i of ymm1 active. */
#define LANES(bits) ONES "vpblendd $" #bits ", %ymm0, %ymm1, %ymm1;"

ROUTINE(load_three, LANES(7) "vmaskmovps (%rdi), %ymm1, %ymm2");
ROUTINE(load_none, LANES(0) "vpmaskmovd (%rdi), %ymm1, %ymm2");
ROUTINE(load_runs, LANES(0xcd) "vpmaskmovd (%rdi), %ymm1, %ymm2");
ROUTINE(load_wide_lanes, LANES(0x91) "vpmaskmovq (%rdi), %ymm1, %ymm2");
ROUTINE(store_three, LANES(7) "vmaskmovps %ymm0, %ymm1, (%rdi)");
ROUTINE(store_none, LANES(0) "vpmaskmovd %ymm0, %ymm1, (%rdi)");
ROUTINE(store_runs, LANES(0xcd) "vpmaskmovd %ymm0, %ymm1, (%rdi)");
/* The bytes of rsi are the mask. */
ROUTINE(store_bytes, ONES "vmovq %rsi, %xmm1; maskmovdqu %xmm1, %xmm0");
ROUTINE(store_mmx_bytes, "pcmpeqb %mm0, %mm0; movq %rsi, %mm1; maskmovq %mm1, %mm0; emms;"
			 "xor %eax, %eax");

static void masks(void)
{
	patterned_pages(PAGE);
	ATTEMPT(load_runs, DATA, 0);
	ATTEMPT(load_wide_lanes, DATA, 0);
	ATTEMPT(store_three, END - 12, 0);
	ATTEMPT(store_none, END, 0);
	ATTEMPT(store_runs, DATA + 64, 0);
	ATTEMPT(store_bytes, DATA + 256, 0x807f8080);
	save_data(PAGE);
}

static void masked_loads_at_the_edge(void)
{
	patterned_pages(PAGE);
	ATTEMPT(load_three, END - 12, 0);
	ATTEMPT(load_none, END, 0);
}

static void masked_bytes_at_the_edge(void)
{
	patterned_pages(PAGE);
	ATTEMPT(store_bytes, END - 3, 0x808080);
}

#define INDICES "vmovdqu (%rsi), %ymm3;"

ROUTINE(gather_words, INDICES LANES(0xa5) "vpgatherdd %ymm1, -4(%rdi, %ymm3, 4), %ymm2");
ROUTINE(gather_doubles, INDICES LANES(0xc3) "vgatherdpd %ymm1, -8(%rdi, %xmm3, 8), %ymm2");
ROUTINE(gather_too_far, INDICES LANES(0x03) "vpgatherdd %ymm1, -4(%rdi, %ymm3, 4), %ymm2");

/* The lanes that are not active would fault. */
static void gathers(void)
{
	static const int words[8] = { 0, 1, -20, 1, 1, -5, 1, -100 }, doubles[8] = { -9, 1, 1, 0 };

	patterned_pages(PAGE);
	ATTEMPT(gather_words, END, (uintptr_t)words);
	ATTEMPT(gather_doubles, END, (uintptr_t)doubles);
	ATTEMPT(gather_too_far, END, (uintptr_t)words);
}

#define COMPONENTS "mov %esi, %eax; xor %edx, %edx;"

ROUTINE(save_legacy, "fxsave64 (%rdi); xor %eax, %eax");
ROUTINE(restore_legacy, "fxrstor64 (%rdi); xor %eax, %eax");
ROUTINE(save_sse, ONES COMPONENTS "xsave64 (%rdi)");
ROUTINE(save_avx, ONES COMPONENTS "xsave64 (%rdi)");
ROUTINE(restore_avx, COMPONENTS "xrstor64 (%rdi)");

static void saved_state(void)
{
	char *avx = END - 832;

	memset(fresh_pages(DATA, PAGE, 0), 0xaa, PAGE);
	memset(avx + 512, 0, 64);
	ATTEMPT(save_legacy, DATA, 0);
	ATTEMPT(restore_legacy, DATA, 0);
	ATTEMPT(save_sse, DATA + 1024, 2);
	ATTEMPT(save_avx, avx, 7);
	ATTEMPT(restore_avx, avx, 7);
	save_data(PAGE);
}

ROUTINE(no_access, "nopw (%rdi); lea (%rdi), %rax; prefetcht0 (%rdi); prefetchnta (%rdi);"
		   "prefetchw (%rdi)");
ROUTINE(test_far_bit, "bt %rsi, (%rdi); setc %al; movzbl %al, %eax");
ROUTINE(set_bit_behind, "bts %esi, (%rdi); xor %eax, %eax");
ROUTINE(swap_equal, "mov (%rdi), %rax; lock cmpxchg %rsi, (%rdi)");
ROUTINE(swap_unequal, "xor %eax, %eax; lock cmpxchg %rsi, (%rdi)");
ROUTINE(nested_frame, "mov %rsp, %r8; mov %rbp, %r9; mov %rdi, %rsp; mov %rsi, %rbp;"
		      "enter $16, $3; mov %r8, %rsp; mov %r9, %rbp; xor %eax, %eax");

static void scalars(void)
{
	patterned_pages(PAGE);
	ATTEMPT(no_access, END, 0);
	ATTEMPT(test_far_bit, DATA, 8 * PAGE - 1);
	ATTEMPT(set_bit_behind, END, -33);
	ATTEMPT(swap_equal, DATA, 77);
	ATTEMPT(swap_unequal, DATA, 78);
	save_data(PAGE);
}

static void rarities(void)
{
	patterned_pages(PAGE);
	ATTEMPT(store_mmx_bytes, DATA + 128, 0x807f8080);
	ATTEMPT(nested_frame, DATA + 1024, (uintptr_t)DATA + 2048);
}

ROUTINE(add, "lock add %rsi, (%rdi); mov (%rdi), %rax");

static void untouched_page(void)
{
	ATTEMPT(add, fresh_pages(DATA, PAGE, 0), 5);
}

static void read_only_page(void)
{
	CHECK(!mprotect(fresh_pages(DATA, PAGE, 0), PAGE, PROT_READ));
	ATTEMPT(add, DATA, 5);
}

static void half_mapped(void)
{
	ATTEMPT(add, fresh_pages(DATA, PAGE, 0) + PAGE - 4, 5);
}

static void kernel_address(void)
{
	ATTEMPT(add, (void *)0xffffffff81000000, 5);
}

static void impossible_address(void)
{
	ATTEMPT(add, (void *)0x8000000000000000, 5);
}

ROUTINE(add_one, "lea 1(%rsi), %rax");
ROUTINE(load, "mov (%rdi), %rax");

static void execute_only(void)
{
	attempt("call", copy_to_code_page(add_one, PROT_EXEC), NULL, 6);
	ATTEMPT(load, CODE, 0);
}

/* One instruction straddles two pages, and then one ends where the mapping does. */
static void code_at_the_edges(void)
{
	char *code = fresh_pages(CODE, 2 * PAGE, PROT_EXEC);

	write_function(code + PAGE - 2, code + PAGE - 2, 1);
	write_function(code + 2 * PAGE - 6, code + 2 * PAGE - 6, 2);
	attempt("straddles", (routine *)(code + PAGE - 2), NULL, 0);
	attempt("ends", (routine *)(code + 2 * PAGE - 6), NULL, 0);
}

/* Turns the 1 in the very next instruction into a 2. */
ROUTINE(patches_itself, "movb $2, 1f + 1(%rip); 1: mov $1, %eax");

static void patched_just_before(void)
{
	attempt("call", copy_to_code_page(patches_itself, PROT_READ | PROT_WRITE | PROT_EXEC), NULL,
		0);
}

/* The same in its last round, when the code has long been decoded. Until then it writes to rdi. */
ROUTINE(patches_itself_later, "mov $4, %ecx; 0: cmp $1, %ecx; cmove %rsi, %rdi; jmp 1f;"
			      "1: movb $2, (%rdi); mov $1, %eax; dec %ecx; jnz 0b");
#define PATCHED_BYTE 18

static void patched_through_another_mapping(void)
{
	const int file = memfd_create("code", 0);
	char *alias;

	CHECK(write(file, patches_itself_later, MAX_ROUTINE_SIZE) > 0 && !ftruncate(file, PAGE));
	CHECK(mmap(CODE, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, file, 0) == CODE);
	alias = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	CHECK(alias != MAP_FAILED && alias[PATCHED_BYTE] == 1);
	attempt("call", (routine *)CODE, alias + PAGE / 2, (uintptr_t)alias + PATCHED_BYTE);
}

SCENARIOS(SCENARIO(strings), SCENARIO(long_fill), SCENARIO(masks),
	  SCENARIO(masked_loads_at_the_edge), SCENARIO(masked_bytes_at_the_edge), SCENARIO(gathers),
	  SCENARIO(saved_state), SCENARIO(scalars), SCENARIO(rarities), SCENARIO(untouched_page),
	  SCENARIO(read_only_page), SCENARIO(half_mapped), SCENARIO(kernel_address),
	  SCENARIO(impossible_address), SCENARIO(execute_only), SCENARIO(code_at_the_edges),
	  SCENARIO(patched_just_before), SCENARIO(patched_through_another_mapping))
