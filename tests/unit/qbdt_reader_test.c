// SPDX-License-Identifier: MIT
/* Properties of the reader, on seeded files from the writer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include <cmocka.h>

#include "format/layout.h"
#include "qbdt_sample.h"

#define HEADER sizeof(struct disk_header)
#define MAX_FILE (16 << 20)

static const uint64_t compressions[] = { 0, QBDT_COMPRESSED, QBDT_BLOCK_COMPRESSED };

static int sample_file(uint32_t version, unsigned int workers, uint64_t seed, uint64_t count)
{
	struct qbdt_writer_options options = { .version = version,
					       .arch = QBDT_ARCH_ARM64,
					       .workers = workers };
	int fd = memfd_create("trace", 0);

	assert_int_equal(sample_write(fd, &options, seed, count), 0);
	return fd;
}

/* Rewrites the writer's file at @fd with another of the compressions. */
static int recompressed(int fd, uint64_t compression)
{
	static uint8_t file[MAX_FILE], records[MAX_FILE];
	size_t size = pread(fd, file, sizeof(file), 0), frames;
	struct disk_header header;

	if (compression == QBDT_BLOCK_COMPRESSED)
		return fd;
	frames = get64(file + size - sizeof(struct disk_footer)) - HEADER;
	size = ZSTD_decompress(records, sizeof(records), file + HEADER, frames);
	assert_false(ZSTD_isError(size));
	memcpy(&header, file, HEADER);
	header.flags ^= QBDT_BLOCK_COMPRESSED | compression;
	if (compression)
		size = ZSTD_compress(file, sizeof(file), records, size, 1);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(pwrite(fd, &header, HEADER, 0), HEADER);
	assert_int_equal(pwrite(fd, compression ? file : records, size, HEADER), size);
	return fd;
}

static struct qbdt_reader *open_reader(int fd)
{
	struct qbdt_error error;
	struct qbdt_reader *reader = qbdt_reader_open(fd, &error);

	assert_non_null(reader);
	return reader;
}

static const struct qbdt_record *next_inst(struct qbdt_reader *reader)
{
	const struct qbdt_record *record;

	while ((record = qbdt_reader_next(reader)) && record->kind != QBDT_INST)
		;
	return record;
}

static void assert_accesses(const struct qbdt_inst *found, const struct qbdt_inst *expected)
{
	const struct qbdt_access *entry = found->accesses;

	for (size_t i = 0; i < expected->access_count; i++) {
		const struct qbdt_access *access = &expected->accesses[i];
		uint64_t done = 0;

		for (; done < access->size; done += entry++->size) {
			assert_true(entry < found->accesses + found->access_count);
			assert_int_equal(entry->addr, access->addr + done);
			assert_int_equal(entry->direction, access->direction);
			assert_int_equal(!entry->value, !access->value);
			if (access->value)
				assert_memory_equal(entry->value,
						    (const char *)access->value + done,
						    entry->size);
		}
		assert_int_equal(done, access->size);
	}
	assert_ptr_equal(entry, found->accesses + found->access_count);
}

static void assert_as_sampled(const struct qbdt_record *record, const struct sample *sample,
			      bool has_vectors)
{
	const struct qbdt_inst *inst = &record->inst;

	assert_null(record->flaw);
	assert_int_equal(record->tid, sample->tid);
	assert_int_equal(inst->pc, sample->inst.pc);
	assert_int_equal(get32(inst->code), sample->code);
	assert_int_equal(inst->hint, sample->inst.hint);
	assert_int_equal(inst->nzcv, sample->inst.nzcv);
	assert_int_equal(inst->reg_mask, sample->inst.reg_mask);
	assert_int_equal(inst->vector_mask, has_vectors ? sample->inst.vector_mask : 0);
	assert_int_equal(record->before->nzcv, sample->before.nzcv);
	assert_false(
		memcmp(record->before->regs, sample->before.regs, sizeof(sample->before.regs)));
	assert_false(has_vectors && memcmp(record->before->vectors, sample->before.vectors,
					   sizeof(sample->before.vectors)));
	assert_int_equal(!inst->svc, !sample->inst.svc);
	if (inst->svc)
		assert_memory_equal(inst->svc, &sample->svc, sizeof(sample->svc));
	assert_accesses(inst, &sample->inst);
}

/* Checks every instruction that can be read, and returns their count. */
static uint64_t read_sample(int fd, uint64_t seed, enum qbdt_error_code end)
{
	struct qbdt_reader *reader = open_reader(fd);
	struct sample sample = { .random = seed };
	const struct qbdt_record *record;
	uint64_t count = 0;

	while ((record = next_inst(reader))) {
		sample_next(&sample);
		assert_int_equal(record->n, count++);
		assert_as_sampled(record, &sample, qbdt_reader_header(reader)->version == 7);
	}
	assert_int_equal(qbdt_reader_error(reader)->code, end);
	qbdt_reader_close(reader);
	return count;
}

static void what_is_written_is_read(void **unused)
{
	static const uint32_t versions[] = { 4, 5, 7 };

	(void)unused;
	for (unsigned int i = 0; i < 9; i++) {
		int fd = sample_file(versions[i % 3], i / 2, i, 40000);

		assert_int_equal(read_sample(recompressed(fd, compressions[i / 3]), i, QBDT_OK),
				 40000);
		close(fd);
	}
}

static void random_access_equals_streaming(void **unused)
{
	enum {
		COUNT = 40000,
		STRIDE = 199,
		PLACES = COUNT / STRIDE
	};
	static struct sample before[PLACES];
	struct sample sample = { .random = 7 };
	uint64_t seed = 1;

	(void)unused;
	for (int n = 0; n < PLACES * STRIDE; n++) {
		if (n % STRIDE == 0)
			before[n / STRIDE] = sample;
		sample_next(&sample);
	}
	for (int i = 0; i < 3; i++) {
		int fd = recompressed(sample_file(7, 1, 7, COUNT), compressions[i]);
		struct qbdt_reader *reader = open_reader(fd);

		for (int round = 0; round < 150; round++) {
			uint64_t place = random_next(&seed) % PLACES;

			if (round == 100)
				assert_false(qbdt_reader_seek(reader, COUNT));
			assert_true(qbdt_reader_seek(reader, place * STRIDE));
			sample = before[place];
			for (int step = 0; step < 20; step++) {
				sample_next(&sample);
				assert_as_sampled(next_inst(reader), &sample, true);
			}
		}
		qbdt_reader_close(reader);
		close(fd);
	}
}

/* The states of this many threads fill the room for checkpoints, which are then thinned out. */
static void seeking_works_after_checkpoints_are_dropped(void **unused)
{
	enum {
		THREADS = 2000,
		COUNT = 25 * THREADS
	};
	int fd = memfd_create("trace", 0);
	struct qbdt_error error;
	struct qbdt_writer *writer = qbdt_writer_open(
		fd, &(struct qbdt_writer_options){ .arch = QBDT_ARCH_ARM64 }, &error);
	struct qbdt_reader *reader;

	(void)unused;
	for (uint64_t n = 0; n < COUNT; n++) {
		struct qbdt_inst inst = { .code = &n, .code_size = 4, .reg_mask = 1, .regs = &n };

		qbdt_writer_switch_thread(writer, n % THREADS);
		if (n < THREADS)
			qbdt_writer_set_state(writer, &(struct qbdt_state){});
		assert_true(qbdt_writer_append(writer, &inst) >= 0);
	}
	assert_int_equal(qbdt_writer_finish(writer), 0);
	qbdt_writer_close(writer);
	reader = open_reader(fd);
	for (uint64_t n = COUNT - 1; n > 2 * THREADS; n -= THREADS + 7) {
		const struct qbdt_record *record;

		assert_true(qbdt_reader_seek(reader, n));
		record = qbdt_reader_next(reader);
		assert_int_equal(record->tid, n % THREADS);
		assert_int_equal(record->before->regs[0], n - THREADS);
		assert_int_equal(get32(record->inst.code), n);
	}
	qbdt_reader_close(reader);
	close(fd);
}

#define SMALL_BLOCKS 3
#define PER_BLOCK 4

/* Notes where each block ends. */
static int file_of_small_blocks(uint64_t ends[SMALL_BLOCKS])
{
	int fd = memfd_create("trace", 0);
	struct sample sample = {};
	struct qbdt_error error;
	struct qbdt_writer *writer = qbdt_writer_open(
		fd, &(struct qbdt_writer_options){ .arch = QBDT_ARCH_ARM64 }, &error);

	for (int i = 0; i < SMALL_BLOCKS; i++) {
		assert_false(sample_append(&sample, writer, PER_BLOCK) ||
			     qbdt_writer_flush(writer));
		ends[i] = qbdt_writer_totals(writer).file_size;
	}
	assert_int_equal(qbdt_writer_finish(writer), 0);
	qbdt_writer_close(writer);
	return fd;
}

static void a_file_cut_anywhere_gives_its_whole_blocks(void **unused)
{
	uint64_t ends[SMALL_BLOCKS], blocks = SMALL_BLOCKS;
	int fd = file_of_small_blocks(ends);
	struct qbdt_error error;

	(void)unused;
	for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size--) {
		assert_int_equal(ftruncate(fd, size), 0);
		if (blocks && (uint64_t)size < ends[blocks - 1])
			blocks--;
		if ((size_t)size >= HEADER) {
			assert_int_equal(read_sample(fd, 0, QBDT_ERROR_TRUNCATED),
					 blocks * PER_BLOCK);
			continue;
		}
		assert_null(qbdt_reader_open(fd, &error));
		assert_int_equal(error.code, size ? QBDT_ERROR_TRUNCATED : QBDT_ERROR_EMPTY);
	}
	close(fd);
}

static void a_cut_file_without_blocks_gives_what_it_has(void **unused)
{
	(void)unused;
	for (int i = 0; i < 2; i++) {
		int fd = recompressed(sample_file(7, 1, 3, 10000), compressions[i]);

		assert_int_equal(ftruncate(fd, lseek(fd, 0, SEEK_END) - 1), 0);
		assert_in_range(read_sample(fd, 3, QBDT_ERROR_TRUNCATED), 8000, 9999);
		close(fd);
	}
}

static void flip(int fd, off_t offset, uint8_t bits)
{
	uint8_t byte;

	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	byte ^= bits;
	assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static void damage_to_any_byte_after_the_header_is_noticed(void **unused)
{
	uint64_t ends[SMALL_BLOCKS];
	int fd = file_of_small_blocks(ends);

	(void)unused;
	for (off_t at = HEADER, size = lseek(fd, 0, SEEK_END); at < size; at++) {
		flip(fd, at, 0xff);
		read_sample(fd, 0, QBDT_ERROR_DAMAGED);
		flip(fd, at, 0xff);
	}
	close(fd);
}

/* Raw records have no checksum, so this reaches the parser. The sanitizers do the judging. */
static void mutated_records_do_no_harm(void **unused)
{
	int fd = recompressed(sample_file(7, 1, 5, 150), 0), refused = 0;
	off_t size = lseek(fd, 0, SEEK_END);
	uint64_t seed = 1;

	(void)unused;
	/* Version 9, in which every kind of record is allowed. */
	flip(fd, offsetof(struct disk_header, version), 7 ^ 9);
	flip(fd, offsetof(struct disk_header, flags) + 1, (QBDT_CALL_META | QBDT_MEMIMG) >> 8);
	for (int round = 0; round < 4000; round++) {
		uint64_t random = random_next(&seed);
		off_t at = HEADER + (random % (size - HEADER) & ~3);
		uint8_t bits = 1 + (random >> 32) % (round % 2 ? 9 : 255);
		struct qbdt_reader *reader;

		at += round % 2 ? 0 : random >> 62;
		flip(fd, at, bits);
		reader = open_reader(fd);
		while (qbdt_reader_next(reader))
			;
		refused += qbdt_reader_error(reader)->code != QBDT_OK;
		assert_true(qbdt_reader_error(reader)->offset <= (uint64_t)size);
		qbdt_reader_seek(reader, random % 150);
		qbdt_reader_close(reader);
		flip(fd, at, bits);
	}
	assert_in_range(refused, 50, 3950);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(random_access_equals_streaming),
		cmocka_unit_test(seeking_works_after_checkpoints_are_dropped),
		cmocka_unit_test(a_file_cut_anywhere_gives_its_whole_blocks),
		cmocka_unit_test(a_cut_file_without_blocks_gives_what_it_has),
		cmocka_unit_test(damage_to_any_byte_after_the_header_is_noticed),
		cmocka_unit_test(mutated_records_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
