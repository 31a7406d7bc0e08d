// SPDX-License-Identifier: MIT
#include "record/writing/expansion.h"

#include <stdlib.h>
#include <unistd.h>

#include "record/writing/output_files.h"
#include "trace/paths.h"
#include "util/alloc.h"

/* With fewer waiting, the log's block is left to fill. */
#define WORTH_A_BLOCK (1 << 13)

struct expansion *expansion_open(const char *path, int fd,
				 const struct qbdt_writer_options *options)
{
	struct expansion *expansion = xcalloc(1, sizeof(*expansion));
	struct qbdt_writer_options quick = *options;
	struct qbdt_error error;

	quick.level = 1;
	expansion->path = xasprintf("%s" PENDING_SUFFIX, path);
	expansion->fd = output_replace_file(expansion->path);
	if (expansion->fd >= 0 && (expansion->qbdt = qbdt_writer_open(fd, options, &error)) &&
	    (expansion->log = log_writer_open(expansion->fd, &quick, false, &error)) &&
	    (expansion->reader = log_reader_open(expansion->fd, &error)))
		return expansion;
	if (expansion->fd >= 0) {
		output_remove(expansion->path);
		report_error("cannot write %s: %s", path, error.message);
		report_hint("make room, or name another file with -o");
	}
	expansion_close(expansion);
	return NULL;
}

static int expand(struct expansion *expansion, uint64_t count)
{
	return log_reader_expand(expansion->reader, log_writer_totals(expansion->log).file_size,
				 count, expansion->qbdt);
}

uint64_t expansion_backlog(const struct expansion *expansion)
{
	return log_writer_totals(expansion->log).instructions - log_reader_tell(expansion->reader);
}

int expansion_advance(struct expansion *expansion, uint64_t count)
{
	const int result = expand(expansion, count);

	if (result || expansion_backlog(expansion) < WORTH_A_BLOCK)
		return result;
	return log_writer_flush(expansion->log) ?: 1;
}

int expansion_finish(struct expansion *expansion)
{
	/* If the log has lost a block, the trace must not look whole. */
	if (expansion_error(expansion)->code || log_writer_flush(expansion->log) ||
	    expand(expansion, UINT64_MAX))
		return -1;
	return qbdt_writer_finish(expansion->qbdt);
}

const struct qbdt_error *expansion_error(const struct expansion *expansion)
{
	if (log_writer_error(expansion->log)->code)
		return log_writer_error(expansion->log);
	return log_reader_error(expansion->reader)->code ? log_reader_error(expansion->reader) :
							   qbdt_writer_error(expansion->qbdt);
}

void expansion_close(struct expansion *expansion)
{
	if (!expansion)
		return;
	log_reader_close(expansion->reader);
	log_writer_close(expansion->log);
	qbdt_writer_close(expansion->qbdt);
	if (expansion->fd >= 0)
		close(expansion->fd);
	free(expansion->path);
	free(expansion);
}
