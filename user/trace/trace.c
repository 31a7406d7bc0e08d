// SPDX-License-Identifier: MIT
#include "trace/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/x86.h"
#include "replay_log.h"
#include "trace/index/index_cache.h"
#include "trace/notes.h"
#include "trace/paths.h"
#include "trace/problem.h"
#include "trace/symbol_files.h"
#include "util/alloc.h"

/* Of the lines that stay in memory: those kept as JSON, and symbols and maps. */
#define MAX_KEPT_JSON (16 << 20)
#define MAX_KEPT_NAMES (128 << 20)

/* A long seek goes in strides of this many instructions, to show its progress. */
#define STRIDE (UINT64_C(1) << 21)

static const struct trace_backend *const backends[] = { &x64dbg_backend, &log_backend,
							&qbdt_backend };

static void add_module(struct trace *trace, const struct meta_event *line)
{
	module_table_add(&trace->modules, &(struct module){
						  .id = line->module.id,
						  .description = json_incref(line->source),
						  .name = line->module.name,
						  .path = line->module.path,
						  .build_id = line->module.build_id,
						  .soname = line->module.soname,
						  .base = line->module.base,
						  .slide = line->module.slide,
						  .image_end = line->module.end.value,
						  .text = line->module.text.value,
						  .text_size = line->module.text_size.value,
						  .dynamic = line->module.dynamic.value,
						  .is_main = line->module.is_main,
					  });
}

/* For a trace without a .meta. */
static void add_header_module(struct trace *trace)
{
	const struct qbdt_module *header = &trace->header.module;
	struct module module = { .build_id = "",
				 .soname = "",
				 .base = header->base,
				 .slide = header->slide,
				 .is_main = true };

	if (!*basename(header->name))
		return;
	module.description =
		json_pack("{so so so so sb}", "name", json_from_string(basename(header->name)),
			  "path", json_from_string(header->name), "base", json_hex(header->base),
			  "slide", json_hex(header->slide), "main", true);
	module.name = json_get_text(module.description, "name");
	module.path = json_get_text(module.description, "path");
	trace->modules.mapping_count = 0;
	module_table_add_mapping(&trace->modules,
				 (struct mapping){ 0, header->start, header->end,
						   module_table_add(&trace->modules, &module),
						   .n = 0 });
}

static void keep_line(struct trace *trace, const struct meta_event *line, uint64_t offset)
{
	struct module_table *modules = &trace->modules;

	if (line->type == META_FILE) {
		ARRAY_ADD(trace->files, trace->file_count, trace->file_capacity) =
			meta_event_copy(line);
	} else if (line->type == META_END && !trace->ending.type) {
		trace->ending = meta_event_copy(line);
	} else if (line->type == META_PROCESS && !trace->process.type) {
		trace->process = meta_event_copy(line);
	} else if (line->type == META_MODULE) {
		add_module(trace, line);
	} else if (line->type == META_SYMBOL && map_get(&modules->by_id, line->symbol.module)) {
		module_table_add_symbol(modules, map_get(&modules->by_id, line->symbol.module),
					line->symbol.name, line->symbol.addr, line->symbol.size);
	} else if (line->type == META_MAP) {
		module_table_add_mapping(
			modules, (struct mapping){ offset, line->map.start, line->map.end,
						   map_get(&modules->by_id, line->map.module),
						   line->map.is_unloaded, line->n });
	}
}

/* Symbols are needed before their lines are due, to name the target of a call. False if too big. */
static bool read_summary(struct trace *trace, struct meta_reader *reader)
{
	struct meta_event line = {};
	uint64_t kept[2] = {};

	while (meta_read(reader, &line, &trace->meta_index)) {
		kept[line.type == META_SYMBOL || line.type == META_MAP] +=
			reader->next_offset - reader->offset;
		if (kept[false] > MAX_KEPT_JSON || kept[true] > MAX_KEPT_NAMES) {
			meta_event_clear(&line);
			return false;
		}
		keep_line(trace, &line, reader->offset);
	}
	return true;
}

/* Returns why the .meta is of no use, or NULL. */
static const char *accept_meta(struct trace *trace, struct meta_reader *reader,
			       const struct qbdt_progress *file)
{
	const bool is_cut_off = trace->header.flags & QBDT_BLOCK_COMPRESSED && !file->has_index;
	const struct meta_head *head = &trace->recording.head;
	const struct optional *size = &trace->ending.end.file_size;
	struct stat status;

	if (trace->meta_fd < 0 || fstat(trace->meta_fd, &status))
		return strerror(errno);
	if (!S_ISREG(status.st_mode))
		return "it is not a regular file";
	meta_reader_open(reader, trace->meta_fd);
	if (!meta_read(reader, &trace->recording, NULL) || trace->recording.type != META_HEAD)
		return "it does not begin as a .meta file does";
	if (head->version != META_VERSION)
		return "it is of another version; read it with the tiptoe that wrote it";
	if (strcmp(head->arch, trace->arch->name) != 0 ||
	    head->module_base != trace->header.module.base)
		return "it belongs to another trace (the architecture or module base differs)";
	if (!read_summary(trace, reader))
		return "it lists more than 16 MiB of modules and files, or 128 MiB of symbols and maps";
	if (size->has && !is_cut_off && size->value != file->file_size)
		return "it belongs to another trace (the file's size differs)";
	return NULL;
}

static void forget_meta(struct trace *trace)
{
	meta_event_clear(&trace->recording);
	meta_event_clear(&trace->ending);
	meta_event_clear(&trace->process);
	while (trace->file_count)
		meta_event_clear(&trace->files[--trace->file_count]);
	module_table_free(&trace->modules);
	module_table_init(&trace->modules);
}

static void open_meta(struct trace *trace, const struct qbdt_progress *file, bool is_interrupted)
{
	const struct meta_head *head = &trace->recording.head;
	struct meta_reader reader = {};
	const char *problem;

	trace->meta_fd = open(trace->meta_path, TRACE_OPEN_FLAGS);
	if (trace->meta_fd < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
		return;
	problem = accept_meta(trace, &reader, file);
	meta_reader_close(&reader);
	if (problem) {
		report_warning("ignoring %s: %s", trace->meta_path, problem);
		trace->meta_status = META_IS_IGNORED;
		forget_meta(trace);
		return;
	}
	if (!trace->ending.type && !is_interrupted && (!reader.problem[0] || reader.is_cut_short))
		report_warning("%s ends early: the recording is still running, or was cut off "
			       "and needs 'tiptoe recover'",
			       trace->meta_path);
	trace->has_meta = true;
	trace->meta_status = trace->ending.type ? META_IS_WHOLE : META_IS_PARTIAL;
	trace->is_scoped = *head->outside;
	trace->follows_outside = !strcmp(head->outside, "follow");
	trace->is_syscalls_only = !strcmp(head->engine, "syscalls");
	trace->is_ordered |= head->is_ordered;
}

void *trace_open_reader(const struct trace *trace)
{
	struct qbdt_error error;
	void *reader = trace->backend->open(trace->fd, trace->path, &error);

	if (reader)
		return reader;
	if (error.code == QBDT_ERROR_FOREIGN)
		strcpy(error.message, "not a QBDT trace, a replay log or an x64dbg recording: it "
				      "begins with none of TDBQ, TIPTOLOG and TRAC");
	problem_report(trace->path, &error);
	return NULL;
}

/* QBDT that is not finished may be far behind its log. */
static void prefer_pending(struct trace *trace, struct qbdt_progress *file)
{
	const struct qbdt_header *own = &trace->header, *other;
	char *path = xasprintf("%s" PENDING_SUFFIX, trace->path);
	const int fd = open(path, TRACE_OPEN_FLAGS);
	struct log_reader *reader = NULL;
	struct qbdt_error error;

	free(path);
	if (fd < 0)
		return;
	reader = log_recognise(fd) ? log_reader_open(fd, &error) : NULL;
	other = reader ? log_reader_header(reader) : NULL;
	trace->is_pending = other && other->arch == own->arch && other->flags == own->flags &&
			    other->module.base == own->module.base &&
			    !strcmp(other->module.name, own->module.name);
	close(trace->is_pending ? trace->fd : fd);
	if (trace->is_pending) {
		trace->fd = fd;
		trace->backend = &log_backend;
		*file = log_reader_progress(reader);
	}
	log_reader_close(reader);
}

/* Last, so that a new name does not cost a new index. */
static void apply_notes(struct trace *trace)
{
	struct notes notes;

	notes_read(&notes, trace);
	for (size_t i = 0; i < notes.count; i++)
		if (notes.list[i].kind == NOTE_NAME)
			notes_apply_name(trace, &notes.list[i]);
	notes_free(&notes);
}

static int load(struct trace *trace, const struct trace_options *options)
{
	const struct trace_backend *const *backend = backends;
	struct qbdt_progress file;
	void *reader;

	trace->fd = open(trace->path, TRACE_OPEN_FLAGS);
	if (trace->fd < 0) {
		const bool is_denied = errno == EACCES;

		report_error("cannot open %s: %m", trace->path);
		return report_hint(
			is_denied ?
				"run this as the file's owner, or make the file yours with chown" :
				"name a file that 'tiptoe record' wrote");
	}
	/* The last takes whatever is left, and says what is wrong with it. */
	while (backend < backends + ARRAY_SIZE(backends) - 1 && !(*backend)->recognise(trace->fd))
		backend++;
	trace->backend = *backend;
	reader = trace_open_reader(trace);
	if (!reader)
		return -1;
	trace->header = *trace->backend->header(reader, &trace->arch);
	trace->header.module.name = xstrdup(trace->header.module.name);
	trace->is_ordered = trace_can(trace, TRACE_IS_ORDERED);
	file = trace->backend->progress(reader);
	trace->backend->close(reader);

	if (trace->backend == &qbdt_backend && !file.has_index)
		prefer_pending(trace, &file);
	if (trace_can(trace, TRACE_TAKES_META))
		open_meta(trace, &file, options->is_interrupted);
	trace->arch = cpu_dialect(trace->arch, trace->recording.head.cpu, &options->cpu);
	if (!trace->modules.count)
		add_header_module(trace);
	if (symbol_files_apply(trace, options))
		return -1;
	module_table_finish(&trace->modules);
	trace->index->name = index_cache_name(trace);
	apply_notes(trace);
	return 0;
}

const struct trace *trace_open(const char *path, const struct trace_options *options)
{
	static const struct trace_options defaults;
	struct trace *trace = xcalloc(1, sizeof(*trace));

	options = options ?: &defaults;
	trace->path = xstrdup(path);
	trace->meta_path = paths_find_meta(path);
	trace->meta_fd = -1;
	trace->show_progress = options->show_progress;
	trace->epoch_size = options->epoch_size;
	trace->index = xcalloc(1, sizeof(*trace->index));
	pthread_mutex_init(&trace->index->lock, NULL);
	module_table_init(&trace->modules);
	if (!load(trace, options))
		return trace;
	trace_close(trace);
	return NULL;
}

void trace_close(const struct trace *closed)
{
	struct trace *trace = (struct trace *)closed;

	if (!trace)
		return;
	forget_meta(trace);
	index_file_close(trace->index->file);
	free(trace->index->name);
	free(trace->index);
	close(trace->meta_fd);
	close(trace->fd);
	free(trace->files);
	free(trace->meta_index.checkpoints);
	free((char *)trace->header.module.name);
	free(trace->meta_path);
	free(trace->path);
	free(trace);
}

bool trace_seek_reader(const struct trace *trace, void *reader, uint64_t n)
{
	const struct trace_backend *backend = trace->backend;

	for (uint64_t at = backend->tell(reader) + STRIDE;
	     trace->show_progress && at < n && backend->seek(reader, at); at += STRIDE) {
		const struct qbdt_progress progress = backend->progress(reader);

		trace->show_progress("reading", progress.file_offset, progress.file_size);
	}
	return backend->seek(reader, n);
}

const struct index_file *trace_find_index(const struct trace *trace)
{
	struct index_slot *slot = trace->index;
	const struct index_file *file;

	pthread_mutex_lock(&slot->lock);
	file = slot->file = slot->file ?: index_cache_find(slot->name);
	pthread_mutex_unlock(&slot->lock);
	return file;
}

bool trace_has_instructions(const struct trace *trace)
{
	void *reader = trace_can(trace, TRACE_HAS_KERNEL) ? trace_open_reader(trace) : NULL;
	const bool found = !reader || trace->backend->seek(reader, 0);

	if (reader)
		trace->backend->close(reader);
	return found;
}

bool trace_begins_at_exec(const struct trace *trace, const struct qbdt_state *first)
{
	const struct arch *arch = trace->arch;

	for (unsigned int slot = 0; slot < QBDT_MAX_SLOTS; slot++)
		if (first->regs[slot] && arch->reg_names[slot] && slot != arch->sp_slot &&
		    (arch->has_nzcv || slot != X86_FLAGS_SLOT))
			return false;
	return trace_can(trace, TRACE_HAS_KERNEL) && !trace->is_scoped &&
	       !trace->ending.end.dropped.value;
}

struct module *trace_module_called(const struct trace *trace, const char *name, bool *is_match)
{
	struct module *module = module_table_match(&trace->modules, name, is_match);

	if (!module) {
		report_error("%s has no module called '%s'", trace->path, name);
		report_hint("'tiptoe info' lists its modules%s",
			    trace->has_meta ? "" : "; without its .meta, at most one is known");
	}
	return module;
}

const struct module *trace_header_module(const struct trace *trace)
{
	const struct module *module;

	STAILQ_FOREACH(module, &trace->modules.list, link)
		if (module->base == trace->header.module.base && *trace->header.module.name)
			break;
	return module;
}

const struct arch_syscall *trace_known_syscall(const struct trace *trace, uint64_t number)
{
	return trace->header.os == QBDT_OS_DARWIN ? NULL : arch_syscall(trace->arch, number);
}
