// SPDX-License-Identifier: MIT
#include "trace/backends/x64dbg_accesses.h"

#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

#include "arch/x86.h"
#include "util/alloc.h"

#define MAX_OPERANDS 3
#define CACHE_SIZE 8192
#define NO_REGISTER 0xff
#define BOTH (QBDT_READ | QBDT_WRITE)

struct operand {
	uint8_t base, index, scale; /* slots, or NO_REGISTER */
	uint8_t direction;
	uint16_t size;
	bool is_elsewhere; /* in a segment, or otherwise where the registers do not tell */
	uint64_t displacement, mask;
};

struct shape {
	uint64_t pc;
	uint8_t code[QBDT_MAX_CODE], code_size;
	bool writes_more; /* than its operands say */
	size_t count;
	struct operand operands[MAX_OPERANDS];
};

struct operand_decoder {
	const struct arch *arch;
	csh capstone;
	cs_insn *decoded;
	struct shape cache[CACHE_SIZE];
};

/* An operand of one execution. */
struct span {
	uint64_t addr, size;
	uint64_t covered; /* the bytes that entries have been found for */
	uint8_t direction;
	bool is_elsewhere;
};

struct operand_decoder *operand_decoder_create(const struct arch *arch)
{
	struct operand_decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->arch = arch;
	if (cs_open(arch->capstone_arch, arch->capstone_mode, &decoder->capstone) ||
	    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON) ||
	    !(decoder->decoded = cs_malloc(decoder->capstone)))
		out_of_memory();
	return decoder;
}

void operand_decoder_destroy(struct operand_decoder *decoder)
{
	cs_free(decoder->decoded, 1);
	cs_close(&decoder->capstone);
	free(decoder);
}

/* Whether @name is in @list, where each word ends in a space, or in * to stand for any ending. */
static bool is_among(const char *name, const char *list)
{
	for (size_t length; *list; list += length + 1) {
		length = strcspn(list, " *");
		if (!strncmp(name, list, length) && (list[length] == '*' || !name[length]))
			return true;
	}
	return false;
}

/* Capstone's own account takes many vector stores for loads, and some tests for stores. */
static uint8_t direction_of(const char *name, int position)
{
	if (is_among(name, "xchg "))
		return BOTH;
	if (position)
		return QBDT_READ;
	if (is_among(name, "add adc sub sbb and or xor not neg inc dec sal sar shl*shr*rol ror rcl "
			   "rcr bts btr btc xadd cmpxchg*arpl "))
		return BOTH;
	if (is_among(name, "fst*fist*fnst*fbstp fnsave fxsave*"))
		return QBDT_WRITE;
	if (is_among(name, "cmp*test bt push call lcall jmp ljmp mul imul div idiv f*ldmxcsr "
			   "vldmxcsr xrstor*verr verw lgdt lidt lldt ltr lmsw "))
		return QBDT_READ;
	return QBDT_WRITE;
}

static uint8_t slot_of(const struct operand_decoder *decoder, x86_reg reg, struct operand *operand)
{
	const char *name = reg ? cs_reg_name(decoder->capstone, reg) : NULL;

	/* Without their first letter, eax and rax are alike; r8d is r8 with one more. */
	for (size_t slot = 0; name && slot <= X86_SP_SLOT; slot++) {
		const char *found = strstr(name, arch_x86_64.reg_names[slot] + 1);

		if (found && found <= name + 1)
			return slot;
	}
	operand->is_elsewhere |= name && reg != X86_REG_EIZ && reg != X86_REG_RIZ;
	return NO_REGISTER;
}

static struct operand explicit_operand(const struct operand_decoder *decoder, const char *name,
				       int position)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_x86 *x86 = &decoded->detail->x86;
	const x86_op_mem *mem = &x86->operands[position].mem;
	bool is_relative = mem->base == X86_REG_RIP || mem->base == X86_REG_EIP;
	struct operand operand = {
		.scale = mem->scale,
		.direction = direction_of(name, position),
		.size = x86->operands[position].size,
		.is_elsewhere = mem->segment == X86_REG_FS || mem->segment == X86_REG_GS,
		.displacement = mem->disp + (is_relative ? decoded->address + decoded->size : 0),
		.mask = x86->addr_size < 8 ? (UINT64_C(1) << 8 * x86->addr_size) - 1 : UINT64_MAX,
	};

	operand.base = is_relative ? NO_REGISTER : slot_of(decoder, mem->base, &operand);
	operand.index = slot_of(decoder, mem->index, &operand);
	return operand;
}

static void add_stack_operand(const struct operand_decoder *decoder, const char *name,
			      struct shape *shape)
{
	const bool is_short = decoder->decoded->detail->x86.prefix[2] == X86_PREFIX_OPSIZE;
	const bool pushes = is_among(name, "push*call enter ");
	uint16_t size = is_short && !is_among(name, "call ret ") ? 2 : decoder->arch->word_size;

	if (!pushes && !is_among(name, "pop popf*popa*ret leave "))
		return;
	size *= is_among(name, "pusha*popa*") ? 8 : 1;
	/* A pop finds its destination after it has moved the stack pointer. */
	if (!pushes && shape->count && shape->operands[0].base == X86_SP_SLOT)
		shape->operands[0].displacement += size;
	shape->operands[shape->count++] = (struct operand){
		.base = strcmp(name, "leave") ? X86_SP_SLOT : x64_slot(5),
		.index = NO_REGISTER,
		.direction = pushes ? QBDT_WRITE : QBDT_READ,
		.size = size,
		.displacement = pushes ? -(uint64_t)size : 0,
		.mask = decoder->arch->address_mask,
	};
}

static void decode(struct operand_decoder *decoder, const struct qbdt_inst *inst,
		   struct shape *shape)
{
	const cs_x86 *x86 = &decoder->decoded->detail->x86;
	const uint8_t *code = inst->code;
	size_t size = inst->code_size;
	uint64_t pc = inst->pc;
	const char *name;

	*shape = (struct shape){ .pc = pc, .code_size = size };
	memcpy(shape->code, code, size);
	if (!cs_disasm_iter(decoder->capstone, &code, &size, &pc, decoder->decoded))
		return;
	name = cs_insn_name(decoder->capstone, decoder->decoded->id);
	if (!name || is_among(name, "lea nop prefetch*clflush*clwb cldemote ud*bnd*"))
		return;
	shape->writes_more = is_among(name, "syscall sysenter int fxsave*xsave*fnsave ");
	for (int i = 0; i < x86->op_count && shape->count < MAX_OPERANDS - 1; i++)
		if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].size)
			shape->operands[shape->count++] = explicit_operand(decoder, name, i);
	add_stack_operand(decoder, name, shape);
}

static const struct shape *shape_of(struct operand_decoder *decoder, const struct qbdt_inst *inst)
{
	struct shape *shape = &decoder->cache[inst->pc % CACHE_SIZE];

	if (shape->pc != inst->pc || shape->code_size != inst->code_size ||
	    memcmp(shape->code, inst->code, inst->code_size) != 0)
		decode(decoder, inst, shape);
	return shape;
}

static struct span span_of(const struct operand *operand, const struct qbdt_state *before)
{
	uint64_t addr = operand->displacement;

	if (operand->base != NO_REGISTER)
		addr += before->regs[operand->base];
	if (operand->index != NO_REGISTER)
		addr += before->regs[operand->index] * operand->scale;
	return (struct span){ .addr = addr & operand->mask,
			      .size = operand->size,
			      .direction = operand->direction,
			      .is_elsewhere = operand->is_elsewhere };
}

/* A bit for each byte of the word at @addr that lies in @span. */
static unsigned int overlap(const struct span *span, uint64_t addr, size_t word)
{
	unsigned int mask = 0;

	for (size_t i = 0; !span->is_elsewhere && i < word; i++)
		mask |= (addr + i - span->addr < span->size) << i;
	return mask;
}

/* The operand whose next word is at @addr; or else one that it overlaps, or that has no address. */
static struct span *claim(struct span *spans, size_t count, uint64_t addr, size_t word)
{
	for (int rank = 0; rank < 3; rank++) {
		for (struct span *span = spans; span < spans + count; span++) {
			if (span->covered >= span->size)
				continue;
			if (rank == 2 && span->is_elsewhere) {
				span->is_elsewhere = false;
				span->addr = addr;
			}
			if ((rank || span->addr + span->covered == addr) &&
			    overlap(span, addr, word))
				return span;
		}
	}
	return NULL;
}

static unsigned int changed_bytes(const struct memory_word *entry)
{
	unsigned int mask = 0;

	for (size_t i = 0; i < sizeof(entry->before); i++)
		mask |= !!((entry->before ^ entry->after) >> 8 * i & 0xff) << i;
	return mask;
}

/* @span is the one of @spans that @entry is for, or NULL. */
static struct qbdt_access access_for(const struct memory_word *entry, struct span *span,
				     const struct span *spans, size_t count, size_t word)
{
	unsigned int bytes = span ? overlap(span, entry->addr, word) : 0;
	unsigned int unexplained = changed_bytes(entry);
	uint8_t direction = span ? span->direction : unexplained ? QBDT_WRITE : QBDT_READ;
	size_t first;

	if (span)
		span->covered += __builtin_popcount(bytes);
	for (size_t i = 0; i < count; i++)
		if (spans[i].direction & QBDT_WRITE)
			unexplained &= ~overlap(&spans[i], entry->addr, word);
	if (unexplained)
		direction |= QBDT_WRITE;
	if (!bytes || unexplained & ~bytes)
		bytes = (1U << word) - 1;
	first = __builtin_ctz(bytes);
	return (struct qbdt_access){
		.addr = entry->addr + first,
		.size = __builtin_popcount(bytes),
		.direction = direction,
		.value =
			(const uint8_t *)(direction & QBDT_WRITE ? &entry->after : &entry->before) +
			first,
		.old_value =
			direction & QBDT_WRITE ? (const uint8_t *)&entry->before + first : NULL,
	};
}

unsigned int x64dbg_find_accesses(struct operand_decoder *decoder, const struct qbdt_inst *inst,
				  const struct qbdt_state *before,
				  const struct memory_word *entries, struct qbdt_access *accesses)
{
	const struct shape *shape = shape_of(decoder, inst);
	struct span spans[MAX_OPERANDS] = {};
	const size_t word = decoder->arch->word_size;
	unsigned int misfit = shape->writes_more ? X64DBG_LACKS_WRITES : 0;

	for (size_t i = 0; i < shape->count; i++)
		spans[i] = span_of(&shape->operands[i], before);
	for (size_t i = 0; i < inst->access_count; i++) {
		struct span *span = claim(spans, shape->count, entries[i].addr, word);

		misfit |= span ? 0 : X64DBG_HAS_STRAYS;
		accesses[i] = access_for(&entries[i], span, spans, shape->count, word);
	}
	for (size_t i = 0; i < shape->count; i++)
		if (spans[i].direction & QBDT_WRITE && spans[i].covered < spans[i].size)
			misfit |= X64DBG_LACKS_WRITES;
	return misfit;
}
