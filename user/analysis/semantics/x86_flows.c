// SPDX-License-Identifier: MIT
/* From an instruction's bytes to its row of the table and its operands. */
#include "analysis/semantics/x86_flows.h"

#include <capstone/capstone.h>
#include <string.h>

#include "arch/register_names.h"
#include "util/alloc.h"
#include "util/text.h"

#define CACHE_SIZE 8192
#define EVEX 0x62
#define EVEX_MASK 0x07 /* these three are in its last byte */
#define EVEX_BROADCAST 0x10
#define EVEX_ZEROES 0x80
#define REX_W 8

struct decoded_operand {
	struct x86_operand operand;
	bool is_memory, is_relative, has_segment;
};

struct decoded {
	const struct arch *arch;
	uint8_t code[QBDT_MAX_CODE], code_size;
	const struct x86_row *row; /* NULL if it is not modelled */
	struct x86_step step;
	struct decoded_operand operands[X86_MAX_OPERANDS];
};

unsigned int x86_flags(uint64_t eflags)
{
	static const uint8_t bits[FLAG_COUNT] = { 11, 0, 6, 7, 2, 4, 10 };
	unsigned int flags = 0;

	for (unsigned int flag = 0; flag < FLAG_COUNT; flag++)
		flags |= (eflags >> bits[flag] & 1) << flag;
	return flags;
}

void x86_condition_flows(const struct x86_step *s, uint64_t to, unsigned int size)
{
	static const uint8_t tested[] = { 1, 2, 4, 6, 8, 16, 9, 13 };

	for (unsigned int rest = tested[s->condition / 2]; rest; rest &= rest - 1)
		flow_mix(s->out, to, size, TAINT_FLAGS + __builtin_ctz(rest), 1);
}

static bool memory_value(const struct x86_step *s, const struct x86_operand *operand, void *bytes)
{
	uint64_t done = 0;

	for (size_t i = 0; i < s->inst->access_count && done < operand->size; i++) {
		const struct qbdt_access *access = &s->inst->accesses[i];
		const void *value =
			access->direction == QBDT_READ ? access->value : access->old_value;

		if (value && memory_loc(access->addr) == operand->loc + done &&
		    done + access->size <= operand->size) {
			memcpy((uint8_t *)bytes + done, value, access->size);
			done += access->size;
		}
	}
	return done == operand->size;
}

bool x86_value(const struct x86_step *s, const struct x86_operand *operand, void *bytes)
{
	const void *from = (const uint8_t *)s->before->regs + operand->loc % TAINT_FLAGS;

	if (operand->loc >= TAINT_MEMORY)
		return memory_value(s, operand, bytes);
	if (operand->size > (x86_is_vector(operand) ? XMM : 8) ||
	    operand->loc >= vector_loc(2 * s->word))
		return false;
	if (operand->loc == TAINT_ZERO)
		from = &operand->value;
	else if (x86_is_vector(operand))
		from = &s->before->vectors[(operand->loc - TAINT_VECTORS) / MAX_VECTOR_BYTES];
	memcpy(bytes, from, operand->size);
	return true;
}

bool x86_end(const struct x86_step *s, const struct x86_operand *operand)
{
	unsigned int size = operand->size;

	if (x86_is_vector(operand))
		size = s->has_vex ? ZMM : XMM;
	else if (x86_is_mask(operand) || (operand->loc < TAINT_FLAGS && size == 4))
		size = 8;
	flow_fill(s->out, operand->loc, size);
	return true;
}

static const struct x86_row *row_in(const struct x86_row *row, const char *name)
{
	while (row->names && !text_is_one_of(name, row->names))
		row++;
	return row->names ? row : NULL;
}

static const struct x86_row *find_row(const cs_insn *insn, const char *name,
				      const struct decoded *decoded)
{
	const struct x86_step *s = &decoded->step;
	/* A conversion from memory to an integer names no vector register either. */
	bool has_vector = strstr(name, "vzero") || strstr(name, "cvt"), has_mask = false;
	char comparison[sizeof("cmpps")] = "cmp";

	for (unsigned int i = 0; i < s->count; i++) {
		has_vector |= x86_is_vector(&decoded->operands[i].operand);
		has_mask |= x86_is_mask(&decoded->operands[i].operand);
	}
	name += s->has_vex;
	if (has_mask)
		return row_in(x86_mask_rows, name);
	if (s->mask != TAINT_ZERO)
		return row_in(x86_masked_rows, name);
	/* movsd and cmpsd each name two instructions, and MMX shares its names with SSE. */
	if (!has_vector)
		return row_in(x86_move_rows, name)		 ?:
			       row_in(x86_arithmetic_rows, name) ?:
								   row_in(x86_state_rows, name);
	/* Only the end of the mnemonic tells Capstone's floating-point comparisons apart. */
	if (!strncmp(name, comparison, strlen("cmp"))) {
		memcpy(comparison + strlen("cmp"), strchr(insn->mnemonic, 0) - 2, 2);
		name = comparison;
	}
	return row_in(x86_vector_rows, name) ?: row_in(x86_permute_rows, name);
}

static bool register_loc(csh capstone, unsigned int id, uint64_t *loc)
{
	struct named_register reg = { .loc = TAINT_ZERO };
	bool is_none = !id || id == X86_REG_RIP || id == X86_REG_EIZ || id == X86_REG_RIZ;
	bool found = is_none || register_called(&arch_x86_64, cs_reg_name(capstone, id), &reg);

	*loc = reg.loc;
	return found;
}

static bool decode_operand(csh capstone, const cs_x86_op *op, struct decoded_operand *to)
{
	struct x86_operand *operand = &to->operand;

	*to = (struct decoded_operand){ .operand = { .loc = TAINT_ZERO,
						     .base = TAINT_ZERO,
						     .index = TAINT_ZERO,
						     .scale = 1,
						     .size = op->size } };
	if (op->type == X86_OP_REG)
		return register_loc(capstone, op->reg, &operand->loc);
	if (op->type == X86_OP_IMM) {
		operand->value = op->imm;
		return true;
	}
	to->is_memory = true;
	to->is_relative = op->mem.base == X86_REG_RIP;
	to->has_segment = op->mem.segment == X86_REG_FS || op->mem.segment == X86_REG_GS;
	operand->scale = op->mem.scale;
	operand->value = op->mem.disp;
	return op->size <= ZMM && register_loc(capstone, op->mem.base, &operand->base) &&
	       register_loc(capstone, op->mem.index, &operand->index) &&
	       operand->base < TAINT_VECTORS;
}

/* Capstone lists a mask as the second operand. Broadcasts and rounding modes are not modelled. */
static bool take_operands(csh capstone, const cs_insn *insn, struct decoded *decoded)
{
	const cs_x86 *x86 = &insn->detail->x86;
	struct x86_step *s = &decoded->step;
	const uint8_t evex = s->has_vex && x86->opcode[0] == EVEX ? x86->opcode[3] : 0;

	if (evex & EVEX_MASK)
		s->mask = TAINT_PREDICATES + (evex & EVEX_MASK) * MAX_VECTOR_BYTES;
	s->zeroes = evex & EVEX_ZEROES;
	for (unsigned int i = 0; i < x86->op_count; i++) {
		if (i == 1 && s->mask != TAINT_ZERO)
			continue;
		if (s->count == X86_MAX_OPERANDS ||
		    !decode_operand(capstone, &x86->operands[i], &decoded->operands[s->count++]))
			return false;
	}
	return !(evex & EVEX_BROADCAST);
}

static void take_apart(csh capstone, const cs_insn *insn, struct decoded *decoded)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const char *name = cs_insn_name(capstone, insn->id);
	struct x86_step *s = &decoded->step;

	*s = (struct x86_step){
		.word = decoded->arch->word_size,
		.address_size = x86->addr_size,
		.stack_size = x86->prefix[2] && !(x86->rex & REX_W) ? 2 : decoded->arch->word_size,
		.condition = x86->opcode[x86->opcode[0] == 0x0f] & 15,
		.repeats = x86->prefix[0] == X86_PREFIX_REP || x86->prefix[0] == X86_PREFIX_REPNE,
		.has_vex = name && name[0] == 'v',
		.mask = TAINT_ZERO,
	};
	for (unsigned int i = 0; i < X86_MAX_OPERANDS; i++)
		decoded->operands[i] = (struct decoded_operand){ .operand.loc = TAINT_ZERO };
	if (!name || !take_operands(capstone, insn, decoded))
		return;
	/* With both size prefixes, Capstone gives some memory operands the size that loses. */
	for (unsigned int i = 0; i < x86->op_count && x86->prefix[2] && x86->rex & REX_W; i++)
		if (x86->operands[i].size == 2)
			return;
	decoded->row = find_row(insn, name, decoded);
	s->detail = decoded->row ? decoded->row->detail : 0;
}

static const struct decoded *decode(const struct arch *arch, const struct qbdt_inst *inst)
{
	static _Thread_local struct decoded *cache;
	static _Thread_local csh handles[2];
	struct decoded *decoded;
	csh *capstone = &handles[arch->word_size == 8];
	struct arch_spelling spelling;
	cs_insn *insn;

	cache = cache ?: xcalloc(CACHE_SIZE, sizeof(*cache));
	decoded = &cache[inst->pc % CACHE_SIZE];
	if (decoded->arch == arch && decoded->code_size == inst->code_size &&
	    !memcmp(decoded->code, inst->code, inst->code_size))
		return decoded;
	if (!*capstone && (cs_open(CS_ARCH_X86, arch->capstone_mode, capstone) ||
			   cs_option(*capstone, CS_OPT_DETAIL, CS_OPT_ON)))
		out_of_memory();
	decoded->arch = arch;
	decoded->code_size = inst->code_size;
	decoded->row = NULL;
	decoded->step.count = 0;
	memcpy(decoded->code, inst->code, inst->code_size);
	spelling = arch_spell(arch, inst->code, inst->code_size);
	if (spelling.capstone_mode == arch->capstone_mode &&
	    cs_disasm(*capstone, spelling.code, spelling.size, inst->pc, 1, &insn)) {
		take_apart(*capstone, insn, decoded);
		cs_free(insn, 1);
	}
	return decoded;
}

static uint64_t register_value(const struct x86_step *s, uint64_t loc)
{
	return loc >= TAINT_ZERO ? 0 : s->before->regs[loc / 8];
}

/* A trace lacks the bases of fs and gs, so there the address is the recorded one. */
static bool locate(const struct x86_step *s, const struct decoded_operand *from,
		   struct x86_operand *operand)
{
	uint64_t addr = operand->value + register_value(s, operand->base) +
			register_value(s, operand->index) * operand->scale;
	uint64_t sp = s->before->regs[X86_SP_SLOT];

	if (from->is_relative)
		addr += s->inst->pc + s->inst->code_size;
	if (s->address_size < 8)
		addr %= UINT64_C(1) << s->address_size * 8;
	operand->loc = memory_loc(addr);
	for (size_t i = 0; from->has_segment && i < s->inst->access_count; i++) {
		addr = s->inst->accesses[i].addr;
		operand->loc = memory_loc(addr);
		if (addr != sp && addr != sp - s->stack_size)
			return true;
	}
	return !from->has_segment;
}

static bool touches(uint64_t loc, const struct x86_operand *operand)
{
	return loc - operand->loc < operand->size;
}

static void address_flows(const struct x86_step *s, const struct x86_operand *operand)
{
	for (size_t i = 0, count = s->out->count; i < count; i++) {
		const struct flow *data = &s->out->list[i];

		if (data->kind == FLOW_ADDRESS ||
		    (!touches(data->to, operand) && !touches(data->from, operand)))
			continue;
		flow(s->out, FLOW_ADDRESS, data->to, data->size, operand->base, s->address_size);
		flow(s->out, FLOW_ADDRESS, data->to, data->size, operand->index, s->address_size);
	}
}

void x86_unseen_writes(const struct arch *arch, const struct qbdt_inst *inst, struct flows *flows)
{
	const struct decoded *decoded = inst->code_size ? decode(arch, inst) : NULL;
	const struct x86_operand *to =
		decoded && decoded->step.count ? &decoded->operands[0].operand : NULL;

	if (to && x86_is_mask(to))
		flow_new(flows, FLOW_UNMODELLED, to->loc, 8);
	else if (to && x86_is_vector(to) && decoded->step.has_vex)
		flow_new(flows, FLOW_UNMODELLED, to->loc, ZMM);
}

bool x86_flows(const struct arch *arch, const struct qbdt_inst *inst,
	       const struct qbdt_state *before, struct flows *flows)
{
	const struct decoded *decoded = inst->code_size ? decode(arch, inst) : NULL;
	struct x86_step s;

	if (!decoded || !decoded->row)
		return false;
	s = decoded->step;
	s.inst = inst;
	s.before = before;
	s.out = flows;
	for (unsigned int i = 0; i < X86_MAX_OPERANDS; i++) {
		s.operands[i] = decoded->operands[i].operand;
		if (decoded->operands[i].is_memory &&
		    !locate(&s, &decoded->operands[i], &s.operands[i]))
			return false;
	}
	if (!decoded->row->model(&s))
		return false;
	for (unsigned int i = 0; i < s.count; i++)
		if (decoded->operands[i].is_memory && s.operands[i].index < TAINT_VECTORS)
			address_flows(&s, &s.operands[i]);
	return true;
}
