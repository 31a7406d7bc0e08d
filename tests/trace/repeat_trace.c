// SPDX-License-Identifier: MIT
/*
 * repeat_trace IN OUT COUNT: makes a long trace quickly, by writing the recording IN again and
 * again until OUT has at least COUNT instructions. Memory is unknown after each lap.
 */
#include <err.h>
#include <stdlib.h>

#include "util/alloc.h"
#include "trace/meta_writer.h"
#include "trace/cursor.h"

static void copy_lines(struct meta_reader *in, struct meta_writer *out,
		       const struct qbdt_totals *before)
{
	struct meta_event line = {};

	meta_seek(in, &(struct meta_checkpoint){});
	while (meta_read(in, &line, NULL)) {
		if (line.type == META_END || line.type == META_FILE ||
		    (before->instructions && line.type <= META_MAP))
			continue;
		line.n += before->instructions;
		line.since = optional_if(line.since.has, line.since.value + before->instructions);
		if (line.type == META_WRITE && line.write.by.has)
			line.write.by.value += before->instructions;
		if (line.type == META_SYSCALL)
			line.index += before->syscalls;
		meta_write(out, &line);
	}
}

static void copy_records(struct cursor *cursor, struct qbdt_writer *writer)
{
	const struct cursor_item *item;

	cursor_rewind(cursor);
	while ((item = cursor_next(cursor))) {
		const struct qbdt_record *record = item->record;

		if (!record || record->kind != QBDT_INST)
			continue;
		if (qbdt_writer_switch_thread(writer, record->tid) ||
		    (item->discont && qbdt_writer_set_state(writer, record->before)) ||
		    qbdt_writer_append(writer, &record->inst) < 0)
			errx(1, "%s", qbdt_writer_error(writer)->message);
	}
	if (cursor_report_problem(cursor) || !cursor_tell(cursor))
		errx(1, "%s cannot be repeated", cursor->trace->path);
}

static void repeat(struct cursor *cursor, struct qbdt_writer *writer, FILE *meta, uint64_t count)
{
	struct meta_writer out = { .stream = meta };
	struct meta_event end = *cursor->ending;
	struct qbdt_totals totals = {};
	struct meta_reader in;

	meta_reader_open(&in, cursor->trace->meta_fd);
	while (totals.instructions < count) {
		if (totals.instructions)
			meta_write(&out, &(struct meta_event){ META_CLOBBER, META_CAUSE_UNRECORDED,
							       totals.instructions,
							       STAILQ_FIRST(&cursor->threads)->tid,
							       .region.size = UINT64_C(1) << 56 });
		copy_lines(&in, &out, &totals);
		copy_records(cursor, writer);
		totals = qbdt_writer_totals(writer);
	}
	if (qbdt_writer_finish(writer))
		errx(1, "%s", qbdt_writer_error(writer)->message);
	totals = qbdt_writer_totals(writer);
	end.n = totals.instructions;
	end.end.counted = OPTIONAL(totals.instructions);
	end.end.file_size = OPTIONAL(totals.file_size);
	meta_write(&out, &end);
	meta_reader_close(&in);
}

int main(int argc, char **argv)
{
	const struct trace *trace = argc == 4 ? trace_open(argv[1], NULL) : NULL;
	struct cursor *cursor = trace ? cursor_open(trace, 0) : NULL;
	struct qbdt_writer *writer;
	struct qbdt_error error;
	char *meta_path;
	FILE *out, *meta;

	if (!cursor || !cursor->ending)
		errx(2, "usage: repeat_trace IN OUT COUNT, where IN is a whole recording");
	meta_path = xasprintf("%s" META_SUFFIX, argv[2]);
	out = fopen(argv[2], "w");
	meta = fopen(meta_path, "w");
	if (!out || !meta)
		err(1, "%s", argv[2]);
	writer = qbdt_writer_open(fileno(out),
				  &(struct qbdt_writer_options){ .arch = trace->header.arch,
								 .os = trace->header.os,
								 .module = trace->header.module },
				  &error);
	if (!writer)
		errx(1, "%s", error.message);
	repeat(cursor, writer, meta, strtoull(argv[3], NULL, 10));
	if (fclose(out) || fclose(meta))
		err(1, "%s", argv[2]);
	qbdt_writer_close(writer);
	cursor_close(cursor);
	trace_close(trace);
	free(meta_path);
	return 0;
}
