// SPDX-License-Identifier: MIT
#include "analysis/unpack/layers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "qbdt_util.h"
#include "state/memory.h"
#include "state/stacks/tracker.h"
#include "symbols/match.h"
#include "util/alloc.h"
#include "util/paged.h"

#define LINE RADIX_PAGE_BYTES
#define LINES (1 << 20)
#define MAX_ENTRIES 10000
#define MAX_IMPORTS 100000
#define MAX_ARGC 4096
#define STACK_REACH (UINT64_C(1) << 20)
#define HATCH_LENGTH 8 /* a packer unmaps itself from a few instructions in the unpacked code */
#define LONGEST_STUB 24
#define SLOT_READS 2

struct line {
	uint64_t has_run; /* a bit for each byte, since it was written */
	uint64_t written_n;
	uint8_t layers[LINE];
};

/* When written code first ran in a module. What was there by then is one layer, fix-ups and all. */
struct arrival {
	uint64_t n;
	uint8_t layer;
};

struct thread {
	unsigned int layer, context; /* of its last instruction, and its last outside libraries */
	const struct module *module;
	uint64_t pc, next_pc, landing_pc;
	uint8_t code[QBDT_MAX_CODE], code_size;
	uint64_t since_syscall;
	struct {
		uint64_t addr, value;
	} reads[SLOT_READS];
};

struct layers {
	struct unpacking *unpacking;
	struct cursor *cursor;
	struct paged lines;
	struct arrival *arrivals; /* by module */
	uint64_t n;
	struct map entered;
	struct map resolved; /* the symbol of the ifunc that chose an address */
	struct memory *stack;
	uint64_t first_sp;
	struct unpacked_entry start;
};

struct loss {
	struct paged *lines;
	struct range range;
	uint64_t n;
	uint8_t layer;
};

static void set_in_line(void *context, uint64_t number)
{
	const struct loss *loss = context;
	const uint64_t first = MAX(loss->range.start, number * LINE);
	const uint64_t last = radix_last(first, loss->range.end);
	struct line *line = paged_find(loss->lines, number) ?: paged_fetch(loss->lines, number);

	memset(line->layers + first % LINE, loss->layer, last - first + 1);
	line->has_run &= ~radix_mask(first, last);
	line->written_n = loss->n;
}

static void aim_import(struct layers *layers, struct unpacked_import *import, uint64_t target)
{
	import->target = target;
	import->module = cursor_module_at(layers->cursor, target);
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct layers *layers = context;
	const struct thread *thread = item->thread ? item->thread->data : NULL;
	struct loss loss = { &layers->lines, effect_range(effect), layers->n, 0 };
	struct unpacked_import *import;

	if (effect->addr - layers->first_sp + STACK_REACH < 2 * STACK_REACH)
		memory_apply_effect(layers->stack, effect);
	if (effect->kind != EFFECT_WRITE || !effect->size || !thread)
		return;
	if (item->event && item->event->type != META_WRITE) {
		paged_visit(loss.lines, effect->addr / LINE, (loss.range.end - 1) / LINE,
			    set_in_line, &loss);
		return;
	}
	loss.layer = MIN(thread->context + 1, UINT8_MAX);
	for (uint64_t number = effect->addr / LINE; number <= (loss.range.end - 1) / LINE; number++)
		set_in_line(&loss, number);
	/* The loader binds a function at its first call. */
	if (!thread->layer && effect->size == sizeof(uint64_t) && effect->value &&
	    (import = map_get(&layers->unpacking->imports, effect->addr)))
		aim_import(layers, import, get64(effect->value));
}

static bool read_word(struct layers *layers, uint64_t addr, uint64_t *word)
{
	return memory_read(layers->stack, addr, sizeof(*word), (uint8_t *)word, NULL) ==
	       sizeof(*word);
}

/* A packer may have moved it, to add a variable. */
static bool is_as_after_exec(struct layers *layers, uint64_t sp)
{
	uint64_t argc, first, end;

	return sp == layers->first_sp ||
	       (read_word(layers, sp, &argc) && argc - 1 < MAX_ARGC &&
		read_word(layers, sp + sizeof(argc), &first) && first - sp < STACK_REACH &&
		read_word(layers, sp + (argc + 1) * sizeof(argc), &end) && !end);
}

static void note_import(struct layers *layers, const struct thread *thread, uint64_t target,
			bool is_jump)
{
	struct map *imports = &layers->unpacking->imports;
	struct unpacked_import *import;
	size_t i = 0;

	while (i < SLOT_READS && thread->reads[i].value != target)
		i++;
	if (i == SLOT_READS || map_count(imports) == MAX_IMPORTS)
		return;
	import = map_get_or_add(imports, thread->reads[i].addr, sizeof(*import));
	aim_import(layers, import, target);
	if (is_jump && !import->stub && thread->pc - thread->landing_pc < LONGEST_STUB) {
		import->stub = thread->landing_pc;
		import->stub_size = thread->next_pc - thread->landing_pc;
	}
}

static void note_entry(struct layers *layers, const struct unpacked_entry *entry)
{
	struct unpacking *unpacking = layers->unpacking;
	void **slot = map_slot(&layers->entered, map_mix((uintptr_t)entry->module, entry->layer));

	if (!*slot && unpacking->count < MAX_ENTRIES)
		ARRAY_ADD(unpacking->entries, unpacking->count, unpacking->capacity) = *entry;
	*slot = layers;
}

/* The thread has not simply gone on. @is_new: neither it nor the byte before it has run. */
static void take_transfer(struct layers *layers, const struct cursor_item *item,
			  struct unpacked_entry *entry, bool is_new)
{
	const struct arch *arch = layers->cursor->arch;
	const struct qbdt_state *state = item->record->before;
	struct thread *thread = item->thread->data;
	const struct arch_control control =
		arch->control(thread->pc, thread->code, thread->code_size);
	const bool has_crossed = entry->layer != thread->layer || entry->module != thread->module;
	const bool is_indirect = control.kind != CONTROL_NONE && !control.is_direct;

	if (thread->layer && is_indirect && control.kind != CONTROL_RETURN)
		note_import(layers, thread, entry->pc, control.kind == CONTROL_JUMP);
	thread->landing_pc = entry->pc;
	if (has_crossed && control.kind == CONTROL_RETURN && state && entry->module &&
	    match_is_loader(entry->module->name))
		*map_slot(&layers->resolved, state->regs[arch->result_slot]) =
			(void *)location_in(thread->module, thread->pc).symbol;
	if (!entry->layer)
		return;
	if (has_crossed)
		note_entry(layers, entry);
	if (is_new && state && control.kind != CONTROL_CALL &&
	    (has_crossed || (is_indirect && thread->since_syscall < HATCH_LENGTH)) &&
	    is_as_after_exec(layers, state->regs[arch->sp_slot])) {
		layers->start = *entry;
		layers->start.is_process_start = true;
	}
}

static bool has_run(struct layers *layers, uint64_t addr)
{
	const struct line *line = paged_find(&layers->lines, addr / LINE);

	return line && line->has_run >> addr % LINE & 1;
}

/* Any of its bytes may have been patched. */
static unsigned int layer_of(struct layers *layers, const struct qbdt_inst *inst,
			     const struct module *module, const struct thread *thread)
{
	const struct line *line = paged_find(&layers->lines, inst->pc / LINE);
	struct arrival *arrival = module ? &layers->arrivals[module->index] : NULL;
	unsigned int layer = 0;

	for (size_t i = inst->pc % LINE; line && i < MIN(inst->pc % LINE + inst->code_size, LINE);
	     i++)
		layer = MAX(layer, line->layers[i]);
	if (!module || (!layer && !module->is_anonymous))
		return layer;
	if (!arrival->layer)
		*arrival =
			(struct arrival){ layers->n, layer ?: MIN(thread->context + 1, UINT8_MAX) };
	return layer && line->written_n >= arrival->n ? layer : arrival->layer;
}

static void take_instruction(struct layers *layers, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = &record->inst;
	struct thread *thread = item->thread->data;
	const struct module *module = cursor_module_at(layers->cursor, inst->pc);
	const unsigned int layer = layer_of(layers, inst, module, thread);

	if (!layers->first_sp && record->before)
		layers->first_sp = record->before->regs[layers->cursor->arch->sp_slot];
	if (inst->pc != thread->next_pc || layer != thread->layer)
		take_transfer(
			layers, item,
			&(struct unpacked_entry){ record->n, record->tid, inst->pc, thread->pc,
						  module, thread->module, .layer = layer },
			layer && !has_run(layers, inst->pc) && !has_run(layers, inst->pc - 1));
	if (layer) {
		struct line *line = paged_find(&layers->lines, inst->pc / LINE) ?:
					    paged_fetch(&layers->lines, inst->pc / LINE);

		line->has_run |= radix_mask(
			inst->pc, radix_last(inst->pc, inst->pc + (inst->code_size ?: 1)));
		for (size_t i = 0; i < inst->access_count; i++) {
			if (inst->accesses[i].direction != QBDT_READ || !inst->accesses[i].value ||
			    inst->accesses[i].size != sizeof(uint64_t))
				continue;
			thread->reads[1] = thread->reads[0];
			thread->reads[0].addr = inst->accesses[i].addr;
			thread->reads[0].value = get64(inst->accesses[i].value);
		}
	}
	thread->layer = layer;
	thread->context = layer || !module || module->is_main ? layer : thread->context;
	thread->module = module;
	thread->pc = inst->pc;
	thread->next_pc = inst->pc + inst->code_size;
	thread->since_syscall = inst->svc ? 0 : thread->since_syscall + 1;
	if ((thread->code_size = inst->code_size))
		memcpy(thread->code, inst->code, inst->code_size);
}

/* Without a process's start, the innermost layer's first entry is the best guess. */
static void put_likeliest_last(struct unpacking *unpacking, struct unpacked_entry best)
{
	size_t kept = 0;

	for (size_t i = 0; i < unpacking->count && !best.is_process_start; i++)
		if (unpacking->entries[i].layer > best.layer)
			best = unpacking->entries[i];
	for (size_t i = 0; i < unpacking->count; i++)
		if (unpacking->entries[i].n != best.n)
			unpacking->entries[kept++] = unpacking->entries[i];
	unpacking->count = kept;
	if (best.layer)
		ARRAY_ADD(unpacking->entries, unpacking->count, unpacking->capacity) = best;
}

static void name_imports(struct layers *layers)
{
	void **imports = map_sorted(&layers->unpacking->imports);

	for (void **each = imports; *each; each++) {
		struct unpacked_import *import = *each;
		const struct location at = location_in(import->module, import->target);
		const struct symbol *resolver = map_get(&layers->resolved, import->target);

		if (!at.module || at.module->is_anonymous || at.module->is_main ||
		    match_is_loader(at.module->name))
			continue;
		if (at.symbol && at.symbol->addr == at.offset)
			import->name = at.symbol->mangled ?
					       xstrdup(at.symbol->mangled) :
					       frame_name(&(struct frame){ .pc = import->target,
									   .module = at.module });
		else if (resolver)
			import->name = xstrdup(resolver->name);
	}
	free(imports);
}

int unpacking_find(struct unpacking *unpacking, const struct trace *trace)
{
	struct layers *layers = xcalloc(1, sizeof(*layers));
	const struct cursor_item *item;
	int result = -1;

	*unpacking = (struct unpacking){};
	layers->unpacking = unpacking;
	layers->cursor = cursor_open(trace, sizeof(struct thread));
	if (!layers->cursor)
		goto out;
	layers->stack = memory_create(layers->cursor);
	layers->arrivals = xcalloc(trace->modules.count, sizeof(*layers->arrivals));
	paged_init(&layers->lines, sizeof(struct line), LINES);
	while ((item = cursor_next(layers->cursor))) {
		const struct qbdt_inst *inst = cursor_item_inst(item);

		if (inst) {
			layers->n = item->record->n;
			take_instruction(layers, item);
		}
		if (!inst || inst->access_count)
			effects_visit(layers->cursor, item, take_effect, layers);
	}
	put_likeliest_last(unpacking, layers->start);
	name_imports(layers);
	result = layers->lines.file.has_failed ? -1 : cursor_report_problem(layers->cursor);
	paged_free(&layers->lines);
	map_free(&layers->entered, NULL);
	map_free(&layers->resolved, NULL);
	free(layers->arrivals);
	memory_destroy(layers->stack);
	cursor_close(layers->cursor);
out:
	free(layers);
	return result;
}

static void free_import(void *import)
{
	free(((struct unpacked_import *)import)->name);
	free(import);
}

void unpacking_free(struct unpacking *unpacking)
{
	map_free(&unpacking->imports, free_import);
	free(unpacking->entries);
}
