/* SPDX-License-Identifier: MIT */
/* What user space knows about an architecture. Nothing else asks which one it is on. */
#ifndef TIPTOE_ARCH_H
#define TIPTOE_ARCH_H

#include "qbdt.h"

/* The letters that describe a system call's arguments and result. */
enum syscall_value {
	SYSCALL_INT = 'i', /* 32 bits, signed */
	SYSCALL_LONG = 'l',
	SYSCALL_SIZE = 'u', /* 64 bits, unsigned */
	SYSCALL_HEX = 'x',
	SYSCALL_MODE = 'o', /* octal */
	SYSCALL_POINTER = 'p',
	SYSCALL_STRING = 's', /* a C string that the kernel reads; may be NULL */
	SYSCALL_DIRFD = 'd', /* a descriptor or AT_FDCWD */
	SYSCALL_SIGNAL = 'g',
	SYSCALL_PROT = 'r', /* PROT_READ and its kin */
};

struct arch_syscall {
	const char *name;
	const char *args; /* a letter for each */
	char result;
};

/* Where an instruction goes. */
struct arch_flow {
	uint64_t next; /* given the registers before it */
	bool is_signed; /* @next still has a pointer's signature in its high bits */
	bool is_branch; /* taken or not */
	bool is_direct; /* the target is in the instruction, and so in its disassembly */
	uint64_t target; /* of a branch, taken or not */
};

struct arch {
	const char *name;
	uint32_t qbdt_id;
	uint16_t elf_machine;

	const char *reg_names[QBDT_MAX_SLOTS]; /* by slot; NULL for an unused one */
	const char *vector_prefix;
	unsigned int vector_count;
	bool has_nzcv; /* the flags are not among the general registers */
	unsigned int result_slot; /* of a system call */
	uint64_t address_mask; /* takes the tag off an address */
	int capstone_arch, capstone_mode;

	/* These may be NULL or empty for an architecture that we can read but not record. */
	enum qbdt_hint (*branch_hint)(const void *code);
	/* Returns false if the instruction's bytes are not known. */
	bool (*flow)(const struct qbdt_inst *inst, const struct qbdt_state *before,
		     struct arch_flow *flow);
	const struct arch_syscall *syscalls; /* by number, with gaps; see arch_syscall() */
	size_t syscall_count;
};

extern const struct arch arch_arm64, arch_x86_64;

/* Each returns NULL for an architecture that we do not know. */
const struct arch *arch_by_qbdt_id(uint32_t id);
const struct arch *arch_by_elf_machine(unsigned int machine);
const struct arch *arch_native(void);

/* NULL for an unknown number. */
const struct arch_syscall *arch_syscall(const struct arch *arch, uint64_t number);

/* Bit N is set if argument N of that call is a C string. */
unsigned int arch_syscall_strings(const struct arch *arch, uint64_t number);

/* Whether @pc can be the instruction after the one that @flow describes. */
bool arch_flow_allows(const struct arch_flow *flow, uint64_t pc);

#endif
