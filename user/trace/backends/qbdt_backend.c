// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "qbdt_index.h"
#include "trace/backends/backend.h"
#include "trace/backends/index_cache.h"
#include "util/alloc.h"

struct indexed_reader {
	struct qbdt_reader *reader;
	int fd;
	bool has_tried_index;
};

static struct qbdt_reader *reader_of(const void *state)
{
	return ((const struct indexed_reader *)state)->reader;
}

static void *open_reader(int fd, const char *path, struct qbdt_error *error)
{
	const struct indexed_reader state = { qbdt_reader_open(fd, error), fd, false };

	(void)path;
	return state.reader ? xmemdup(&state, sizeof(state)) : NULL;
}

static void close_reader(void *state)
{
	index_save(reader_of(state), ((struct indexed_reader *)state)->fd);
	qbdt_reader_close(reader_of(state));
	free(state);
}

static const struct qbdt_header *get_header(const void *state, const struct arch **arch)
{
	const struct qbdt_header *header = qbdt_reader_header(reader_of(state));

	*arch = arch_by_qbdt_id(header->arch);
	return header;
}

static const struct qbdt_record *next(void *state)
{
	return qbdt_reader_next(reader_of(state));
}

static uint64_t reach(void *context, uint64_t n)
{
	struct indexed_reader *state = context;

	if (n > qbdt_reader_reach(state->reader) + INDEX_WORTH && !state->has_tried_index) {
		state->has_tried_index = true;
		index_load(state->reader, state->fd);
	}
	return qbdt_reader_reach(state->reader);
}

static bool seek(void *state, uint64_t n)
{
	return qbdt_reader_seek(reader_of(state), n);
}

static void rewind_reader(void *state)
{
	qbdt_reader_rewind(reader_of(state));
}

static uint64_t tell(const void *state)
{
	return qbdt_reader_tell(reader_of(state));
}

static struct qbdt_progress get_progress(const void *state)
{
	return qbdt_reader_progress(reader_of(state));
}

static const struct qbdt_error *get_error(const void *state)
{
	return qbdt_reader_error(reader_of(state));
}

const struct trace_backend qbdt_backend = {
	.name = "qbdt",
	.capabilities = TRACE_IS_QBDT | TRACE_TAKES_META | TRACE_HAS_KERNEL | TRACE_HAS_ANCHORS |
			TRACE_HAS_LOAD_ADDRESS | TRACE_MARKS_GAPS | TRACE_HAS_EXACT_ACCESSES,
	.open = open_reader,
	.close = close_reader,
	.header = get_header,
	.next = next,
	.reach = reach,
	.seek = seek,
	.rewind = rewind_reader,
	.tell = tell,
	.progress = get_progress,
	.error = get_error,
};
