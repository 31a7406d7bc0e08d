// SPDX-License-Identifier: MIT
#include "state/stacks/frame_reader.h"

#include <stdlib.h>

#include "state/stacks/frame_log.h"

struct linked_frame {
	struct past_frame frame;
	uint64_t caller;
};

struct frame_reader {
	const struct index_file *index;
	struct index_reader *tables;

	/* The log of one epoch. */
	uint32_t epoch;
	struct linked_frame *frames;
	size_t frame_count, frame_capacity;
	struct frame_switch {
		uint64_t n, id;
	} * switches;
	size_t switch_count, switch_capacity;
};

struct frame_reader *frame_reader_create(const struct index_file *index,
					 struct index_reader *tables)
{
	return xmemdup(&(struct frame_reader){ index, tables, .epoch = UINT32_MAX },
		       sizeof(struct frame_reader));
}

void frame_reader_destroy(struct frame_reader *reader)
{
	free(reader->frames);
	free(reader->switches);
	free(reader);
}

/* NULL unless it began in the epoch at hand. */
static const struct linked_frame *find(const struct frame_reader *reader, uint64_t id)
{
	return frame_log_epoch(id) == reader->epoch && (uint32_t)id - 1 < reader->frame_count ?
		       &reader->frames[(uint32_t)id - 1] :
		       NULL;
}

static uint64_t read_call(struct frame_reader *reader, struct bytes_view *log, uint64_t n,
			  uint64_t current)
{
	static const struct linked_frame none;
	const struct past_frame *caller = &(find(reader, current) ?: &none)->frame;
	const uint64_t bits = bytes_get(log);
	struct past_frame frame = { .kind = bits & LOGGED_KIND,
				    .signal = (int)(bits >> LOGGED_SIGNAL_SHIFT),
				    .is_plain = bits & LOGGED_IS_PLAIN,
				    .is_untraced = bits & LOGGED_IS_UNTRACED,
				    .n = n - bytes_get(log) };
	const uint64_t distance = bytes_get(log);

	frame.call_n = optional_if(distance, frame.n + 1 - distance);
	frame.from_pc = caller->pc + unzigzag(bytes_get(log));
	frame.pc = frame.from_pc + unzigzag(bytes_get(log));
	frame.return_pc = frame.from_pc + unzigzag(bytes_get(log));
	frame.top = caller->top + unzigzag(bytes_get(log));
	ARRAY_ADD(reader->frames, reader->frame_count, reader->frame_capacity) =
		(struct linked_frame){ frame, current };
	return (uint64_t)reader->epoch << 32 | reader->frame_count;
}

static void load(struct frame_reader *reader, uint32_t epoch)
{
	uint64_t n = reader->index->epochs[epoch].n, current = 0;
	struct bytes_view log;

	if (reader->epoch == epoch)
		return;
	reader->epoch = epoch;
	reader->frame_count = reader->switch_count = 0;
	for (log = index_get(reader->tables, KEY_FRAMES, epoch); bytes_remain(&log);) {
		const uint64_t head = bytes_get(&log), step = head % (1 << LOG_STEP_BITS);

		n += head >> LOG_STEP_BITS;
		if (step == LOG_CALL) {
			current = read_call(reader, &log, n, current);
		} else if (step == LOG_RETURN) {
			current = find(reader, current)->caller;
		} else {
			const uint64_t number = bytes_get(&log), age = bytes_get(&log);

			current = number ? (epoch - age) << 32 | number : 0;
		}
		reader->switch_count -=
			reader->switch_count && reader->switches[reader->switch_count - 1].n == n;
		ARRAY_ADD(reader->switches, reader->switch_count, reader->switch_capacity) =
			(struct frame_switch){ n, current };
	}
}

struct past_frame *frame_reader_stack(struct frame_reader *reader, uint64_t n, size_t *count)
{
	const struct linked_frame *linked;
	struct past_frame *frames = NULL;
	size_t capacity = 0;
	uint64_t id = 0;

	load(reader, index_epoch_of(reader->index, n));
	for (size_t i = 0; i < reader->switch_count && reader->switches[i].n <= n; i++)
		id = reader->switches[i].id;
	for (*count = 0; id; id = linked ? linked->caller : 0) {
		load(reader, frame_log_epoch(id));
		linked = find(reader, id);
		if (linked)
			ARRAY_ADD(frames, *count, capacity) = linked->frame;
	}
	return frames;
}

/* A frame that has got another name has another id, so it is known by its beginning. */
static bool is_within(const struct frame_reader *reader, uint64_t id,
		      const struct past_frame *frame)
{
	for (const struct linked_frame *at; (at = find(reader, id)) && at->frame.n >= frame->n;
	     id = at->caller)
		if (at->frame.n == frame->n && at->frame.kind == frame->kind)
			return true;
	return false;
}

enum frame_end frame_reader_end(struct frame_reader *reader, const struct past_frame *frame,
				uint64_t *end_n)
{
	struct index_scan scan = INDEX_SCAN_OF(INDEX_STATE, index_key(KEY_FRAME_END, frame->n));
	size_t count;

	while (index_scan_next(reader->tables, &scan)) {
		const uint64_t kind = bytes_get(&scan.bytes), end = bytes_get(&scan.bytes);

		*end_n = frame->n + bytes_get(&scan.bytes);
		if (kind == frame->kind)
			return end;
	}
	load(reader, index_epoch_of(reader->index, frame->n));
	count = reader->switch_count;
	while (count && !is_within(reader, reader->switches[count - 1].id, frame))
		count--;
	*end_n = count < reader->switch_count ? reader->switches[count].n :
						index_epoch_end(reader->index, reader->epoch);
	return FRAME_RETURNED;
}

struct logged_function *frame_reader_functions(struct frame_reader *reader, size_t *count)
{
	struct index_scan scan = INDEX_SCAN_OF(INDEX_STATE, index_key(KEY_FUNCTIONS, 0));
	struct logged_function *functions = NULL;
	size_t capacity = 0;

	for (*count = 0; index_scan_next(reader->tables, &scan);)
		bytes_copy(&scan.bytes, &ARRAY_ADD(functions, *count, capacity),
			   sizeof(*functions));
	return functions;
}
