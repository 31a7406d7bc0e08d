/* SPDX-License-Identifier: MIT */
/* Lays out the records that stand by themselves: events, calls, their results, and images. */
#ifndef QBDT_ENCODE_H
#define QBDT_ENCODE_H

#include "layout.h"

/* The usual reader is only sure to see 32 KiB of a record. */
#define MAX_IMAGE_RECORD 32768

static inline uint8_t *put_head(uint8_t *at, enum qbdt_kind kind, uint64_t details, uint64_t word)
{
	return put64(put64(at, kind | details << 8), word);
}

/* Why @record cannot be written, or NULL. */
const char *qbdt_encode_refusal(const struct qbdt_record *record);

/* These return the end of what they wrote. @flags are the header's. */
uint8_t *qbdt_encode_record(uint8_t *at, const struct qbdt_record *record, uint64_t flags);
uint8_t *qbdt_encode_image(uint8_t *at, const struct qbdt_image *image, uint32_t sequence);

#endif
