/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Operand descriptors: how the daemon tells the module what an x86-64 instruction touches. A descriptor holds for
 * its bytes at any address. The module uses it only to read and to record, never to write.
 */
#ifndef TIPTOE_X86_OPERANDS_H
#define TIPTOE_X86_OPERANDS_H

#include "uapi/control.h"

#define TIPTOE_X86_MAX_CODE 15
#define TIPTOE_X86_VECTORS 16

/* The slots of a struct tiptoe_state and a struct tiptoe_instruction. */
enum tiptoe_x86_slot {
	TIPTOE_X86_AX,
	TIPTOE_X86_BX,
	TIPTOE_X86_CX,
	TIPTOE_X86_DX,
	TIPTOE_X86_SI,
	TIPTOE_X86_DI,
	TIPTOE_X86_R8,
	TIPTOE_X86_R9,
	TIPTOE_X86_R10,
	TIPTOE_X86_R11,
	TIPTOE_X86_BP = TIPTOE_X86_R8 + 8,
	TIPTOE_X86_SP,
	TIPTOE_X86_IP, /* in a descriptor, and before the instruction: the address of its end */
	TIPTOE_X86_FLAGS,
	TIPTOE_X86_SLOTS,
	TIPTOE_X86_NONE = TIPTOE_X86_SLOTS, /* in a descriptor: zero */
};

/* A lane is @element bytes, and counts if its bit in @mask is set. */
enum tiptoe_x86_form {
	TIPTOE_X86_PLAIN,
	TIPTOE_X86_BYTE_INDEX, /* only the low byte of @index counts */
	TIPTOE_X86_BIT_STRING, /* slot @mask is a signed offset in bits */
	TIPTOE_X86_MASKED,
	TIPTOE_X86_PACKED, /* the lanes that count lie side by side */
	TIPTOE_X86_GATHERED, /* @index is a vector of @index_size bytes a lane */
	TIPTOE_X86_SAVE_ALL, /* the parts of an xsave area that edx:eax asks for */
	TIPTOE_X86_SAVE_USED,
	TIPTOE_X86_SAVE_COMPACTED,
	TIPTOE_X86_RESTORE,
	TIPTOE_X86_FORMS
};

/* Where the value is. It fills the low bytes of @value, which is a slot or an xmm register. */
enum tiptoe_x86_source {
	TIPTOE_X86_IN_MEMORY,
	TIPTOE_X86_IN_IMMEDIATE,
	TIPTOE_X86_IN_SLOT, /* before a write, or after a read */
	TIPTOE_X86_IN_SECOND_BYTE,
	TIPTOE_X86_IN_TWO_SLOTS, /* the upper half is in @upper_value */
	TIPTOE_X86_IN_SUM, /* of the slot before and after */
	TIPTOE_X86_IN_VECTOR,
	TIPTOE_X86_SOURCES
};

#define TIPTOE_X86_WRITE (1 << 0)
#define TIPTOE_X86_FS (1 << 1)
#define TIPTOE_X86_GS (1 << 2)
#define TIPTOE_X86_SHORT_ADDRESS (1 << 3) /* of 32 bits, and so is a count in rcx */
#define TIPTOE_X86_IF_EQUAL (1 << 4) /* only if the instruction leaves ZF set */
#define TIPTOE_X86_OPMASK (1 << 5) /* @mask is a k register, not a vector's sign bits */
#define TIPTOE_X86_OPERAND_FLAGS ((1 << 6) - 1)

#define TIPTOE_X86_MAX_OPERAND 512

struct tiptoe_x86_operand {
	__s64 displacement;
	__u16 size; /* of all its lanes */
	__u8 form;
	__u8 flags;
	__u8 base;
	__u8 index;
	__u8 shift; /* of the index */
	__u8 index_size;
	__u8 element;
	__u8 mask;
	__u8 source;
	__u8 value;
	__u8 upper_value;
	__u8 reserved[3];
};

enum tiptoe_x86_flow {
	TIPTOE_X86_GOES_ON,
	TIPTOE_X86_CALLS,
	TIPTOE_X86_RETURNS,
	TIPTOE_X86_JUMPS_INDIRECTLY,
	TIPTOE_X86_JUMPS,
	TIPTOE_X86_MAY_BRANCH,
	TIPTOE_X86_REPEATS, /* once for each step, until rcx is 0 */
	TIPTOE_X86_FLOWS
};

#define TIPTOE_X86_CHANGES_VECTORS (1 << 0)
#define TIPTOE_X86_LOCKED (1 << 1)
#define TIPTOE_X86_UNDECODED (1 << 2) /* the operands may not be all that it touches */
#define TIPTOE_X86_NO_LENGTH (1 << 3) /* the instruction is only somewhere within @code */
#define TIPTOE_X86_DESCRIPTOR_FLAGS ((1 << 4) - 1)

#define TIPTOE_X86_MAX_OPERANDS 2

struct tiptoe_x86_descriptor {
	__u8 code[TIPTOE_X86_MAX_CODE];
	__u8 length;
	__u8 flow;
	__u8 flags;
	__u8 operand_count;
	__u8 reserved;
	__s32 immediate;
	struct tiptoe_x86_operand operands[TIPTOE_X86_MAX_OPERANDS]; /* reads come first */
};

#define TIPTOE_X86_MAX_DESCRIPTORS 256

struct tiptoe_x86_descriptors {
	__u64 descriptors; /* address of @count struct tiptoe_x86_descriptor */
	__u32 count;
	__u32 reserved;
};

#define TIPTOE_X86_MAX_UPCALL_CODE 512

/* TIPTOE_UPCALL_DECODE. The first instruction is wanted; descriptors for more spare later upcalls. */
struct tiptoe_x86_upcall {
	struct tiptoe_upcall upcall;
	__u32 size; /* at least TIPTOE_X86_MAX_CODE */
	__u16 serial; /* the thread may have given up, and made another */
	__u16 reserved;
	__u8 code[];
};

/* Before the reply. EINVAL for a descriptor that is out of range; those before it have been taken. */
#define TIPTOE_IOC_ADD_X86_DESCRIPTORS _IOW(TIPTOE_IOC, 9, struct tiptoe_x86_descriptors)

#endif
