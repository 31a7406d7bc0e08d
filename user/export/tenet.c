// SPDX-License-Identifier: MIT
/*
 * Tenet text, a file for each thread. A line has the pc that is about to run, and the effects of
 * the line before, so memory items wait for the thread's next instruction.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/export.h"
#include "util/alloc.h"

#define FRAME_POINTER 29
#define LINK_REGISTER 30

/* Past this, waiting items are written out as the start of their line, whose order is free. */
#define MAX_WAITING 2048
#define MAX_ITEM_BYTES 256
#define ITEM_ROOM (32 + 2 * MAX_ITEM_BYTES)

enum base_line {
	NO_BASE_LINE,
	SLIDE_LINE,
	SO_LINE
};

/* An architecture's default comes first. */
static const struct dialect {
	const char *name;
	bool is_for_arm64;
	enum base_line base_line;
	const char *frame_pointer, *link_register; /* NULL to leave out */
} dialects[] = {
	{ "upstream", false, NO_BASE_LINE, NULL, NULL },
	{ "frinet", true, SLIDE_LINE, "fp", "lr" },
	{ "ida9", true, SO_LINE, "x29", "x30" },
	{ "miaouplop", true, NO_BASE_LINE, NULL, NULL },
};

struct tenet {
	const struct dialect *dialect;
	const char *names[QBDT_MAX_SLOTS], *pc_name;
	struct staged_file *current;
	uint64_t unknown_accesses;
};

struct tenet_thread {
	struct staged_file *file; /* NULL until its first line */
	uint64_t shown[QBDT_MAX_SLOTS], after[QBDT_MAX_SLOTS];
	uint64_t next_pc;
	bool line_has_begun;
	char *waiting; /* items, each after a comma */
	size_t waiting_size, capacity;
};

static const char digits[] = "0123456789abcdef";

static char *put_number(char *at, const char *name, uint64_t value)
{
	*at++ = ',';
	while (*name)
		*at++ = *name++;
	at = mempcpy(at, "=0x", 3);
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*at++ = digits[value >> shift & 15];
	return at;
}

static int switch_to(struct tenet *tenet, struct staged_file *file)
{
	if (tenet->current == file)
		return 0;
	if (staged_file_park(tenet->current))
		return -1;
	tenet->current = file;
	return staged_file_resume(file);
}

static int write_items(struct tenet *tenet, struct tenet_thread *thread, const char *items,
		       size_t size)
{
	const size_t comma = !thread->line_has_begun;

	if (!size)
		return 0;
	if (switch_to(tenet, thread->file))
		return -1;
	fwrite_unlocked(items + comma, 1, size - comma, thread->file->stream);
	thread->line_has_begun = true;
	return 0;
}

static int write_waiting(struct tenet *tenet, struct tenet_thread *thread)
{
	size_t size = thread->waiting_size;

	thread->waiting_size = 0;
	return write_items(tenet, thread, thread->waiting, size);
}

static int add_memory(struct export_job *job, struct tenet_thread *thread,
		      const struct qbdt_access *access)
{
	static const char *const names[] = { "mr", "mr", "mw", "mrw" };
	struct tenet *tenet = job->state;
	const uint8_t *bytes = access->value;

	tenet->unknown_accesses += !bytes;
	for (uint64_t done = 0; bytes && done < access->size;) {
		char *at;

		if (thread->waiting_size > MAX_WAITING && write_waiting(tenet, thread))
			return -1;
		thread->waiting = xgrow(thread->waiting, &thread->capacity,
					thread->waiting_size + ITEM_ROOM, 1);
		at = put_number(thread->waiting + thread->waiting_size, names[access->direction],
				(access->addr + done) & job->cursor->arch->address_mask);
		*at++ = ':';
		do {
			*at++ = digits[bytes[done] >> 4];
			*at++ = digits[bytes[done] & 15];
		} while (++done < access->size && done % MAX_ITEM_BYTES);
		thread->waiting_size = at - thread->waiting;
	}
	return 0;
}

static int write_line(struct tenet *tenet, struct tenet_thread *thread, const uint64_t *regs,
		      uint64_t pc, bool whole)
{
	char items[(QBDT_MAX_SLOTS + 1) * 32], *at = items;

	for (size_t i = 0; i < QBDT_MAX_SLOTS; i++) {
		if ((whole || regs[i] != thread->shown[i]) && tenet->names[i])
			at = put_number(at, tenet->names[i], regs[i]);
		thread->shown[i] = regs[i];
	}
	at = put_number(at, tenet->pc_name, pc);
	if (write_items(tenet, thread, items, at - items) || write_waiting(tenet, thread))
		return -1;
	putc_unlocked('\n', thread->file->stream);
	thread->line_has_begun = false;
	return 0;
}

/* The viewer has one module open: the first that --module names, or else the header's. */
static const struct module *module_to_view(const struct export_job *job, uint64_t pc)
{
	const struct selection *selection = &job->options->selection;
	const struct address_map *map = &job->cursor->map;
	const struct module *running = cursor_module_at(job->cursor, pc);
	const struct module *module =
		selection->module_count ?
			module_table_match(map->modules, selection->modules[0], NULL) :
			trace_header_module(job->cursor->trace);

	if (!module)
		return NULL;
	if (running && running->file == module->file)
		return running;
	for (const struct module *again = module; again; again = STAILQ_NEXT(again, link))
		if (again->file == module->file && address_map_has(map, again))
			return again;
	return module;
}

static void write_base_line(const struct export_job *job, uint64_t pc, FILE *stream)
{
	const struct module *module = module_to_view(job, pc);
	const struct tenet *tenet = job->state;

	if (!module)
		return;
	if (tenet->dialect->base_line == SLIDE_LINE)
		fprintf(stream, "slide=0x%" PRIx64 "\n", module->base);
	else if (tenet->dialect->base_line == SO_LINE)
		fprintf(stream, "# SO: %s @ 0x%" PRIx64 "\n", module->name, module->base);
}

/* "out.log" gives "out.TID.log". */
static struct staged_file *open_further_file(struct export_job *job, uint64_t tid)
{
	const char *first = job->options->output, *name = basename(first);
	const char *dot = strrchr(name, '.');
	const char *extension = dot && dot != name ? dot : strchr(name, '\0');
	struct staged_file *file;
	char *path;

	if (!job->file->temporary) {
		report_error("each thread needs a file of its own, and %s is not a file", first);
		report_hint("choose one thread with --tid, or give -o a file's name");
		return NULL;
	}
	path = xasprintf("%.*s.%" PRIu64 "%s", (int)(extension - first), first, tid, extension);
	file = export_add_file(job, path);
	free(path);
	return file;
}

/* For the line that closes the file, should this be the thread's last instruction. */
static void note_outcome(const struct arch *arch, struct tenet_thread *thread,
			 const struct qbdt_record *record)
{
	const struct qbdt_inst *inst = &record->inst;
	const uint64_t *value = inst->regs;
	struct arch_flow flow;

	memcpy(thread->after, record->before->regs, sizeof(thread->after));
	for (uint64_t mask = inst->reg_mask; mask; mask &= mask - 1)
		thread->after[__builtin_ctzll(mask)] = *value++;
	thread->next_pc =
		arch->flow(inst, record->before, &flow) && !flow.is_signed ? flow.next : inst->pc;
}

static int take_inst(struct export_job *job, const struct cursor_item *item)
{
	struct tenet_thread *thread = item->thread->data;
	const bool is_first = !thread->file;

	if (is_first) {
		thread->file =
			job->instructions ? open_further_file(job, item->thread->tid) : job->file;
		if (!thread->file)
			return -1;
		write_base_line(job, item->record->pc, thread->file->stream);
	}
	note_outcome(job->cursor->arch, thread, item->record);
	return write_line(job->state, thread, item->record->before->regs, item->record->pc,
			  is_first);
}

/* Where one access both read and wrote, its old value is what was read. */
static int add_access(struct export_job *job, struct tenet_thread *thread,
		      struct qbdt_access access)
{
	struct qbdt_access read = { .addr = access.addr,
				    .size = access.size,
				    .value = access.old_value,
				    .direction = QBDT_READ };

	if (access.direction == (QBDT_READ | QBDT_WRITE) && access.old_value) {
		access.direction = QBDT_WRITE;
		if (add_memory(job, thread, &read))
			return -1;
	}
	return add_memory(job, thread, &access);
}

static int take_kernel_write(struct export_job *job, const struct cursor_item *item)
{
	size_t size;
	uint8_t *bytes = meta_written_bytes(item->event, &size);
	struct qbdt_access access = { .addr = item->event->write.addr,
				      .size = size,
				      .value = bytes,
				      .direction = QBDT_WRITE };
	int result = add_memory(job, item->thread->data, &access);

	free(bytes);
	return result;
}

static int take(struct export_job *job, const struct cursor_item *item, bool chosen)
{
	struct tenet_thread *thread = item->thread ? item->thread->data : NULL;
	const struct qbdt_inst *inst = cursor_item_inst(item);

	if (!thread || (!chosen && !thread->file))
		return 0;
	if (item->event && item->event->type == META_WRITE && thread->file)
		return take_kernel_write(job, item);
	if (!inst)
		return 0;
	if (chosen && take_inst(job, item))
		return -1;
	/* What code outside --module wrote is kept, or the viewer would show stale memory. */
	for (size_t i = 0; i < inst->access_count; i++)
		if ((chosen || inst->accesses[i].direction & QBDT_WRITE) &&
		    add_access(job, thread, inst->accesses[i]))
			return -1;
	return 0;
}

static bool has_unshown_effects(const struct tenet *tenet, const struct tenet_thread *thread)
{
	for (size_t i = 0; i < QBDT_MAX_SLOTS; i++)
		if (tenet->names[i] && thread->after[i] != thread->shown[i])
			return true;
	return thread->waiting_size;
}

static int end(struct export_job *job)
{
	struct tenet *tenet = job->state;
	struct cursor_thread *each;

	STAILQ_FOREACH(each, &job->cursor->threads, link) {
		struct tenet_thread *thread = each->data;

		if (thread->file && has_unshown_effects(tenet, thread) &&
		    write_line(tenet, thread, thread->after, thread->next_pc, false))
			return -1;
	}
	json_put(job->summary, "dialect", json_string(tenet->dialect->name));
	export_admit(job, "accesses_left_out", tenet->unknown_accesses,
		     "accesses left out because their values are unknown");
	return 0;
}

static void release(struct export_job *job)
{
	struct cursor_thread *each;

	STAILQ_FOREACH(each, &job->cursor->threads, link)
		free(((struct tenet_thread *)each->data)->waiting);
}

static int begin(struct export_job *job)
{
	const struct arch *arch = job->cursor->arch;
	const char *wanted = job->options->dialect;
	const bool is_arm64 = arch == &arch_arm64;
	struct tenet *tenet = job->state;

	for (size_t i = 0; i < ARRAY_SIZE(dialects) && !tenet->dialect; i++)
		if (dialects[i].is_for_arm64 == is_arm64 &&
		    (!wanted || !strcasecmp(wanted, dialects[i].name)))
			tenet->dialect = &dialects[i];
	if (!tenet->dialect) {
		report_error("there is no dialect '%s' for %s traces", wanted, arch->name);
		return report_hint("use %s", is_arm64 ? "frinet, ida9 or miaouplop" : "upstream");
	}
	tenet->current = job->file;
	/* No viewer takes the flags. */
	for (size_t i = 0; i <= arch->sp_slot; i++)
		tenet->names[i] = arch->reg_names[i];
	tenet->pc_name = is_arm64 ? "pc" : arch->word_size == 8 ? "rip" : "eip";
	if (is_arm64) {
		tenet->names[FRAME_POINTER] = tenet->dialect->frame_pointer;
		tenet->names[LINK_REGISTER] = tenet->dialect->link_register;
	}
	return 0;
}

const struct export_format export_tenet = {
	.name = "tenet-text",
	.state_size = sizeof(struct tenet),
	.thread_data_size = sizeof(struct tenet_thread),
	.begin = begin,
	.take = take,
	.end = end,
	.release = release,
};
