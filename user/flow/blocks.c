// SPDX-License-Identifier: MIT
/*
 * Steps are counted between single instructions, and blocks are formed only at the end. So a later
 * jump into a block needs no splitting, and the counts are exact.
 */
#include <stdlib.h>

#include "common/alloc.h"
#include "flow/graph.h"

#define MAX_INTERRUPTIONS 8

/* In a site's marks, beside enum node_mark. */
enum {
	BEGINS_BLOCK = NODE_MARKS + 1,
	ENDS_BLOCK = BEGINS_BLOCK << 1,
	FOLLOWS_ANOTHER = BEGINS_BLOCK << 2,
};

#define ENTRY_MARKS (NODE_MARKS & ~MARK_END)

struct block_thread {
	struct site *last; /* NULL if its last instruction is not in the graph */
	uint32_t last_depth;
	bool has_begun;
	/* Where handlers will return to, so that the step that a signal delayed is still counted. */
	struct interruption {
		struct site *last;
		uint64_t pc;
	} interruptions[MAX_INTERRUPTIONS];
	unsigned int interruption_count;
};

struct builder {
	struct graph *graph;
	const struct graph_options *options;
	size_t branches; /* links that are sure to become edges */
};

/* Handlers that left by longjmp are passed over. */
static struct site *site_interrupted_at(struct block_thread *thread, uint64_t pc)
{
	for (unsigned int i = 1; i <= MAX_INTERRUPTIONS && i <= thread->interruption_count; i++) {
		struct interruption *one = &thread->interruptions[(thread->interruption_count - i) %
								  MAX_INTERRUPTIONS];

		if (one->pc == pc) {
			thread->interruption_count -= i;
			one->pc = 0;
			return one->last;
		}
	}
	return NULL;
}

static void note_signal(struct block_thread *thread, const json_t *signal)
{
	const uint64_t pc = meta_get_number(signal, "pc");

	if (!meta_get_flag(signal, "handled"))
		return;
	/* It may come right at a sigreturn, or in a system call that has not led anywhere yet. */
	if (!thread->last || (!site_is_branch(thread->last) && !site_precedes(thread->last, pc)))
		thread->last = site_interrupted_at(thread, pc);
	thread->interruptions[thread->interruption_count++ % MAX_INTERRUPTIONS] =
		(struct interruption){ thread->last, pc };
	thread->last = NULL;
}

/* Obfuscators push an address and return to it. @frame is the one that @ret led to. */
static bool serves_as_jump(const struct site *ret, const struct frame *frame)
{
	if (frame->own_instructions == 1)
		return frame->kind == FRAME_TAIL_CALL;
	/* A handler's frame outlasts its return. */
	return frame->data == ret && frame->kind != FRAME_SIGNAL;
}

static enum edge_kind kind_of_step(const struct site *from, uint64_t pc, const struct frame *frame)
{
	switch (from->control) {
	case CONTROL_CALL:
		return EDGE_CALL;
	case CONTROL_RETURN:
		return serves_as_jump(from, frame) ? EDGE_JUMP : EDGE_RETURN;
	case CONTROL_CONDITIONAL:
		return site_precedes(from, pc) ? EDGE_NOT_TAKEN : EDGE_TAKEN;
	case CONTROL_JUMP:
		return EDGE_JUMP;
	default:
		return site_precedes(from, pc) ? EDGE_NEXT : EDGE_JUMP;
	}
}

static bool stores(const struct qbdt_inst *inst)
{
	for (size_t i = 0; i < inst->access_count; i++)
		if (inst->accesses[i].direction & QBDT_WRITE)
			return true;
	return false;
}

static void link_sites(struct builder *builder, struct site *from, struct site *to,
		       enum edge_kind kind)
{
	struct sites *sites = &builder->graph->sites;
	const size_t before = sites->link_count;

	sites_link(sites, from, to, kind);
	if (kind != EDGE_AFTER_CALL)
		builder->branches += sites->link_count - before;
}

static struct site *draw(struct builder *builder, const struct replay_item *item,
			 const struct frame *frame, struct site *from)
{
	const struct qbdt_record *record = item->record;
	const struct walk *walk = &builder->options->walk;
	struct site *site = sites_visit(&builder->graph->sites, walk->trace, from, record);
	struct block_thread *thread = item->thread->data;
	struct site *call = frame->data; /* the frame's last instruction, if it was drawn */

	if (from) {
		if (from != site || site->control != CONTROL_REPEAT)
			link_sites(builder, from, site, kind_of_step(from, site->pc, frame));
	} else if (call && call->control == CONTROL_CALL && site_precedes(call, site->pc)) {
		link_sites(builder, call, site,
			   item->arrival & ~ARRIVED_BY_SIGRETURN ? EDGE_UNTRACED : EDGE_AFTER_CALL);
	} else if (frame->kind == FRAME_SIGNAL && frame->own_instructions == 1) {
		site->marks |= MARK_SIGNAL;
	} else if (!thread->has_begun || (walk->function_text && site->pc == frame->pc)) {
		site->marks |= MARK_START;
	} else {
		site->marks |= item->arrival & ~ARRIVED_FROM_UNTRACED ? MARK_GAP : MARK_OUTSIDE;
	}
	if (builder->options->splits_on_store && stores(&record->inst))
		site->marks |= ENDS_BLOCK;
	thread->has_begun = true;
	return site;
}

/* Whether the instruction is in the chosen function. */
static bool is_in_function(struct builder *builder, const struct frame *frame, uint64_t pc)
{
	const struct walk *walk = &builder->options->walk;
	struct module *module;

	if (!walk->function_text || walk_is_function(walk, frame->module, frame->pc))
		return true;
	/* Code can have a symbol but no frame, if it was reached by a jump that was no call. */
	module = ranges_get(&walk->trace->places.mapped, pc);
	return place_in(module, pc).symbol && walk_is_function(walk, module, pc);
}

static bool visit(void *context, const struct replay_item *item, struct frame *frame,
		  bool is_chosen)
{
	struct builder *builder = context;
	struct block_thread *thread = item->thread->data;
	struct site *from = thread->last;

	if (item->event && item->event->type == META_SIGNAL)
		note_signal(thread, item->event->json);
	if (!frame)
		return true;
	/* A handler that is out of scope comes back as any code there does. */
	if (item->arrival == ARRIVED_BY_SIGRETURN ||
	    (item->arrival & ARRIVED_FROM_UNTRACED && frame->own_instructions > 1))
		from = site_interrupted_at(thread, item->record->pc);
	else if (item->arrival ||
		 (builder->options->walk.function_text && frame->depth != thread->last_depth &&
		  from && from->control != CONTROL_JUMP))
		from = NULL;
	thread->last = NULL;
	if (is_chosen && is_in_function(builder, frame, item->record->pc))
		thread->last = draw(builder, item, frame, from);
	thread->last_depth = frame->depth;
	frame->data = thread->last;
	return !sites_are_too_many(&builder->graph->sites) &&
	       !(builder->options->is_for_picture && builder->branches > PICTURE_MAX_EDGES);
}

/* Within one function, a call that always came back need not end its block. */
static void absorb_calls(struct sites *sites)
{
	for (struct link *link = sites->links; link < sites->links + sites->link_count; link++) {
		if (link->kind == EDGE_AFTER_CALL && link->count == link->from->count) {
			link->from->next = link->to;
			link->from->next_count = link->count;
			link->count = 0;
		}
	}
}

static void find_boundaries(struct sites *sites)
{
	for (struct link *link = sites->links; link < sites->links + sites->link_count; link++) {
		if (link->count) {
			link->from->marks |= ENDS_BLOCK;
			link->to->marks |= BEGINS_BLOCK;
		}
	}
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *site = sites->list[i];

		if (!site->next_count)
			continue;
		if (site->marks & ENDS_BLOCK || site->next->marks & FOLLOWS_ANOTHER)
			site->next->marks |= BEGINS_BLOCK;
		site->next->marks |= FOLLOWS_ANOTHER;
	}
}

static bool begins_block(const struct site *site)
{
	return site->marks & (BEGINS_BLOCK | ENTRY_MARKS) || !(site->marks & FOLLOWS_ANOTHER);
}

static uint32_t block_of(const struct site *site)
{
	return (uintptr_t)site->data;
}

static void add_block(struct graph *graph, struct site *site)
{
	struct graph_node *node = graph_add_node(graph);

	*node = (struct graph_node){ .module = site->module,
				     .pc = site->pc,
				     .count = site->count,
				     .first_n = site->first_n,
				     .first = site,
				     .has_variants = site_has_variants(&graph->sites, site) };
	/* Its repeats are not entries. */
	if (site->control == CONTROL_REPEAT && site->next_count)
		node->count = site->next_count;
	for (;; site = site->next) {
		site->data = (void *)(graph->node_count - 1);
		node->length++;
		node->executed += site->count;
		node->marks |= site->marks & NODE_MARKS;
		if (!site->next_count || begins_block(site->next))
			break;
	}
}

static void form_blocks(struct graph *graph)
{
	struct sites *sites = &graph->sites;

	find_boundaries(sites);
	for (size_t i = 0; i < sites->count; i++)
		if (begins_block(sites->list[i]))
			add_block(graph, sites->list[i]);
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *site = sites->list[i];

		if (site->next_count && begins_block(site->next))
			graph_add_edge(graph,
				       (struct graph_edge){ block_of(site), block_of(site->next),
							    site->next_count,
							    site_is_branch(site) ? EDGE_AFTER_CALL :
										   EDGE_NEXT });
	}
	for (struct link *link = sites->links; link < sites->links + sites->link_count; link++)
		if (link->count)
			graph_add_edge(graph, (struct graph_edge){ block_of(link->from),
								   block_of(link->to), link->count,
								   link->kind });
}

size_t graph_thread_data_size(void)
{
	return sizeof(struct block_thread);
}

int graph_of_blocks(struct graph *graph, struct graph_options *options)
{
	struct builder builder = { .graph = graph, .options = options };
	struct walk *walk = &options->walk;
	const struct replay_thread *thread = NULL;

	if (!walk_run(walk, (struct tracker_hooks){ .context = &builder }, visit))
		return sites_are_too_many(&graph->sites) ? sites_report_too_many(walk->trace) :
							   picture_report_too_large();
	if (walk_check(walk, graph->sites.count))
		return -1;
	for (thread = STAILQ_FIRST(&walk->trace->threads); thread;
	     thread = STAILQ_NEXT(thread, link)) {
		struct site *last = ((struct block_thread *)thread->data)->last;

		if (last)
			last->marks |= MARK_END;
	}
	if (walk->function_text)
		absorb_calls(&graph->sites);
	form_blocks(graph);
	return 0;
}
