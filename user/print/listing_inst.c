// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/disassemble.h"
#include "print/listing.h"

/* The widths of the columns, with the gap after each. */
#define MAX_LOCATION_WIDTH 52
#define LOCATION_PUNCTUATION (sizeof("+0x12345 <+0x123>  ") - 1)
#define NARROW_LOCATION_WIDTH 20
#define NARROW_OPERANDS_WIDTH 22
#define MNEMONIC_WIDTH 8
#define OPERANDS_WIDTH 32
#define REGISTERS_WIDTH 24
#define STATE_REGISTER_WIDTH 24
#define STATE_COLUMNS 4

#define VECTOR_NAME_SIZE 16

struct listed_code {
	const struct disassembly *text;
	struct arch_flow flow;
	struct location target;
};

void listing_init(struct listing *listing, const struct cursor *cursor, bool json, bool state)
{
	size_t width = cursor->trace->modules.longest_name + LOCATION_PUNCTUATION;

	if (output_is_marked())
		width = NARROW_LOCATION_WIDTH;
	*listing = (struct listing){
		.cursor = cursor,
		.json = json,
		.state = state,
		.data_size = USUAL_DATA_SIZE,
		.code_column =
			LOCATION_COLUMN + (width < MAX_LOCATION_WIDTH ? width : MAX_LOCATION_WIDTH),
	};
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

json_t *listing_state_json(const struct cursor *cursor, const struct qbdt_state *state)
{
	const struct arch *arch = cursor->arch;
	json_t *object = json_object();

	json_put(object, "regs", regs_json(arch, lowest_bits(QBDT_MAX_SLOTS), state->regs));
	if (cursor->trace->header.flags & QBDT_HAS_FPR)
		json_put(object, "vregs",
			 vectors_json(arch, lowest_bits(arch->vector_count), state->vectors));
	if (cursor->trace->header.flags & QBDT_HAS_NZCV)
		json_put(object, "nzcv", json_hex(state->nzcv));
	return object;
}

static json_t *access_json(const struct cursor *cursor, const struct qbdt_access *access)
{
	json_t *object = json_object();

	json_put(object, "op", json_string(access->direction & QBDT_WRITE ? "write" : "read"));
	json_put(object, "addr", json_hex(access->addr));
	json_put(object, "size", json_count(access->size));
	json_put(object, "value", json_hex_bytes(access->value, access->size));
	if (access->old_value)
		json_put(object, "old_value", json_hex_bytes(access->old_value, access->size));
	if (access->direction == (QBDT_READ | QBDT_WRITE))
		json_put(object, "also_read", json_true());
	if (!trace_can(cursor->trace, TRACE_HAS_EXACT_ACCESSES) &&
	    (!access->old_value || !memcmp(access->old_value, access->value, access->size)))
		json_put(object, "op_is_inferred", json_true());
	if (access->size_is_minimum)
		json_put(object, "size_is_minimum", json_true());
	return object;
}

static void list_as_json(const struct listing *listing, const struct cursor_item *item,
			 const struct listed_code *code)
{
	const struct cursor *cursor = listing->cursor;
	const struct qbdt_inst *inst = &item->record->inst;
	json_t *object = listing_object("inst", item->record->n, item->record->tid);
	json_t *accesses = json_array();

	listing_put_pc(object, cursor_module_at(cursor, inst->pc), inst->pc);
	json_put(object, "code", json_hex_bytes(inst->code, inst->code_size));
	json_put(object, "text", json_string(code->text->text));
	if (code->flow.is_branch && !code->flow.is_signed)
		json_put(object, "target",
			 listing_put_pc(json_object(), code->target.module, code->flow.target));
	json_put(object, "regs", regs_json(cursor->arch, inst->reg_mask, inst->regs));
	json_put(object, "vregs", vectors_json(cursor->arch, inst->vector_mask, inst->vectors));
	if (cursor->trace->header.flags & QBDT_HAS_NZCV)
		json_put(object, "nzcv", json_hex(inst->nzcv));
	for (size_t i = 0; i < inst->access_count; i++)
		json_array_append_new(accesses, access_json(cursor, &inst->accesses[i]));
	json_put(object, "mem", accesses);
	if (item->undecoded)
		json_put(object, "undecoded", json_true());
	if (listing->state)
		json_put(object, "state", listing_state_json(cursor, item->record->before));
	print_json(object);
}

/* The viewer's heading has the whole of it. */
static void print_narrow_location(const struct location *location)
{
	const struct symbol *symbol = location->symbol;
	const char *name = symbol ? symbol->name : location->module->name;
	char offset[24];
	int room = NARROW_LOCATION_WIDTH - 2 -
		   snprintf(offset, sizeof(offset), "+0x%" PRIx64,
			    location->offset - (symbol ? symbol->addr : 0));

	room = MAX(room, 4);
	print(symbol ? YELLOW : BLUE, (int)strlen(name) > room ? "%.*s~%s" : "%.*s%s",
	      room - ((int)strlen(name) > room), name, offset);
}

static void print_location(const struct location *location, uint64_t pc)
{
	char *symbol = location_symbol_text(location);

	if (output_is_marked() && location->module) {
		print_narrow_location(location);
		free(symbol);
		return;
	}
	if (location->module)
		print(BLUE, "%s+0x%" PRIx64, location->module->name, location->offset);
	else
		print(BLUE, "0x%" PRIx64, pc);
	if (symbol)
		print(YELLOW, " <%s>", symbol);
	free(symbol);
}

/* A branch's target is shown by name, in place of the run-time address that Capstone gives. */
static void print_operands(const struct listed_code *code)
{
	char *symbol = location_symbol_text(&code->target);
	const char *last = strrchr(code->text->operands, ' ');
	size_t kept = strlen(code->text->operands);

	if (code->target.module && code->flow.is_direct)
		kept = last ? last - code->text->operands : 0;
	print(PLAIN, "%.*s", (int)kept, code->text->operands);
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
			print_tab(LOCATION_COLUMN + count++ % per_line * width, 1);
		print(width ? DIM : CYAN, "%s=", name);
		print(width ? DIM : PLAIN, "%s", json_string_value(value));
		print_tab(0, 1);
		if (width && (!(count % per_line) || count == json_object_size(registers)))
			print_newline();
	}
	json_decref(registers);
}

void print_state(const struct cursor *cursor, const struct qbdt_state *state)
{
	json_t *json = listing_state_json(cursor, state), *regs = json_object_get(json, "regs");

	if (json_has(json, "nzcv"))
		json_put(regs, "flags", json_string(flags_text(state->nzcv)));
	print_registers(json_incref(regs), STATE_REGISTER_WIDTH);
	print_registers(json_incref(json_object_get(json, "vregs")),
			2 * (size_t)STATE_REGISTER_WIDTH);
	json_decref(json);
}

static void list_as_text(const struct listing *listing, const struct cursor_item *item,
			 const struct listed_code *code)
{
	const struct cursor *cursor = listing->cursor;
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = &record->inst;
	struct location location = cursor_locate(cursor, inst->pc);
	size_t column = listing->code_column;

	if (listing->state)
		print_state(cursor, record->before);
	print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2, record->n);
	print_tab(LOCATION_COLUMN, 2);
	print_location(&location, inst->pc);
	print_tab(column, 2);
	print(code->flow.is_branch || inst->svc ? MAGENTA : BOLD, "%s", code->text->mnemonic);
	print_tab(column += MNEMONIC_WIDTH, 1);
	print_operands(code);
	print_tab(column += output_is_marked() ? NARROW_OPERANDS_WIDTH : OPERANDS_WIDTH, 2);
	if (inst->reg_mask)
		print_registers(regs_json(cursor->arch, inst->reg_mask, inst->regs), 0);
	if (inst->vector_mask)
		print_registers(vectors_json(cursor->arch, inst->vector_mask, inst->vectors), 0);
	if (cursor->trace->header.flags & QBDT_HAS_NZCV && inst->nzcv != record->before->nzcv) {
		print(CYAN, "flags=");
		print(PLAIN, "%s", flags_text(inst->nzcv));
	}
	print_tab(output_is_marked() ? column : column + REGISTERS_WIDTH, 2);
	print_accesses(inst);
	if (item->undecoded)
		print(YELLOW, "(undecoded: its memory accesses are unknown)");
	print_newline();
}

void listing_inst(const struct listing *listing, const struct cursor_item *item, bool and_syscall)
{
	const struct cursor *cursor = listing->cursor;
	const struct qbdt_inst *inst = &item->record->inst;
	struct listed_code code = {};

	code.text =
		disassemble(cursor->disassembler, item->record->pc, inst->code, inst->code_size);
	if (cursor->arch->flow(inst, item->record->before, &code.flow) && code.flow.is_branch)
		code.target = cursor_locate(cursor, code.flow.target);
	if (listing->json)
		list_as_json(listing, item, &code);
	else
		list_as_text(listing, item, &code);
	if (and_syscall && inst->svc)
		listing_syscall_of(listing, item);
}
