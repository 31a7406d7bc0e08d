// SPDX-License-Identifier: MIT
#include "record/summary.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "record/lines.h"

static const struct {
	const char *reason, *text;
	bool is_trouble;
} early_ends[] = {
	{ "max-insns", "--max-insns was reached", false },
	{ "duration", "--duration was reached", false },
	{ "interrupted", "it was interrupted", false },
	{ "stalled", "the program waited for the recorder longer than --max-stall", true },
	{ "no-memory", "the kernel ran out of memory", true },
};

static uint64_t elapsed_ns(const struct spaces *spaces)
{
	return clock_ns() - spaces->context.start_ns;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void summary_show_progress(const struct spaces *spaces)
{
	fprintf(stderr,
		"\r\033[Ktiptoe: %" PRIu64 " instructions, %" PRIu64 " system calls, %.0f s\r",
		spaces->totals.instructions, spaces->totals.calls,
		(double)elapsed_ns(spaces) / NS_PER_SECOND);
}

void summary_clear_progress(void)
{
	fputs("\033[K", stderr);
}

static void show_json(const struct spaces *spaces, pid_t pid)
{
	const struct source *source = spaces->context.source;
	const struct spaces_totals *totals = &spaces->totals;

	line_write(stderr,
		   json_pack("{ss so si ss so so so so si so so so ss* sO*}", "type", "summary",
			     "output", line_string(spaces->context.options->output_shown), "pid",
			     pid, "engine", source->engine, "instructions",
			     line_number(totals->instructions), "interpreted",
			     line_number(totals->interpreted), "syscalls",
			     line_number(totals->calls), "bytes", line_number(totals->bytes),
			     "files", totals->files, "time_ns", line_number(elapsed_ns(spaces)),
			     "waits", line_number(source->status.waits), "lost",
			     line_number(source->status.lost), "stopped",
			     spaces_stop_reason(spaces), "end", spaces->first_end));
}

static void show_early_end(const char *reason)
{
	for (size_t i = 0; reason && i < ARRAY_SIZE(early_ends); i++)
		if (!strcmp(reason, early_ends[i].reason))
			(early_ends[i].is_trouble ? report_warning : report_note)(
				"the recording ended because %s; the program was let go",
				early_ends[i].text);
}

void summary_show(const struct spaces *spaces, pid_t pid)
{
	const struct spaces_totals *totals = &spaces->totals;
	const struct source *source = spaces->context.source;
	char instructions[80] = "", stepped[32] = "", others[48] = "";

	if (spaces->context.options->json) {
		show_json(spaces, pid);
		return;
	}
	show_early_end(spaces_stop_reason(spaces));
	if (totals->unfollowed)
		report_warning(
			"%u 32-bit program%s ran untraced: tiptoe records 64-bit programs only",
			totals->unfollowed, plural(totals->unfollowed));
	if (source->status.lost)
		report_warning("%" PRIu64
			       " event%s were lost; a larger --buffer-size would keep them",
			       source->status.lost, plural(source->status.lost));
	if (totals->interpreted)
		snprintf(stepped, sizeof(stepped), " (%.2f%% stepped)",
			 100.0 * (double)(totals->instructions - totals->interpreted) /
				 (double)totals->instructions);
	if (source->has_instructions)
		snprintf(instructions, sizeof(instructions), "%" PRIu64 " instruction%s%s and ",
			 totals->instructions, plural(totals->instructions), stepped);
	if (totals->files > 1)
		snprintf(others, sizeof(others), " and %u more file%s", totals->files - 1,
			 plural(totals->files - 1));
	report_note("recorded %s%" PRIu64 " system call%s in %.1f s: %s%s, %.0f kB", instructions,
		    totals->calls, plural(totals->calls),
		    (double)elapsed_ns(spaces) / NS_PER_SECOND,
		    spaces->context.options->output_shown, others, (double)totals->bytes / 1000);
}
