// SPDX-License-Identifier: MIT
#include "read/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "qbdt_index.h"
#include "read/index.h"
#include "read/output.h"
#include "read/progress.h"
#include "read/replay.h"

/* A long seek goes in strides of this many instructions, to show its progress. */
#define STRIDE (UINT64_C(1) << 21)

const char *replay_way_out(const struct qbdt_error *error)
{
	switch (error->code) {
	case QBDT_ERROR_EMPTY:
		return "nothing was recorded or copied into it; record or copy it again";
	case QBDT_ERROR_FOREIGN:
		return "name a file that 'tiptoe record' wrote, and unpack it if it is in an archive";
	case QBDT_ERROR_UNSUPPORTED:
		return "if a later tiptoe wrote it, read it with that; otherwise copy it again";
	case QBDT_ERROR_TRUNCATED:
		return "if it is a copy, copy it again; if the recording was cut off and is not still "
		       "running, 'tiptoe recover FILE -o OUT' makes a whole trace of it";
	case QBDT_ERROR_DAMAGED:
		return "copy it again from where it was recorded, or record again";
	case QBDT_ERROR_LIMIT:
		return "the file is damaged or past this reader's limits; record less at a time";
	case QBDT_ERROR_USAGE:
		return "name the trace itself, not its directory; save a pipe's contents to a file first";
	default:
		return "check the file and the disk that it is on";
	}
}

static int report_failure(const char *path, const struct qbdt_error *error)
{
	const char *suffix = strrchr(path, '.');

	if (error->code == QBDT_ERROR_USAGE)
		report_error("%s: %s", path, error->message);
	else
		report_error("%s: %s%s (byte offset %" PRIu64 ")", path,
			     error->code == QBDT_ERROR_TRUNCATED ? "truncated: " : "",
			     error->message, error->offset);
	if (error->code == QBDT_ERROR_FOREIGN && suffix && !strcmp(suffix, META_SUFFIX))
		return report_hint("a .meta is read along with its trace; name %.*s",
				   (int)(suffix - path), path);
	return report_hint("%s", replay_way_out(error));
}

int input_open(struct input *input, const char *path)
{
	struct qbdt_error error;

	*input = (struct input){ .fd = open(path, OPEN_FLAGS) };
	if (input->fd < 0) {
		bool denied = errno == EACCES;

		report_error("cannot open %s: %s", path, strerror(errno));
		return report_hint(
			denied ? "run this as the file's owner, or make the file yours with chown" :
				 "name a file that 'tiptoe record' wrote");
	}
	if (x64dbg_is_recording(input->fd))
		input->x64dbg = x64dbg_open(input->fd, path, &error);
	else
		input->qbdt = qbdt_reader_open(input->fd, &error);
	if (input->qbdt || input->x64dbg)
		return 0;
	if (error.code == QBDT_ERROR_FOREIGN)
		strcpy(error.message, "not a QBDT trace or an x64dbg recording: it begins with "
				      "neither TDBQ nor TRAC");
	close(input->fd);
	return report_failure(path, &error);
}

void input_close(struct input *input)
{
	progress_clear();
	if (input->qbdt)
		index_save(input->qbdt, input->fd);
	else
		x64dbg_close(input->x64dbg);
	qbdt_reader_close(input->qbdt);
	close(input->fd);
}

static uint64_t tell(const struct input *input)
{
	return input->qbdt ? qbdt_reader_tell(input->qbdt) : x64dbg_tell(input->x64dbg);
}

static struct qbdt_progress progress_of(const struct input *input)
{
	return input->qbdt ? qbdt_reader_progress(input->qbdt) : x64dbg_progress(input->x64dbg);
}

static bool seek(struct input *input, uint64_t n)
{
	return input->qbdt ? qbdt_reader_seek(input->qbdt, n) : x64dbg_seek(input->x64dbg, n);
}

bool input_seek(struct input *input, uint64_t n)
{
	uint64_t at = tell(input);

	if (input->qbdt && n > qbdt_reader_reach(input->qbdt) + INDEX_WORTH &&
	    !input->has_tried_index) {
		input->has_tried_index = true;
		index_load(input->qbdt, input->fd);
	}
	if (input->qbdt)
		at = qbdt_reader_reach(input->qbdt);
	for (at += STRIDE; at < n && seek(input, at); at += STRIDE)
		input_show_progress(input);
	progress_clear();
	return seek(input, n);
}

void input_rewind(struct input *input)
{
	if (input->qbdt)
		qbdt_reader_rewind(input->qbdt);
	else
		x64dbg_rewind(input->x64dbg);
}

void input_show_progress(const struct input *input)
{
	struct qbdt_progress progress = progress_of(input);

	progress_show("reading", progress.file_offset, progress.file_size);
}

uint64_t replay_tell(const struct replay *trace)
{
	return tell(&trace->input);
}

struct qbdt_progress replay_progress(const struct replay *trace)
{
	return progress_of(&trace->input);
}

const struct qbdt_error *replay_error(const struct replay *trace)
{
	const struct input *input = &trace->input;

	if (input->error.code)
		return &input->error;
	return input->qbdt ? qbdt_reader_error(input->qbdt) : x64dbg_error(input->x64dbg);
}

int replay_report_problem(const struct replay *trace)
{
	const struct qbdt_error *error = replay_error(trace);

	if (!error->code)
		return 0;
	output_flush();
	if (error->code != QBDT_ERROR_TRUNCATED)
		return report_failure(trace->path, error);
	report_warning("%s is truncated: %s (byte offset %" PRIu64 "); read the %" PRIu64
		       " instructions before that",
		       trace->path, error->message, error->offset, replay_tell(trace));
	report_hint("%s", replay_way_out(error));
	return 0;
}

json_t *replay_problem_json(const struct replay *trace)
{
	const struct qbdt_error *error = replay_error(trace);
	const char *kind = error->code == QBDT_ERROR_TRUNCATED ? "truncated" :
			   error->code == QBDT_ERROR_DAMAGED   ? "damaged" :
								 "unreadable";

	if (!error->code)
		return NULL;
	return json_pack("{ss ss so}", "kind", kind, "message", error->message, "offset",
			 json_count(error->offset));
}
