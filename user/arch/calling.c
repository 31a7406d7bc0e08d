// SPDX-License-Identifier: MIT
#include "arch/calling.h"

#include <elf.h>

const struct calling *calling_of(const struct arch *arch, bool is_windows)
{
	static const struct calling aapcs64 = { 0, 8, { 0, 1, 2, 3, 4, 5, 6, 7 } };
	static const struct calling system_v = { 8, 6, { 5, 4, 3, 2, 6, 7 } }; /* rdi rsi rdx rcx */
	static const struct calling microsoft = { 8, 4, { 2, 3, 6, 7 } }; /* rcx rdx r8 r9 */
	static const struct calling on_stack = { 4, 0, {} };

	if (arch->elf_machine == EM_AARCH64)
		return &aapcs64;
	if (arch->elf_machine == EM_386)
		return &on_stack;
	return is_windows ? &microsoft : &system_v;
}
