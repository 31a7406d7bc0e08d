// SPDX-License-Identifier: MIT
/*
 * check_index FILE EPOCH_SIZE SEED: asks the index about random moments, and compares its answers
 * with those of a plain replay from the start. Prints how many bytes, frames, hits and origins agreed.
 */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "print/commands.h"
#include "state/memory_at.h"
#include "state/staleness.h"
#include "tests/include/random.h"

#define SAMPLES 48
#define ORIGINS 6
#define WINDOW 24

#define CHECK(condition, n)                                                       \
	do {                                                                      \
		if (!(condition))                                                 \
			errx(1, "at %" PRIu64 ": not so that %s", n, #condition); \
	} while (0)

struct plain_step {
	uint64_t pc, tid, state_hash;
	size_t first_effect; /* of its own and later ones */
	bool is_continuous;
};

struct plain_effect {
	struct range range;
	uint64_t moment, n, tid; /* the moment by which it has happened, and its item's n */
	enum effect_kind kind;
	uint8_t value[QBDT_ENTRY_BYTES];
	bool is_read, is_covered, is_nearby, is_volatile, is_code;
};

struct sample {
	uint64_t n, addr;
	uint8_t bytes[WINDOW], states[WINDOW];
};

static struct plain_step *steps;
static struct plain_effect *effects;
static struct frame *frames;
static size_t step_count, step_capacity, effect_count, effect_capacity, frame_count, frame_capacity;
static struct sample samples[SAMPLES];
static bool may_race;
static uint64_t bytes_agreed, frames_agreed, hits_agreed, origins_agreed;

static uint64_t hash_state(const struct qbdt_state *state)
{
	return map_hash(state, offsetof(struct qbdt_state, nzcv) + 1);
}

/* A system call's record comes ahead of its instruction. */
static bool is_own(const struct cursor_item *item)
{
	return item->record && (item->record->kind == QBDT_INST ||
				(item->record->kind == QBDT_SVC && !item->syscall->is_alone));
}

/* With a @context, it is of code. */
static void keep_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	const uint64_t n = cursor_item_n(item);
	struct plain_effect *kept = &ARRAY_ADD(effects, effect_count, effect_capacity);

	if (effect->kind == EFFECT_SEEN && !effect->value) {
		*kept = (struct plain_effect){ .kind = EFFECT_NOT_VOLATILE };
		return;
	}
	*kept = (struct plain_effect){ effect_range(effect),
				       n + is_own(item),
				       n,
				       item->thread ? item->thread->tid : 0,
				       effect->kind,
				       .is_covered = item->meta_covers,
				       effect->is_nearby,
				       item->event && item->event->type == META_VOLATILE,
				       context && is_own(item) };
	if (effect->kind == EFFECT_SEEN)
		memcpy(kept->value, effect->value, MIN(effect->size, sizeof(kept->value)));
}

/* Reads are taken from the records themselves. */
static void keep_reads(const struct cursor *cursor, const struct qbdt_record *record)
{
	for (size_t i = 0; i < record->inst.access_count; i++) {
		const struct qbdt_access *access = &record->inst.accesses[i];
		const uint64_t addr = access->addr & cursor->arch->address_mask;

		if (access->direction & QBDT_READ)
			ARRAY_ADD(effects, effect_count, effect_capacity) =
				(struct plain_effect){ { addr, addr + access->size, NULL },
						       record->n + 1,
						       record->n,
						       record->tid,
						       EFFECT_NOT_VOLATILE,
						       .is_read = true };
	}
}

static void keep_frame(void *context, struct frame *frame)
{
	(void)context;
	if (frame->end != FRAME_CONTINUED)
		ARRAY_ADD(frames, frame_count, frame_capacity) = *frame;
}

static void list_all(const struct trace *trace)
{
	struct cursor *cursor = cursor_open(trace, 0);
	struct staleness *staleness = staleness_create(cursor);
	struct tracker *tracker =
		tracker_new(cursor, (struct tracker_hooks){ .leave = keep_frame });
	const struct cursor_item *item;

	may_race = cursor_may_have_races(cursor);
	while ((item = cursor_next(cursor))) {
		const struct qbdt_record *record = item->record;

		tracker_feed(tracker, item);
		staleness_visit_code(staleness, item, keep_effect, cursor);
		if (cursor_item_inst(item)) {
			ARRAY_ADD(steps, step_count, step_capacity) =
				(struct plain_step){ record->pc, record->tid,
						     hash_state(record->before), effect_count,
						     !item->discont };
			keep_reads(cursor, record);
		}
		/* What is read from here on does not show how memory was while they ran. */
		if (item->event && item->event->type == META_UNRECORDED_THREADS_END)
			keep_effect(NULL, item,
				    &(struct effect){ EFFECT_STALE, .size = TIPTOE_ALL_MEMORY });
		staleness_visit(staleness, item, keep_effect, NULL);
	}
	tracker_finish(tracker, false);
	staleness_destroy(staleness);
	cursor_close(cursor);
}

/* Mostly beside an access near the moment, and now and then beside any. */
static uint64_t choose_address(uint64_t n)
{
	const size_t near = steps[n].first_effect + below(200) - 100;
	size_t at = below(4) && near < effect_count ? near : below(effect_count);

	while (at && (!effects[at].range.start || (effects[at].kind == EFFECT_SEEN && below(3))))
		at--;
	return MAX(effects[at].range.start, WINDOW) - below(WINDOW / 2);
}

static void replay_memory(const struct trace *trace)
{
	struct cursor *cursor = cursor_open(trace, 0);
	struct staleness *staleness = staleness_create(cursor);
	struct memory *memory = memory_create(cursor);
	const struct cursor_item *item;
	uint64_t taken = 0;

	while ((item = cursor_next(cursor))) {
		const struct qbdt_record *record = item->record;

		if (record && is_own(item) && record->n == taken) {
			for (struct sample *sample = samples; sample < samples + SAMPLES; sample++)
				if (sample->n == taken)
					memory_read(memory, sample->addr, WINDOW, sample->bytes,
						    sample->states);
			taken++;
		}
		staleness_visit_code(staleness, item, memory_take_effect, memory);
		staleness_visit(staleness, item, memory_take_effect, memory);
	}
	memory_destroy(memory);
	staleness_destroy(staleness);
	cursor_close(cursor);
}

static bool covers(const struct plain_effect *effect, uint64_t addr)
{
	return effect->kind != EFFECT_NOT_VOLATILE && addr >= effect->range.start &&
	       addr < effect->range.end;
}

/* The next read of a byte shows what it was, unless it can change at any time. */
static void check_byte(const struct sample *sample, size_t at, uint8_t byte, uint8_t state)
{
	const uint64_t addr = sample->addr + at, n = sample->n;
	uint8_t expected = sample->bytes[at], expected_state = sample->states[at];
	const struct plain_effect *next = NULL;
	bool is_hidden = false, is_in_gap = false;

	for (const struct plain_effect *effect = effects; effect < effects + effect_count && !next;
	     effect++) {
		/* A gap that races with something is followed by the parts that it makes stale. */
		is_in_gap = effect->kind == EFFECT_ANYTHING ||
			    (is_in_gap && effect->kind == EFFECT_STALE);
		if (!covers(effect, addr))
			continue;
		if (effect->moment > n)
			next = effect->is_nearby ? NULL : effect;
		else if (effect->kind != EFFECT_ANYTHING && effect->kind != EFFECT_STALE)
			is_hidden = effect->is_volatile;
		else if (!is_in_gap)
			is_hidden |= effect->range.end - effect->range.start < TIPTOE_ALL_MEMORY;
	}
	if (next && next->kind == EFFECT_SEEN) {
		const uint8_t value = next->value[addr - next->range.start];
		const bool has_run = next->is_code && next->n == n;

		if (expected_state == BYTE_KNOWN && !has_run) {
			expected_state = value == expected ? BYTE_KNOWN : BYTE_STALE;
		} else if (has_run || (!is_hidden && (next->is_covered || next->n == n))) {
			expected = value;
			expected_state = BYTE_KNOWN;
		}
	}
	/* Where the order of threads is not known, the index also doubts what a later write races with. */
	if (may_race && state < expected_state)
		return;
	if (state != expected_state || (state && byte != expected))
		errx(1, "at %" PRIu64 ": 0x%" PRIx64 " is %02x in state %d, not %02x in state %d",
		     n, addr, byte, state, expected, expected_state);
	bytes_agreed += state == BYTE_KNOWN;
}

static void check_memory(struct timeline *timeline, const struct sample *sample)
{
	uint8_t bytes[WINDOW], states[WINDOW];
	struct memory_window window = { sample->addr, WINDOW, bytes, .states = states };

	CHECK(!memory_at(timeline, sample->n, &window, 1), sample->n);
	for (size_t at = 0; at < WINDOW; at++)
		check_byte(sample, at, bytes[at], states[at]);
}

static void check_threads(struct timeline *timeline, uint64_t n)
{
	const uint64_t tid = steps[below(2) ? n : below(step_count)].tid;
	uint64_t next = n, last = n - 1;
	struct thread_registers registers;

	while (next < step_count && steps[next].tid != tid)
		next++;
	while (last != NO_MOMENT && steps[last].tid != tid)
		last--;
	CHECK(timeline_thread_step(timeline, tid, n, false) ==
		      (next < step_count ? next : NO_MOMENT),
	      n);
	CHECK(timeline_thread_step(timeline, tid, n, true) == last, n);
	CHECK(timeline_registers(timeline, tid, n, &registers), n);
	if (next == n || (next < step_count && steps[next].is_continuous))
		CHECK(registers.pc == steps[next].pc &&
			      hash_state(&registers.state) == steps[next].state_hash,
		      n);
	else
		CHECK(registers.n == (last == NO_MOMENT ? next : last), n);
}

static void check_stack(struct timeline *timeline, uint64_t n)
{
	size_t count, open = 0;
	struct past_frame *stack = frame_reader_stack(timeline->frames, n, &count);
	uint64_t end_n;

	for (const struct frame *frame = frames; frame < frames + frame_count; frame++) {
		const struct past_frame *own;

		if (frame->tid != steps[n].tid || frame->n > n || frame->end_n <= n)
			continue;
		CHECK(frame->depth < count && !frame->stack, n);
		own = &stack[count - 1 - frame->depth];
		CHECK(own->n == frame->n && own->kind == frame->kind, n);
		CHECK((frame_reader_end(timeline->frames, own, &end_n) == FRAME_UNFINISHED) ==
			      (frame->end == FRAME_UNFINISHED),
		      n);
		CHECK(end_n == frame->end_n || frame->end == FRAME_UNFINISHED, n);
		open++;
	}
	CHECK(open == count, n);
	frames_agreed += count;
	free(stack);
}

static void consider(const struct timeline_query *query, uint64_t n, uint64_t tid, uint64_t *best)
{
	if (n >= query->first && n < query->end &&
	    (query->tid == ANY_THREAD || query->tid == tid) &&
	    (*best == NO_MOMENT || (n > *best) == query->backwards))
		*best = n;
}

static void check_search(struct timeline *timeline, const struct sample *sample, bool backwards)
{
	const uint64_t kinds = 1 + below(7), pc = steps[below(step_count)].pc;
	struct range code = { pc, pc + 1, &code };
	struct range data = { sample->addr, sample->addr + 1 + below(WINDOW), &data };
	const struct timeline_query query = { { &code, .count = kinds & 1 },
					      { &data, .count = kinds >> 1 & 1 },
					      { &data, .count = kinds >> 2 },
					      below(3) ? ANY_THREAD : steps[below(step_count)].tid,
					      backwards ? 0 : sample->n,
					      backwards ? sample->n : step_count,
					      backwards };
	uint64_t best = NO_MOMENT;
	struct timeline_hit hit;

	for (uint64_t n = 0; query.runs.count && n < step_count; n++)
		if (steps[n].pc == pc)
			consider(&query, n, steps[n].tid, &best);
	for (const struct plain_effect *effect = effects; effect < effects + effect_count; effect++)
		if (effect->range.start < data.end && effect->range.end > data.start &&
		    (effect->is_read ? query.reads.count :
				       effect->kind == EFFECT_WRITE && query.writes.count))
			consider(&query, effect->moment - 1, effect->tid, &best);
	CHECK((timeline_find(timeline, &query, &hit) ? hit.n : NO_MOMENT) == best, sample->n);
	hits_agreed += best != NO_MOMENT;
}

static char *origin_text(const struct trace *trace, const struct query_options *options)
{
	struct query query;
	struct findings findings = { .query = &query };
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	output_divert(stream);
	if (!query_begin(&query, trace, options)) {
		if (!findings_of_origin(&findings))
			print_findings(&findings, true);
		findings_free(&findings);
		query_end(&query);
	}
	output_divert(NULL);
	fclose(stream);
	return text;
}

static void check_origin(const struct trace *trace, const struct sample *sample)
{
	char *value = below(2) ? xasprintf("0x%" PRIx64 "/%d", sample->addr, WINDOW) :
				 xstrdup(trace->arch->reg_names[below(4)]);
	struct query_options options = { sample->n, value, .limit = DEFAULT_LIMIT,
					 .selection = SELECTION_OF_ALL };
	char *skipping = origin_text(trace, &options), *reading;

	options.reads_all = true;
	reading = origin_text(trace, &options);
	if (strcmp(skipping, reading) != 0)
		errx(1, "at %" PRIu64 ": the origin of %s is\n%s\nand not\n%s", sample->n, value,
		     skipping, reading);
	origins_agreed += *reading == '{';
	free(skipping);
	free(reading);
	free(value);
}

int main(int argc, char **argv)
{
	struct trace_options options = {};
	const struct trace *trace;
	struct timeline *timeline;

	if (argc != 4)
		errx(2, "usage: check_index FILE EPOCH_SIZE SEED");
	options.epoch_size = strtoull(argv[2], NULL, 0);
	random_state = strtoull(argv[3], NULL, 0);
	output_begin();
	trace = trace_open(argv[1], &options);
	if (!trace || trace_find_index(trace))
		errx(2, "the trace must open, and have no index yet");
	list_all(trace);
	for (struct sample *sample = samples; sample < samples + SAMPLES; sample++) {
		sample->n = below(step_count);
		/* Half of them lie just after a signal, a gap or the like. */
		for (int i = 0;
		     i < 5000 && (sample - samples) % 2 && steps[sample->n].is_continuous; i++)
			sample->n = below(step_count);
		sample->addr = choose_address(sample->n);
	}
	replay_memory(trace);
	timeline = timeline_open(trace);
	CHECK(timeline && timeline->count == step_count, (uint64_t)0);
	for (const struct sample *sample = samples; sample < samples + SAMPLES; sample++) {
		check_memory(timeline, sample);
		check_threads(timeline, sample->n);
		check_stack(timeline, sample->n);
		check_search(timeline, sample, false);
		check_search(timeline, sample, true);
		if (sample < samples + ORIGINS)
			check_origin(trace, sample);
	}
	printf("%" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
	       index_epoch_count(timeline->index), bytes_agreed, frames_agreed, hits_agreed,
	       origins_agreed);
	timeline_close(timeline);
	trace_close(trace);
	return 0;
}
