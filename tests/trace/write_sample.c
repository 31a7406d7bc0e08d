// SPDX-License-Identifier: MIT
/* write_sample VERSION COUNT: libqbdt's file of made-up instructions, on standard output. */
#include <stdlib.h>
#include <unistd.h>

#include "../unit/qbdt_sample.h"

int main(int argc, char **argv)
{
	struct qbdt_writer_options options = { .arch = QBDT_ARCH_ARM64, .workers = 2 };

	if (argc != 3)
		return 2;
	options.version = strtoul(argv[1], NULL, 0);
	return !!sample_write(STDOUT_FILENO, &options, options.version, strtoull(argv[2], NULL, 0));
}
