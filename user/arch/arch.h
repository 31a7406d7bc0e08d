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
	SYSCALL_FD = 'f',
	SYSCALL_DIRFD = 'd', /* a descriptor or AT_FDCWD */
	SYSCALL_SIGNAL = 'g',
	SYSCALL_PROT = 'r', /* PROT_READ and its kin */
};

struct arch_syscall {
	const char *name;
	const char *args; /* a letter for each */
	char result;
};

enum control_kind {
	CONTROL_NONE,
	CONTROL_CALL,
	CONTROL_RETURN,
	CONTROL_JUMP,
	CONTROL_CONDITIONAL,
	CONTROL_SYSCALL,
	CONTROL_REPEAT, /* x86's rep: the same pc again, or the next instruction */
};

/* What an instruction's bytes alone say about where it goes. */
struct arch_control {
	enum control_kind kind;
	bool is_direct;
	uint64_t target; /* if direct */
};

/* Where an instruction goes. */
struct arch_flow {
	uint64_t next; /* given the registers before it */
	bool is_signed; /* @next still has a pointer's signature in its high bits */
	bool has_alternative; /* it may go to @target instead: a rep, or the start of a transaction */
	bool is_branch; /* taken or not */
	bool is_direct; /* the target is in the instruction, and so in its disassembly */
	uint64_t target; /* of a branch, taken or not */
};

/* An instruction as Capstone must be given it. It ends where the real one does. */
struct arch_spelling {
	uint8_t code[QBDT_MAX_CODE];
	size_t size;
	int capstone_mode;
};

struct arch {
	const char *name;
	uint32_t qbdt_id; /* 0 if QBDT has none for it */
	uint16_t elf_machine;
	struct {
		uint32_t jump_slot, global, absolute,
			resolved; /* these give a function's address */
		uint32_t tls_offset, tls_descriptor, tls_module;
	} relocations;

	const char *reg_names[QBDT_MAX_SLOTS]; /* by slot; NULL for an unused one */
	const char *vector_prefix;
	unsigned int vector_count;
	bool has_nzcv; /* the flags are not among the general registers */
	unsigned int word_size; /* of a register or a pointer, in bytes */
	unsigned int sp_slot;
	unsigned int result_slot; /* of a system call or a function */
	uint8_t syscall_arg_slots[QBDT_SVC_ARGS];
	uint8_t foreign_arg_slots[QBDT_SVC_ARGS]; /* of a 32-bit call from 64-bit code */
	unsigned int second_result_slot; /* of a function */
	unsigned int inst_alignment;
	uint64_t address_mask; /* takes the tag off an address */
	int capstone_arch, capstone_mode;

	/* Where processors differ on what bytes mean, each kind has a copy of the table. */
	unsigned int quirks;
	const struct arch *(*with_quirks)(const struct arch *arch, unsigned int quirks);
	void (*respell)(const struct arch *arch, struct arch_spelling *spelling);

	/* Quick enough for every instruction. Without bytes (@size is 0) it is CONTROL_NONE. */
	struct arch_control (*control)(uint64_t pc, const void *code, size_t size);

	/* These may be NULL or empty for an architecture that we can read but not record. */
	const char *debug_registers; /* what takes them and how many there are, for a message */
	enum qbdt_hint (*branch_hint)(const void *code, size_t size);
	/* The GOT slot that a PLT stub jumps through, or 0 if no stub starts at @pc. */
	uint64_t (*stub_slot)(uint64_t pc, const void *code, size_t size);
	/* Returns false if the instruction's bytes, or the pointer that it loads, are not known. */
	bool (*flow)(const struct qbdt_inst *inst, const struct qbdt_state *before,
		     struct arch_flow *flow);
	const struct arch_syscall *syscalls; /* by number, with gaps; see arch_syscall() */
	size_t syscall_count;
};

/* 32-bit x86 keeps its registers in the slots of their 64-bit namesakes. */
extern const struct arch arch_arm64, arch_x86_64, arch_x86;

/* Each returns NULL for an architecture that we do not know. */
const struct arch *arch_by_qbdt_id(uint32_t id);
const struct arch *arch_by_elf_machine(unsigned int machine);
const struct arch *arch_native(void);

/* NULL for an unknown number. */
const struct arch_syscall *arch_syscall(const struct arch *arch, uint64_t number);

/* Whether it is a 32-bit call from 64-bit code. Its own number is then in the lower bits. */
bool arch_syscall_is_foreign(const struct arch *arch, uint64_t number);

/* Bit N is set if argument N of that call is a C string. */
unsigned int arch_syscall_strings(const struct arch *arch, uint64_t number);

/* Likewise if it is a descriptor. */
unsigned int arch_syscall_descriptors(const struct arch *arch, uint64_t number);

struct arch_spelling arch_spell(const struct arch *arch, const void *code, size_t size);

/* Whether @pc can be the instruction after the one that @flow describes. */
bool arch_flow_allows(const struct arch_flow *flow, uint64_t pc);

#endif
