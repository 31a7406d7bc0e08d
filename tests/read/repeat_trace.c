// SPDX-License-Identifier: MIT
/*
 * repeat_trace IN OUT COUNT: makes a long trace quickly, by writing the recording IN again and
 * again until OUT has at least COUNT instructions. Memory is unknown after each lap.
 */
#include <err.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "read/output.h"
#include "read/replay.h"

static void put_line(FILE *out, json_t *line)
{
	json_dumpf(line, out, JSON_COMPACT);
	fputc('\n', out);
}

static void shift(json_t *line, const char *key, uint64_t by)
{
	if (meta_has(line, key))
		json_put(line, key, json_count(meta_get_number(line, key) + by));
}

static void copy_lines(struct meta_file *in, FILE *out, const struct qbdt_totals *before)
{
	struct meta_line line = {};

	meta_rewind(in);
	while (meta_read(in, &line, false)) {
		if (line.type == META_END || line.type == META_FILE ||
		    (before->instructions && line.type <= META_MAP))
			continue;
		shift(line.json, "n", before->instructions);
		shift(line.json, "by", before->instructions);
		shift(line.json, "since", before->instructions);
		shift(line.json, "index", before->syscalls);
		put_line(out, line.json);
	}
}

static void copy_records(struct replay *trace, struct qbdt_writer *writer)
{
	const struct replay_item *item;

	replay_rewind(trace);
	while ((item = replay_next(trace))) {
		const struct qbdt_record *record = item->record;

		if (!record || record->kind != QBDT_INST)
			continue;
		if (qbdt_writer_switch_thread(writer, record->tid) ||
		    (item->arrival && qbdt_writer_set_state(writer, record->before)) ||
		    qbdt_writer_append(writer, &record->inst) < 0)
			errx(1, "%s", qbdt_writer_error(writer)->message);
	}
	if (replay_report_problem(trace) || !replay_tell(trace))
		errx(1, "%s cannot be repeated", trace->path);
}

static void repeat(struct replay *trace, struct qbdt_writer *writer, FILE *meta, uint64_t count)
{
	struct meta_file in = { .stream = fopen(trace->meta_path, "r") };
	struct qbdt_totals totals = {};

	while (totals.instructions < count) {
		if (totals.instructions)
			fprintf(meta,
				"{\"type\":\"clobber\",\"n\":%ju,\"tid\":%ju,\"addr\":\"0x0\","
				"\"size\":%ju,\"cause\":\"unrecorded\"}\n",
				(uintmax_t)totals.instructions,
				(uintmax_t)STAILQ_FIRST(&trace->threads)->tid, (uintmax_t)1 << 56);
		copy_lines(&in, meta, &totals);
		copy_records(trace, writer);
		totals = qbdt_writer_totals(writer);
	}
	if (qbdt_writer_finish(writer))
		errx(1, "%s", qbdt_writer_error(writer)->message);
	totals = qbdt_writer_totals(writer);
	json_put(trace->ending, "n", json_count(totals.instructions));
	json_put(trace->ending, "counted", json_count(totals.instructions));
	json_put(trace->ending, "file_size", json_count(totals.file_size));
	put_line(meta, trace->ending);
	fclose(in.stream);
	free(in.text);
}

int main(int argc, char **argv)
{
	struct replay *trace = argc == 4 ? replay_open(argv[1], 0) : NULL;
	struct qbdt_writer *writer;
	struct qbdt_error error;
	char *meta_path;
	FILE *out, *meta;

	if (!trace || !trace->ending)
		errx(2, "usage: repeat_trace IN OUT COUNT, where IN is a whole recording");
	meta_path = xasprintf("%s" META_SUFFIX, argv[2]);
	out = fopen(argv[2], "w");
	meta = fopen(meta_path, "w");
	if (!out || !meta)
		err(1, "%s", argv[2]);
	writer = qbdt_writer_open(fileno(out),
				  &(struct qbdt_writer_options){ .arch = trace->header->arch,
								 .os = trace->header->os,
								 .module = trace->header->module },
				  &error);
	if (!writer)
		errx(1, "%s", error.message);
	repeat(trace, writer, meta, strtoull(argv[3], NULL, 10));
	if (fclose(out) || fclose(meta))
		err(1, "%s", argv[2]);
	qbdt_writer_close(writer);
	replay_close(trace);
	free(meta_path);
	return 0;
}
