// SPDX-License-Identifier: MIT
/*
 * Steps are counted between single instructions, and blocks are formed only at the end. So a later
 * jump into a block needs no splitting, and the counts are exact.
 */

#include "analysis/graphs/graph.h"

#define MAX_INTERRUPTIONS 8

/* In an instruction's marks, beside enum node_mark. */
enum {
	BEGINS_BLOCK = NODE_MARKS + 1,
	ENDS_BLOCK = BEGINS_BLOCK << 1,
	FOLLOWS_ANOTHER = BEGINS_BLOCK << 2,
};

#define ENTRY_MARKS (NODE_MARKS & ~MARK_END)

struct block_thread {
	struct insn *last; /* NULL if its last instruction is not in the graph */
	uint32_t last_depth;
	bool has_begun;
	/* Where handlers will return to, so that the step that a signal delayed is still counted. */
	struct interruption {
		struct insn *last;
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
static struct insn *insn_interrupted_at(struct block_thread *thread, uint64_t pc)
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

static void note_signal(struct block_thread *thread, const struct meta_event *event)
{
	const uint64_t pc = event->signal.pc;

	if (!event->signal.is_handled)
		return;
	/* It may come right at a sigreturn, or in a system call that has not led anywhere yet. */
	if (!thread->last || (!insn_is_branch(thread->last) && !insn_precedes(thread->last, pc)))
		thread->last = insn_interrupted_at(thread, pc);
	thread->interruptions[thread->interruption_count++ % MAX_INTERRUPTIONS] =
		(struct interruption){ thread->last, pc };
	thread->last = NULL;
}

/* Obfuscators push an address and return to it. @frame is the one that @ret led to. */
static bool serves_as_jump(const struct insn *ret, const struct frame *frame)
{
	if (frame->own_instructions == 1)
		return frame->kind == FRAME_TAIL_CALL;
	/* A handler's frame outlasts its return. */
	return frame->data == ret && frame->kind != FRAME_SIGNAL;
}

static enum edge_kind kind_of_step(const struct insn *from, uint64_t pc, const struct frame *frame)
{
	switch (from->control) {
	case CONTROL_CALL:
		return EDGE_CALL;
	case CONTROL_RETURN:
		return serves_as_jump(from, frame) ? EDGE_JUMP : EDGE_RETURN;
	case CONTROL_CONDITIONAL:
		return insn_precedes(from, pc) ? EDGE_NOT_TAKEN : EDGE_TAKEN;
	case CONTROL_JUMP:
		return EDGE_JUMP;
	default:
		return insn_precedes(from, pc) ? EDGE_NEXT : EDGE_JUMP;
	}
}

static bool stores(const struct qbdt_inst *inst)
{
	for (size_t i = 0; i < inst->access_count; i++)
		if (inst->accesses[i].direction & QBDT_WRITE)
			return true;
	return false;
}

static void link_insns(struct builder *builder, struct insn *from, struct insn *to,
		       enum edge_kind kind)
{
	struct insn_table *insns = &builder->graph->insns;
	const size_t before = insns->link_count;

	insn_table_link(insns, from, to, kind);
	if (kind != EDGE_AFTER_CALL)
		builder->branches += insns->link_count - before;
}

static struct insn *draw(struct builder *builder, const struct cursor_item *item,
			 const struct frame *frame, struct insn *from)
{
	const struct qbdt_record *record = item->record;
	const struct walk *walk = &builder->options->walk;
	struct insn *insn = insn_table_visit(&builder->graph->insns, walk->cursor, from, record);
	struct block_thread *thread = item->thread->data;
	struct insn *call = frame->data; /* the frame's last instruction, if it was drawn */

	if (from) {
		if (from != insn || insn->control != CONTROL_REPEAT)
			link_insns(builder, from, insn, kind_of_step(from, insn->pc, frame));
	} else if (call && call->control == CONTROL_CALL && insn_precedes(call, insn->pc)) {
		link_insns(builder, call, insn,
			   item->discont & ~DISCONT_SIGRETURN ? EDGE_UNTRACED : EDGE_AFTER_CALL);
	} else if (frame->kind == FRAME_SIGNAL && frame->own_instructions == 1) {
		insn->marks |= MARK_SIGNAL;
	} else if (!thread->has_begun || (walk->function_text && insn->pc == frame->pc)) {
		insn->marks |= MARK_START;
	} else {
		insn->marks |= item->discont & ~DISCONT_UNTRACED ? MARK_GAP : MARK_OUTSIDE;
	}
	if (builder->options->splits_on_store && stores(&record->inst))
		insn->marks |= ENDS_BLOCK;
	thread->has_begun = true;
	return insn;
}

/* Whether the instruction is in the chosen function. */
static bool is_in_function(struct builder *builder, const struct frame *frame, uint64_t pc)
{
	const struct walk *walk = &builder->options->walk;
	const struct module *module;

	if (!walk->function_text || walk_is_function(walk, frame->module, frame->pc))
		return true;
	/* Code can have a symbol but no frame, if it was reached by a jump that was no call. */
	module = cursor_module_at(walk->cursor, pc);
	return location_in(module, pc).symbol && walk_is_function(walk, module, pc);
}

static bool visit(void *context, const struct cursor_item *item, struct frame *frame,
		  bool is_chosen)
{
	struct builder *builder = context;
	struct block_thread *thread = item->thread->data;
	struct insn *from = thread->last;

	if (item->event && item->event->type == META_SIGNAL)
		note_signal(thread, item->event);
	if (!frame)
		return true;
	/* A handler that is out of scope comes back as any code there does. */
	if (item->discont == DISCONT_SIGRETURN ||
	    (item->discont & DISCONT_UNTRACED && frame->own_instructions > 1))
		from = insn_interrupted_at(thread, item->record->pc);
	else if (item->discont ||
		 (builder->options->walk.function_text && frame->depth != thread->last_depth &&
		  from && from->control != CONTROL_JUMP))
		from = NULL;
	thread->last = NULL;
	if (is_chosen && is_in_function(builder, frame, item->record->pc))
		thread->last = draw(builder, item, frame, from);
	thread->last_depth = frame->depth;
	frame->data = thread->last;
	return !insn_table_is_full(&builder->graph->insns) &&
	       !(builder->options->max_edges && builder->branches > builder->options->max_edges);
}

/* Within one function, a call that always came back need not end its block. */
static void absorb_calls(struct insn_table *insns)
{
	for (struct insn_link *link = insns->links; link < insns->links + insns->link_count;
	     link++) {
		if (link->kind == EDGE_AFTER_CALL && link->count == link->from->count) {
			link->from->next = link->to;
			link->from->next_count = link->count;
			link->count = 0;
		}
	}
}

static void find_boundaries(struct insn_table *insns)
{
	for (struct insn_link *link = insns->links; link < insns->links + insns->link_count;
	     link++) {
		if (link->count) {
			link->from->marks |= ENDS_BLOCK;
			link->to->marks |= BEGINS_BLOCK;
		}
	}
	for (size_t i = 0; i < insns->count; i++) {
		const struct insn *insn = insns->list[i];

		if (!insn->next_count)
			continue;
		if (insn->marks & ENDS_BLOCK || insn->next->marks & FOLLOWS_ANOTHER)
			insn->next->marks |= BEGINS_BLOCK;
		insn->next->marks |= FOLLOWS_ANOTHER;
	}
}

static bool begins_block(const struct insn *insn)
{
	return insn->marks & (BEGINS_BLOCK | ENTRY_MARKS) || !(insn->marks & FOLLOWS_ANOTHER);
}

static uint32_t block_of(const struct insn *insn)
{
	return (uintptr_t)insn->data;
}

static void add_block(struct graph *graph, struct insn *insn)
{
	struct graph_node *node = graph_add_node(graph);

	*node = (struct graph_node){ .module = insn->module,
				     .pc = insn->pc,
				     .count = insn->count,
				     .first_n = insn->first_n,
				     .first = insn,
				     .has_variants = insn_has_variants(&graph->insns, insn) };
	/* Its repeats are not entries. */
	if (insn->control == CONTROL_REPEAT && insn->next_count)
		node->count = insn->next_count;
	for (;; insn = insn->next) {
		insn->data = (void *)(graph->node_count - 1);
		node->length++;
		node->executed += insn->count;
		node->marks |= insn->marks & NODE_MARKS;
		if (!insn->next_count || begins_block(insn->next))
			break;
	}
}

static void form_blocks(struct graph *graph)
{
	struct insn_table *insns = &graph->insns;

	find_boundaries(insns);
	for (size_t i = 0; i < insns->count; i++)
		if (begins_block(insns->list[i]))
			add_block(graph, insns->list[i]);
	for (size_t i = 0; i < insns->count; i++) {
		const struct insn *insn = insns->list[i];

		if (insn->next_count && begins_block(insn->next))
			graph_add_edge(graph,
				       (struct graph_edge){ block_of(insn), block_of(insn->next),
							    insn->next_count,
							    insn_is_branch(insn) ? EDGE_AFTER_CALL :
										   EDGE_NEXT });
	}
	for (struct insn_link *link = insns->links; link < insns->links + insns->link_count; link++)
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
	const struct cursor_thread *thread;

	if (!walk_run(walk, (struct tracker_hooks){ .context = &builder }, visit))
		return insn_table_is_full(&graph->insns) ? insn_table_report_full(walk->cursor) : 1;
	if (walk_check(walk, graph->insns.count))
		return -1;
	STAILQ_FOREACH(thread, &walk->cursor->threads, link) {
		struct insn *last = ((struct block_thread *)thread->data)->last;

		if (last)
			last->marks |= MARK_END;
	}
	if (walk->function_text)
		absorb_calls(&graph->insns);
	form_blocks(graph);
	return 0;
}
