// SPDX-License-Identifier: MIT
#include "read/dump.h"

#include <inttypes.h>

#include "read/listing.h"

struct dump_thread {
	bool in_module; /* its last instruction was in a chosen module, so its events show */
};

struct dump {
	const struct dump_options *options;
	struct replay *trace;
	struct listing listing;
	bool by_syscall; /* --from and --count are about system calls */
	uint64_t listed, syscalls;
	const struct replay_thread *current;

	/* A system call is listed after its instruction, though its record comes first. */
	struct listed_syscall held;
	const struct replay_thread *holder;
};

static bool thread_is_chosen(const struct dump_options *options, uint64_t tid)
{
	for (size_t i = 0; i < options->tid_count; i++)
		if (options->tids[i] == tid)
			return true;
	return !options->tid_count;
}

static bool pc_is_chosen(const struct dump *dump, uint64_t pc)
{
	const struct dump_options *options = dump->options;
	const struct module *module;

	if (!options->module_count)
		return true;
	module = ranges_get(&dump->trace->places.mapped, pc);
	for (size_t i = 0; module && i < options->module_count; i++)
		if (module_is_called(module, options->modules[i]))
			return true;
	return false;
}

static void enter_thread(struct dump *dump, const struct replay_thread *thread, uint64_t n)
{
	/* In JSON every line has its tid, so only a real switch is worth a line. */
	if (thread != dump->current && (dump->current || !dump->options->json))
		list_thread_switch(&dump->listing, n, thread->tid);
	dump->current = thread;
}

static struct listed_syscall syscall_of(const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = record->kind == QBDT_INST ? &record->inst : NULL;

	return (struct listed_syscall){ .n = record->n,
					.index = record->syscalls - !!inst,
					.tid = record->tid,
					.pc = record->pc,
					.svc = inst ? *inst->svc : record->svc,
					.meta = item->syscall,
					.inst = inst };
}

/* Lets go of the held call. It is listed here if it turned out to have no instruction. */
static void release_syscall(struct dump *dump, bool is_alone)
{
	if (dump->holder && is_alone) {
		enter_thread(dump, dump->holder, dump->held.n);
		list_syscall(&dump->listing, &dump->held);
		dump->listed += dump->by_syscall;
	}
	json_decref(dump->held.meta);
	dump->held.meta = NULL;
	dump->holder = NULL;
}

static void dump_svc(struct dump *dump, const struct replay_item *item)
{
	release_syscall(dump, true);
	if (!pc_is_chosen(dump, item->record->pc))
		return;
	dump->held = syscall_of(item);
	json_incref(dump->held.meta);
	dump->holder = item->thread;
	/* Without an anchor, no instruction can follow. */
	if (!item->record->before)
		release_syscall(dump, true);
}

static void dump_inst(struct dump *dump, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	struct dump_thread *thread = item->thread->data;

	release_syscall(dump, !record->inst.svc || dump->held.index + 1 != record->syscalls);
	thread->in_module = pc_is_chosen(dump, record->pc);
	if (!thread->in_module)
		return;
	enter_thread(dump, item->thread, record->n);
	list_inst(&dump->listing, item);
	dump->listed++;
	if (record->inst.svc) {
		struct listed_syscall call = syscall_of(item);

		list_syscall(&dump->listing, &call);
	}
}

static void dump_item(struct dump *dump, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	bool is_svc = record && record->kind == QBDT_SVC;

	dump->syscalls += is_svc;
	if (!item->thread || !thread_is_chosen(dump->options, item->thread->tid) ||
	    (dump->by_syscall && dump->syscalls - is_svc < dump->options->from))
		return;
	if (is_svc) {
		dump_svc(dump, item);
	} else if (record && record->kind == QBDT_INST) {
		dump_inst(dump, item);
	} else if (is_listed_event(item) &&
		   (!dump->options->module_count ||
		    ((const struct dump_thread *)item->thread->data)->in_module)) {
		enter_thread(dump, item->thread, record ? record->n : item->event->n);
		list_event(&dump->listing, item);
	}
}

static int check_modules(const struct dump *dump)
{
	for (size_t i = 0; i < dump->options->module_count; i++) {
		const struct module *module = STAILQ_FIRST(&dump->trace->places.modules);

		while (module && !module_is_called(module, dump->options->modules[i]))
			module = STAILQ_NEXT(module, link);
		if (!module) {
			report_error("%s has no module called '%s'", dump->trace->path,
				     dump->options->modules[i]);
			return report_hint("'tiptoe info' lists its modules%s",
					   dump->trace->recording ?
						   "" :
						   "; without its .meta, at most one is known");
		}
	}
	return 0;
}

/* At the end of the trace: explains an empty listing that an option caused. */
static int check_choices(const struct dump *dump)
{
	const struct dump_options *options = dump->options;
	uint64_t total = dump->by_syscall ? dump->syscalls : qbdt_reader_tell(dump->trace->reader);
	const struct replay_thread *thread = STAILQ_FIRST(&dump->trace->threads);

	if (options->from && options->from >= total) {
		report_error("--from %" PRIu64 " is past the end: %s has %" PRIu64 " %s",
			     options->from, dump->trace->path, total,
			     dump->by_syscall ? "system calls and no instructions" :
						"instructions");
		return report_hint("they are numbered from 0");
	}
	while (thread && !thread_is_chosen(options, thread->tid))
		thread = STAILQ_NEXT(thread, link);
	if (!thread && options->tid_count) {
		report_error("%s has no thread %" PRIu64 "%s", dump->trace->path, options->tids[0],
			     options->from ? " from there on" : "");
		return report_hint("'tiptoe info' lists its threads");
	}
	return 0;
}

static int list_all(struct dump *dump)
{
	const struct dump_options *options = dump->options;
	const struct replay_item *item;

	if (options->from || options->count != UINT64_MAX)
		dump->by_syscall = !replay_has_instructions(dump->trace);
	if (!options->from || dump->by_syscall || replay_skip_to(dump->trace, options->from)) {
		while (dump->listed < options->count && !output_failed() &&
		       (item = replay_next(dump->trace)))
			dump_item(dump, item);
		release_syscall(dump, true);
		if (dump->listed == options->count || output_failed())
			return 0;
	}
	if (replay_report_problem(dump->trace) || check_choices(dump))
		return -1;
	if (dump->trace->ending && !qbdt_reader_error(dump->trace->reader)->code)
		list_ending(&dump->listing);
	return 0;
}

int dump_show(const char *path, const struct dump_options *options)
{
	struct dump dump = { .options = options,
			     .trace = replay_open(path, sizeof(struct dump_thread)) };
	int result = -1;

	if (!dump.trace)
		return -1;
	if (!check_modules(&dump) &&
	    !listing_init(&dump.listing, dump.trace, options->json, options->state)) {
		result = list_all(&dump);
		listing_free(&dump.listing);
	}
	replay_close(dump.trace);
	return result;
}
