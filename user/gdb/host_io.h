/* SPDX-License-Identifier: MIT */
/* The vFile packets: the modules' files, and the maps, for reading only. */
#ifndef TIPTOE_HOST_IO_H
#define TIPTOE_HOST_IO_H

#include "gdb/debuggee.h"
#include "util/bytes.h"

#define MAX_SERVED_FILES 4096

/* Starts zeroed. */
struct host_io {
	struct served_file {
		bool is_open;
		const struct module_file *file;
		struct bytes text; /* without a @file */
	} * files;
	size_t count, capacity;
};

/* @request is what follows "vFile:". */
void host_io_answer(struct host_io *io, struct debuggee *debuggee, const char *request,
		    struct bytes *reply);
void host_io_free(struct host_io *io);

#endif
