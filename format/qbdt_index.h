/* SPDX-License-Identifier: MIT */
/* libqbdt: moving about in a large trace. */
#ifndef QBDT_INDEX_H
#define QBDT_INDEX_H

#include "qbdt.h"

/* Goes back to the first record. A failure shows in qbdt_reader_error(), as at the end. */
void qbdt_reader_rewind(struct qbdt_reader *reader);

#endif
