/* SPDX-License-Identifier: MIT */
/* For replay.c: the records of a trace in either format, known by its contents. */
#ifndef TIPTOE_INPUT_H
#define TIPTOE_INPUT_H

#include <fcntl.h>

#include "read/x64dbg.h"

/* Opening a named pipe must not wait for a writer. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

struct input {
	int fd;
	struct qbdt_reader *qbdt; /* one of these two is NULL */
	struct x64dbg_reader *x64dbg;
	bool has_tried_index;
	struct qbdt_error error; /* a limit of the replay's own, which ends it */
};

/* Returns -1 after reporting why not. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

static inline const struct qbdt_record *input_next(struct input *input)
{
	return input->qbdt ? qbdt_reader_next(input->qbdt) : x64dbg_next(input->x64dbg);
}

bool input_seek(struct input *input, uint64_t n);
void input_rewind(struct input *input);

uint64_t input_tell(const struct input *input);
struct qbdt_progress input_progress(const struct input *input);
const struct qbdt_error *input_error(const struct input *input);
void input_show_progress(const struct input *input);

#endif
