// SPDX-License-Identifier: MIT
/* Random x86-64 instructions, run on this machine's own processor. */
#include <capstone/capstone.h>
#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "analysis/semantics/x86_flows.h"
#include "check_flows.h"

#define PAGE 4096
#define CODE ((uint8_t *)(DATA_ADDR + 0x100000))
#define DATA ((uint8_t *)DATA_ADDR)
#define POPF 0x9d

/* By their numbers in an instruction. */
struct machine {
	uint64_t regs[16], flags;
	uint8_t vectors[16][32];
} machine;

uint64_t caller_sp;
static sigjmp_buf escape;

void enter(void);
void leave(void);
asm(".macro each_register before\n"
    "	.set at, 0\n"
    "	.irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
    "	.if \\before\n mov machine+at(%rip), %\\r\n .else\n mov %\\r, machine+at(%rip)\n .endif\n"
    "	.set at, at+8\n"
    "	.endr\n"
    "	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
    "	.if \\before\n vmovdqu machine+136+32*\\n(%rip), %ymm\\n\n"
    "	.else\n vmovdqu %ymm\\n, machine+136+32*\\n(%rip)\n .endif\n"
    "	.endr\n"
    ".endm\n"
    ".text\n"
    "enter: .irp r, rbx,rbp,r12,r13,r14,r15\n push %\\r\n .endr\n"
    "	mov %rsp, caller_sp(%rip)\n"
    "	push machine+128(%rip)\n popfq\n"
    "	each_register 1\n"
    "	jmp *slot(%rip)\n"
    "leave: each_register 0\n"
    "	mov caller_sp(%rip), %rsp\n"
    "	pushfq\n pop machine+128(%rip)\n cld\n vzeroupper\n"
    "	.irp r, r15,r14,r13,r12,rbp,rbx\n pop %\\r\n .endr\n"
    "	ret\n"
    "slot: .quad 0x40100000\n");

static void on_fault(int number)
{
	siglongjmp(escape, number);
}

bool is_checked(uint64_t loc)
{
	if (loc >= TAINT_VECTORS && loc < vector_loc(16))
		return loc % MAX_VECTOR_BYTES < 32;
	return loc < reg_loc(16) || loc - TAINT_FLAGS < FLAG_COUNT || loc >= TAINT_MEMORY;
}

static void load(uint8_t *locs)
{
	static const uint8_t flag_bits[] = { 11, 0, 6, 7, 2, 4, 10 };

	machine.flags = 0;
	for (unsigned int i = 0; i < FLAG_COUNT; i++)
		machine.flags |= (locs[TAINT_FLAGS + i] &= 1) << flag_bits[i];
	for (unsigned int i = 0; i < 16; i++) {
		memcpy(&machine.regs[i], locs + x86_loc(i), 8);
		memcpy(machine.vectors[i], locs + vector_loc(i), 32);
	}
	memcpy(DATA, locs + TAINT_MEMORY, DATA_SIZE);
}

static bool run(uint8_t *locs, uint8_t *result)
{
	load(locs);
	if (sigsetjmp(escape, false))
		return false;
	enter();
	for (unsigned int i = 0; i < FLAG_COUNT; i++)
		result[TAINT_FLAGS + i] = x86_flags(machine.flags) >> i & 1;
	for (unsigned int i = 0; i < 16; i++) {
		memcpy(result + x86_loc(i), &machine.regs[i], 8);
		memcpy(result + vector_loc(i), machine.vectors[i], 32);
	}
	memcpy(result + TAINT_MEMORY, DATA, DATA_SIZE);
	return true;
}

/* The stack and strings have addresses that no flow names. */
bool run_again(uint8_t *locs, uint8_t *result)
{
	for (const struct flow *f = flows.list; f < flows.list + flows.count; f++)
		if (f->to >= TAINT_MEMORY || f->from >= TAINT_MEMORY)
			memcpy(locs + x86_loc(SP), before + x86_loc(SP), 8);
	return run(locs, result);
}

/* Prefixes and an escape, in hexadecimal. A dot is a random digit, and random bytes follow. */
static void draw_code(uint8_t *code)
{
	static const char *const starts[] = {
		"",	  "4.",	    "66",	"0f",	    "4.0f",	"660f",	  "664.0f",
		"f20f",	  "f30f",   "f34.0f",	"f24.0f",   "660f38",	"660f3a", "0f38",
		"0f3a",	  "f20f38", "664.0f3a", "f34.0f38", "664.0f38", "c5..",	  "c5f.",
		"c4.1..", "c4.2..", "c4.2f.",	"c4.3..",   "c4.37.",	"c4.27.",
	};
	const char *start = starts[below(sizeof(starts) / sizeof(starts[0]))];
	const unsigned int twin = below(8);

	for (size_t i = 0; i < QBDT_MAX_CODE; i++)
		code[i] = below(4) ? below(256) : below(8);
	for (size_t i = 0; start[i]; i++) {
		unsigned int digit =
			start[i] == '.' ? below(16) : strtoul((char[]){ start[i], 0 }, NULL, 16);

		code[i / 2] = i % 2 ? (code[i / 2] & 0xf0) | digit : digit << 4;
	}
	code[strlen(start) / 2] = below(256);
	code[strlen(start) / 2 + 1] = below(256) | (below(2) ? 0xc0 : 0);
	if (below(4))
		return;
	/* One register as all the operands, but for what a prefix adds to some. */
	code[strlen(start) / 2 + 1] = 0xc0 | twin << 3 | twin;
	if (start[0] == 'c')
		code[strlen(start) / 2 - 1] = (code[strlen(start) / 2 - 1] & 0x87) | (15 - twin)
											     << 3;
}

static void draw_state(struct qbdt_state *state)
{
	random_fill(before, LOCS);
	for (unsigned int i = 0; i < 16; i++) {
		uint64_t pointer = DATA_ADDR + 1024 + below(4096) / 32 * 32, small = below(70);

		if (i == SP || below(3))
			memcpy(before + x86_loc(i), i == SP || below(3) ? &pointer : &small, 8);
		memcpy(&state->vectors[i], before + vector_loc(i), 16);
	}
	load(before);
	memcpy(state->regs, before, reg_loc(16));
	state->regs[X86_FLAGS_SLOT] = machine.flags;
}

static bool is_safe(const cs_insn *insn)
{
	if (!strncmp(insn->mnemonic, "int", 3) || strstr(insn->mnemonic, "ldmxcsr") ||
	    insn->id == X86_INS_FLDCW || insn->mnemonic[0] == 'k')
		return false;
	return arch_x86_64.control(insn->address, insn->bytes, insn->size).kind == CONTROL_NONE &&
	       insn->detail->x86.opcode[0] != POPF;
}

static void prepare(void)
{
	static uint8_t stack[256 * 1024];
	const struct sigaction action = { .sa_handler = on_fault,
					  .sa_flags = SA_ONSTACK | SA_NODEFER };
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;

	if (sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL) ||
	    sigaction(SIGILL, &action, NULL) || sigaction(SIGSEGV, &action, NULL) ||
	    sigaction(SIGBUS, &action, NULL) || sigaction(SIGFPE, &action, NULL) ||
	    mmap(DATA, DATA_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) != DATA ||
	    mmap(CODE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0) != CODE)
		err(2, "cannot prepare to run instructions");
}

/* A vector shifted by itself or searched for in itself, and a bswap that no manual defines. */
static bool is_coarse(const cs_insn *insn)
{
	return strstr(insn->mnemonic, "psrl") || strstr(insn->mnemonic, "str") ||
	       insn->id == X86_INS_BSWAP;
}

/* Returns whether it ran. */
static bool try(const cs_insn *insn, unsigned long *wrong)
{
	const struct qbdt_inst inst = { .pc = insn->address,
					.code = insn->bytes,
					.code_size = insn->size };
	struct qbdt_state state = {};
	char text[256];

	draw_state(&state);
	flows.count = 0;
	if (!x86_flows(&arch_x86_64, &inst, &state, &flows) || !rebase_flows())
		return false;
	memcpy(CODE, insn->bytes, insn->size);
	memcpy(CODE + insn->size, "\xff\x25\0\0\0", 6); /* jmp *0(%rip) */
	memcpy(CODE + insn->size + 6, &(void (*)(void)){ leave }, 8);
	if (!run(before, after))
		return false;
	snprintf(text, sizeof(text), "%s %s (%02x %02x %02x)", insn->mnemonic, insn->op_str,
		 insn->bytes[0], insn->bytes[1], insn->bytes[2]);
	/* Whether cmpxchg stores is not data. */
	*wrong += !check_flows(text, insn->id != X86_INS_CMPXCHG) ||
		  (!is_coarse(insn) && !check_constant(text));
	return true;
}

int main(int argc, char **argv)
{
	static bool seen[X86_INS_ENDING];
	unsigned long wrong = 0, kinds = 0;
	uint8_t code[QBDT_MAX_CODE];
	cs_insn *insn;
	csh capstone;

	if (argc != 3)
		errx(2, "usage: %s TRIALS SEED", argv[0]);
	if (!__builtin_cpu_supports("avx2"))
		errx(77, "this processor lacks AVX2");
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) ||
	    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON))
		errx(2, "cannot start Capstone");
	random_state = strtoull(argv[2], NULL, 0);
	prepare();
	for (unsigned long left = strtoul(argv[1], NULL, 0); left;) {
		draw_code(code);
		if (!cs_disasm(capstone, code, sizeof(code), (uintptr_t)CODE, 1, &insn))
			continue;
		if (is_safe(insn) && try(insn, &wrong)) {
			kinds += !seen[insn->id];
			seen[insn->id] = true;
			left--;
		}
		cs_free(insn, 1);
	}
	printf("%lu mnemonics\n", kinds);
	return wrong != 0;
}
