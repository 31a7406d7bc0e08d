// SPDX-License-Identifier: MIT
/* The rules of the format that the writer keeps for its callers. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "qbdt_sample.h"

static const uint32_t nop = 0xd503201f, yield = 0xd503203f;
static const struct qbdt_state zeros;

static int fd;
static struct qbdt_error error;
static struct qbdt_writer *writer;
static struct qbdt_reader *reader;

static int set_up(void **unused)
{
	(void)unused;
	fd = memfd_create("trace", 0);
	writer = qbdt_writer_open(fd, &(struct qbdt_writer_options){ .arch = QBDT_ARCH_ARM64 },
				  &error);
	reader = NULL;
	return !writer || qbdt_writer_switch_thread(writer, 1) ||
	       qbdt_writer_set_state(writer, &zeros);
}

static int tear_down(void **unused)
{
	(void)unused;
	qbdt_writer_close(writer);
	qbdt_reader_close(reader);
	return close(fd);
}

static int append_code(uint64_t pc, const uint32_t *code)
{
	return qbdt_writer_append(writer,
				  &(struct qbdt_inst){ .pc = pc, .code = code, .code_size = 4 });
}

static int append_accesses(const struct qbdt_access *accesses, size_t count)
{
	struct qbdt_inst inst = {
		.code = &nop, .code_size = 4, .accesses = accesses, .access_count = count
	};

	return qbdt_writer_append(writer, &inst);
}

static void read_back(void)
{
	assert_int_equal(qbdt_writer_finish(writer), 0);
	reader = qbdt_reader_open(fd, &error);
	assert_non_null(reader);
}

/* A letter for each record: Instruction, Anchor, Thread, Svc, Code. */
static void assert_records(const char *expected)
{
	const struct qbdt_record *record;
	char found[64] = {};

	read_back();
	for (size_t i = 0; i < sizeof(found) - 1 && (record = qbdt_reader_next(reader)); i++)
		found[i] = "IAT?S?C???"[record->kind];
	assert_string_equal(found, expected);
	assert_int_equal(qbdt_reader_error(reader)->code, QBDT_OK);
}

static const struct qbdt_inst *first_instruction(void)
{
	read_back();
	assert_true(qbdt_reader_seek(reader, 0));
	return &qbdt_reader_next(reader)->inst;
}

#define TEST(name) static void name(__attribute__((unused)) void **unused)

TEST(code_is_written_when_new_or_changed)
{
	assert_int_equal(append_code(0, &nop), QBDT_NEW_CODE);
	assert_int_equal(append_code(0, &nop), 0);
	assert_int_equal(append_code(0, &yield), QBDT_NEW_CODE);
	assert_int_equal(append_code(4, &yield), QBDT_NEW_CODE);
	assert_int_equal(append_code(0, &yield), 0);
	assert_records("TACIICICII");
}

TEST(a_switch_gives_a_thread_record_and_an_anchor)
{
	append_code(0, &nop);
	qbdt_writer_switch_thread(writer, 1);
	append_code(0, &nop);
	qbdt_writer_switch_thread(writer, 2);
	assert_int_equal(append_code(0, &nop), -1);
	qbdt_writer_set_state(writer, &zeros);
	append_code(0, &nop);
	qbdt_writer_switch_thread(writer, 1);
	append_code(0, &nop);
	assert_records("TACIITAITAI");
}

TEST(only_a_far_jump_gives_an_anchor)
{
	append_code(0x100000, &nop);
	append_code(0x100000 - 32768, &nop);
	append_code(0x100000, &nop);
	assert_records("TACICIAI");
}

TEST(anchors_come_every_1024_instructions)
{
	const struct qbdt_record *record;
	uint64_t anchors = 0;

	for (int i = 0; i < 5000; i++)
		append_code(0, &nop);
	read_back();
	while ((record = qbdt_reader_next(reader)))
		if (record->kind == QBDT_ANCHOR)
			assert_int_equal(record->n, 1024 * anchors++);
	assert_int_equal(anchors, 5);
}

TEST(forgetting_threads_keeps_the_others)
{
	for (uint64_t tid = 0; tid < 300; tid++) {
		qbdt_writer_switch_thread(writer, tid * tid);
		qbdt_writer_set_state(writer, &(struct qbdt_state){ .regs = { tid } });
	}
	for (uint64_t tid = 0; tid < 300; tid += 2)
		qbdt_writer_forget_thread(writer, tid * tid);
	assert_int_equal(qbdt_writer_state(writer)->regs[0], 299);
	for (uint64_t tid = 0; tid < 300; tid++) {
		qbdt_writer_switch_thread(writer, tid * tid);
		if (tid % 2)
			assert_int_equal(qbdt_writer_state(writer)->regs[0], tid);
		else
			assert_null(qbdt_writer_state(writer));
	}
	append_code(0, &nop);
	qbdt_writer_forget_thread(writer, 299 * 299);
	assert_int_equal(append_code(0, &nop), -1);
}

TEST(system_calls_alone_need_no_state)
{
	qbdt_writer_switch_thread(writer, 2);
	assert_int_equal(qbdt_writer_append_svc(writer, 0, &(struct qbdt_svc){}), 0);
	assert_int_equal(qbdt_writer_append_svc(writer, 0, &(struct qbdt_svc){}), 0);
	assert_records("TSS");
}

TEST(an_empty_trace_has_a_block)
{
	assert_records("T");
	assert_int_equal(append_code(0, &nop), -1);
}

TEST(too_many_entries_are_refused_and_leave_nothing)
{
	static const uint8_t bytes[QBDT_MAX_ENTRIES * QBDT_ENTRY_BYTES + 1];
	struct qbdt_access large = { .size = sizeof(bytes),
				     .value = bytes,
				     .direction = QBDT_WRITE };
	struct qbdt_access largest = large;

	largest.size--;
	assert_int_equal(append_accesses(&large, 1), -1);
	assert_int_equal(append_accesses(&largest, 1), QBDT_NEW_CODE);
	assert_int_equal(append_accesses(&large, 1), -1);
	assert_int_equal(qbdt_writer_error(writer)->code, QBDT_ERROR_LIMIT);
	assert_records("TACI");
}

TEST(a_huge_unknown_access_is_a_lower_bound)
{
	const struct qbdt_inst *inst;

	append_accesses(&(struct qbdt_access){ .size = 1 << 20, .direction = QBDT_WRITE }, 1);
	inst = first_instruction();
	assert_int_equal(inst->access_count, 1);
	assert_int_equal(inst->accesses->size, 65535);
	assert_true(inst->accesses->size_is_minimum);
}

#define AREA 128
#define UNKNOWN 0x100

static void apply_writes(int *memory, const struct qbdt_access *accesses, size_t count)
{
	memset(memory, 0xff, AREA * sizeof(*memory));
	for (const struct qbdt_access *at = accesses; at < accesses + count; at++)
		for (size_t i = 0; i < at->size; i++)
			memory[at->addr + i] =
				at->value ? ((const uint8_t *)at->value)[i] : UNKNOWN;
}

TEST(of_overlapping_writes_the_later_wins)
{
	enum {
		ROUNDS = 500,
		WRITES = 6
	};
	static int expected[ROUNDS][AREA];
	uint8_t bytes[2 * AREA];
	uint64_t seed = 1;
	int found[AREA];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i;
	for (int round = 0; round < ROUNDS; round++) {
		struct qbdt_access writes[WRITES];

		for (int i = 0; i < WRITES; i++) {
			uint64_t random = sample_random(&seed);

			writes[i] = (struct qbdt_access){
				.addr = random % 8 * 4,
				.size = 4 + (random >> 8) % 12 * 4,
				.value = (random >> 16) % 5 ? bytes + (random >> 24) % AREA : NULL,
				.direction = QBDT_WRITE,
			};
		}
		apply_writes(expected[round], writes, WRITES);
		assert_true(append_accesses(writes, WRITES) >= 0);
	}
	read_back();
	for (int round = 0; round < ROUNDS; round++) {
		const struct qbdt_record *record;

		assert_true(qbdt_reader_seek(reader, round));
		record = qbdt_reader_next(reader);
		assert_null(record->flaw);
		apply_writes(found, record->inst.accesses, record->inst.access_count);
		assert_memory_equal(found, expected[round], sizeof(found));
	}
}

static int count_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	int count = -2;

	while (tasks && readdir(tasks))
		count++;
	if (tasks)
		closedir(tasks);
	return count;
}

TEST(a_thread_starts_only_when_a_block_fills)
{
	struct sample sample = {};
	int before = count_threads();

	assert_int_equal(sample_append(&sample, writer, 100), 0);
	assert_int_equal(qbdt_writer_flush(writer), 0);
	assert_int_equal(count_threads(), before);
	reader = qbdt_reader_open(fd, &error);
	assert_true(qbdt_reader_seek(reader, 99));
	assert_int_equal(sample_append(&sample, writer, 20000), 0);
	assert_int_equal(count_threads(), before + 1);
}

TEST(a_full_disk_stops_the_writer)
{
	struct sample sample = {};
	int full = open("/dev/full", O_WRONLY);

	assert_int_equal(dup2(full, fd), fd);
	close(full);
	assert_int_equal(sample_append(&sample, writer, 200000), -1);
	assert_int_equal(qbdt_writer_finish(writer), -1);
	assert_int_equal(qbdt_writer_error(writer)->system_errno, ENOSPC);
	assert_int_equal(qbdt_writer_error(writer)->offset, 536);
}

TEST(a_long_module_name_keeps_its_end)
{
	char name[400];

	snprintf(name, sizeof(name), "/%300s/program", "");
	assert_int_equal(qbdt_writer_set_module(writer, &(struct qbdt_module){ .name = name }), 0);
	read_back();
	assert_string_equal(qbdt_reader_header(reader)->module.name, name + strlen(name) - 255);
}

TEST(nonsense_is_refused)
{
	static const struct qbdt_writer_options bad[] = {
		{ .arch = QBDT_ARCH_ARM64, .version = 6 },
		{ .arch = 3 },
		{ .arch = QBDT_ARCH_ARM64, .level = 23 },
		{ .arch = QBDT_ARCH_ARM64, .workers = 65 },
	};
	struct qbdt_inst inst = { .code = &nop, .code_size = 4, .reg_mask = UINT64_C(1) << 33 };

	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++) {
		assert_null(qbdt_writer_open(fd, &bad[i], &error));
		assert_int_equal(error.code, QBDT_ERROR_USAGE);
	}
	append_code(0, &nop);
	assert_int_equal(qbdt_writer_append(writer, &inst), -1);
	assert_int_equal(qbdt_writer_append(writer, &(struct qbdt_inst){ .pc = 4 }), -1);
	assert_int_equal(append_accesses(&(struct qbdt_access){ .size = 1, .direction = 3 }, 1),
			 -1);
	assert_records("TACI");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(code_is_written_when_new_or_changed),
		CASE(a_switch_gives_a_thread_record_and_an_anchor),
		CASE(only_a_far_jump_gives_an_anchor),
		CASE(anchors_come_every_1024_instructions),
		CASE(forgetting_threads_keeps_the_others),
		CASE(system_calls_alone_need_no_state),
		CASE(an_empty_trace_has_a_block),
		CASE(too_many_entries_are_refused_and_leave_nothing),
		CASE(a_huge_unknown_access_is_a_lower_bound),
		CASE(of_overlapping_writes_the_later_wins),
		CASE(a_thread_starts_only_when_a_block_fills),
		CASE(a_full_disk_stops_the_writer),
		CASE(a_long_module_name_keeps_its_end),
		CASE(nonsense_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
