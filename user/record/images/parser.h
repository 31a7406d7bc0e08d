/* SPDX-License-Identifier: MIT */
/* Reads a target's ELF and ZIP files in a confined process. */
#ifndef TIPTOE_PARSER_H
#define TIPTOE_PARSER_H

#include <sys/types.h>

#include "symbols/image.h"

/* Starts zeroed. The processes start with the first file. */
struct parser {
	pid_t supervisor; /* or 0 */
	int control; /* a socket to it */
	bool has_worker;
	int socket; /* to that */
};

/* As image_read_file(). If that fails it warns of @path, and @image has its layout or nothing. */
void parser_read(struct parser *parser, struct image *image, int fd, const struct archive_key *key,
		 const char *path);
void parser_stop(struct parser *parser);

#endif
