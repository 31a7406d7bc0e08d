// SPDX-License-Identifier: MIT
#include "trace/symbol_files.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/image.h"
#include "trace/symbol_list.h"
#include "util/alloc.h"
#include "util/text.h"

static void add_name(struct trace *trace, const struct module *module, const char *name,
		     uint64_t addr, uint64_t size)
{
	char *text = text_escape(name, strlen(name));

	module_table_add_symbol(&trace->modules, module, text, addr, size);
	free(text);
}

/* Of several names for one address, the best comes last. */
static void add_names(struct trace *trace, const struct module *module, const struct image *image)
{
	for (size_t i = 0; i < image->definition_count; i++) {
		const struct image_symbol *other = &image->definitions[i];
		const struct image_symbol *best = image_symbol_at(image, other->addr);

		if (!best || (best->addr == other->addr && best->name != other->name))
			add_name(trace, module, image->names + other->name, other->addr,
				 best ? best->size : other->size);
	}
	for (size_t i = 0; i < image->symbol_count; i++)
		add_name(trace, module, image->names + image->symbols[i].name,
			 image->symbols[i].addr, image->symbols[i].size);
}

/* Returns NULL, or why the file is not @module's, which the caller frees. */
static char *use_elf(struct trace *trace, struct module *module, int fd)
{
	const char *wanted = module->build_id;
	struct image image = {};
	char *found, *problem = NULL;

	image_read_file(&image, fd, &(struct archive_key){}, image_open_debug_file, NULL);
	found = image_build_id_text(&image);
	if (!image.machine)
		problem = xstrdup("it is not a sound ELF file");
	else if (image.machine != trace->arch->elf_machine)
		problem = xasprintf("it is not for %s", trace->arch->name);
	else if (*wanted && strcasecmp(wanted, found) != 0)
		problem = xasprintf("its build id is %s, but that of the %s that ran is %s",
				    *found ? found : "missing", module->name, wanted);
	else
		add_names(trace, module, &image);
	free(found);
	image_destroy(&image);
	return problem;
}

/* Returns whether @sysroot has a file at @path that is @module's. Takes over @path. */
static bool try_file(struct trace *trace, struct module *module, const char *sysroot, char *path)
{
	char *whole = xasprintf("%s/%s", sysroot, text_unescape(path + strspn(path, "/"), NULL));
	struct stat file;
	/* The path comes from the trace, and merely opening a device can have effects. */
	int fd = !stat(whole, &file) && S_ISREG(file.st_mode) ? open(whole, TRACE_OPEN_FLAGS) : -1;
	char *problem = fd >= 0 ? use_elf(trace, module, fd) : NULL;
	bool is_used = fd >= 0 && !problem;

	if (problem)
		report_warning("ignoring %s: %s", whole, problem);
	if (fd >= 0)
		close(fd);
	free(problem);
	free(whole);
	free(path);
	return is_used;
}

static bool search_sysroot(struct trace *trace, struct module *module, const char *sysroot)
{
	const char *path = module->path;
	const char *id = module->build_id;
	bool found = strlen(id) > 2 &&
		     try_file(trace, module, sysroot,
			      xasprintf("usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2));

	/* A debug file lacks the stubs, so the module itself is wanted as well. */
	return try_file(trace, module, sysroot, xstrdup(path)) ||
	       try_file(trace, module, sysroot,
			strncmp(path, "/usr/", 5) ? xasprintf("usr%s", path) : xstrdup(path + 5)) ||
	       (strrchr(path, '/') != path &&
		try_file(trace, module, sysroot, xstrdup(module->name))) ||
	       found;
}

static void apply_sysroot(struct trace *trace, const char *sysroot)
{
	struct module *module;
	bool found = false;

	STAILQ_FOREACH(module, &trace->modules.list, link)
		found |= search_sysroot(trace, module, sysroot);
	if (found)
		return;
	report_warning("%s has none of the modules of %s", sysroot, trace->path);
	report_hint("'tiptoe info' lists their paths and build ids");
}

static int use_file(struct trace *trace, struct module *module, const char *path, FILE *stream)
{
	char magic[SELFMAG], *problem;

	if (pread(fileno(stream), magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return symbol_list_read(trace, module, path, stream);
	problem = use_elf(trace, module, fileno(stream));
	if (!problem)
		return 0;
	report_error("cannot take names from %s: %s", path, problem);
	free(problem);
	return report_hint("give the very build that ran, or its debug file");
}

/* From serial @first on, oldest first: of two at one address, the later is shown. */
static const struct symbol **symbols_since(const struct module_table *modules, size_t first)
{
	const struct symbol **list = xcalloc(modules->symbol_count - first, sizeof(void *));
	const struct symbol *symbol = SLIST_FIRST(&modules->symbols);

	for (; symbol && symbol->serial >= first; symbol = SLIST_NEXT(symbol, link))
		list[symbol->serial - first] = symbol;
	return list;
}

static int apply_file(struct trace *trace, const struct symbol_source *source, bool *is_match)
{
	struct module *module = trace_module_called(trace, source->module, is_match);
	FILE *stream = module ? fopen(source->path, "re") : NULL;
	size_t first = trace->modules.symbol_count, count;
	const struct symbol **added;
	int result;

	if (!module)
		return -1;
	if (!stream) {
		report_error("cannot open %s: %s", source->path, strerror(errno));
		return report_hint("--symbols takes MODULE=FILE");
	}
	result = use_file(trace, module, source->path, stream);
	fclose(stream);
	count = trace->modules.symbol_count - first;
	added = symbols_since(&trace->modules, first);

	/* A library that was loaded again is another module. A pipe cannot be read again. */
	for (struct module *again = module; (again = STAILQ_NEXT(again, link));) {
		if (!is_match[again->index] ||
		    (again->is_anonymous && again->file != module->file) ||
		    strcmp(again->build_id, module->build_id) != 0)
			continue;
		for (size_t i = 0; i < count; i++)
			module_table_add_symbol(&trace->modules, again,
						added[i]->mangled ?: added[i]->name, added[i]->addr,
						added[i]->size);
	}
	free(added);
	return result;
}

int symbol_files_apply(struct trace *trace, const struct trace_options *options)
{
	const struct symbol_source *sources = options->symbol_sources;
	int result = 0;

	for (size_t i = 0; i < options->symbol_source_count; i++)
		if (!sources[i].module)
			apply_sysroot(trace, sources[i].path);
	for (size_t i = 0; i < options->symbol_source_count && !result; i++) {
		bool *is_match = xcalloc(trace->modules.count, sizeof(bool));

		result = sources[i].module ? apply_file(trace, &sources[i], is_match) : 0;
		free(is_match);
	}
	return result;
}
