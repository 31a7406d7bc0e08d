// SPDX-License-Identifier: MIT
/*
 * A fuzz target for each parser, with libFuzzer's entry points; FUZZ_TARGET names one. It runs in a
 * directory that seeds.py has prepared, and takes each input through the commands that read it.
 */
#include "targets.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/verify.h"
#include "format/log/log_blocks.h"
#include "gdb/packet.h"
#include "gdb/server.h"
#include "print/commands.h"
#include "print/output.h"
#include "record/filters/filter_location.h"
#include "symbols/image.h"
#include "trace/loc_resolver.h"
#include "util/alloc.h"

#define MAX_TEXT 4096
#define MAPPED_OFFSET 64 /* within the first member of an archive */

/* Returns whether the input was accepted. */
static bool read_trace(const char *path)
{
	struct dump_options listing = { .selection = SELECTION_OF_ALL };
	struct at_options state = { .selection = SELECTION_OF_ALL,
				    .memory = (const char *[]){ "0x500000/64" },
				    .stack = true,
				    .memory_count = 1 };
	const struct trace *trace = trace_open(path, NULL);
	struct verdict verdict;
	bool is_whole;

	if (!trace || verify(trace, &verdict)) {
		trace_close(trace);
		return false;
	}
	is_whole = !cursor_error(verdict.cursor)->code && trace->meta_status != META_IS_IGNORED;
	print_verdict(&verdict, false);
	verdict_free(&verdict);
	listing.selection.count = 100;
	print_dump(trace, &listing);
	listing.json = true;
	listing.selection.from = state.selection.from = 3;
	print_dump(trace, &listing);
	print_at(trace, &state);
	print_info(trace, &(struct info_options){ .walk.selection = SELECTION_OF_ALL, .top = 5 });
	print_call_tree(
		trace,
		&(struct call_list_options){ .walk.selection = SELECTION_OF_ALL, .depth = 20 },
		false, 4);
	trace_close(trace);
	return is_whole;
}

static bool has_instruction(const char *path)
{
	const int fd = open(path, O_RDONLY);
	struct log_reader *reader = log_reader_open(fd, &(struct qbdt_error){});
	const bool has_one = reader && log_reader_seek(reader, 10);

	log_reader_close(reader);
	close(fd);
	return has_one;
}

/* Checksums would stop every mutation, so the input is a block's streams, each after its size. */
static bool read_log(const char *path)
{
	const struct qbdt_writer_options options = { 9, .arch = QBDT_ARCH_ARM64 };
	FILE *input = fopen("input", "r"), *log = (remove(path), fopen(path, "w"));
	struct log_sink sink = {};
	struct qbdt_error error;
	uint16_t size;

	if (!input || !log || log_sink_open(&sink, fileno(log), &options, &error))
		abort();
	for (int i = 0; i < LOG_STREAMS && fread(&size, sizeof(size), 1, input); i++)
		sink.at[i] += fread(sink.at[i], 1, size, input);
	sink.block.flags = LOG_BEGINS_SEGMENT;
	log_sink_write_block(&sink, &error);
	fclose(input);
	fclose(log);
	log_sink_free(&sink);
	read_trace(path);
	return has_instruction(path);
}

static bool read_symbols(const char *path)
{
	const struct trace *trace = trace_open(
		path, &(struct trace_options){ &(struct symbol_source){ "demo", "input" },
					       .symbol_source_count = 1 });
	const bool is_read =
		trace &&
		!print_dump(trace, &(struct dump_options){ .selection = SELECTION_OF_ALL });

	trace_close(trace);
	return is_read;
}

static void read_text(char text[MAX_TEXT])
{
	FILE *file = fopen("input", "r");

	if (!file)
		abort();
	text[fread(text, 1, MAX_TEXT - 1, file)] = 0;
	fclose(file);
}

/* A location for a reading command. */
static bool read_loc(const char *path)
{
	static const struct trace *trace;
	struct cursor *cursor;
	char text[MAX_TEXT];
	struct locspec loc;
	bool is_read;

	trace = trace ?: trace_open(path, NULL);
	cursor = trace ? cursor_open(trace, 0) : NULL;
	if (!cursor)
		abort();
	read_text(text);
	is_read = !locspec_resolve(cursor, text, &loc) +
		  !locspec_resolve_sized(cursor, text, UINT32_MAX, &loc);
	cursor_close(cursor);
	return is_read;
}

/* A location for the recorder. */
static bool read_place(const char *path)
{
	struct locations locations = {};
	char text[MAX_TEXT];
	bool is_watch;

	(void)path;
	read_text(text);
	locations_add_point(&locations, LOCATION_START, "--start", text);
	locations_add_module(&locations, false, "--module", text);
	locations_add_range(&locations, false, "--range", text);
	is_watch = !locations_add_point(&locations, LOCATION_WRITE, "--watch", text);
	locations_destroy(&locations);
	return is_watch;
}

/* A file that the target has mapped. */
static bool read_image(const char *path)
{
	struct image image = { .wants_all_slots = true };
	int fd = open(path, O_RDONLY);
	uint64_t addr = 0;
	bool has_names;

	image_read_file(&image, fd, &(struct archive_key){ .offset = MAPPED_OFFSET },
			image_open_debug_file, NULL);
	close(fd);
	image_address_of(&image, MAPPED_OFFSET, &addr);
	image_symbol_at(&image, addr);
	image_slot_at(&image, addr);
	has_names = image.symbol_count && image.slot_count;
	image_destroy(&image);
	return has_names;
}

/* Few random packets would have the right checksum, so all lines but the first are framed here. */
static int frame_packets(void)
{
	struct packet_link link = { .out = memfd_create("requests", 0) };
	FILE *input = fopen("input", "r");
	struct bytes line = {};
	ssize_t size;

	for (bool is_first = true; (size = getline(&line.data, &line.capacity, input)) > 0;
	     is_first = false) {
		line.size = size - (line.data[size - 1] == '\n');
		if (!is_first)
			packet_send(&link, &line);
		else if (write(link.out, line.data, line.size) < 0)
			abort();
	}
	fclose(input);
	free(line.data);
	packet_link_free(&link);
	lseek(link.out, 0, SEEK_SET);
	return link.out;
}

static bool read_packets(const char *path)
{
	static const struct trace_options options;
	const struct trace *trace = trace_open(path, &options);
	struct debuggee *debuggee = debuggee_open(trace, &options);
	const int in = frame_packets(), out = memfd_create("replies", 0);
	char replies[MAX_PACKET];
	ssize_t size;

	if (server_serve(debuggee, in, out) == SERVER_FAILED)
		abort();
	size = pread(out, replies, sizeof(replies), 0);
	close(in);
	close(out);
	debuggee_close(debuggee);
	trace_close(trace);
	return size > 0 && !memmem(replies, size, "$E01#", 5) && !memmem(replies, size, "$#00", 4);
}

static const struct target {
	const char *name;
	const char *input, *trace;
	bool (*read)(const char *trace);
} targets[] = {
	{ "qbdt", "input", "input", read_trace },
	{ "log", "input", "made.log", read_log },
	{ "x64dbg", "input", "input", read_trace },
	{ "meta", "trace.bin.meta", "trace.bin", read_trace },
	{ "symbols", "input", "trace.bin", read_symbols },
	{ "loc", "input", "trace.bin", read_loc },
	{ "place", "input", "input", read_place },
	{ "image", "input", "input", read_image },
	{ "gdb", "input", "trace.bin", read_packets },
}, *target;

size_t inputs_accepted;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");

	(void)argc, (void)argv;
	for (size_t i = 0; name && i < ARRAY_SIZE(targets); i++)
		if (!strcmp(name, targets[i].name))
			target = &targets[i];
	if (!target)
		errx(2,
		     "set FUZZ_TARGET to qbdt, log, x64dbg, meta, symbols, loc, place, image or gdb");
	/* The descriptors stay open, for the sanitizers and the fuzzer. */
	stdout = stderr = fopen("/dev/null", "w");
	output_begin();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file;

	/* Truncating a file makes some file systems wait for the disk. */
	remove(target->input);
	file = fopen(target->input, "w");
	if (!file || fwrite(data, 1, size, file) != size || fclose(file))
		abort();
	inputs_accepted += target->read(target->trace);
	return 0;
}
