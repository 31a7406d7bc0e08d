// SPDX-License-Identifier: MIT
#include "flow/stats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "flow/loops.h"
#include "flow/sites.h"
#include "read/disassemble.h"
#include "read/output.h"
#include "read/rows.h"

struct function {
	struct module *module;
	uint64_t pc;
	uint32_t id;
	uint64_t calls, own, total;
};

/* A site's data. */
struct counted_site {
	struct loop loop;
	struct function *function; /* NULL if it has no symbol, and goes by its frame */
};

/* A frame's data is its function, and its mark is one more than its floor on its stack's path. */
struct stats_stack {
	uint64_t key;
	struct path path;
	size_t frames;
};

struct stats {
	struct walk *walk;
	struct sites sites;
	struct loops loops;
	struct map stacks, functions_by_pc;
	struct map
		outermost; /* one more than the depth of a stack's first open call of a function */
	struct stats_stack *stack; /* the latest */
	uint32_t stack_count;
	struct map last_sites; /* by thread, but for the latest */
	struct site *last_site;
	uint64_t last_tid;
	struct function **functions;
	size_t function_count, function_capacity;
	uint64_t instructions;
};

static struct stats_stack *stack_of(struct stats *stats, const struct frame *frame)
{
	const uint64_t key = frame->stack ? -frame->stack : frame->tid;
	void **slot;

	if (stats->stack && stats->stack->key == key)
		return stats->stack;
	slot = map_slot(&stats->stacks, key);
	if (!*slot) {
		struct stats_stack *new = *slot = xcalloc(1, sizeof(*new));

		new->key = key;
		new->path.id = ++stats->stack_count;
	}
	return stats->stack = *slot;
}

static void free_stack(void *stack)
{
	free(((struct stats_stack *)stack)->path.steps);
	free(stack);
}

static struct site **last_site_of(struct stats *stats, uint64_t tid)
{
	if (tid != stats->last_tid) {
		*map_slot(&stats->last_sites, stats->last_tid) = stats->last_site;
		stats->last_site = map_get(&stats->last_sites, tid);
		stats->last_tid = tid;
	}
	return &stats->last_site;
}

static struct function *function_of(struct stats *stats, const struct frame *frame)
{
	const uint64_t pc = frame_function(frame);

	for (uint64_t key = map_mix((uintptr_t)frame->module, pc);; key++) {
		void **slot = map_slot(&stats->functions_by_pc, key);
		struct function *function = *slot;

		if (!function) {
			function = *slot = xcalloc(1, sizeof(*function));
			*function =
				(struct function){ frame->module, pc, .id = stats->function_count };
			stats->functions = xgrow(stats->functions, &stats->function_capacity,
						 stats->function_count + 1, sizeof(void *));
			stats->functions[stats->function_count++] = function;
		}
		if (function->pc == pc && function->module == frame->module)
			return function;
	}
}

static uint64_t key_of_open(struct stats *stats, const struct frame *frame)
{
	const struct function *function = frame->data;

	return (uint64_t)stack_of(stats, frame)->path.id << 32 | function->id;
}

static void enter(void *context, struct frame *frame, struct frame *caller)
{
	struct stats *stats = context;
	struct function *function = frame->data = function_of(stats, frame);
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
	struct stats *stats = context;
	const uint64_t key = key_of_open(stats, frame);

	if (frame->mark)
		loops_leave(&stats->loops, &stats->stack->path, frame->mark - 1);
	frame->mark = 0;
	/* In a recursion, the outermost call has the others' instructions too. */
	if ((uintptr_t)map_get(&stats->outermost, key) == frame->depth + 1) {
		map_take(&stats->outermost, key);
		if (frame->end != FRAME_CONTINUED && walk_has_thread_of(stats->walk, frame))
			((struct function *)frame->data)->total += frame->instructions;
	}
	if (!--stats->stack->frames) {
		free_stack(map_take(&stats->stacks, stats->stack->key));
		stats->stack = NULL;
	}
}

static struct counted_site *count_site(struct stats *stats, const struct site *site)
{
	struct counted_site *counted = xcalloc(1, sizeof(*counted));

	counted->loop.id = site->index;
	if (place_in(site->module, site->pc).symbol)
		counted->function = function_of(
			stats, &(struct frame){ .module = site->module, .pc = site->pc });
	return counted;
}

static bool visit(void *context, const struct replay_item *item, struct frame *frame,
		  bool is_chosen)
{
	struct stats *stats = context;
	struct counted_site *counted;
	struct site *site;

	if (frame && is_chosen) {
		struct site **last = last_site_of(stats, item->thread->tid);
		struct path *path = &stack_of(stats, frame)->path;

		site = *last = sites_visit(&stats->sites, stats->walk->trace, *last, item->record);
		if (!site->data)
			site->data = count_site(stats, site);
		counted = site->data;
		if (!counted->function && !frame->data)
			frame->data = function_of(stats, frame);
		(counted->function ? counted->function : (struct function *)frame->data)->own++;
		if (!frame->mark)
			frame->mark = path->height + 1;
		/* A system call that is restarted is no loop. */
		if (!item->arrival || site->control != CONTROL_SYSCALL)
			loops_step(&stats->loops, path, frame->mark - 1, &counted->loop);
		stats->instructions++;
	}
	return stats->sites.count + stats->function_count <= SITES_MAX;
}

static int compare_counts(uint64_t a, uint64_t b, int on_a_tie)
{
	return a > b ? -1 : a < b ? 1 : on_a_tie;
}

struct mnemonic {
	const char *name;
	uint64_t count;
};

static int compare_mnemonics(const void *left, const void *right)
{
	const struct mnemonic *a = left, *b = right;

	return compare_counts(a->count, b->count, strcmp(a->name, b->name));
}

static json_t *list_mnemonics(const struct stats *stats, size_t top)
{
	json_t *counts = json_object(), *list = json_array(), *count;
	struct mnemonic *sorted;
	const char *name;
	size_t size = 0;

	for (size_t i = 0; i < stats->sites.count; i++) {
		const struct site *site = stats->sites.list[i];

		name = disassemble(stats->walk->trace->arch, site->pc, site->code, site->code_size)
			       ->mnemonic;
		json_put(counts, name,
			 json_count(json_integer_value(json_object_get(counts, name)) +
				    site->count));
	}
	sorted = xcalloc(json_object_size(counts) + 1, sizeof(*sorted));
	json_object_foreach(counts, name, count)
		sorted[size++] = (struct mnemonic){ name, json_integer_value(count) };
	qsort(sorted, size, sizeof(*sorted), compare_mnemonics);
	for (size_t i = 0; i < size && i < top; i++)
		json_array_append_new(
			list, json_pack("{ss so sf}", "mnemonic", sorted[i].name, "count",
					json_count(sorted[i].count), "share",
					(double)sorted[i].count / (double)stats->instructions));
	free(sorted);
	json_decref(counts);
	return list;
}

static json_t *placed(struct module *module, uint64_t pc)
{
	struct place place = place_in(module, pc);
	json_t *object = json_pack("{so}", "pc", json_hex(pc));

	place_to_json(&place, object);
	return object;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_counts(a->own, b->own, a->id < b->id ? -1 : 1);
}

static json_t *list_functions(struct stats *stats, size_t top)
{
	json_t *list = json_array();

	if (stats->function_count)
		qsort(stats->functions, stats->function_count, sizeof(void *), compare_functions);
	for (size_t i = 0; i < stats->function_count && i < top && stats->functions[i]->own; i++) {
		const struct function *function = stats->functions[i];
		json_t *object = placed(function->module, function->pc);

		json_put(object, "calls", json_count(function->calls));
		json_put(object, "own_instructions", json_count(function->own));
		json_put(object, "share",
			 json_real((double)function->own / (double)stats->instructions));
		/* A stub has no frame of its own. */
		json_put(object, "instructions",
			 json_count(function->total > function->own ? function->total :
								      function->own));
		json_array_append_new(list, object);
	}
	return list;
}

static const struct loop *loop_at(const struct site *site)
{
	return &((const struct counted_site *)site->data)->loop;
}

static int compare_loops(const void *left, const void *right)
{
	const struct loop *a = loop_at(*(void *const *)left), *b = loop_at(*(void *const *)right);

	return compare_counts(a->trips, b->trips, a->id < b->id ? -1 : 1);
}

static json_t *list_loops(const struct stats *stats, size_t top)
{
	const struct site **heads = xcalloc(stats->sites.count + 1, sizeof(void *));
	json_t *list = json_array();
	size_t count = 0;

	for (size_t i = 0; i < stats->sites.count; i++)
		if (loop_at(stats->sites.list[i])->most > 1)
			heads[count++] = stats->sites.list[i];
	qsort(heads, count, sizeof(void *), compare_loops);
	for (size_t i = 0; i < count && i < top; i++) {
		const struct loop *loop = loop_at(heads[i]);
		json_t *object = placed(heads[i]->module, heads[i]->pc);

		json_put(object, "n", json_count(heads[i]->first_n));
		json_put(object, "entries", json_count(loop->entries));
		json_put(object, "trips", json_count(loop->trips));
		json_put(object, "min_trips", json_count(loop->fewest));
		json_put(object, "max_trips", json_count(loop->most));
		json_array_append_new(list, object);
	}
	free(heads);
	return list;
}

json_t *stats_gather(struct walk *walk, size_t top)
{
	struct stats stats = { .walk = walk };
	json_t *result = NULL;

	if (walk_run(walk, (struct tracker_hooks){ enter, leave, &stats }, visit))
		result = json_pack("{so so so so}", "instructions", json_count(stats.instructions),
				   "mnemonics", list_mnemonics(&stats, top), "functions",
				   list_functions(&stats, top), "loops", list_loops(&stats, top));
	if (stats.loops.was_full)
		report_warning("calls went too deep to follow every loop, so trips are missing");
	for (size_t i = 0; i < stats.sites.count; i++)
		free(stats.sites.list[i]->data);
	sites_free(&stats.sites);
	map_free(&stats.stacks, free_stack);
	map_free(&stats.last_sites, NULL);
	map_free(&stats.functions_by_pc, free);
	map_free(&stats.outermost, NULL);
	map_free(&stats.loops.parked, NULL);
	free(stats.functions);
	return result;
}

static void print_share(const json_t *row, const char *key)
{
	print(PLAIN, "%12" PRIu64 "  %5.1f%%  ", meta_get_number(row, key),
	      100 * json_real_value(json_object_get(row, "share")));
}

static void print_place(const json_t *row)
{
	print(BLUE, "%s", meta_get_text(row, meta_has(row, "loc") ? "loc" : "pc"));
	if (meta_has(row, "symbol"))
		print(YELLOW, " <%s>", meta_get_text(row, "symbol"));
}

static void print_mnemonic(const json_t *row)
{
	print_share(row, "count");
	print(PLAIN, "%s", meta_get_text(row, "mnemonic"));
}

static void print_function(const json_t *row)
{
	print_share(row, "own_instructions");
	print(PLAIN, "%12" PRIu64 "  %10" PRIu64 "  ", meta_get_number(row, "instructions"),
	      meta_get_number(row, "calls"));
	print_place(row);
}

static void print_loop(const json_t *row)
{
	print(PLAIN, "%12" PRIu64 "  %10" PRIu64 "  %8" PRIu64 "  %10" PRIu64 "  ",
	      meta_get_number(row, "trips"), meta_get_number(row, "entries"),
	      meta_get_number(row, "min_trips"), meta_get_number(row, "max_trips"));
	print_place(row);
}

void stats_print(const json_t *stats)
{
	print_rows(json_object_get(stats, "mnemonics"), "Instructions   Share  Mnemonic",
		   print_mnemonic);
	print_rows(json_object_get(stats, "functions"),
		   "Instructions   Share  With callees       Calls  Function", print_function);
	print_rows(json_object_get(stats, "loops"),
		   "       Trips     Entries    Fewest        Most  Loop", print_loop);
}
