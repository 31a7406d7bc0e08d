// SPDX-License-Identifier: MIT
#include "analysis/stats/stats.h"

#include <sys/param.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/graphs/insn_table.h"
#include "arch/disassemble.h"
#include "util/alloc.h"

#define MAX_STEPS 4000000
#define MAX_PARKED 1000000

struct path_step {
	struct loop *loop;
	uint64_t trips;
	uint32_t earlier_height; /* of the same instruction in a caller, or 0 */
};

/* A thread's instructions since its calls began, with the finished trips cut out. Starts zeroed. */
struct path {
	uint32_t id; /* the caller's to set */
	struct path_step *steps;
	size_t height, capacity;
};

/* Starts zeroed. */
struct loops {
	struct map parked; /* the heights on other paths than a loop's current one */
	size_t steps;
	bool was_full; /* so some trips were missed */
};

/* An instruction's data. */
struct counted_insn {
	struct loop loop;
	struct stats_function *function; /* NULL if it has no symbol, and goes by its frame */
};

/* A frame's data is its function, and its mark is one more than its floor on its stack's path. */
struct stats_stack {
	uint64_t key;
	struct path path;
	size_t frames;
};

struct counter {
	struct walk *walk;
	struct insn_table insns;
	struct loops loops;
	struct map stacks, functions;
	struct map outermost; /* the depth of a stack's first open call of a function, plus one */
	struct stats_stack *stack; /* the latest */
	uint32_t stack_count;
	struct map last_insns; /* by thread, but for the latest */
	struct insn *last_insn;
	uint64_t last_tid;
	uint64_t instructions;
};

static uint64_t key_of_parked(const struct loop *loop, const struct path *path)
{
	return (uint64_t)path->id << 32 | loop->id;
}

static void change_path(struct loops *loops, struct loop *loop, struct path *path)
{
	if (loop->height && map_count(&loops->parked) < MAX_PARKED)
		*map_slot(&loops->parked, key_of_parked(loop, loop->path)) =
			(void *)(uintptr_t)loop->height;
	else if (loop->height)
		loops->was_full = true;
	loop->height = (uintptr_t)map_take(&loops->parked, key_of_parked(loop, path));
	loop->path = path;
}

/* Ends the loops above @floor. */
static void loops_leave(struct loops *loops, struct path *path, size_t floor)
{
	for (; path->height > floor; path->height--, loops->steps--) {
		const struct path_step *step = &path->steps[path->height - 1];
		struct loop *loop = step->loop;

		if (loop->path != path)
			change_path(loops, loop, path);
		loop->height = step->earlier_height;
		loop->trips += step->trips;
		if (!loop->entries++ || step->trips < loop->fewest)
			loop->fewest = step->trips;
		if (step->trips > loop->most)
			loop->most = step->trips;
	}
}

/*
 * An instruction that comes round again within one call begins a loop. This needs no dominators and
 * no backward branch, so it holds for any layout of the code. Each instruction goes onto the path
 * once and comes off once. @floor is the height that @path had when the current call began.
 */
static void loops_step(struct loops *loops, struct path *path, size_t floor, struct loop *loop)
{
	if (loop->path != path)
		change_path(loops, loop, path);
	if (loop->height > floor) {
		loops_leave(loops, path, loop->height);
		path->steps[loop->height - 1].trips++;
		return;
	}
	if (loops->steps == MAX_STEPS) {
		loops->was_full = true;
		return;
	}
	if (path->height == path->capacity)
		path->steps =
			xgrow(path->steps, &path->capacity, path->height + 1, sizeof(*path->steps));
	path->steps[path->height] = (struct path_step){ loop, 1, loop->height };
	loop->height = ++path->height;
	loops->steps++;
}

static struct stats_stack *stack_of(struct counter *stats, const struct frame *frame)
{
	const uint64_t key = frame->stack ? -frame->stack : frame->tid;

	if (stats->stack && stats->stack->key == key)
		return stats->stack;
	stats->stack = map_get_or_add(&stats->stacks, key, sizeof(*stats->stack));
	if (!stats->stack->path.id)
		stats->stack->path.id = ++stats->stack_count;
	return stats->stack;
}

static void free_stack(void *stack)
{
	free(((struct stats_stack *)stack)->path.steps);
	free(stack);
}

static struct insn **last_insn_of(struct counter *stats, uint64_t tid)
{
	if (tid != stats->last_tid) {
		*map_slot(&stats->last_insns, stats->last_tid) = stats->last_insn;
		stats->last_insn = map_get(&stats->last_insns, tid);
		stats->last_tid = tid;
	}
	return &stats->last_insn;
}

static struct stats_function *function_of(struct counter *stats, const struct frame *frame)
{
	const uint64_t pc = frame_function(frame);

	for (uint64_t key = map_mix((uintptr_t)frame->module, pc);; key++) {
		void **slot = map_slot(&stats->functions, key);
		struct stats_function *function = *slot;

		if (!function) {
			function = *slot = xcalloc(1, sizeof(*function));
			*function =
				(struct stats_function){ frame->module, pc,
							 .id = map_count(&stats->functions) - 1 };
		}
		if (function->pc == pc && function->module == frame->module)
			return function;
	}
}

static uint64_t key_of_open(struct counter *stats, const struct frame *frame)
{
	const struct stats_function *function = frame->data;

	return (uint64_t)stack_of(stats, frame)->path.id << 32 | function->id;
}

static void enter(void *context, struct frame *frame, struct frame *caller)
{
	struct counter *stats = context;
	struct stats_function *function = frame->data = function_of(stats, frame);
	void **outermost = map_slot(&stats->outermost, key_of_open(stats, frame));

	(void)caller;
	if (frame->change != FRAME_WAS_MOVED && walk_has_thread_of(stats->walk, frame))
		function->calls += frame->kind != FRAME_RUNNING || frame->arg_count;
	if (!*outermost)
		*outermost = (void *)(uintptr_t)(frame->depth + 1);
	stats->stack->frames++;
}

static void leave(void *context, struct frame *frame)
{
	struct counter *stats = context;
	const uint64_t key = key_of_open(stats, frame);

	if (frame->mark)
		loops_leave(&stats->loops, &stats->stack->path, frame->mark - 1);
	frame->mark = 0;
	/* In a recursion, the outermost call has the others' instructions too. */
	if ((uintptr_t)map_get(&stats->outermost, key) == frame->depth + 1) {
		map_take(&stats->outermost, key);
		if (frame->end != FRAME_CONTINUED && walk_has_thread_of(stats->walk, frame))
			((struct stats_function *)frame->data)->total += frame->instructions;
	}
	if (!--stats->stack->frames) {
		free_stack(map_take(&stats->stacks, stats->stack->key));
		stats->stack = NULL;
	}
}

static struct counted_insn *count_insn(struct counter *stats, const struct insn *insn)
{
	struct counted_insn *counted = xcalloc(1, sizeof(*counted));

	counted->loop.id = insn->index;
	if (location_in(insn->module, insn->pc).symbol)
		counted->function = function_of(
			stats, &(struct frame){ .module = insn->module, .pc = insn->pc });
	return counted;
}

static bool visit(void *context, const struct cursor_item *item, struct frame *frame,
		  bool is_chosen)
{
	struct counter *stats = context;
	struct counted_insn *counted;
	struct insn *insn;

	if (frame && is_chosen) {
		struct insn **last = last_insn_of(stats, item->thread->tid);
		struct path *path = &stack_of(stats, frame)->path;

		insn = *last =
			insn_table_visit(&stats->insns, stats->walk->cursor, *last, item->record);
		if (!insn->data)
			insn->data = count_insn(stats, insn);
		counted = insn->data;
		if (!counted->function && !frame->data)
			frame->data = function_of(stats, frame);
		(counted->function ? counted->function : (struct stats_function *)frame->data)
			->own++;
		if (!frame->mark)
			frame->mark = path->height + 1;
		/* A system call that is restarted is no loop. */
		if (!item->discont || insn->control != CONTROL_SYSCALL)
			loops_step(&stats->loops, path, frame->mark - 1, &counted->loop);
		stats->instructions++;
	}
	return stats->insns.count + map_count(&stats->functions) <= INSN_TABLE_MAX;
}

static int compare_mnemonics(const void *left, const void *right)
{
	const struct stats_mnemonic *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

static void list_mnemonics(const struct counter *stats, struct stats *result)
{
	struct disassembler *disassembler = stats->walk->cursor->disassembler;
	json_t *counts = json_object(), *count;
	const char *name;

	for (size_t i = 0; i < stats->insns.count; i++) {
		const struct insn *insn = stats->insns.list[i];

		name = disassemble(disassembler, insn->pc, insn->code, insn->code_size)->mnemonic;
		json_put(counts, name, json_count(json_get_number(counts, name) + insn->count));
	}
	result->mnemonics = xcalloc(json_object_size(counts), sizeof(*result->mnemonics));
	json_object_foreach(counts, name, count) {
		struct stats_mnemonic *mnemonic = &result->mnemonics[result->mnemonic_count++];

		snprintf(mnemonic->name, sizeof(mnemonic->name), "%s", name);
		mnemonic->count = json_to_number(count);
	}
	json_decref(counts);
	qsort(result->mnemonics, result->mnemonic_count, sizeof(*result->mnemonics),
	      compare_mnemonics);
}

static int compare_functions(const void *left, const void *right)
{
	const struct stats_function *a = left, *b = right;

	return COMPARE(b->own, a->own) ?: COMPARE(a->id, b->id);
}

static void list_functions(const struct counter *stats, struct stats *result)
{
	void **all = map_sorted(&stats->functions);

	result->functions = xcalloc(map_count(&stats->functions), sizeof(*result->functions));
	for (size_t i = 0; all[i]; i++) {
		struct stats_function function = *(struct stats_function *)all[i];

		/* A stub has no frame of its own. */
		function.total = MAX(function.total, function.own);
		if (function.own)
			result->functions[result->function_count++] = function;
	}
	free(all);
	qsort(result->functions, result->function_count, sizeof(*result->functions),
	      compare_functions);
}

static int compare_loops(const void *left, const void *right)
{
	const struct stats_loop *a = left, *b = right;

	return COMPARE(b->counts.trips, a->counts.trips) ?: COMPARE(a->counts.id, b->counts.id);
}

static void list_loops(const struct counter *stats, struct stats *result)
{
	result->loops = xcalloc(stats->insns.count, sizeof(*result->loops));
	for (size_t i = 0; i < stats->insns.count; i++) {
		const struct insn *insn = stats->insns.list[i];
		const struct loop *loop = &((const struct counted_insn *)insn->data)->loop;

		if (loop->most > 1)
			result->loops[result->loop_count++] =
				(struct stats_loop){ insn->module, insn->pc, insn->first_n, *loop };
	}
	qsort(result->loops, result->loop_count, sizeof(*result->loops), compare_loops);
}

void stats_free(struct stats *result)
{
	free(result->mnemonics);
	free(result->functions);
	free(result->loops);
}

int stats_gather(struct walk *walk, size_t top, struct stats *result)
{
	struct counter stats = { .walk = walk };
	const bool is_whole =
		walk_run(walk, (struct tracker_hooks){ enter, leave, .context = &stats }, visit);

	*result = (struct stats){ .instructions = stats.instructions };
	if (is_whole) {
		list_mnemonics(&stats, result);
		list_functions(&stats, result);
		list_loops(&stats, result);
	}
	result->mnemonic_count = MIN(result->mnemonic_count, top);
	result->function_count = MIN(result->function_count, top);
	result->loop_count = MIN(result->loop_count, top);
	if (stats.loops.was_full)
		report_warning("calls went too deep to follow every loop, so trips are missing");
	for (size_t i = 0; i < stats.insns.count; i++)
		free(stats.insns.list[i]->data);
	insn_table_free(&stats.insns);
	map_free(&stats.stacks, free_stack);
	map_free(&stats.last_insns, NULL);
	map_free(&stats.functions, free);
	map_free(&stats.outermost, NULL);
	map_free(&stats.loops.parked, NULL);
	return is_whole ? 0 : insn_table_report_full(walk->cursor);
}
