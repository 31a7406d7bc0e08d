// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "x64_quick.h"

#include "isa/sp_use.h"

#define BY_RESULT (X64_SF | X64_ZF | X64_AF | X64_PF)

static bool is_known(u32 rule)
{
	return rule & X64_RULE_IS_KNOWN;
}

/* Whether the rule leaves these as they are computed. AF is then clear. */
static bool computes(u32 rule, u32 flags)
{
	return is_known(rule) && !((x64_kept_flags(rule) | x64_set_flags(rule) |
				    (x64_constant_flags(rule) & ~X64_AF)) &
				   flags);
}

static bool has_states(const struct x64_op *op)
{
	return (op->detail | 1) != (X64_IF_PARITY | 1);
}

/* Only a whole register can be written without reading it. */
static bool replaces_result(const struct x64_op *op)
{
	return !(op->flags & X64_TO_MEMORY) && (op->width >= 4 || op->result == X64_NOWHERE);
}

static u32 computing(const struct x64_op *op, u32 form)
{
	return replaces_result(op) ?
		       X64_COMPUTES | (op->flags & X64_IN_MEMORY ? X64_LOADS : 0) | form :
		       0;
}

static u32 move_form(struct x64_op *op)
{
	if (replaces_result(op))
		op->reg = x64_spare_bits(op->detail ? op->width : op->size);
	return computing(op, 0);
}

static u32 store_form(struct x64_op *op)
{
	if (op->flags & X64_TO_MEMORY)
		return X64_HAS_ADDRESS | X64_WRITES;
	if (!replaces_result(op))
		return 0;
	op->base = op->reg;
	op->displacement = op->immediate;
	op->kind = op->base == X64_ZERO ? X64_ADDRESS : X64_MOVE;
	return op->kind == X64_MOVE ? move_form(op) : X64_HAS_ADDRESS;
}

static u32 arithmetic_form(struct x64_op *op, const struct x64_model *model)
{
	const u32 usual = X64_HAS_OTHER | X64_IS_USUAL, operation = op->detail;
	const u32 sign = operation == X64_SUB || operation == X64_DEC ? X64_NEGATES_RM : 0;

	if (op->flags & X64_TO_MEMORY)
		return (operation == X64_ADD || operation == X64_SUB) && op->size >= 4 ?
			       X64_HAS_ADDRESS | X64_WRITES | X64_ADDS_TO_MEMORY | sign :
			       0;
	switch (operation) {
	case X64_ADD:
	case X64_SUB:
		return computing(
			op, usual | X64_ADDS |
				    (sign && op->flags & X64_SWAPPED ? X64_NEGATES_OTHER : sign));
	case X64_NEG:
		return computing(op, usual | X64_ADDS | X64_NEGATES_OTHER);
	case X64_INC:
	case X64_DEC:
		op->immediate = 1;
		return computing(op, usual | X64_ADDS | X64_KEEPS_CARRY | sign);
	case X64_AND:
	case X64_OR:
	case X64_XOR:
		return !computes(model->rules[X64_OF_LOGIC], X64_AF) ?
			       0 :
			       computing(op,
					 usual | (operation != X64_XOR ? X64_TAKES_SHARED : 0) |
						 (operation != X64_AND ? X64_TAKES_DIFFERING : 0));
	default:
		return 0;
	}
}

static u32 shift_form(struct x64_op *op, const struct x64_model *model)
{
	const u32 rule = model->rules[x64_shift_class(op)];
	const u32 count = op->immediate & x64_count_mask(op->size);
	const bool is_flagless = op->kind == X64_SHIFT_FLAGLESS;

	if (op->reg != X64_ZERO || !count || op->flags & X64_IN_MEMORY ||
	    (!is_flagless && (!computes(rule, count > 1 ? X64_OF : 0) ||
			      (op->detail < X64_ROL && x64_kept_flags(rule) & X64_AF))))
		return 0;
	op->immediate = count;
	op->displacement = (is_flagless ? X64_SHIFT_IS_FLAGLESS : 0) |
			   (rule & (X64_BY_FIRST_STEP | X64_BY_ALL_STEPS)) |
			   (x64_set_flags(rule) & X64_AF ? X64_HALF_CARRY : 0);
	return computing(op, X64_HAS_OTHER | X64_SHIFTS | op->detail);
}

static u32 product_form(const struct x64_op *op, u32 rule)
{
	if (is_known(rule) && (x64_kept_flags(rule) & BY_RESULT) == BY_RESULT)
		return computing(op, X64_HAS_OTHER | X64_KEEPS_RESULT);
	return computes(rule, BY_RESULT) ? computing(op, X64_HAS_OTHER) : 0;
}

static u32 conditional_form(struct x64_op *op)
{
	if (!has_states(op))
		return 0;
	op->immediate = x64_states_for(op->detail);
	if (op->kind == X64_JUMP_IF)
		return x64_can_branch_to(op->displacement) ? X64_BRANCHES : 0;
	if (op->kind == X64_MOVE_IF)
		return computing(op, X64_HAS_OTHER | X64_CHOOSES);
	return op->flags & X64_TO_MEMORY ?
		       0 :
		       X64_COMPUTES | X64_HAS_OTHER | X64_CHOOSES | X64_SETS_BYTE;
}

static u32 form_of(struct x64_op *op, const struct x64_model *model)
{
	switch (op->kind) {
	case X64_NOP:
		op->base = X64_ZERO;
		return X64_COMPUTES;
	case X64_MOVE:
		return move_form(op);
	case X64_STORE:
		return store_form(op);
	case X64_ADDRESS:
		return replaces_result(op) ? X64_HAS_ADDRESS : 0;
	case X64_ARITHMETIC:
		return arithmetic_form(op, model);
	case X64_SHIFT:
	case X64_SHIFT_FLAGLESS:
		return shift_form(op, model);
	case X64_MULTIPLY:
		return product_form(op, model->rules[X64_OF_PRODUCT]);
	case X64_JUMP_IF:
	case X64_MOVE_IF:
	case X64_SET_IF:
		return conditional_form(op);
	case X64_JUMP:
		op->immediate = 0xffff;
		return x64_can_branch_to(op->displacement) ? X64_BRANCHES : 0;
	case X64_JUMP_INDIRECT:
		return X64_JUMPS_INDIRECTLY | (op->flags & X64_IN_MEMORY ? X64_THROUGH_MEMORY : 0);
	case X64_PUSH:
		return op->flags & X64_IN_MEMORY || op->immediate ? 0 : X64_USES_STACK;
	case X64_POP:
		return X64_USES_STACK | X64_POPS;
	case X64_CALL:
		return x64_can_branch_to(op->displacement) ? X64_USES_STACK | X64_LEAVES : 0;
	case X64_RETURN:
		return X64_USES_STACK | X64_POPS | X64_LEAVES;
	default:
		return 0;
	}
}

void x64_choose_form(struct x64_op *op, const u8 *code, const struct x64_model *model)
{
	/* An address seldom has all three. */
	if (op->flags & X64_IN_FS && op->index == X64_ZERO) {
		op->index = X64_FS_BASE;
		op->flags &= ~X64_IN_FS;
	}
	if (op->kind && tiptoe_x86_sp_use(code))
		op->form = X64_USES_SP;
	else if (!(op->flags & (X64_LOCKED | X64_IN_FS)) &&
		 !((op->result | op->reg | op->base) & X64_SECOND_BYTE))
		op->form = form_of(op, model);
}
