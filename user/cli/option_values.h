/* SPDX-License-Identifier: MIT */
/*
 * Numbers in options. Letter case and surrounding spaces do not matter. Each function returns the
 * value, or reports what @option expects and exits with the verb's status for trouble.
 */
#ifndef TIPTOE_OPTION_VALUES_H
#define TIPTOE_OPTION_VALUES_H

#include <stdint.h>

/* Decimal or 0x, with k, M or G for powers of 1,000. */
uint64_t value_count(const char *option, const char *text, uint64_t min, uint64_t max);

/* Bytes, with k, M or G for powers of 1,024. */
uint64_t value_size(const char *option, const char *text, uint64_t min, uint64_t max);

/* Milliseconds, above zero, from ms, s, m or h; a bare number is seconds. */
uint64_t value_time_ms(const char *option, const char *text);

#endif
