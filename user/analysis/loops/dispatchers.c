// SPDX-License-Identifier: MIT
/*
 * No instruction is modelled. A table shows by the reads before each branch: one's address is the same
 * base plus a multiple of an earlier one's low byte, whichever handler comes next.
 */
#include "analysis/loops/dispatchers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

#define RECENT_READS 16
#define NEAR_READS 3 /* the table's is among these */
#define MAX_EDGES 200000
#define SAMPLES 3 /* of each edge */

/* The latest first. */
struct reads {
	struct read {
		uint64_t addr, value, size;
	} list[RECENT_READS];
};

struct edge {
	uint64_t target, count;
	struct reads *samples[SAMPLES];
};

struct branch {
	uint64_t pc, count, first_n;
	const struct module *module;
	struct map edges;
	bool is_call;
	struct branch *leader; /* of those that share targets; NULL in the leader itself */
	struct dispatcher found; /* in a leader */
	struct map targets, votes; /* likewise, while they are counted */
};

/* What a table at this base would explain. */
struct votes {
	uint64_t key, opcodes[4]; /* the key is twice the base, plus 1 for opcodes of 16 bits */
	size_t samples;
	const struct reads *last_sample;
	struct branch *user;
};

struct thread {
	struct reads ring;
	uint64_t read_count;
	uint64_t branch_pc, pushed; /* of the last instruction, or 0 */
	bool is_call;
};

typedef bool branch_visitor(struct dispatchers *all, void *context, const struct cursor_item *item);

static struct reads recent_reads(const struct thread *thread)
{
	struct reads reads;

	for (size_t i = 0; i < RECENT_READS; i++)
		reads.list[i] = thread->ring.list[(thread->read_count - 1 - i) % RECENT_READS];
	return reads;
}

static void note_instruction(const struct arch *arch, struct thread *thread,
			     const struct qbdt_inst *inst)
{
	const struct arch_control control = arch->control(inst->pc, inst->code, inst->code_size);
	const uint64_t pushed = thread->pushed;
	bool is_branch = !control.is_direct &&
			 (control.kind == CONTROL_JUMP || control.kind == CONTROL_CALL);

	/* No opcode is read in one function and used in another, unlike what precedes a PLT stub. */
	if (thread->is_call)
		thread->ring = (struct reads){};
	thread->pushed = 0;
	for (const struct qbdt_access *access = inst->accesses;
	     access < inst->accesses + inst->access_count; access++) {
		struct read *read = &thread->ring.list[thread->read_count % RECENT_READS];

		if (access->direction == QBDT_WRITE && control.kind == CONTROL_NONE)
			thread->pushed = access->addr;
		if (access->direction != QBDT_READ || !access->value ||
		    access->size > sizeof(uint64_t))
			continue;
		/* Protectors jump by a push and a return. */
		is_branch |= control.kind == CONTROL_RETURN && access->addr == pushed;
		*read = (struct read){ access->addr, 0, access->size };
		memcpy(&read->value, access->value, access->size);
		thread->read_count++;
	}
	thread->branch_pc = is_branch ? inst->pc : 0;
	thread->is_call = control.kind == CONTROL_CALL;
}

/* Visits each instruction that an indirect branch has led to. Those to another module are imports. */
static int scan(struct dispatchers *all, branch_visitor *visit, void *context)
{
	struct selection selection = all->selection;
	struct cursor *cursor = all->cursor;
	const struct cursor_item *item;

	while ((item = selection_next(&selection, cursor))) {
		const struct qbdt_inst *inst = cursor_item_inst(item);
		struct thread *thread = inst ? item->thread->data : NULL;

		if (!inst)
			continue;
		if (thread->branch_pc && !item->discont &&
		    cursor_module_at(cursor, thread->branch_pc) ==
			    cursor_module_at(cursor, inst->pc) &&
		    !visit(all, context, item))
			return 0;
		note_instruction(cursor->arch, thread, inst);
	}
	return selection_is_full(&selection) ? 0 : selection_end(&selection, cursor);
}

static bool count_edge(struct dispatchers *all, void *edge_count, const struct cursor_item *item)
{
	const struct thread *thread = item->thread->data;
	struct branch *branch = map_get_or_add(&all->branches, thread->branch_pc, sizeof(*branch));
	struct edge *edge = map_get(&branch->edges, item->record->pc);

	if (!branch->count++) {
		branch->first_n = item->record->n;
		branch->module = cursor_module_at(all->cursor, branch->pc);
		branch->is_call = thread->is_call;
	}
	if (!edge && ++*(size_t *)edge_count <= MAX_EDGES)
		edge = map_get_or_add(&branch->edges, item->record->pc, sizeof(*edge));
	if (edge && edge->count < SAMPLES) {
		const struct reads reads = recent_reads(thread);

		edge->samples[edge->count] = xmemdup(&reads, sizeof(reads));
	}
	if (edge)
		edge->count++;
	return true;
}

static struct branch *leader_of(struct branch *branch)
{
	while (branch->leader)
		branch = branch->leader = branch->leader->leader ?: branch->leader;
	return branch;
}

static uint64_t table_by(const struct read *entry, const struct read *opcode, uint16_t mask)
{
	return entry->addr - (opcode->value & mask) * entry->size;
}

/* Notes which opcodes each base would explain. */
static void vote(struct map *all_votes, const struct reads *reads)
{
	for (size_t entry = 0; entry < NEAR_READS && reads->list[entry].size; entry++) {
		for (size_t i = entry + 1, is_wide = 0; i < RECENT_READS && reads->list[i].size;
		     i += !(is_wide = !is_wide && reads->list[i].size == 2)) {
			struct votes *votes =
				map_get_or_add(all_votes,
					       2 * table_by(&reads->list[entry], &reads->list[i],
							    is_wide ? UINT16_MAX : UINT8_MAX) +
						       is_wide,
					       sizeof(*votes));
			const uint8_t opcode = reads->list[i].value;

			votes->opcodes[opcode / 64] |= UINT64_C(1) << opcode % 64;
			votes->samples += votes->last_sample != reads;
			votes->last_sample = reads;
		}
	}
}

/* Returns how many samples it has. */
static size_t vote_for_branch(struct map *all_votes, const struct branch *branch)
{
	struct edge **edges = (struct edge **)map_sorted(&branch->edges);
	size_t samples = 0;

	for (struct edge **edge = edges; *edge; edge++)
		for (size_t i = 0; i < SAMPLES && (*edge)->samples[i]; i++, samples++)
			vote(all_votes, (*edge)->samples[i]);
	free(edges);
	return samples;
}

static size_t count_opcodes(const struct votes *votes)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(votes->opcodes); i++)
		count += __builtin_popcountll(votes->opcodes[i]);
	return count;
}

static void elect_table(struct branch *leader)
{
	struct votes **tables = (struct votes **)map_sorted(&leader->votes);
	size_t most = MAX(leader->found.handlers * 3 / 4 + 1, MIN_HANDLERS);

	for (struct votes **each = tables; *each; each++) {
		/* If a second byte never varies, it is no operand. */
		if (count_opcodes(*each) +
				    (leader->found.opcode_mask == UINT8_MAX && (*each)->key % 2) >
			    most ||
		    (count_opcodes(*each) == most && !leader->found.opcode_mask)) {
			most = count_opcodes(*each);
			leader->found.table = OPTIONAL((*each)->key / 2);
			leader->found.opcode_mask = (*each)->key % 2 ? UINT16_MAX : UINT8_MAX;
		}
	}
	free(tables);
}

static void join(struct branch *branch, struct branch *other)
{
	if (other && leader_of(other) != leader_of(branch))
		leader_of(branch)->leader = leader_of(other);
}

/* Of the tables that explain all of @branch's samples, the one with the most opcodes in @all. */
static struct votes *likeliest_table(const struct map *all, const struct branch *branch)
{
	struct map own = {};
	const size_t samples = vote_for_branch(&own, branch);
	struct votes **tables = (struct votes **)map_sorted(&own), *best = NULL;

	for (struct votes **each = tables; *each; each++) {
		struct votes *votes = map_get(all, (*each)->key);

		if ((*each)->samples == samples &&
		    count_opcodes(votes) > (best ? count_opcodes(best) : MIN_HANDLERS - 1))
			best = votes;
	}
	free(tables);
	map_free(&own, free);
	return best;
}

/* In threaded code, each handler's own branch may only ever have one target. */
static void join_by_table(struct branch **branches)
{
	struct map all = {};

	for (struct branch **each = branches; *each; each++)
		if (!(*each)->is_call)
			vote_for_branch(&all, *each);
	for (; *branches; branches++) {
		struct votes *table =
			(*branches)->is_call ? NULL : likeliest_table(&all, *branches);

		if (table) {
			join(*branches, table->user);
			table->user = *branches;
		}
	}
	map_free(&all, free);
}

/* Calls through pointers share their targets for many other reasons. */
static void join_by_target(struct branch **branches)
{
	struct map by_target = {};

	for (; *branches; branches++) {
		struct edge **edges = (struct edge **)map_sorted(&(*branches)->edges);

		for (struct edge **edge = edges; *edge && !(*branches)->is_call; edge++) {
			void **other = map_slot(&by_target, (*edge)->target);

			join(*branches, *other);
			*other = *branches;
		}
		free(edges);
	}
	map_free(&by_target, NULL);
}

static void add_to_leader(struct dispatchers *all, struct branch *branch)
{
	struct edge **edges = (struct edge **)map_sorted(&branch->edges);
	struct branch *leader = leader_of(branch);
	struct dispatcher *found = &leader->found;

	if (!found->branches ||
	    branch->count > ((struct branch *)map_get(&all->branches, found->pc))->count) {
		found->pc = branch->pc;
		found->module = branch->module;
	}
	found->first_n = found->branches++ ? MIN(found->first_n, branch->first_n) : branch->first_n;
	found->dispatches += branch->count;
	for (struct edge **edge = edges; *edge; edge++) {
		*map_slot(&leader->targets, (*edge)->target) = *edge;
		for (size_t i = 0; i < NEAR_READS; i++)
			found->reads_handlers |=
				(*edge)->samples[0]->list[i].value == (*edge)->target;
	}
	vote_for_branch(&leader->votes, branch);
	found->handlers = map_count(&leader->targets);
	free(edges);
}

/* A jump by a length or an alignment, as in strcmp(), is seldom what was asked for. */
static uint64_t score(const struct dispatcher *found)
{
	return found->dispatches * found->handlers *
	       (found->table.has || found->reads_handlers ? 16 : 1);
}

static int compare_dispatchers(const void *left, const void *right)
{
	const struct dispatcher *a = left, *b = right;

	return COMPARE(score(b), score(a)) ?: COMPARE(a->pc, b->pc);
}

static void list_dispatchers(struct dispatchers *all)
{
	struct branch **branches = (struct branch **)map_sorted(&all->branches), **each;

	join_by_target(branches);
	join_by_table(branches);
	for (each = branches; *each; each++)
		add_to_leader(all, *each);
	all->list = xcalloc(map_count(&all->branches), sizeof(*all->list));
	for (each = branches; *each; each++) {
		if ((*each)->found.handlers >= MIN_HANDLERS) {
			elect_table(*each);
			all->list[all->count++] = (*each)->found;
		}
		map_free(&(*each)->targets, NULL);
		map_free(&(*each)->votes, free);
	}
	qsort(all->list, all->count, sizeof(*all->list), compare_dispatchers);
	free(branches);
}

int dispatchers_find(struct dispatchers *all, const struct trace *trace,
		     const struct selection *selection)
{
	size_t edge_count = 0;

	*all = (struct dispatchers){ cursor_open(trace, sizeof(struct thread)),
				     .selection = *selection };
	if (!all->cursor || selection_begin(&all->selection, all->cursor) ||
	    scan(all, count_edge, &edge_count)) {
		dispatchers_free(all);
		return -1;
	}
	list_dispatchers(all);
	return 0;
}

struct replay {
	const struct dispatcher *dispatcher;
	const struct branch *leader;
	dispatch_visitor *visit;
	void *context;
};

/* The read that chose the handler, or NULL. */
static const struct read *find_fetch(const struct reads *reads, const struct dispatcher *dispatcher,
				     uint64_t pc)
{
	const struct optional table = dispatcher->table;

	for (size_t entry = 0; table.has && entry < NEAR_READS; entry++)
		for (size_t i = entry + 1; i < RECENT_READS && reads->list[i].size; i++)
			if (table_by(&reads->list[entry], &reads->list[i],
				     dispatcher->opcode_mask) == table.value)
				return &reads->list[i];
	for (size_t i = RECENT_READS / 2; !table.has && i--;)
		if (reads->list[i].value == pc)
			return &reads->list[i];
	return NULL;
}

static bool give_dispatch(struct dispatchers *all, void *context, const struct cursor_item *item)
{
	const struct thread *thread = item->thread->data;
	struct branch *branch = map_get(&all->branches, thread->branch_pc);
	const struct qbdt_record *record = item->record;
	struct dispatch dispatch = { record->n, record->tid, .pc = record->pc };
	const struct replay *replay = context;
	const struct read *fetch;
	struct reads reads;

	if (!branch || leader_of(branch) != replay->leader)
		return true;
	reads = recent_reads(thread);
	dispatch.module = cursor_module_at(all->cursor, record->pc);
	fetch = find_fetch(&reads, replay->dispatcher, record->pc);
	if (fetch) {
		dispatch.opcode = optional_if(replay->dispatcher->table.has,
					      fetch->value & replay->dispatcher->opcode_mask);
		dispatch.addr = OPTIONAL(fetch->addr);
		dispatch.value = fetch->value;
		dispatch.size = fetch->size;
	}
	return replay->visit(replay->context, &dispatch);
}

void dispatchers_replay(struct dispatchers *all, const struct dispatcher *dispatcher,
			dispatch_visitor *visit, void *context)
{
	cursor_rewind(all->cursor);
	scan(all, give_dispatch,
	     &(struct replay){ dispatcher, leader_of(map_get(&all->branches, dispatcher->pc)),
			       visit, context });
}

static void free_edge(void *edge)
{
	for (size_t i = 0; i < SAMPLES; i++)
		free(((struct edge *)edge)->samples[i]);
	free(edge);
}

static void free_branch(void *branch)
{
	map_free(&((struct branch *)branch)->edges, free_edge);
	free(branch);
}

void dispatchers_free(struct dispatchers *all)
{
	map_free(&all->branches, free_branch);
	free(all->list);
	cursor_close(all->cursor);
}
