// SPDX-License-Identifier: GPL-2.0-only
#include "describe.h"

#include "isa/x86/x64_vec.h"

#define NO_SOURCE X64_NOWHERE

/* The value is in @source, which is an enum x64_register, unless that is NO_SOURCE. */
static struct tiptoe_x86_operand *add(struct tiptoe_x86_descriptor *descriptor, bool write,
				      u32 base, u32 size, u32 source)
{
	struct tiptoe_x86_operand *operand = &descriptor->operands[descriptor->operand_count++];

	*operand = (struct tiptoe_x86_operand){ .size = size,
						.flags = write ? TIPTOE_X86_WRITE : 0,
						.base = base,
						.index = TIPTOE_X86_NONE };
	if (source == NO_SOURCE)
		return operand;
	operand->source = source == X64_ZERO	   ? TIPTOE_X86_IN_IMMEDIATE :
			  source & X64_XMM	   ? TIPTOE_X86_IN_VECTOR :
			  source & X64_SECOND_BYTE ? TIPTOE_X86_IN_SECOND_BYTE :
						     TIPTOE_X86_IN_SLOT;
	operand->value = source == X64_ZERO ? 0 : source % X64_SECOND_BYTE;
	return operand;
}

static struct tiptoe_x86_operand *add_rm(struct tiptoe_x86_descriptor *descriptor,
					 const struct x64_op *op, bool write, u32 source)
{
	struct tiptoe_x86_operand *operand = add(descriptor, write, op->base, op->size, source);

	operand->displacement = op->displacement;
	operand->flags |= op->flags & X64_IN_FS ? TIPTOE_X86_FS : 0;
	operand->index = op->index;
	operand->shift = op->shift;
	if (op->kind == X64_BIT && op->reg != X64_ZERO) {
		operand->form = TIPTOE_X86_BIT_STRING;
		operand->mask = op->reg;
	}
	return operand;
}

static void add_vector(struct tiptoe_x86_descriptor *descriptor, const struct x64_op *op)
{
	const u32 operation = op->detail & X64_OPERATION_MASK;
	const bool write = op->flags & X64_TO_MEMORY;
	const bool is_low =
		op->size <= 16 && op->kind == X64_VECTOR_MOVE &&
		(operation <= X64_MERGE_LOW || (operation == X64_EXTRACT && !op->immediate));

	add_rm(descriptor, op, write, !is_low ? NO_SOURCE : write ? op->reg : op->result);
}

static void add_memory(struct tiptoe_x86_descriptor *descriptor, const struct x64_op *op)
{
	const bool write = op->flags & X64_TO_MEMORY;

	switch (op->kind) {
	case X64_NOP:
	case X64_ADDRESS:
		break;
	case X64_MOVE:
	case X64_STORE:
		add_rm(descriptor, op, write, write ? op->reg : op->result);
		break;
	case X64_STORE_MXCSR:
	case X64_SET_IF:
	case X64_SWAP_BYTES:
		add_rm(descriptor, op, write, NO_SOURCE);
		break;
	case X64_EXCHANGE:
		add_rm(descriptor, op, false, op->reg);
		add_rm(descriptor, op, true,
		       op->detail && op->reg & X64_SECOND_BYTE ? NO_SOURCE : op->reg);
		if (op->detail && !(op->reg & X64_SECOND_BYTE))
			descriptor->operands[1].source = TIPTOE_X86_IN_SUM;
		break;
	case X64_COMPARE_EXCHANGE:
		add_rm(descriptor, op, false, X64_AX);
		add_rm(descriptor, op, true, op->reg)->flags |= TIPTOE_X86_IF_EQUAL;
		break;
	case X64_JUMP_INDIRECT:
	case X64_CALL_INDIRECT:
		add_rm(descriptor, op, false, X64_IP);
		break;
	case X64_VECTOR_MOVE ... X64_VECTOR_OTHER:
		add_vector(descriptor, op);
		break;
	default:
		add_rm(descriptor, op, false, NO_SOURCE);
		if (write)
			add_rm(descriptor, op, true, NO_SOURCE);
	}
}

static void add_strings(struct tiptoe_x86_descriptor *descriptor, const struct x64_op *op)
{
	const u32 string = op->detail & X64_STRING_MASK;

	if (string != X64_STOS && string != X64_SCAS)
		add(descriptor, false, X64_SI, op->size, string == X64_LODS ? X64_AX : NO_SOURCE);
	if (string != X64_LODS)
		add(descriptor, string == X64_MOVS || string == X64_STOS, X64_DI, op->size,
		    string == X64_STOS ? X64_AX : NO_SOURCE);
	descriptor->flow = op->detail & X64_REPEATS ? TIPTOE_X86_REPEATS : TIPTOE_X86_GOES_ON;
}

void tiptoe_describe(struct tiptoe_x86_descriptor *descriptor, const struct x64_op *op)
{
	static const u8 flows[X64_KINDS] = {
		[X64_JUMP_IF] = TIPTOE_X86_MAY_BRANCH,
		[X64_JUMP_IF_NO_COUNT] = TIPTOE_X86_MAY_BRANCH,
		[X64_JUMP] = TIPTOE_X86_JUMPS,
		[X64_JUMP_INDIRECT] = TIPTOE_X86_JUMPS_INDIRECTLY,
		[X64_CALL] = TIPTOE_X86_CALLS,
		[X64_CALL_INDIRECT] = TIPTOE_X86_CALLS,
		[X64_RETURN] = TIPTOE_X86_RETURNS,
	};
	const bool is_in_memory = op->flags & X64_IN_MEMORY;

	descriptor->length = op->length;
	descriptor->flow = flows[op->kind];
	descriptor->flags = (op->result & X64_XMM ? TIPTOE_X86_CHANGES_VECTORS : 0) |
			    (op->flags & X64_LOCKED ? TIPTOE_X86_LOCKED : 0);
	descriptor->immediate = op->immediate;
	descriptor->operand_count = 0;
	if (is_in_memory)
		add_memory(descriptor, op);
	if (op->kind == X64_PUSH)
		add(descriptor, true, X64_SP, 8, is_in_memory ? NO_SOURCE : op->base)
			->displacement = -8;
	else if (descriptor->flow == TIPTOE_X86_CALLS)
		add(descriptor, true, X64_SP, 8, X64_IP)->displacement = -8;
	else if (op->kind == X64_POP || op->kind == X64_RETURN)
		add(descriptor, false, X64_SP, 8, op->kind == X64_POP ? op->result : X64_IP);
	else if (op->kind == X64_LEAVE)
		add(descriptor, false, X64_BP, 8, X64_BP);
	else if (op->kind == X64_STRING)
		add_strings(descriptor, op);
}
