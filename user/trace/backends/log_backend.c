// SPDX-License-Identifier: MIT
#include "replay_log.h"
#include "trace/backends/backend.h"

static void *open_reader(int fd, const char *path, struct qbdt_error *error)
{
	(void)path;
	return log_reader_open(fd, error);
}

static void close_reader(void *reader)
{
	log_reader_close(reader);
}

static const struct qbdt_header *get_header(const void *reader, const struct arch **arch)
{
	const struct qbdt_header *header = log_reader_header(reader);

	*arch = arch_by_qbdt_id(header->arch);
	return header;
}

static const struct qbdt_record *next(void *reader)
{
	return log_reader_next(reader);
}

static bool seek(void *reader, uint64_t n)
{
	return log_reader_seek(reader, n);
}

static void rewind_reader(void *reader)
{
	log_reader_rewind(reader);
}

static uint64_t tell(const void *reader)
{
	return log_reader_tell(reader);
}

static struct qbdt_progress get_progress(const void *reader)
{
	return log_reader_progress(reader);
}

static const struct qbdt_error *get_error(const void *reader)
{
	return log_reader_error(reader);
}

/* Any start costs a replay of its segment so far. */
static bool is_between_blocks(const void *reader)
{
	(void)reader;
	return true;
}

static uint64_t save_position(void *reader, struct bytes *to)
{
	const struct log_position position = log_reader_get_position(reader);

	bytes_append(to, &position, sizeof(position));
	return position.tid;
}

/* That replay gives the registers and the code. */
static void save_thread(void *reader, struct bytes *to)
{
	(void)reader;
	(void)to;
}

static void restore(void *reader, struct bytes_view from, const struct qbdt_code_source *code)
{
	struct log_position position;

	(void)code;
	bytes_copy(&from, &position, sizeof(position));
	log_reader_set_position(reader, &position);
}

const struct trace_backend log_backend = {
	.name = "log",
	.capabilities = TRACE_IS_QBDT | TRACE_TAKES_META | TRACE_HAS_KERNEL | TRACE_HAS_ANCHORS |
			TRACE_HAS_LOAD_ADDRESS | TRACE_MARKS_GAPS | TRACE_HAS_EXACT_ACCESSES |
			TRACE_IS_REPLAYED,
	.recognise = log_recognise,
	.open = open_reader,
	.close = close_reader,
	.header = get_header,
	.next = next,
	.seek = seek,
	.rewind = rewind_reader,
	.tell = tell,
	.progress = get_progress,
	.error = get_error,
	.is_between_blocks = is_between_blocks,
	.save_position = save_position,
	.save_thread = save_thread,
	.restore = restore,
};
