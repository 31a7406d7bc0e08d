// SPDX-License-Identifier: MIT
#include "read/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/report.h"
#include "qbdt_index.h"
#include "read/index.h"
#include "read/problem.h"
#include "read/progress.h"

/* A long seek goes in strides of this many instructions, to show its progress. */
#define STRIDE (UINT64_C(1) << 21)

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
	return problem_report(path, &error);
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

uint64_t input_tell(const struct input *input)
{
	return input->qbdt ? qbdt_reader_tell(input->qbdt) : x64dbg_tell(input->x64dbg);
}

struct qbdt_progress input_progress(const struct input *input)
{
	return input->qbdt ? qbdt_reader_progress(input->qbdt) : x64dbg_progress(input->x64dbg);
}

const struct qbdt_error *input_error(const struct input *input)
{
	if (input->error.code)
		return &input->error;
	return input->qbdt ? qbdt_reader_error(input->qbdt) : x64dbg_error(input->x64dbg);
}

static bool seek(struct input *input, uint64_t n)
{
	return input->qbdt ? qbdt_reader_seek(input->qbdt, n) : x64dbg_seek(input->x64dbg, n);
}

bool input_seek(struct input *input, uint64_t n)
{
	uint64_t at = input_tell(input);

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
	struct qbdt_progress progress = input_progress(input);

	progress_show("reading", progress.file_offset, progress.file_size);
}
