/* SPDX-License-Identifier: MIT */
/*
 * Values of options. Letter case and surrounding spaces do not matter. Each value_*() returns the
 * value, or reports what @option expects and exits with the verb's status for trouble.
 */
#ifndef TIPTOE_OPTION_VALUES_H
#define TIPTOE_OPTION_VALUES_H

#include <argp.h>
#include <stdint.h>

/* Decimal or 0x, with k, M or G for powers of 1,000. */
uint64_t value_count(const char *option, const char *text, uint64_t min, uint64_t max);

/* Bytes, with k, M or G for powers of 1,024. */
uint64_t value_size(const char *option, const char *text, uint64_t min, uint64_t max);

/* Milliseconds, above zero, from ms, s, m or h; a bare number is seconds. */
uint64_t value_time_ms(const char *option, const char *text);

/* For a verb whose one option of its own is a flag, with this key. The parser's input is a bool. */
#define OPTION_FLAG 0x200
error_t option_parse_flag(int key, char *argument, struct argp_state *state);

#endif
