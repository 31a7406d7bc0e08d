// SPDX-License-Identifier: MIT
#include "state/stacks/golang.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>

#include "state/stacks/tracker.h"
#include "util/alloc.h"

#define X28_SLOT 28
#define R14_SLOT 12
#define MAX_HEAP_DISTANCE (UINT64_C(1) << 32)

uint64_t golang_goroutine(const struct arch *arch, const struct qbdt_state *state)
{
	return state->regs[arch->elf_machine == EM_AARCH64 ? X28_SLOT : R14_SLOT];
}

/* No C function begins so: each would use a register that belongs to its caller. */
bool golang_is_prologue(const struct arch *arch, const struct qbdt_inst *inst)
{
	static const struct {
		uint16_t machine;
		uint8_t size, code[4];
	} prologues[] = {
		{ EM_AARCH64, 4, { 0x90, 0x0b, 0x40, 0xf9 } }, /* ldr x16, [x28, #16] */
		{ EM_X86_64, 4, { 0x49, 0x3b, 0x66, 0x10 } }, /* cmp rsp, [r14 + 16] */
		{ EM_X86_64, 4, { 0x4c, 0x8d, 0x64, 0x24 } }, /* lea r12, [rsp - size] */
		{ EM_X86_64, 4, { 0x4c, 0x8d, 0xa4, 0x24 } },
		{ EM_X86_64, 3, { 0x49, 0x89, 0xe4 } }, /* mov r12, rsp */
	};

	for (size_t i = 0; i < ARRAY_SIZE(prologues); i++)
		if (prologues[i].machine == arch->elf_machine &&
		    inst->code_size >= prologues[i].size &&
		    !memcmp(inst->code, prologues[i].code, prologues[i].size))
			return true;
	return false;
}

/* A goroutine and its stack are both in Go's heap, which had a fixed address before Go 1.26. */
bool golang_seems_to_run(const struct arch *arch, uint64_t goroutine, uint64_t sp,
			 const struct symbol *symbol)
{
	const char *dot = symbol ? strrchr(symbol->name, '.') : NULL;

	if (goroutine - sp + MAX_HEAP_DISTANCE > 2 * MAX_HEAP_DISTANCE)
		return false;
	if (!symbol)
		return sp >> 32 == (arch->elf_machine == EM_AARCH64 ? 0x40 : 0xc0);
	/* GCC names parts of C functions "f.cold" and "f.part.0". */
	return dot && isalpha((unsigned char)dot[1]) && strcmp(dot, ".cold") != 0 &&
	       arch->word_size == sizeof(uint64_t);
}

bool golang_uses_stack(const struct symbol *symbol)
{
	const char *dot = symbol ? strrchr(symbol->name, '.') : NULL;

	return dot && !strcmp(dot, ".abi0");
}

void golang_read_args(const struct arch *arch, const struct qbdt_state *state, uint64_t *args)
{
	/* rax rbx rcx rdi rsi r8 r9 r10 */
	static const uint8_t x86_slots[FRAME_MAX_ARGS] = { 0, 1, 2, 5, 4, 6, 7, 8 };

	for (size_t i = 0; i < FRAME_MAX_ARGS; i++)
		args[i] = state->regs[arch->elf_machine == EM_AARCH64 ? i : x86_slots[i]];
}
