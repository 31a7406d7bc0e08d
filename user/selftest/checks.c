// SPDX-License-Identifier: MIT
#include "selftest/checks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "selftest/fixtures.h"
#include "selftest/ktap.h"
#include "util/alloc.h"

#define WALK_STEPS 15
#define WORD FIXTURE_WORD
#define BYTE (FIXTURE_WORD >> 8 & 0xff)

enum walk_aspect {
	WALK_PCS = 0, /* always checked */
	WALK_REGISTERS = 1 << 0,
	WALK_MEMORY = 1 << 1,
	WALK_ALL = WALK_REGISTERS | WALK_MEMORY,
};

/* What routine_walk() does at each step. */
static const struct walk_step {
	enum walk_line line;
	enum {
		NOTHING,
		VALUE,
		COUNT,
		VECTOR
	} sets;
	uint64_t value[2]; /* of that register, and of the access */
	uint8_t direction, offset, size;
} steps[WALK_STEPS] = {
	{ WALK_SET_COUNT, COUNT, { 2 }, 0, 0, 0 },
	{ WALK_LOAD, VALUE, { WORD }, QBDT_READ, 0, 8 },
	{ WALK_DOUBLE, VALUE, { 2 * WORD }, 0, 0, 0 },
	{ WALK_STORE, NOTHING, { 2 * WORD }, QBDT_WRITE, 16, 8 },
	{ WALK_COUNT_DOWN, COUNT, { 1 }, 0, 0, 0 },
	{ .line = WALK_LOOP },
	{ WALK_DOUBLE, VALUE, { 4 * WORD }, 0, 0, 0 },
	{ WALK_STORE, NOTHING, { 4 * WORD }, QBDT_WRITE, 8, 8 },
	{ WALK_COUNT_DOWN, COUNT, { 0 }, 0, 0, 0 },
	{ .line = WALK_LOOP },
	{ WALK_LOAD_BYTE, VALUE, { BYTE }, QBDT_READ, 1, 1 },
	{ WALK_STORE_HALF, NOTHING, { BYTE }, QBDT_WRITE, 24, 2 },
	{ WALK_LOAD_VECTOR, VECTOR, { WORD, 4 * WORD }, QBDT_READ, 0, 16 },
	{ WALK_STORE_VECTOR, NOTHING, { WORD, 4 * WORD }, QBDT_WRITE, 32, 16 },
	{ .line = WALK_RETURN },
};

/* The first step that runs @line. */
static size_t walk_step_of(enum walk_line line)
{
	size_t step = 0;

	while (steps[step].line != line)
		step++;
	return step;
}

/* The index of the first instruction that begins a walk, or else the count of them all. */
static size_t walk_find(const struct parsed_trace *parsed)
{
	size_t at = 0;

	while (at < parsed->inst_count && parsed->insts[at].pc != (uintptr_t)routine_walk)
		at++;
	return at;
}

/* Nothing else may change, either. The instruction after @seen shows what did. */
static bool step_has_registers(const struct arch *arch, const struct walk_step *step,
			       const struct seen_inst *seen)
{
	const struct qbdt_state *after = &seen[1].before;
	struct qbdt_state known = seen->before;

	if (step->sets == VECTOR)
		known.vectors[0] = (struct qbdt_vector){ step->value[0], step->value[1] };
	else if (step->sets != NOTHING)
		known.regs[step->sets == VALUE ? walk_value_slot : walk_count_slot] =
			step->value[0];
	/* The flags come after sp. */
	for (unsigned int slot = 0; slot <= arch->sp_slot; slot++)
		if (after->regs[slot] != known.regs[slot])
			return ktap_note("instruction %" PRIu64 " leaves %#" PRIx64
					 " in %s, not %#" PRIx64,
					 seen->n, after->regs[slot], arch->reg_names[slot],
					 known.regs[slot]);
	for (unsigned int i = 0; i < arch->vector_count; i++)
		if (memcmp(&after->vectors[i], &known.vectors[i], sizeof(known.vectors[i])))
			return ktap_note("instruction %" PRIu64 " leaves the wrong value in %s%u",
					 seen->n, arch->vector_prefix, i);
	if (step->line == WALK_COUNT_DOWN && routines_has_zero_flag(after) != !step->value[0])
		return ktap_note("instruction %" PRIu64 " leaves the zero flag wrong", seen->n);
	return true;
}

static bool step_has_access(const struct walk_step *step, const struct seen_inst *seen,
			    const uint64_t *words)
{
	const struct seen_access *access = seen->accesses;

	if (seen->access_count != !!step->direction)
		return ktap_note("instruction %" PRIu64 " has %zu accesses, not %d", seen->n,
				 seen->access_count, !!step->direction);
	if (!step->direction ||
	    (access->direction == step->direction && access->size == step->size &&
	     access->addr == (uintptr_t)words + step->offset && access->has_value &&
	     !memcmp(access->value, step->value, sizeof(step->value))))
		return true;
	return ktap_note("instruction %" PRIu64 " %s %" PRIu64
			 " bytes at offset %td, from %#" PRIx64
			 "; it should %s %d at %d, from %#" PRIx64,
			 seen->n, access->direction == QBDT_READ ? "reads" : "writes", access->size,
			 access->addr - (uintptr_t)words, access->value[0],
			 step->direction == QBDT_READ ? "read" : "write", step->size, step->offset,
			 step->value[0]);
}

static bool walk_has_pcs(const struct parsed_trace *parsed, size_t at, size_t first)
{
	for (size_t i = first; i < WALK_STEPS; i++, at++) {
		uintptr_t pc = (uintptr_t)routine_walk + walk_offsets[steps[i].line];
		const struct seen_inst *seen;

		if (at >= parsed->inst_count)
			return ktap_note("the trace lacks the instruction at %#tx",
					 pc + parsed->shift);
		seen = &parsed->insts[at];
		if (seen->pc != pc)
			return ktap_note("instruction %" PRIu64 " is at %#tx, not %#tx", seen->n,
					 seen->pc + parsed->shift, pc + parsed->shift);
		if (i > first && seen->n != seen[-1].n + 1)
			return ktap_note("instruction %" PRIu64 " is not one of the program's",
					 seen[-1].n + 1);
	}
	return true;
}

/* The instructions from index @at must be a walk over @words, from its step @first on. */
static bool walk_matches(const struct parsed_trace *parsed, size_t at, size_t first,
			 const uint64_t *words, enum walk_aspect aspects)
{
	if (!walk_has_pcs(parsed, at, first))
		return false;
	/* What a return does differs between the architectures. */
	for (const struct walk_step *step = steps + first; step->line != WALK_RETURN; step++) {
		const struct seen_inst *seen = &parsed->insts[at++];

		if ((aspects & WALK_REGISTERS &&
		     !step_has_registers(parsed->verdict.cursor->arch, step, seen)) ||
		    (aspects & WALK_MEMORY && !step_has_access(step, seen, words)))
			return false;
	}
	return true;
}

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

/* The program ran as it does alone, on the engine asked for, and its trace verifies. */
static bool check_recording(const struct test_run *run)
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

static bool check_pcs(const struct test_run *run)
{
	return has_walk(&run->parsed, WALK_PCS);
}

static bool check_registers(const struct test_run *run)
{
	return has_walk(&run->parsed, WALK_REGISTERS);
}

static bool check_memory(const struct test_run *run)
{
	return has_walk(&run->parsed, WALK_MEMORY);
}

static bool is_syscall(const struct cursor_syscall *call, uint64_t number, int64_t result)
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

static bool check_syscalls(const struct test_run *run)
{
	const struct parsed_trace *parsed = &run->parsed;
	const uint64_t args[] = FIXTURE_OPEN_ARGS((uintptr_t)fixture_data.path + parsed->shift);
	const struct cursor_syscall *calls = parsed->syscalls;

	if (!same("the count of known calls", parsed->syscall_count, 3) ||
	    !is_syscall(&calls[0], SYS_openat, -ENOENT) ||
	    !is_syscall(&calls[1], SYS_read, sizeof(fixture_data.from_kernel)) ||
	    !is_syscall(&calls[2], SYS_kill, 0))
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

static bool check_signal(const struct test_run *run)
{
	return is_handled(&run->parsed, SIGUSR1, routine_call_done);
}

static bool check_fault(const struct test_run *run)
{
	return is_handled(&run->parsed, SIGSEGV, routine_load) &&
	       same("the count of records of the load", count_runs(&run->parsed, routine_load), 1);
}

/* Each sum is written once, and each thread writes its share. */
static bool check_threads(const struct test_run *run)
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

static bool check_child(const struct test_run *run)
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

static bool check_trigger(const struct test_run *run)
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

static bool check_watch(const struct test_run *run)
{
	/* On x86-64, a watch fires after its instruction. */
	size_t first = walk_step_of(WALK_STORE) + (arch_native() == &arch_x86_64);

	return ran_well(run) && has_instructions(run, WALK_STEPS - first) &&
	       walk_matches(&run->parsed, 0, first, fixture_data.watched, WALK_ALL);
}

static bool check_attach(const struct test_run *run)
{
	return ran_well(run) && ends_by(run, "max-insns") &&
	       has_instructions(run, ATTACHED_INSTRUCTIONS) && has_walk(&run->parsed, WALK_ALL);
}

const struct selftest_check selftest_checks[] = {
	{ "recording", check_recording, TOUR, false },
	{ "pcs", check_pcs, TOUR, true },
	{ "registers", check_registers, TOUR, true },
	{ "memory", check_memory, TOUR, true },
	{ "system_calls", check_syscalls, TOUR, false },
	{ "signal", check_signal, TOUR, true },
	{ "fault", check_fault, TOUR, true },
	{ "threads", check_threads, TOUR, true },
	{ "child", check_child, TOUR, true },
	{ "trigger", check_trigger, TRIGGER, true },
	{ "watch", check_watch, WATCH, true },
	{ "attach", check_attach, ATTACH, true },
	{},
};
