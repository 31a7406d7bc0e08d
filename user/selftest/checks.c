// SPDX-License-Identifier: MIT
#include "selftest/checks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/alloc.h"
#include "selftest/known.h"
#include "selftest/ktap.h"
#include "selftest/walk.h"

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

static bool same_place(const char *what, const struct evidence *evidence, uintptr_t found,
		       const void *known)
{
	return same(what, found + evidence->shift, (uintptr_t)known + evidence->shift);
}

static bool verifies(const struct evidence *evidence)
{
	const struct verdict *verdict = &evidence->verdict;

	for (const struct rule_result *rule = verdict->rules; rule < verdict->rules + RULES; rule++)
		if (rule->violations)
			ktap_note("%s does not verify: %s", evidence->path,
				  meta_get_text(json_array_get(rule->named, 0), "message"));
	return verdict_is_good(verdict) &&
	       same_text("the .meta", replay_meta_status(verdict->trace), "whole");
}

static bool ends_by(const struct trial *trial, const char *reason)
{
	return same_text("the reason for the trace's end",
			 meta_get_text(trial->evidence.verdict.trace->ending, "reason"), reason);
}

static bool has_instructions(const struct trial *trial, uint64_t count)
{
	return same("the count of instructions", replay_tell(trial->evidence.verdict.trace), count);
}

static bool ran_well(const struct trial *trial)
{
	return same("the program's exit status", trial->program_status, KNOWN_STATUS) &&
	       verifies(&trial->evidence);
}

bool check_recording(const struct trial *trial)
{
	const struct replay *trace = trial->evidence.verdict.trace;
	uint64_t interpreted = meta_get_number(trace->ending, "interpreted");

	return ran_well(trial) && ends_by(trial, "exit") &&
	       same("the status in the trace", meta_get_number(trace->ending, "status"),
		    KNOWN_STATUS) &&
	       same_text("the engine", meta_get_text(trace->recording, "engine"), trial->engine) &&
	       (!interpreted == !!strcmp(trial->engine, "fast") ||
		ktap_note("%" PRIu64 " instructions were interpreted", interpreted));
}

static bool has_walk(const struct evidence *evidence, enum walk_aspect aspects)
{
	return walk_matches(evidence, walk_find(evidence), 0, known_data.words, aspects);
}

bool check_pcs(const struct trial *trial)
{
	return has_walk(&trial->evidence, WALK_PCS);
}

bool check_registers(const struct trial *trial)
{
	return has_walk(&trial->evidence, WALK_REGISTERS);
}

bool check_memory(const struct trial *trial)
{
	return has_walk(&trial->evidence, WALK_MEMORY);
}

static bool is_call(const struct seen_call *call, uint64_t number, int64_t result)
{
	return same("a call's number", call->svc.number, number) &&
	       same("a call's result", meta_get_number(call->line, "result"), result);
}

/* The next write to @address from index *@at on, or NULL. Leaves *@at past its instruction. */
static const struct seen_access *next_write(const struct evidence *evidence, size_t *at,
					    const void *address)
{
	while (*at < evidence->inst_count) {
		const struct seen_inst *seen = &evidence->insts[(*at)++];

		for (int i = 0; i < SEEN_ACCESSES; i++)
			if (seen->accesses[i].direction == QBDT_WRITE &&
			    seen->accesses[i].addr == (uintptr_t)address)
				return &seen->accesses[i];
	}
	return NULL;
}

static bool has_what_the_kernel_wrote(const struct evidence *evidence)
{
	size_t at = 0;
	const struct seen_access *write = next_write(evidence, &at, &known_data.from_kernel);

	if (!write)
		return ktap_note("what read() wrote is not in the trace");
	return same("the size of what read() wrote", write->size, sizeof(known_data.from_kernel)) &&
	       same("what read() wrote", write->value[0], KNOWN_WORD);
}

bool check_calls(const struct trial *trial)
{
	const struct evidence *evidence = &trial->evidence;
	const uint64_t args[] = KNOWN_OPEN_ARGS((uintptr_t)known_data.path + evidence->shift);
	const struct seen_call *calls = evidence->calls;

	if (!same("the count of known calls", evidence->call_count, 3) ||
	    !is_call(&calls[0], SYS_openat, -ENOENT) ||
	    !is_call(&calls[1], SYS_read, sizeof(known_data.from_kernel)) ||
	    !is_call(&calls[2], SYS_kill, 0))
		return false;
	for (int i = 0; i < QBDT_SVC_ARGS; i++)
		if (!same("an argument of openat()", calls->svc.args[i], args[i]))
			return false;
	return same_text("the path of openat()",
			 meta_get_text(json_array_get(json_object_get(calls->line, "strings"), 0),
				       "text"),
			 KNOWN_PATH) &&
	       (!replay_has_instructions(evidence->verdict.trace) ||
		has_what_the_kernel_wrote(evidence));
}

static size_t count_runs(const struct evidence *evidence, const void *pc)
{
	size_t count = 0;

	for (size_t i = 0; i < evidence->inst_count; i++)
		count += evidence->insts[i].pc == (uintptr_t)pc;
	return count;
}

/* The signal comes before the instruction at @pc, which runs when the handler has returned. */
static bool is_handled(const struct evidence *evidence, int number, const void *pc)
{
	for (size_t i = 0; i + 1 < evidence->inst_count; i++) {
		const struct seen_inst *seen = &evidence->insts[i];

		if (meta_get_number(seen->signal, "signal") != (uint64_t)number)
			continue;
		return same("the signal's pc", meta_get_number(seen->signal, "pc"),
			    (uintptr_t)pc + evidence->shift) &&
		       same_place("the handler's first pc", evidence, seen->pc, known_handler) &&
		       same_place("the pc after the handler", evidence, seen[1].pc, pc) &&
		       (seen[1].arrival & ARRIVED_BY_SIGRETURN ||
			ktap_note("the return from the handler is not marked"));
	}
	return ktap_note("the trace has no handler for SIG%s", sigabbrev_np(number));
}

bool check_signal(const struct trial *trial)
{
	return is_handled(&trial->evidence, SIGUSR1, routine_call_done);
}

bool check_fault(const struct trial *trial)
{
	return is_handled(&trial->evidence, SIGSEGV, routine_load) &&
	       same("the count of records of the load", count_runs(&trial->evidence, routine_load),
		    1);
}

/* Each sum is written once, and each thread writes its share. */
bool check_threads(const struct trial *trial)
{
	const struct evidence *evidence = &trial->evidence;
	bool written[KNOWN_THREADS * KNOWN_ADDITIONS] = {};
	const struct seen_access *write;
	size_t at = 0, total = 0, by_first = 0;
	uint64_t first_tid = 0;

	while ((write = next_write(evidence, &at, &known_data.counter))) {
		const struct seen_inst *seen = &evidence->insts[at - 1];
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
	       same("one thread's count of additions", by_first, KNOWN_ADDITIONS);
}

bool check_child(const struct trial *trial)
{
	const json_t *files = trial->evidence.verdict.trace->files;
	struct evidence child;
	bool is_right;
	char *path;

	if (!same("the count of children's traces", json_array_size(files), 1))
		return false;
	path = xasprintf("%.*s%s", (int)(basename(trial->path) - trial->path), trial->path,
			 meta_get_text(json_array_get(files, 0), "name"));
	if (evidence_gather(&child, path, trial->evidence.shift)) {
		is_right = ktap_note("%s cannot be read", path);
	} else {
		is_right = verifies(&child) && has_walk(&child, WALK_ALL);
		evidence_free(&child);
	}
	free(path);
	return is_right;
}

bool check_trigger(const struct trial *trial)
{
	if (!ran_well(trial) || !has_instructions(trial, KNOWN_WALKS * WALK_STEPS))
		return false;
	for (size_t walk = 0; walk < KNOWN_WALKS; walk++)
		if (!walk_matches(&trial->evidence, walk * WALK_STEPS, 0,
				  walk + 1 < KNOWN_WALKS ? known_data.words : known_data.watched,
				  WALK_ALL))
			return false;
	return true;
}

bool check_watch(const struct trial *trial)
{
	/* On x86-64, a watch fires after its instruction. */
	size_t first = walk_step_of(WALK_STORE) + (arch_native() == &arch_x86_64);

	return ran_well(trial) && has_instructions(trial, WALK_STEPS - first) &&
	       walk_matches(&trial->evidence, 0, first, known_data.watched, WALK_ALL);
}

bool check_attach(const struct trial *trial)
{
	return ran_well(trial) && ends_by(trial, "max-insns") &&
	       has_instructions(trial, ATTACHED_INSTRUCTIONS) &&
	       has_walk(&trial->evidence, WALK_ALL);
}
