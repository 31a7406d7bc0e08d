// SPDX-License-Identifier: MIT
/* A trace that threads share, and the typed lines of its .meta, on files that a release wrote. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "state/index_builder.h"
#include "tests/include/random.h"
#include "trace/cursor.h"
#include "util/alloc.h"

#define RELEASED "tests/released/traces/7a151e8/"
#define THREADS 4
#define SEEKS 40

static const char *const paths[] = { RELEASED "arm64-threads.bin", RELEASED "x86_64-threads.bin",
				     RELEASED "arm64-v8.bin" };

struct reader {
	const struct trace *trace;
	char **expected; /* of each instruction */
	uint64_t count;
	uint64_t seed, wrong;
};

static char *describe(const struct cursor *cursor, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;
	char *location = cursor_describe(cursor, inst->pc);
	char *text = xasprintf(
		"%s %s in %ju, sp %jx, result %jx", location,
		disassemble(cursor->disassembler, inst->pc, inst->code, inst->code_size)->text,
		(uintmax_t)item->thread->tid,
		(uintmax_t)item->record->before->regs[cursor->arch->sp_slot],
		(uintmax_t)item->syscall->result.value);

	free(location);
	return text;
}

/* cmocka's checks are for the main thread alone. */
static void *seek_about(void *context)
{
	struct reader *reader = context;
	struct cursor *cursor = cursor_open(reader->trace, 0);

	for (int i = 0; i < SEEKS; i++) {
		const uint64_t first = random_next(&reader->seed) % reader->count;

		for (uint64_t n = first; n < first + 500 && n < reader->count; n++) {
			char *text = describe(cursor, cursor_go_to(cursor, n));

			reader->wrong += strcmp(text, reader->expected[n]) != 0;
			free(text);
		}
	}
	cursor_close(cursor);
	return NULL;
}

static void check_threads(const struct trace *trace)
{
	const uint64_t count = index_obtain(trace, false)->summary.instructions;
	struct reader readers[THREADS] = { { trace, .count = count } };
	char **expected = readers->expected = xcalloc(readers->count, sizeof(char *));
	struct cursor *cursor = cursor_open(trace, 0);
	const struct cursor_item *item;
	pthread_t threads[THREADS];

	while ((item = cursor_next(cursor)))
		if (cursor_item_inst(item))
			expected[item->record->n] = describe(cursor, item);
	for (unsigned int i = 1; i < THREADS; i++)
		readers[i] = (struct reader){ trace, expected, readers->count, .seed = i };
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, seek_about, &readers[i]), 0);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		assert_int_equal(readers[i].wrong, 0);
	}
	for (uint64_t n = 0; n < readers->count; n++)
		free(expected[n]);
	free(expected);
	cursor_close(cursor);
}

static void cursors_in_threads_agree_with_one_pass(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const struct trace *trace = trace_open(paths[i], NULL);

		assert_non_null(trace);
		check_threads(trace);
		trace_close(trace);
	}
}

static void members_alone_give_each_line_back(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const struct trace *trace = trace_open(paths[i], NULL);
		struct meta_event line = {};
		struct meta_reader reader;
		size_t count = 0;

		meta_reader_open(&reader, trace->meta_fd);
		for (; meta_read(&reader, &line, NULL); count++) {
			struct meta_event members = line;
			const char *key;
			json_t *written, *value;

			members.source = NULL;
			written = meta_to_json(&members);
			json_object_foreach(line.source, key, value)
				if (!json_equal(value, json_object_get(written, key)))
					fail_msg("%s, line %zu: %s differs", paths[i], count + 1,
						 key);
			json_decref(written);
		}
		assert_true(count > 50);
		meta_reader_close(&reader);
		trace_close(trace);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursors_in_threads_agree_with_one_pass),
		cmocka_unit_test(members_alone_give_each_line_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
