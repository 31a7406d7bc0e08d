// SPDX-License-Identifier: MIT
#include "gdb/module_files.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/text.h"

#define MEMBER_MARK "!/"
#define MAX_NAMED 5

/* Takes over @path. */
static void add_root(struct module_files *files, char *path)
{
	char *real = realpath(path, NULL);

	if (real)
		ARRAY_ADD(files->roots, files->root_count, files->root_capacity) = real;
	free(path);
}

void module_files_init(struct module_files *files, const struct trace *trace,
		       const struct trace_options *options)
{
	char *home = realpath("/proc/self/exe", NULL), *beside = xstrdup(trace->path);

	*files = (struct module_files){ trace, options,
					.found = xcalloc(trace->modules.count, sizeof(void *)) };
	for (size_t i = 0; i < options->symbol_source_count; i++)
		if (!options->symbol_sources[i].module)
			add_root(files, xstrdup(options->symbol_sources[i].path));
	add_root(files, xstrdup("/"));
	add_root(files, xstrdup(dirname(beside)));
	if (home) {
		files->guest = xasprintf("%s/%s", dirname(home),
					 trace->arch == &arch_arm64 ? "arm64" : "x86_64");
		add_root(files, xasprintf("%s/sysroot", files->guest));
	}
	free(beside);
	free(home);
}

static void close_file(struct module_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	image_destroy(&file->image);
	*file = (struct module_file){ .fd = -1 };
}

void module_files_free(struct module_files *files)
{
	for (size_t i = 0; i < files->trace->modules.count; i++) {
		if (files->found[i])
			close_file(files->found[i]);
		free(files->found[i]);
	}
	while (files->root_count)
		free(files->roots[--files->root_count]);
	free(files->roots);
	free(files->found);
	free(files->guest);
}

bool module_is_file(const struct module *module)
{
	return *module->path && *module->name != '[';
}

/* Merely opening a device can have effects. */
static int open_regular(const char *path, struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode) ? open(path, TRACE_OPEN_FLAGS) : -1;
}

static int open_debug_file(const struct image *image, void *context)
{
	const struct module_files *files = context;
	char *id = image_build_id_text(image);
	int fd = -1;

	for (size_t i = 0; i < files->root_count && fd < 0 && image->build_id_size > 1; i++) {
		char *path = xasprintf("%s/usr/lib/debug/.build-id/%.2s/%s.debug", files->roots[i],
				       id, id + 2);

		fd = open_regular(path, &(struct stat){});
		free(path);
	}
	free(id);
	return fd;
}

/* Takes over @path. A debug file has no code, so it is not the file that ran. */
static bool try_path(struct module_files *files, const struct module *module, char *path,
		     struct module_file *file)
{
	const struct image *image = &file->image;
	char *mark = strstr(path, MEMBER_MARK), *id;
	struct archive_key key = {};
	struct stat status = {};
	bool has_code = false;

	if (mark && access(path, F_OK)) {
		snprintf(key.name, sizeof(key.name), "%s", mark + strlen(MEMBER_MARK));
		*mark = '\0';
	}
	file->fd = open_regular(path, &status);
	file->image.wants_tls = true;
	image_read_file(&file->image, file->fd, &key, open_debug_file, files);
	file->offset = image->member_offset;
	file->size = image->member ? image->member_size : (uint64_t)status.st_size;
	id = image_build_id_text(image);
	for (size_t i = 0; i < image->segment_count; i++)
		has_code |= image->segments[i].executable &&
			    image->segments[i].file_size == image->segments[i].size;
	if (image->machine != files->trace->arch->elf_machine || !has_code ||
	    strcasecmp(id, module->build_id) != 0)
		close_file(file);
	free(id);
	free(path);
	return file->fd >= 0;
}

/* For a file without a build id, only the user's word will do. */
static bool try_given(struct module_files *files, const struct module *module,
		      struct module_file *file)
{
	const struct module_table *modules = &files->trace->modules;

	for (size_t i = 0; i < files->options->symbol_source_count && file->fd < 0; i++) {
		const struct symbol_source *source = &files->options->symbol_sources[i];
		bool *is_match = xcalloc(modules->count, sizeof(bool));

		if (source->module && module_table_match(modules, source->module, is_match) &&
		    is_match[module->index])
			try_path(files, module, xstrdup(source->path), file);
		free(is_match);
	}
	return file->fd >= 0;
}

static void search(struct module_files *files, const struct module *module,
		   struct module_file *file)
{
	char *path = text_unescape(xstrdup(module->path), NULL);
	const char *name = strrchr(path, '/') ?: path;

	for (size_t i = 0; *module->build_id && i < files->root_count; i++) {
		const char *root = files->roots[i];

		if (try_path(files, module, xasprintf("%s/%s", root, path), file) ||
		    try_path(files, module,
			     strncmp(path, "/usr/", 5) ? xasprintf("%s/usr%s", root, path) :
							 xasprintf("%s%s", root, path + 4),
			     file) ||
		    try_path(files, module, xasprintf("%s/%s", root, name), file))
			break;
	}
	free(path);
}

const struct module_file *module_files_get(struct module_files *files, const struct module *module)
{
	struct module_file **found;

	if (!module || !module_is_file(module))
		return NULL;
	module = strcmp(module->file->build_id, module->build_id) ? module : module->file;
	found = &files->found[module->index];
	if (!*found) {
		*found = xmemdup(&(struct module_file){ .fd = -1 }, sizeof(**found));
		if (!try_given(files, module, *found))
			search(files, module, *found);
	}
	return (*found)->fd >= 0 ? *found : NULL;
}

const struct module *module_files_program(const struct module_files *files)
{
	const struct module *module;

	STAILQ_FOREACH(module, &files->trace->modules.list, link)
		if (module->is_main)
			break;
	return module;
}

void module_files_warn(struct module_files *files)
{
	char *image = xasprintf("%s/root.img", files->guest ?: "");
	const struct module *module;
	size_t missing = 0;

	STAILQ_FOREACH(module, &files->trace->modules.list, link) {
		if (module->file != module || !module_is_file(module) ||
		    module_files_get(files, module))
			continue;
		if (!*module->build_id && missing < MAX_NAMED)
			report_warning("%s has no build id to know its file by", module->path);
		else if (missing < MAX_NAMED)
			report_warning("cannot find %s with build id %s", module->path,
				       module->build_id);
		missing++;
	}
	if (missing > MAX_NAMED)
		report_warning("%zu more files are missing", missing - MAX_NAMED);
	if (missing)
		report_hint(
			"a debugger needs them for variables and backtraces: give --sysroot DIR, "
			"or --symbols MODULE=FILE");
	if (missing && files->guest && !access(image, R_OK) &&
	    strncmp(files->roots[files->root_count - 1], files->guest, strlen(files->guest)) != 0)
		report_hint("'fsck.erofs --extract=DIR %s' unpacks those of --vm", image);
	free(image);
}
