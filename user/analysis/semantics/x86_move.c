// SPDX-License-Identifier: MIT
/* Moves, the stack, strings and branches. */
#include <sys/param.h>

#include "analysis/semantics/x86_flows.h"
#include "arch/slots.h"

static bool copy(const struct x86_step *s, const struct x86_operand *to,
		 const struct x86_operand *from, bool is_signed)
{
	flow_extended(s->out, to->loc, to->size, from->loc, from->size, is_signed);
	return x86_end(s, to);
}

static bool move(const struct x86_step *s)
{
	return copy(s, &s->operands[0], &s->operands[1], s->detail);
}

static bool move_if(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0];
	const bool holds = x86_condition_holds(s->condition, s->before->regs[X86_FLAGS_SLOT]);

	if (to->loc != s->operands[1].loc)
		x86_condition_flows(s, to->loc, to->size);
	return copy(s, to, &s->operands[holds], false);
}

static bool set_if(const struct x86_step *s)
{
	x86_condition_flows(s, s->operands[0].loc, 1);
	return true;
}

static bool exchange(const struct x86_step *s)
{
	flow_copy(s->out, s->operands[1].loc, s->operands[0].loc, s->operands[0].size);
	return move(s) && x86_end(s, &s->operands[1]);
}

/* bswap and movbe. The first gives zero for 16 bits, which no manual promises. */
static bool swap_bytes(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0];

	if (s->count == 1 && to->size == 2)
		flow_mix(s->out, to->loc, 2, to->loc, 2);
	else
		flow_reversed(s->out, to->loc, s->operands[s->count - 1].loc, to->size, to->size,
			      1);
	return x86_end(s, to);
}

static bool load_address(const struct x86_step *s)
{
	const struct x86_operand *to = &s->operands[0], *from = &s->operands[1];

	flow(s->out, FLOW_CARRY, to->loc, to->size, from->base, MIN(to->size, s->address_size));
	if (to->size <= s->address_size)
		flows_describe(s->out, 0, DETAIL_ADDED);
	flow(s->out, FLOW_CARRY, to->loc, to->size, from->index, MIN(to->size, s->address_size));
	if (to->size <= s->address_size && from->scale == 1)
		flows_describe(s->out, 0, DETAIL_ADDED);
	return x86_end(s, to);
}

/* cbw and its kin, and cwd and its kin. The detail is the size of what is extended. */
static bool widen(const struct x86_step *s)
{
	struct x86_operand to = x86_register(AX, 2 * s->detail), from = x86_register(AX, s->detail);

	return copy(s, &to, &from, true);
}

static bool spread_sign(const struct x86_step *s)
{
	struct x86_operand to = x86_register(DX, s->detail);

	flow_mix(s->out, to.loc, to.size, x86_loc(AX) + to.size - 1, 1);
	return x86_end(s, &to);
}

static uint64_t value_of(const struct x86_step *s, unsigned int number)
{
	return s->before->regs[x64_slot(number)];
}

static struct x86_operand on_stack(const struct x86_step *s, int offset, unsigned int size)
{
	uint64_t addr = value_of(s, SP) + offset;

	return (struct x86_operand){ .loc = memory_loc(s->word == 4 ? (uint32_t)addr : addr),
				     .size = size };
}

static bool count_on(const struct x86_step *s, unsigned int number, unsigned int size)
{
	struct x86_operand reg = x86_register(number, size);

	flow_term(s->out, DETAIL_ADDED, reg.loc, reg.loc, size);
	return x86_end(s, &reg);
}

static bool push_at(const struct x86_step *s, const struct x86_operand *from, int offset)
{
	struct x86_operand slot = on_stack(s, offset, s->stack_size);

	flow(s->out, FLOW_ADDRESS, slot.loc, slot.size, x86_loc(SP), s->word);
	return copy(s, &slot, from, false);
}

static bool pop_at(const struct x86_step *s, const struct x86_operand *to, int offset)
{
	struct x86_operand slot = on_stack(s, offset, s->stack_size);

	flow(s->out, FLOW_ADDRESS, to->loc, to->size, x86_loc(SP), s->word);
	return copy(s, to, &slot, false);
}

static bool push(const struct x86_step *s)
{
	return push_at(s, &s->operands[0], -s->stack_size) && count_on(s, SP, s->word);
}

static bool pop(const struct x86_step *s)
{
	struct x86_operand to = s->operands[0];

	/* An address that uses the stack pointer sees it after the pop. */
	if (to.loc >= TAINT_MEMORY && to.base == x86_loc(SP))
		to.loc += s->stack_size;
	return pop_at(s, &to, 0) && (to.loc == x86_loc(SP) || count_on(s, SP, s->word));
}

/* pusha, or popa if the detail is set. */
static bool all_registers(const struct x86_step *s)
{
	for (int number = AX; number <= DI; number++) {
		struct x86_operand reg = x86_register(number, s->stack_size);

		if (!s->detail)
			push_at(s, &reg, -(number + 1) * (int)s->stack_size);
		else if (number != SP)
			pop_at(s, &reg, (DI - number) * (int)s->stack_size);
	}
	return count_on(s, SP, s->word);
}

/* Between the flags and the first @size bytes of an image of their register. */
static void flags_image(const struct x86_step *s, uint64_t image, unsigned int size, bool saves)
{
	for (unsigned int flag = 0; flag < FLAG_COUNT; flag++) {
		unsigned int byte = flag == FLAG_V || flag == FLAG_DIRECTION;

		if (byte < size)
			flow_bytewise(s->out, saves ? image + byte : TAINT_FLAGS + flag,
				      saves ? TAINT_FLAGS + flag : image + byte, 1);
	}
}

static bool stack_flags(const struct x86_step *s)
{
	struct x86_operand slot = on_stack(s, s->detail ? -s->stack_size : 0, s->stack_size);

	flags_image(s, slot.loc, 2, s->detail);
	if (s->detail)
		x86_end(s, &slot);
	return count_on(s, SP, s->word);
}

static bool ah_flags(const struct x86_step *s)
{
	flags_image(s, x86_loc(AX) + 1, 1, s->detail);
	return true;
}

static bool set_flag(const struct x86_step *s)
{
	flow_new(s->out, FLOW_CONSTANT, TAINT_FLAGS + s->detail, 1);
	return true;
}

static bool flip_carry(const struct x86_step *s)
{
	flow_bytewise(s->out, TAINT_FLAGS + FLAG_C, TAINT_FLAGS + FLAG_C, 1);
	return true;
}

static bool leave(const struct x86_step *s)
{
	struct x86_operand sp = x86_register(SP, s->word), bp = x86_register(BP, s->word);

	flow_term(s->out, DETAIL_ADDED, sp.loc, bp.loc, s->word);
	flow_copy(s->out, bp.loc, memory_loc(value_of(s, BP)), s->word);
	flow(s->out, FLOW_ADDRESS, bp.loc, s->word, bp.loc, s->word);
	return s->stack_size == s->word && x86_end(s, &sp) && x86_end(s, &bp);
}

/* Only the form without nested frames. */
static bool enter(const struct x86_step *s)
{
	struct x86_operand bp = x86_register(BP, s->word);

	flow_term(s->out, DETAIL_ADDED, bp.loc, x86_loc(SP), s->word);
	return !(s->operands[1].value % 32) && s->stack_size == s->word &&
	       push_at(s, &bp, -s->stack_size) && x86_end(s, &bp) && count_on(s, SP, s->word);
}

static bool jump(const struct x86_step *s)
{
	flow_mix(s->out, TAINT_BRANCH, 1, s->operands[0].loc, s->operands[0].size);
	return true;
}

static bool jump_if(const struct x86_step *s)
{
	x86_condition_flows(s, TAINT_BRANCH, 1);
	return true;
}

/* jcxz and its kin; with a detail of 1, loop; with 2, the loops that also test ZF. */
static bool jump_by_count(const struct x86_step *s)
{
	flow_mix(s->out, TAINT_BRANCH, 1, x86_loc(CX), s->address_size);
	flow_mix(s->out, TAINT_BRANCH, 1, TAINT_FLAGS + FLAG_Z, s->detail / 2);
	return !s->detail || count_on(s, CX, s->address_size);
}

static bool call(const struct x86_step *s)
{
	return jump(s) && push_at(s, &(struct x86_operand){ .loc = TAINT_ZERO }, -s->stack_size) &&
	       count_on(s, SP, s->word);
}

static bool ret(const struct x86_step *s)
{
	flow_mix(s->out, TAINT_BRANCH, 1, on_stack(s, 0, s->word).loc, s->word);
	return count_on(s, SP, s->word);
}

/* One iteration of movs, stos and lods, or of cmps and scas if the detail is set. */
static bool string(const struct x86_step *s)
{
	uint64_t count = value_of(s, CX) << (64 - 8 * s->address_size);
	unsigned int slot = x64_slot(CX);

	if (s->repeats && !count)
		return true;
	/* A recorder that steps over the repetition gives only its end. */
	if (s->repeats && s->inst->reg_mask >> slot & 1 &&
	    slot_after(s->inst, slot, 0) + 1 != value_of(s, CX))
		return false;
	for (unsigned int i = 0; i < 2; i++) {
		const struct x86_operand *operand = &s->operands[i];

		if (s->detail)
			flow_mix(s->out, TAINT_FLAGS, STATUS_FLAGS, operand->loc, operand->size);
		if (s->detail && s->repeats)
			flow_mix(s->out, TAINT_BRANCH, 1, operand->loc, operand->size);
		if (operand->loc < TAINT_MEMORY)
			continue;
		count_on(s, operand->base == x86_loc(SI) ? SI : DI, s->address_size);
		flow(s->out, FLOW_ADDRESS, operand->base, s->address_size,
		     TAINT_FLAGS + FLAG_DIRECTION, 1);
	}
	if (s->repeats) {
		flow_mix(s->out, TAINT_BRANCH, 1, x86_loc(CX), s->address_size);
		count_on(s, CX, s->address_size);
	}
	return s->count == 2 && (s->detail || move(s));
}

static bool translate(const struct x86_step *s)
{
	flow_copy(s->out, x86_loc(AX), memory_loc(value_of(s, BX) + value_of(s, AX) % 256), 1);
	flow(s->out, FLOW_ADDRESS, x86_loc(AX), 1, x86_loc(AX), 1);
	flow(s->out, FLOW_ADDRESS, x86_loc(AX), 1, x86_loc(BX), s->word);
	return true;
}

#define CONDITIONS(stem)                                                                         \
	stem "o " stem "no " stem "b " stem "ae " stem "e " stem "ne " stem "be " stem "a " stem \
	     "s " stem "ns " stem "p " stem "np " stem "l " stem "ge " stem "le " stem "g"
#define SIZES(stem) stem "b " stem "w " stem "d " stem "q "

const struct x86_row x86_move_rows[] = {
	{ "mov movabs movzx movnti", move, false },
	{ "movsx movsxd", move, true },
	{ CONDITIONS("cmov"), move_if, 0 },
	{ CONDITIONS("set"), set_if, 0 },
	{ CONDITIONS("j"), jump_if, 0 },
	{ "xchg", exchange, 0 },
	{ "bswap movbe", swap_bytes, 0 },
	{ "lea", load_address, 0 },
	{ "cbw", widen, 1 },
	{ "cwde", widen, 2 },
	{ "cdqe", widen, 4 },
	{ "cwd", spread_sign, 2 },
	{ "cdq", spread_sign, 4 },
	{ "cqo", spread_sign, 8 },
	{ "push", push, 0 },
	{ "pop", pop, 0 },
	{ "pushal pushaw", all_registers, false },
	{ "popal popaw", all_registers, true },
	{ "pushf pushfd pushfq", stack_flags, true },
	{ "popf popfd popfq", stack_flags, false },
	{ "lahf", ah_flags, true },
	{ "sahf", ah_flags, false },
	{ "clc stc", set_flag, FLAG_C },
	{ "cld std", set_flag, FLAG_DIRECTION },
	{ "cmc", flip_carry, 0 },
	{ "enter", enter, 0 },
	{ "leave", leave, 0 },
	{ "jmp", jump, 0 },
	{ "jcxz jecxz jrcxz", jump_by_count, 0 },
	{ "loop", jump_by_count, 1 },
	{ "loope loopne", jump_by_count, 2 },
	{ "call", call, 0 },
	{ "ret", ret, 0 },
	{ SIZES("movs") SIZES("stos") SIZES("lods"), string, false },
	{ SIZES("cmps") SIZES("scas"), string, true },
	{ "xlatb", translate, 0 },
	{},
};
