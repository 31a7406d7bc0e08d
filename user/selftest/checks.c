// SPDX-License-Identifier: MIT
#include "selftest/checks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "util/alloc.h"
#include "selftest/fixtures.h"
#include "selftest/ktap.h"
#include "selftest/walk_checks.h"

static bool same(const char *what, uint64_t found, uint64_t known)
{
	return found == known ||
	       ktap_note(found >> 16 || known >> 16 ? "%s is %#" PRIx64 ", not %#" PRIx64 :
						      "%s is %" PRIu64 ", not %" PRIu64,
			 what, found, known);
}

static bool same_text(const char *what, const char *found, const char *known)
{
	return !strcmp(found, known) || ktap_note("%s is '%s', not '%s'", what, found, known);
}

static bool same_address(const char *what, const struct parsed_trace *parsed, uintptr_t found,
			 const void *known)
{
	return same(what, found + parsed->shift, (uintptr_t)known + parsed->shift);
}

static bool verifies(const struct parsed_trace *parsed)
{
	const struct verdict *verdict = &parsed->verdict;

	for (const struct rule_result *rule = verdict->rules; rule < verdict->rules + RULES; rule++)
		if (rule->violations)
			ktap_note("%s does not verify: %s", parsed->path, rule->first->message);
	return verdict_is_good(verdict) &&
	       same_text("the .meta", cursor_meta_status(verdict->cursor), "whole");
}

static bool ends_by(const struct test_run *run, const char *reason)
{
	return same_text("the reason for the trace's end",
			 meta_reason_name(run->parsed.trace->ending.end.reason) ?: "", reason);
}

static bool has_instructions(const struct test_run *run, uint64_t count)
{
	return same("the count of instructions", cursor_tell(run->parsed.verdict.cursor), count);
}

static bool ran_well(const struct test_run *run)
{
	return same("the program's exit status", run->program_status, FIXTURE_STATUS) &&
	       verifies(&run->parsed);
}

bool check_recording(const struct test_run *run)
{
	const struct trace *trace = run->parsed.trace;
	uint64_t interpreted = trace->ending.end.interpreted.value;

	return ran_well(run) && ends_by(run, "exit") &&
	       same("the status in the trace", trace->ending.end.status.value, FIXTURE_STATUS) &&
	       same_text("the engine", trace->recording.head.engine, run->engine) &&
	       (!interpreted == !!strcmp(run->engine, "fast") ||
		ktap_note("%" PRIu64 " instructions were interpreted", interpreted));
}

static bool has_walk(const struct parsed_trace *parsed, enum walk_aspect aspects)
{
	return walk_matches(parsed, walk_find(parsed), 0, fixture_data.words, aspects);
}

bool check_pcs(const struct test_run *run)
{
	return has_walk(&run->parsed, WALK_PCS);
}

bool check_registers(const struct test_run *run)
{
	return has_walk(&run->parsed, WALK_REGISTERS);
}

bool check_memory(const struct test_run *run)
{
	return has_walk(&run->parsed, WALK_MEMORY);
}

static bool is_call(const struct cursor_syscall *call, uint64_t number, int64_t result)
{
	return same("a call's number", call->svc.number, number) &&
	       same("a call's result", call->line.result.value, result);
}

/* The next write to @address from index *@at on, or NULL. Leaves *@at past its instruction. */
static const struct seen_access *next_write(const struct parsed_trace *parsed, size_t *at,
					    const void *address)
{
	while (*at < parsed->inst_count) {
		const struct seen_inst *seen = &parsed->insts[(*at)++];

		for (int i = 0; i < SEEN_ACCESSES; i++)
			if (seen->accesses[i].direction == QBDT_WRITE &&
			    seen->accesses[i].addr == (uintptr_t)address)
				return &seen->accesses[i];
	}
	return NULL;
}

static bool has_what_the_kernel_wrote(const struct parsed_trace *parsed)
{
	size_t at = 0;
	const struct seen_access *write = next_write(parsed, &at, &fixture_data.from_kernel);

	if (!write)
		return ktap_note("what read() wrote is not in the trace");
	return same("the size of what read() wrote", write->size,
		    sizeof(fixture_data.from_kernel)) &&
	       same("what read() wrote", write->value[0], FIXTURE_WORD);
}

bool check_calls(const struct test_run *run)
{
	const struct parsed_trace *parsed = &run->parsed;
	const uint64_t args[] = FIXTURE_OPEN_ARGS((uintptr_t)fixture_data.path + parsed->shift);
	const struct cursor_syscall *calls = parsed->calls;

	if (!same("the count of known calls", parsed->call_count, 3) ||
	    !is_call(&calls[0], SYS_openat, -ENOENT) ||
	    !is_call(&calls[1], SYS_read, sizeof(fixture_data.from_kernel)) ||
	    !is_call(&calls[2], SYS_kill, 0))
		return false;
	for (int i = 0; i < QBDT_SVC_ARGS; i++)
		if (!same("an argument of openat()", calls->svc.args[i], args[i]))
			return false;
	return same_text("the path of openat()", calls->line.strings.list->text ?: "",
			 FIXTURE_PATH) &&
	       (!trace_has_instructions(parsed->verdict.cursor->trace) ||
		has_what_the_kernel_wrote(parsed));
}

static size_t count_runs(const struct parsed_trace *parsed, const void *pc)
{
	size_t count = 0;

	for (size_t i = 0; i < parsed->inst_count; i++)
		count += parsed->insts[i].pc == (uintptr_t)pc;
	return count;
}

/* The signal comes before the instruction at @pc, which runs when the handler has returned. */
static bool is_handled(const struct parsed_trace *parsed, int number, const void *pc)
{
	for (size_t i = 0; i + 1 < parsed->inst_count; i++) {
		const struct seen_inst *seen = &parsed->insts[i];

		if (seen->signal != (uint64_t)number)
			continue;
		return same("the signal's pc", seen->signal_pc, (uintptr_t)pc + parsed->shift) &&
		       same_address("the handler's first pc", parsed, seen->pc, fixture_handler) &&
		       same_address("the pc after the handler", parsed, seen[1].pc, pc) &&
		       (seen[1].discont & DISCONT_SIGRETURN ||
			ktap_note("the return from the handler is not marked"));
	}
	return ktap_note("the trace has no handler for SIG%s", sigabbrev_np(number));
}

bool check_signal(const struct test_run *run)
{
	return is_handled(&run->parsed, SIGUSR1, routine_call_done);
}

bool check_fault(const struct test_run *run)
{
	return is_handled(&run->parsed, SIGSEGV, routine_load) &&
	       same("the count of records of the load", count_runs(&run->parsed, routine_load), 1);
}

/* Each sum is written once, and each thread writes its share. */
bool check_threads(const struct test_run *run)
{
	const struct parsed_trace *parsed = &run->parsed;
	bool written[FIXTURE_THREADS * FIXTURE_ADDITIONS] = {};
	const struct seen_access *write;
	size_t at = 0, total = 0, by_first = 0;
	uint64_t first_tid = 0;

	while ((write = next_write(parsed, &at, &fixture_data.counter))) {
		const struct seen_inst *seen = &parsed->insts[at - 1];
		uint64_t index = write->value[0] - 1;

		if (index >= ARRAY_SIZE(written) || written[index])
			return ktap_note("instruction %" PRIu64 " cannot have counted to %" PRIu64,
					 seen->n, write->value[0]);
		written[index] = true;
		first_tid = first_tid ?: seen->tid;
		by_first += seen->tid == first_tid;
		total++;
	}
	return same("the count of additions", total, ARRAY_SIZE(written)) &&
	       same("one thread's count of additions", by_first, FIXTURE_ADDITIONS);
}

bool check_child(const struct test_run *run)
{
	const struct trace *trace = run->parsed.trace;
	struct parsed_trace child;
	bool is_right;
	char *path;

	if (!same("the count of children's traces", trace->file_count, 1))
		return false;
	path = xasprintf("%.*s%s", (int)(basename(run->path) - run->path), run->path,
			 trace->files->file.name);
	if (parsed_trace_read(&child, path, run->parsed.shift)) {
		is_right = ktap_note("%s cannot be read", path);
	} else {
		is_right = verifies(&child) && has_walk(&child, WALK_ALL);
		parsed_trace_free(&child);
	}
	free(path);
	return is_right;
}

bool check_trigger(const struct test_run *run)
{
	if (!ran_well(run) || !has_instructions(run, FIXTURE_WALKS * WALK_STEPS))
		return false;
	for (size_t walk = 0; walk < FIXTURE_WALKS; walk++)
		if (!walk_matches(&run->parsed, walk * WALK_STEPS, 0,
				  walk + 1 < FIXTURE_WALKS ? fixture_data.words :
							     fixture_data.watched,
				  WALK_ALL))
			return false;
	return true;
}

bool check_watch(const struct test_run *run)
{
	/* On x86-64, a watch fires after its instruction. */
	size_t first = walk_step_of(WALK_STORE) + (arch_native() == &arch_x86_64);

	return ran_well(run) && has_instructions(run, WALK_STEPS - first) &&
	       walk_matches(&run->parsed, 0, first, fixture_data.watched, WALK_ALL);
}

bool check_attach(const struct test_run *run)
{
	return ran_well(run) && ends_by(run, "max-insns") &&
	       has_instructions(run, ATTACHED_INSTRUCTIONS) && has_walk(&run->parsed, WALK_ALL);
}
