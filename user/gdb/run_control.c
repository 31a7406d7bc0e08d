// SPDX-License-Identifier: MIT
#include "gdb/run_control.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

/* Of a search, in instructions. It grows, so that a near stop costs no look at far signals. */
#define FIRST_REACH (1 << 20)

struct client_breakpoint {
	uint64_t addr, size, tag;
	enum breakpoint_type type;
};

static int compare_breakpoints(const void *left, const void *right)
{
	const struct client_breakpoint *a = left, *b = right;

	return COMPARE(a->addr, b->addr)	 ?:
		       COMPARE(a->size, b->size) ?:
		       COMPARE(a->type, b->type) ?:
						   COMPARE(a->tag, b->tag);
}

void run_control_free(struct run_control *control)
{
	tdestroy(control->breakpoints, free);
	ranges_free(&control->runs);
	ranges_free(&control->reads);
	ranges_free(&control->writes);
}

void run_control_set_breakpoint(struct run_control *control, enum breakpoint_type type,
				uint64_t addr, uint64_t size, bool is_set)
{
	const uint64_t mask = control->debuggee->trace->arch->address_mask;
	const struct client_breakpoint key = { addr & mask, type > BREAK_HARDWARE ? size : 1,
					       addr & ~mask, type };
	void **found = tfind(&key, &control->breakpoints, compare_breakpoints);

	if (is_set && !found) {
		if (!tsearch(xmemdup(&key, sizeof(key)), &control->breakpoints,
			     compare_breakpoints))
			out_of_memory();
	} else if (!is_set && found) {
		void *old = *found;

		tdelete(&key, &control->breakpoints, compare_breakpoints);
		free(old);
	}
	control->have_changed = true;
}

static void add_ranges(const void *node, VISIT visit, void *context)
{
	struct client_breakpoint *point = *(struct client_breakpoint *const *)node;
	const uint64_t end = range_end(point->addr, point->size);
	struct run_control *control = context;

	if ((visit != postorder && visit != leaf) || end == point->addr)
		return;
	if (point->type <= BREAK_HARDWARE)
		ranges_set(&control->runs, point->addr, end, point);
	if (point->type == BREAK_ON_WRITE || point->type == BREAK_ON_ACCESS)
		ranges_set(&control->writes, point->addr, end, point);
	if (point->type >= BREAK_ON_READ)
		ranges_set(&control->reads, point->addr, end, point);
}

static struct timeline_query make_query(struct run_control *control, uint64_t tid, bool backwards)
{
	if (control->have_changed) {
		control->runs.count = control->reads.count = control->writes.count = 0;
		twalk_r(control->breakpoints, add_ranges, control);
		control->have_changed = false;
	}
	return (struct timeline_query){ control->runs, control->reads, control->writes, tid,
					.backwards = backwards };
}

void run_control_jump(struct run_control *control, struct stopping_place place)
{
	control->debuggee->place = place;
	control->libraries_moment = place.n;
	control->is_arriving = control->crossing.is_due = false;
}

static struct stop_event stop_at(struct run_control *control, struct stopping_place place,
				 struct stop_event event)
{
	run_control_jump(control, place);
	return event;
}

static struct stop_event breakpoint_event(const struct ranges *ranges, uint64_t addr)
{
	const struct client_breakpoint *point = ranges_get(ranges, addr);

	return (struct stop_event){ STOP_BREAKPOINT, point->type, .addr = addr | point->tag };
}

/* The access lies between the places @near and @far. */
static struct stop_event stop_at_access(struct run_control *control, const struct timeline_hit *hit,
					bool backwards, struct stopping_place near,
					struct stopping_place far)
{
	run_control_jump(control, control->stops_before_access ? near : far);
	control->crossing.is_due = control->stops_before_access;
	control->crossing.backwards = backwards;
	control->crossing.to = far;
	return breakpoint_event(hit->kind == HIT_READ ? &control->reads : &control->writes,
				hit->addr);
}

static struct stop_event stop_at_hit(struct run_control *control, const struct timeline_hit *hit,
				     bool backwards)
{
	const struct stopping_place before = { hit->n, AFTER_SIGNALS, .tid = hit->tid };
	const struct stopping_place after = { hit->n + 1, 0, .tid = hit->tid };

	if (hit->kind == HIT_RUN)
		return stop_at(control, before, breakpoint_event(&control->runs, hit->addr));
	return stop_at_access(control, hit, backwards, backwards ? after : before,
			      backwards ? before : after);
}

enum signal_choice {
	ANY_SIGNAL,
	HANDLED_SIGNAL,
	STOPPING_SIGNAL, /* or a breakpoint on an instruction that faults, and so never runs */
};

struct signal_stop {
	struct stopping_place place;
	struct past_signal signal;
};

/* A code above 0 is the kernel's own. */
static bool is_fault(const struct past_signal *signal)
{
	return (int32_t)signal->code > 0 &&
	       (signal->number == SIGSEGV || signal->number == SIGBUS || signal->number == SIGILL ||
		signal->number == SIGFPE);
}

static bool is_wanted(const struct run_control *control, const struct signal_stop *stop,
		      enum signal_choice choice, bool backwards)
{
	const struct stopping_place *now = &control->debuggee->place, *place = &stop->place;
	const struct past_signal *signal = &stop->signal;

	if (place->n == now->n &&
	    (backwards ? place->phase >= now->phase : place->phase <= now->phase))
		return false;
	if (place->phase % 2 == 0)
		return choice == STOPPING_SIGNAL && is_fault(signal) &&
		       ranges_get(&control->runs, signal->pc) &&
		       (place->n != now->n || place->phase + 1 != now->phase);
	if (choice == HANDLED_SIGNAL)
		return signal->is_handled;
	return choice == ANY_SIGNAL || signal->number >= NSIG || !control->passes[signal->number];
}

/* The nearest at the moments from @query's first to its end, both included. */
static bool find_signal(const struct run_control *control, const struct timeline_query *query,
			enum signal_choice choice, struct signal_stop *found)
{
	size_t count, first_of_moment = 0;
	struct past_signal *signals = history_signals(control->debuggee->timeline->tables,
						      query->first, query->end, &count);
	bool is_found = false;

	for (size_t half = 0; half < 2 * count && (query->backwards || !is_found); half++) {
		const struct past_signal *signal = &signals[half / 2];
		struct signal_stop stop;

		first_of_moment =
			signal->n == signals[first_of_moment].n ? first_of_moment : half / 2;
		stop = (struct signal_stop){
			{ signal->n, half - 2 * first_of_moment, .tid = signal->tid }, *signal
		};
		if ((query->tid == ANY_THREAD || query->tid == signal->tid) &&
		    is_wanted(control, &stop, choice, query->backwards)) {
			*found = stop;
			is_found = true;
		}
	}
	free(signals);
	return is_found;
}

static struct stop_event stop_at_signal(struct run_control *control, const struct signal_stop *stop)
{
	return stop_at(control, stop->place,
		       stop->place.phase % 2 ?
			       (struct stop_event){ STOP_SIGNAL, .signal = stop->signal } :
			       breakpoint_event(&control->runs, stop->signal.pc));
}

static bool needs_libraries(struct run_control *control, bool backwards)
{
	const uint64_t n = control->debuggee->place.n, next = n - (backwards && n);

	if (!control->libraries_end ||
	    (next >= control->libraries_first && next < control->libraries_end))
		return false;
	control->libraries_moment = next;
	control->libraries_first = control->libraries_end = 0;
	return true;
}

static bool cross(struct run_control *control, bool backwards)
{
	if (!control->crossing.is_due || control->crossing.backwards != backwards)
		return false;
	run_control_jump(control, control->crossing.to);
	return true;
}

static struct stop_event finish_step(struct run_control *control, struct timeline_query *query,
				     struct stopping_place to)
{
	struct stopping_place from = control->debuggee->place;
	struct timeline_hit hit;

	from.has_left &= from.tid == to.tid;
	from.tid = to.tid;
	query->runs = (struct ranges){};
	query->first = MIN(from.n, to.n);
	query->end = MAX(from.n, to.n);
	if (timeline_find(control->debuggee->timeline, query, &hit))
		return stop_at_access(control, &hit, query->backwards, from, to);
	return stop_at(control, to, (struct stop_event){ .reason = STOP_STEPPED });
}

static struct stop_event stay(struct run_control *control, uint64_t tid, struct stop_event event)
{
	struct stopping_place place = control->debuggee->place;

	place.has_left &= place.tid == tid;
	place.tid = tid;
	return stop_at(control, place, event);
}

/*
 * A call out of the scope is one step. But a client steps with a breakpoint taken out, and then
 * continues, so the step must not pass anything at which that would have stopped.
 */
static uint64_t end_of_step(struct run_control *control, uint64_t tid, uint64_t n, uint64_t pc)
{
	struct timeline *timeline = control->debuggee->timeline;
	struct timeline_query query = make_query(control, ANY_THREAD, false);
	struct range own = { pc, pc + 1, control };
	struct timeline_step next;
	struct timeline_hit hit;
	struct signal_stop signal;

	query.first = n + 1;
	query.end = timeline_thread_step(timeline, tid, n + 1, false);
	if (query.end == n + 1 || !timeline_step_at(timeline, query.end, &next) || !next.discont ||
	    find_signal(control, &query, ANY_SIGNAL, &signal) ||
	    (timeline_find(timeline, &query, &hit) && hit.tid != tid))
		return n + 1;
	query.runs = (struct ranges){ &own, .count = 1 };
	query.reads = query.writes = (struct ranges){};
	return timeline_find(timeline, &query, &hit) ? n + 1 : query.end;
}

static struct stop_event step_forwards(struct run_control *control, uint64_t tid)
{
	struct debuggee *debuggee = control->debuggee;
	struct timeline *timeline = debuggee->timeline;
	const uint64_t next = timeline_thread_step(timeline, tid, debuggee->place.n, false);
	struct timeline_query query = make_query(control, tid, false);
	struct stopping_place to = { next, AFTER_SIGNALS, .tid = tid };
	struct thread_registers registers;
	struct timeline_step step;
	struct signal_stop signal;

	query.first = debuggee->place.n;
	query.end = MIN(next, timeline->count);
	if (find_signal(control, &query, ANY_SIGNAL, &signal))
		return stop_at_signal(control, &signal);
	debuggee_registers(debuggee, tid, &registers);
	if (!timeline_step_at(timeline, next, &step))
		return stay(control, tid, (struct stop_event){ .reason = STOP_AT_END });
	/* Otherwise the step only takes it there: into a handler, or back into the scope. */
	if (step.unpacked.record.pc == registers.pc &&
	    !(debuggee_departure(debuggee, next + 1, &to, &(uint64_t){ 0 }) &&
	      timeline_end_of(timeline, next, false) == next + 1))
		to = (struct stopping_place){ end_of_step(control, tid, next, registers.pc), 0,
					      .tid = tid };
	return finish_step(control, &query, to);
}

static struct stop_event step_backwards(struct run_control *control, uint64_t tid)
{
	struct debuggee *debuggee = control->debuggee;
	const uint64_t last =
		timeline_thread_step(debuggee->timeline, tid, debuggee->place.n, true);
	struct timeline_query query = make_query(control, tid, true);
	struct signal_stop signal;

	if (last == NO_MOMENT)
		return stay(control, tid, (struct stop_event){ .reason = STOP_AT_BEGIN });
	query.first = last + 1;
	query.end = debuggee->place.n;
	if (!find_signal(control, &query, HANDLED_SIGNAL, &signal))
		return finish_step(control, &query,
				   (struct stopping_place){ last, AFTER_SIGNALS, .tid = tid });
	signal.place.phase--;
	return finish_step(control, &query, signal.place);
}

struct stop_event run_control_step(struct run_control *control, uint64_t tid, bool backwards)
{
	if (control->crossing.to.tid == tid && cross(control, backwards))
		return (struct stop_event){ .reason = STOP_STEPPED };
	if (needs_libraries(control, backwards)) {
		control->debuggee->place.has_left &= control->debuggee->place.tid == tid;
		control->debuggee->place.tid = tid;
		return (struct stop_event){ .reason = STOP_FOR_LIBRARIES };
	}
	return backwards ? step_backwards(control, tid) : step_forwards(control, tid);
}

/* Whether the thread that has stopped is seen to be at the next instruction. */
static bool is_at_next(struct debuggee *debuggee)
{
	struct thread_registers registers;
	struct timeline_step step;

	debuggee_registers(debuggee, debuggee->place.tid, &registers);
	return timeline_step_at(debuggee->timeline, debuggee->place.n, &step) &&
	       step.unpacked.record.tid == debuggee->place.tid &&
	       step.unpacked.record.pc == registers.pc;
}

/* Passes over a breakpoint at instruction @skipped, but not over its accesses. */
static bool find_hit(struct timeline *timeline, struct timeline_query query, uint64_t skipped,
		     struct timeline_hit *hit)
{
	struct timeline_query own = query;

	if (!timeline_find(timeline, &query, hit))
		return false;
	if (hit->kind != HIT_RUN || hit->n != skipped)
		return true;
	own.runs = (struct ranges){};
	own.end = query.first = skipped + 1;
	return timeline_find(timeline, &own, hit) || timeline_find(timeline, &query, hit);
}

static struct stop_event stop_at_limit(struct run_control *control, uint64_t tid, uint64_t limit,
				       bool backwards)
{
	struct stopping_place place = debuggee_place_at(control->debuggee, limit);

	place.tid = tid == ANY_THREAD ? place.tid : tid;
	if (backwards && !limit)
		place.phase = 0;
	run_control_jump(control, place);
	if (!needs_libraries(control, backwards))
		return (struct stop_event){ .reason = backwards ? STOP_AT_BEGIN : STOP_AT_END };
	control->is_arriving = !backwards;
	return (struct stop_event){ .reason = STOP_FOR_LIBRARIES };
}

/* Of the thread that has stopped: "finish" has its breakpoint where that returns to. */
static bool find_departure(struct run_control *control, uint64_t tid, struct stopping_place *place,
			   uint64_t *pc)
{
	struct debuggee *debuggee = control->debuggee;
	struct thread_registers registers;

	return control->runs.count && (tid == ANY_THREAD || tid == debuggee->place.tid) &&
	       debuggee_registers(debuggee, debuggee->place.tid, &registers) &&
	       debuggee_departure(debuggee, timeline_end_of(debuggee->timeline, registers.n, true),
				  place, pc) &&
	       place->n > debuggee->place.n && ranges_get(&control->runs, *pc);
}

static struct stop_event search(struct run_control *control, struct timeline_query *query)
{
	struct debuggee *debuggee = control->debuggee;
	struct timeline *timeline = debuggee->timeline;
	const bool backwards = query->backwards;
	uint64_t limit = backwards ? control->libraries_first :
				     MIN(control->libraries_end ?: UINT64_MAX, timeline->count);
	uint64_t at = debuggee->place.n, pc;
	struct stopping_place departure;
	const bool departs = !backwards && find_departure(control, query->tid, &departure, &pc) &&
			     departure.n <= limit;
	const uint64_t skipped =
		!backwards && !control->is_arriving && is_at_next(debuggee) ? at : NO_MOMENT;

	limit = departs ? departure.n : limit;
	for (uint64_t reach = FIRST_REACH;; reach *= 2) {
		struct signal_stop signal;
		struct timeline_hit hit;
		bool has_signal;

		query->first = backwards ? at - MIN(reach, at - limit) : at;
		query->end = backwards ? at : at + MIN(reach, limit - at);
		has_signal = find_signal(control, query, STOPPING_SIGNAL, &signal);
		if (has_signal)
			*(backwards ? &query->first : &query->end) = signal.place.n;
		if (find_hit(timeline, *query, skipped, &hit))
			return stop_at_hit(control, &hit, backwards);
		if (timeline->has_given_up)
			return (struct stop_event){ .reason = STOP_INTERRUPTED };
		if (has_signal)
			return stop_at_signal(control, &signal);
		at = backwards ? query->first : query->end;
		if (at == limit && departs)
			return stop_at(control, departure, breakpoint_event(&control->runs, pc));
		if (at == limit)
			return stop_at_limit(control, query->tid, limit, backwards);
	}
}

struct stop_event run_control_continue(struct run_control *control, uint64_t tid, bool backwards)
{
	struct debuggee *debuggee = control->debuggee;
	struct timeline_query query = make_query(control, tid, backwards);
	struct thread_registers registers;

	if (cross(control, backwards)) {
		debuggee_registers(debuggee, debuggee->place.tid, &registers);
		if (backwards && ranges_get(&control->runs, registers.pc))
			return breakpoint_event(&control->runs, registers.pc);
		control->is_arriving = true;
	}
	if (needs_libraries(control, backwards))
		return (struct stop_event){ .reason = STOP_FOR_LIBRARIES };
	return search(control, &query);
}
