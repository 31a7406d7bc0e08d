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

static int set_up(void **version)
{
	struct qbdt_writer_options options = { .arch = QBDT_ARCH_ARM64,
					       .version = *version ? *(uint32_t *)*version : 0 };

	fd = memfd_create("trace", 0);
	writer = qbdt_writer_open(fd, &options, &error);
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
			uint64_t random = random_next(&seed);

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
	for (enum qbdt_kind kind = QBDT_INST; kind <= QBDT_IMAGE; kind++)
		if (kind != QBDT_OBJC && kind != QBDT_CALL)
			assert_int_equal(qbdt_writer_append_record(
						 writer, &(struct qbdt_record){ .kind = kind }),
					 -1);
	assert_records("TACI");
}

static const struct qbdt_record *next_of(enum qbdt_kind kind)
{
	const struct qbdt_record *record;

	while ((record = qbdt_reader_next(reader)) && record->kind != kind)
		;
	assert_non_null(record);
	return record;
}

static int append_record(struct qbdt_record record)
{
	record.pc = 0x1234;
	return qbdt_writer_append_record(writer, &record);
}

TEST(calls_keep_what_their_version_holds)
{
	static const char long_text[300] = "binary";
	const struct qbdt_call call = {
		.function = 600,
		.arg_count = 2,
		.string_count = 3,
		.callee = 7,
		.args = { 8, 9, 10 },
		.strings = { { .arg = 0, .text = { "four", 4 } },
			     { .arg = 1, .unreadable = true },
			     { .arg = 7, .text = { long_text, sizeof(long_text) } } },
	};
	const struct qbdt_objc objc = { 1, 2, 3, { long_text, 60 }, { "init", 4 } };
	const struct qbdt_event event = { QBDT_XFER_CALL, 7, 0x1234 };
	static const struct qbdt_retval retval = {
		QBDT_CALL, 6, true, -1, 2, 600, 7, 8, { 9, 10 }
	};
	const struct qbdt_record *record;
	bool wide;

	assert_int_equal(append_record((struct qbdt_record){ .kind = QBDT_OBJC, .objc = objc }), 0);
	assert_int_equal(append_record((struct qbdt_record){ .kind = QBDT_CALL, .call = call }), 0);
	assert_int_equal(append_record((struct qbdt_record){ .kind = QBDT_EVENT, .event = event }),
			 0);
	assert_int_equal(
		append_record((struct qbdt_record){ .kind = QBDT_RETVAL, .retval = retval }), 0);
	read_back();
	wide = qbdt_reader_header(reader)->version >= 8;

	record = next_of(QBDT_OBJC);
	assert_string_equal(record->objc.class_name.data, "binary");
	assert_int_equal(record->objc.selector_name.size, wide ? 4 : 0);
	record = next_of(QBDT_CALL);
	assert_true(record->tid == 1 && record->pc == 0x1234 && record->call.callee == 7);
	assert_int_equal(record->call.function, wide ? 600 : 0);
	assert_memory_equal(record->call.args, ((uint64_t[]){ 8, 9, 0 }), 24);
	assert_string_equal(record->call.strings[0].text.data, "four");
	assert_true(record->call.strings[1].unreadable && record->call.strings[2].truncated);
	assert_int_equal(record->call.strings[2].text.size, 255);
	record = next_of(QBDT_EVENT);
	assert_true(record->event.addr == 7 && record->event.site == 0x1234);
	if (wide) {
		record = next_of(QBDT_RETVAL);
		assert_true(record->retval.answers == QBDT_CALL && record->retval.nzcv == 6);
		assert_memory_equal(&record->retval.errno_before, &retval.errno_before, 8);
		assert_memory_equal(&record->retval.id, &retval.id, 40);
	}
	assert_null(qbdt_reader_next(reader));
	assert_int_equal(qbdt_reader_error(reader)->code, QBDT_OK);
}

TEST(a_large_image_is_split)
{
	static uint64_t words[400001];
	struct qbdt_record image = { .kind = QBDT_IMAGE,
				     .image = { 0x5000, { words, sizeof(words) } } };
	uint64_t seed = 1;

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		words[i] = random_next(&seed);
	assert_int_equal(append_record(image), 0);
	append_code(0, &nop);
	assert_int_equal(append_record(image), -1);
	read_back();
	for (size_t done = 0; done < sizeof(words);) {
		const struct qbdt_image *piece = &next_of(QBDT_IMAGE)->image;

		assert_int_equal(piece->addr, 0x5000 + done);
		assert_in_range(piece->contents.size, 1, 32768 - 24);
		assert_memory_equal(piece->contents.data, (char *)words + done,
				    piece->contents.size);
		done += piece->contents.size;
	}
	assert_int_equal(qbdt_reader_next(reader)->kind, QBDT_THREAD);
}

TEST(the_size_bound_holds_and_is_exact_after_a_flush)
{
	struct sample sample = {};
	uint64_t loose, tight;

	assert_int_equal(sample_append(&sample, writer, 30000), 0);
	loose = qbdt_writer_size_bound(writer);
	assert_int_equal(qbdt_writer_flush(writer), 0);
	tight = qbdt_writer_size_bound(writer);
	assert_int_equal(qbdt_writer_finish(writer), 0);
	assert_int_equal(tight, lseek(fd, 0, SEEK_END));
	assert_int_equal(tight, qbdt_writer_size_bound(writer));
	assert_true(loose >= tight);
}

TEST(the_index_is_right_about_many_blocks)
{
	const int blocks = 600;
	int instructions = 0;

	for (int i = 0; i < blocks; i++)
		assert_true(append_code(i * sizeof(nop), &nop) >= 0 && !qbdt_writer_flush(writer));
	read_back();
	for (const struct qbdt_record *record; (record = qbdt_reader_next(reader));)
		instructions += record->kind == QBDT_INST;
	assert_int_equal(instructions, blocks);
	assert_int_equal(qbdt_reader_error(reader)->code, QBDT_OK);
}

#define CASE_OF_VERSION(name, version)                                   \
	{                                                                \
#name "_" #version, name, set_up, tear_down, &(uint32_t) \
		{                                                        \
			version                                          \
		}                                                        \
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
		CASE_OF_VERSION(calls_keep_what_their_version_holds, 7),
		CASE_OF_VERSION(calls_keep_what_their_version_holds, 8),
		CASE_OF_VERSION(a_large_image_is_split, 9),
		CASE(the_size_bound_holds_and_is_exact_after_a_flush),
		CASE(the_index_is_right_about_many_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
