// SPDX-License-Identifier: MIT
#include "arch/arch.h"

#include <string.h>

#include "uapi/records.h"
#include "util/alloc.h"

/* No kernel gives a process fewer address bits, so a signature lies above them. */
#define MIN_ADDRESS_BITS 36

static const struct arch *const architectures[] = { &arch_arm64, &arch_x86_64 };

const struct arch *arch_by_qbdt_id(uint32_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->qbdt_id == id)
			return architectures[i];
	return NULL;
}

const struct arch *arch_by_elf_machine(unsigned int machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->elf_machine == machine)
			return architectures[i];
	return NULL;
}

const struct arch *arch_native(void)
{
#if defined(__aarch64__)
	return &arch_arm64;
#elif defined(__x86_64__)
	return &arch_x86_64;
#else
	return NULL;
#endif
}

const struct arch_syscall *arch_syscall(const struct arch *arch, uint64_t number)
{
	if (number >= arch->syscall_count || !arch->syscalls[number].name)
		return NULL;
	return &arch->syscalls[number];
}

bool arch_syscall_is_foreign(const struct arch *arch, uint64_t number)
{
	return arch->foreign_arg_slots[0] && number / TIPTOE_SYSCALL_FOREIGN == 1;
}

static unsigned int arguments_of_kind(const struct arch *arch, uint64_t number, char kind)
{
	const struct arch_syscall *call = arch_syscall(arch, number);
	unsigned int mask = 0;

	for (unsigned int i = 0; call && call->args[i]; i++)
		mask |= (unsigned int)(call->args[i] == kind) << i;
	return mask;
}

unsigned int arch_syscall_strings(const struct arch *arch, uint64_t number)
{
	return arguments_of_kind(arch, number, SYSCALL_STRING);
}

unsigned int arch_syscall_descriptors(const struct arch *arch, uint64_t number)
{
	return arguments_of_kind(arch, number, SYSCALL_FD) |
	       arguments_of_kind(arch, number, SYSCALL_DIRFD);
}

struct arch_spelling arch_spell(const struct arch *arch, const void *code, size_t size)
{
	struct arch_spelling spelling = { .size = size, .capstone_mode = arch->capstone_mode };

	if (size)
		memcpy(spelling.code, code, size);
	if (arch->respell)
		arch->respell(arch, &spelling);
	return spelling;
}

bool arch_flow_allows(const struct arch_flow *flow, uint64_t pc)
{
	int first_difference;

	if (pc == flow->next || (flow->has_alternative && pc == flow->target))
		return true;
	first_difference = __builtin_ctzll(pc ^ flow->next);
	return flow->is_signed && first_difference >= MIN_ADDRESS_BITS && !(pc >> first_difference);
}
