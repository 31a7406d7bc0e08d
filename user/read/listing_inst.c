// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "read/listing.h"

/* The widths of the columns, with the gap after each. */
#define MAX_PLACE_WIDTH 52
#define PLACE_PUNCTUATION (sizeof("+0x12345 <+0x123>  ") - 1)
#define MNEMONIC_WIDTH 8
#define OPERANDS_WIDTH 32
#define REGISTERS_WIDTH 24
#define STATE_REGISTER_WIDTH 24
#define STATE_COLUMNS 4

#define VECTOR_NAME_SIZE 16

struct disassembly {
	const char *mnemonic;
	char operands[sizeof(((cs_insn *)NULL)->op_str)];
	struct arch_flow flow;
	struct place target;
};

int listing_init(struct listing *listing, const struct replay *trace, bool json, bool state)
{
	size_t width = trace->places.longest_name + PLACE_PUNCTUATION;
	cs_err error;

	*listing = (struct listing){
		.trace = trace,
		.json = json,
		.state = state,
		.code_column = PLACE_COLUMN + (width < MAX_PLACE_WIDTH ? width : MAX_PLACE_WIDTH),
	};
	error = cs_open(trace->arch->capstone_arch, trace->arch->capstone_mode, &listing->capstone);
	if (error)
		return report_error("cannot disassemble %s: %s", trace->arch->name,
				    cs_strerror(error));
	listing->decoded = cs_malloc(listing->capstone);
	if (!listing->decoded)
		out_of_memory();
	return 0;
}

void listing_free(struct listing *listing)
{
	cs_free(listing->decoded, 1);
	cs_close(&listing->capstone);
}

static void disassemble(struct listing *listing, const struct qbdt_record *record,
			struct disassembly *result)
{
	const struct replay *trace = listing->trace;
	const uint8_t *code = record->inst.code;
	size_t size = record->inst.code_size;
	uint64_t pc = record->pc;

	*result = (struct disassembly){ .mnemonic = size ? ".byte" : "(no code)" };
	if (size && cs_disasm_iter(listing->capstone, &code, &size, &pc, listing->decoded)) {
		result->mnemonic = listing->decoded->mnemonic;
		memcpy(result->operands, listing->decoded->op_str, sizeof(result->operands));
	} else {
		for (size_t i = 0, at = 0; i < size; i++)
			at += snprintf(result->operands + at, sizeof(result->operands) - at,
				       "%s0x%02x", i ? ", " : "", code[i]);
	}
	if (trace->arch->flow && trace->arch->flow(&record->inst, record->before, &result->flow) &&
	    result->flow.is_branch)
		result->target = places_find(&trace->places, result->flow.target);
}

static const char *vector_name(const struct arch *arch, unsigned int number, char *name)
{
	snprintf(name, VECTOR_NAME_SIZE, "%s%u", arch->vector_prefix, number);
	return name;
}

static uint64_t lowest_bits(unsigned int count)
{
	return (UINT64_C(1) << count) - 1;
}

/* The registers in @mask. @values has one for each of its bits. */
static json_t *regs_json(const struct arch *arch, uint64_t mask, const uint64_t *values)
{
	json_t *object = json_object();

	for (; mask; mask &= mask - 1, values++)
		if (arch->reg_names[__builtin_ctzll(mask)])
			json_put(object, arch->reg_names[__builtin_ctzll(mask)], json_hex(*values));
	return object;
}

static json_t *vectors_json(const struct arch *arch, uint64_t mask,
			    const struct qbdt_vector *values)
{
	json_t *object = json_object();
	char name[VECTOR_NAME_SIZE];

	for (; mask; mask &= mask - 1, values++)
		json_put(object, vector_name(arch, __builtin_ctzll(mask), name),
			 json_wide_hex(values->high, values->low));
	return object;
}

/* The letters of the flags that are set. */
static const char *flags_text(uint8_t nzcv)
{
	static char text[sizeof("nzcv")];

	for (int i = 0; i < 4; i++)
		text[i] = (nzcv & 8 >> i ? "NZCV" : "----")[i];
	return text;
}

static json_t *state_json(const struct replay *trace, const struct qbdt_state *state)
{
	const struct arch *arch = trace->arch;
	json_t *object = json_object();

	json_put(object, "regs", regs_json(arch, lowest_bits(QBDT_MAX_SLOTS), state->regs));
	if (trace->header->flags & QBDT_HAS_FPR)
		json_put(object, "vregs",
			 vectors_json(arch, lowest_bits(arch->vector_count), state->vectors));
	if (trace->header->flags & QBDT_HAS_NZCV)
		json_put(object, "nzcv", json_hex(state->nzcv));
	return object;
}

static json_t *access_json(const struct qbdt_access *access)
{
	json_t *object = json_object();

	json_put(object, "op", json_string(access->direction & QBDT_WRITE ? "write" : "read"));
	json_put(object, "addr", json_hex(access->addr));
	json_put(object, "size", json_count(access->size));
	json_put(object, "value", json_hex_bytes(access->value, access->size));
	if (access->old_value)
		json_put(object, "old_value", json_hex_bytes(access->old_value, access->size));
	if (access->size_is_minimum)
		json_put(object, "size_is_minimum", json_true());
	return object;
}

static void list_as_json(const struct listing *listing, const struct replay_item *item,
			 const struct disassembly *code)
{
	const struct replay *trace = listing->trace;
	const struct qbdt_inst *inst = &item->record->inst;
	json_t *object = listed_object("inst", item->record->n, item->record->tid);
	json_t *accesses = json_array();

	listed_pc(listing, object, inst->pc);
	json_put(object, "code", json_hex_bytes(inst->code, inst->code_size));
	json_put(
		object, "text",
		json_sprintf("%s%s%s", code->mnemonic, *code->operands ? " " : "", code->operands));
	if (code->flow.is_branch && !code->flow.is_signed) {
		json_t *target = json_object();

		listed_pc(listing, target, code->flow.target);
		json_put(object, "target", target);
	}
	json_put(object, "regs", regs_json(trace->arch, inst->reg_mask, inst->regs));
	json_put(object, "vregs", vectors_json(trace->arch, inst->vector_mask, inst->vectors));
	if (trace->header->flags & QBDT_HAS_NZCV)
		json_put(object, "nzcv", json_hex(inst->nzcv));
	for (size_t i = 0; i < inst->access_count; i++)
		json_array_append_new(accesses, access_json(&inst->accesses[i]));
	json_put(object, "mem", accesses);
	if (item->undecoded)
		json_put(object, "undecoded", json_true());
	if (listing->state)
		json_put(object, "state", state_json(trace, item->record->before));
	print_json(object);
}

static void print_place(const struct place *place, uint64_t pc)
{
	char *symbol = place_symbol_text(place);

	if (place->module)
		print(BLUE, "%s+0x%" PRIx64, place->module->name, place->offset);
	else
		print(BLUE, "0x%" PRIx64, pc);
	if (symbol)
		print(YELLOW, " <%s>", symbol);
	free(symbol);
}

/* A branch's target is shown by name, in place of the run-time address that Capstone gives. */
static void print_operands(const struct disassembly *code)
{
	char *symbol = place_symbol_text(&code->target);
	const char *last = strrchr(code->operands, ' ');
	size_t kept = strlen(code->operands);

	if (code->target.module && code->flow.is_direct)
		kept = last ? last - code->operands : 0;
	print(PLAIN, "%.*s", (int)kept, code->operands);
	if (kept)
		print_tab(0, 1);
	if (symbol)
		print(YELLOW, "<%s>", symbol);
	else if (code->target.module)
		print(BLUE, "<%s+0x%" PRIx64 ">", code->target.module->name, code->target.offset);
	free(symbol);
}

/* Prints and drops @registers: in a row, or if @width is not 0, in a table of their own. */
static void print_registers(json_t *registers, size_t width)
{
	const size_t per_line = width ? STATE_COLUMNS * STATE_REGISTER_WIDTH / width : 0;
	size_t count = 0;
	const char *name;
	json_t *value;

	json_object_foreach(registers, name, value) {
		if (width)
			print_tab(PLACE_COLUMN + count++ % per_line * width, 1);
		print(width ? DIM : CYAN, "%s=", name);
		print(width ? DIM : PLAIN, "%s", json_string_value(value));
		print_tab(0, 1);
		if (width && (!(count % per_line) || count == json_object_size(registers)))
			print_newline();
	}
	json_decref(registers);
}

static void print_state(const struct replay *trace, const struct qbdt_state *before)
{
	json_t *state = state_json(trace, before), *regs = json_object_get(state, "regs");

	if (meta_has(state, "nzcv"))
		json_put(regs, "flags", json_string(flags_text(before->nzcv)));
	print_registers(json_incref(regs), STATE_REGISTER_WIDTH);
	print_registers(json_incref(json_object_get(state, "vregs")),
			2 * (size_t)STATE_REGISTER_WIDTH);
	json_decref(state);
}

static void list_as_text(const struct listing *listing, const struct replay_item *item,
			 const struct disassembly *code)
{
	const struct replay *trace = listing->trace;
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = &record->inst;
	struct place place = places_find(&trace->places, inst->pc);
	size_t column = listing->code_column;

	if (listing->state)
		print_state(trace, record->before);
	print(DIM, "%*" PRIu64, PLACE_COLUMN - 2, record->n);
	print_tab(PLACE_COLUMN, 2);
	print_place(&place, inst->pc);
	print_tab(column, 2);
	print(code->flow.is_branch || inst->svc ? MAGENTA : BOLD, "%s", code->mnemonic);
	print_tab(column += MNEMONIC_WIDTH, 1);
	print_operands(code);
	print_tab(column += OPERANDS_WIDTH, 2);
	if (inst->reg_mask)
		print_registers(regs_json(trace->arch, inst->reg_mask, inst->regs), 0);
	if (inst->vector_mask)
		print_registers(vectors_json(trace->arch, inst->vector_mask, inst->vectors), 0);
	if (trace->header->flags & QBDT_HAS_NZCV && inst->nzcv != record->before->nzcv) {
		print(CYAN, "flags=");
		print(PLAIN, "%s", flags_text(inst->nzcv));
	}
	print_tab(column + REGISTERS_WIDTH, 2);
	print_accesses(inst);
	if (item->undecoded)
		print(YELLOW, "(undecoded: its memory accesses are unknown)");
	print_newline();
}

void list_inst(struct listing *listing, const struct replay_item *item)
{
	struct disassembly code;

	disassemble(listing, item->record, &code);
	if (listing->json)
		list_as_json(listing, item, &code);
	else
		list_as_text(listing, item, &code);
}
