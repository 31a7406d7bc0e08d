// SPDX-License-Identifier: MIT
#include "qbdt_index.h"
#include "trace/backends/backend.h"

static void *open_reader(int fd, const char *path, struct qbdt_error *error)
{
	(void)path;
	return qbdt_reader_open(fd, error);
}

static void close_reader(void *reader)
{
	qbdt_reader_close(reader);
}

static const struct qbdt_header *get_header(const void *reader, const struct arch **arch)
{
	const struct qbdt_header *header = qbdt_reader_header(reader);

	*arch = arch_by_qbdt_id(header->arch);
	return header;
}

static const struct qbdt_record *next(void *reader)
{
	return qbdt_reader_next(reader);
}

static bool seek(void *reader, uint64_t n)
{
	return qbdt_reader_seek(reader, n);
}

static void rewind_reader(void *reader)
{
	qbdt_reader_rewind(reader);
}

static uint64_t tell(const void *reader)
{
	return qbdt_reader_tell(reader);
}

static struct qbdt_progress get_progress(const void *reader)
{
	return qbdt_reader_progress(reader);
}

static const struct qbdt_error *get_error(const void *reader)
{
	return qbdt_reader_error(reader);
}

static bool is_between_blocks(const void *reader)
{
	return qbdt_reader_is_between_blocks(reader);
}

static uint64_t save_position(void *reader, struct bytes *to)
{
	struct qbdt_position position;

	qbdt_reader_get_position(reader, &position);
	bytes_append(to, &position, sizeof(position));
	return position.tid;
}

static void save_thread(void *reader, struct bytes *to)
{
	struct qbdt_thread thread;

	qbdt_reader_get_thread(reader, &thread);
	bytes_append(to, &thread, sizeof(thread));
}

static void restore(void *reader, struct bytes_view from, const struct qbdt_code_source *code)
{
	struct qbdt_position position;
	struct qbdt_thread thread;

	bytes_copy(&from, &position, sizeof(position));
	qbdt_reader_set_position(reader, &position, code);
	while (bytes_remain(&from)) {
		bytes_copy(&from, &thread, sizeof(thread));
		qbdt_reader_set_thread(reader, &thread);
	}
}

const struct trace_backend qbdt_backend = {
	.name = "qbdt",
	.capabilities = TRACE_IS_QBDT | TRACE_TAKES_META | TRACE_HAS_KERNEL | TRACE_HAS_ANCHORS |
			TRACE_HAS_LOAD_ADDRESS | TRACE_MARKS_GAPS | TRACE_HAS_EXACT_ACCESSES,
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
