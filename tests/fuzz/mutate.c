// SPDX-License-Identifier: MIT
/*
 * mutate RUNS SEED_FILE...: drives a target with the same mutations every time, in place of
 * libFuzzer, and prints how many inputs it accepted. After a crash, the input is still in its file.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "targets.h"
#include "tests/include/random.h"

#define MAX_INPUT 131072

static size_t mutate(uint8_t *data, size_t size)
{
	static const uint8_t telling[] = "\0\1\x0f\x10\x7f\x80\xff"
					 "0179f\"{[,:+/ \n\\";
	size_t at = below(size), from = below(size), length = 1 + below(16);

	/* Much of a trace is padding. */
	for (int tries = 0; tries < 8 && !data[at]; tries++)
		at = below(size);
	if (length > size - (at > from ? at : from))
		length = size - (at > from ? at : from);
	switch (below(8)) {
	case 0:
		memmove(data + at, data + at + length, size - at - length);
		return size - length;
	case 1:
		memmove(data + at, data + from, length);
		return size;
	case 2:
		return below(4) ? size : at;
	case 3 ... 4:
		data[at] ^= 1 << below(8);
		return size;
	default:
		data[at] = telling[below(sizeof(telling))];
		return size;
	}
}

int main(int argc, char **argv)
{
	static uint8_t data[MAX_INPUT];

	if (argc < 3)
		errx(2, "usage: mutate RUNS SEED_FILE...");
	LLVMFuzzerInitialize(&argc, &argv);
	for (long run = strtol(argv[1], NULL, 10); run--;) {
		FILE *seed = fopen(argv[2 + below(argc - 2)], "r");
		size_t size;

		if (!seed)
			abort();
		size = fread(data, 1, sizeof(data), seed);
		fclose(seed);
		for (size_t count = 1 + below(3); count && size; count--)
			size = mutate(data, size);
		LLVMFuzzerTestOneInput(data, size);
	}
	return dprintf(STDOUT_FILENO, "%zu\n", inputs_accepted) < 0;
}
