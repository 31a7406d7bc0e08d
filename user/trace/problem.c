// SPDX-License-Identifier: MIT
#include "trace/problem.h"

#include <inttypes.h>
#include <string.h>

#include "trace/meta.h"
#include "util/report.h"

const char *problem_way_out(const struct qbdt_error *error)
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

int problem_report(const char *path, const struct qbdt_error *error)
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
	return report_hint("%s", problem_way_out(error));
}
