// SPDX-License-Identifier: MIT
/* The encodings to draw from. A pattern may cover unallocated ones, which the CPU refuses. */
#include "differential.h"

#define N (1 << NO_ACCESS)
#define R (1 << READS)
#define W (1 << WRITES)
#define RW (1 << READS_AND_WRITES)

/* clang-format off */
static const struct group base[] = {
	{ "literal",            ".. 011 . 00 ................... .....",     R | N, PLAIN },
	{ "unsigned offset",    ".. 111 . 01 .. ............ ..... .....",   R | W, PLAIN },
	{ "unscaled",           ".. 111 . 00 .. 0 ......... 00 ..... .....", R | W, PLAIN },
	{ "post-index",         ".. 111 . 00 .. 0 ......... 01 ..... .....", R | W, PLAIN },
	{ "unprivileged",       ".. 111 0 00 .. 0 ......... 10 ..... .....", R | W, PLAIN },
	{ "pre-index",          ".. 111 . 00 .. 0 ......... 11 ..... .....", R | W, PLAIN },
	{ "register offset",    ".. 111 . 00 .. 1 ..... .1.. 10 ..... .....", R | W, PLAIN },
	{ "prefetch",           "11 111 0 0. 10 ............ ..... .....",   N, PLAIN },
	{ "authenticated",      "11 111 0 00 .. 1 ......... .1 ..... .....", R, SIGNED_BASE },
	{ "pair",               ".. 101 . 0 .. . ....... ..... ..... .....", R | W, PLAIN },
	{ "non-temporal pair",  ".. 101 . 0 00 . ....... ..... ..... .....", R | W, PLAIN },
	{ "ldpsw, stgp",        "01 101 0 0 .. . ....... ..... ..... .....", R | W, PLAIN },
	{ "acquire, release",   ".. 001000 1 . 0 11111 . 11111 ..... .....", R | W, PLAIN },
	{ "ldapr",              ".. 111000 101 11111 110000 ..... .....",    R, PLAIN },
	{ "ldapur, stlur",      ".. 011001 .. 0 ......... 00 ..... .....",   R | W, PLAIN },
	{ "ldxr",               ".. 001000 010 11111 . 11111 ..... .....",   R, PLAIN },
	{ "ldxp",               "1. 001000 011 11111 . ..... ..... .....",   R, PLAIN },
	{ "stxr",               ".. 001000 000 ..... . 11111 ..... .....",   W | N, MONITOR },
	{ "stxp",               "1. 001000 001 ..... . ..... ..... .....",   W | N, MONITOR },
	{ "cas",                ".. 001000 1.1 ..... . 11111 ..... .....",   R | RW, COMPARE },
	{ "casp",               "0. 001000 0.1 ....0 . 11111 ..... ....0",   R | RW, COMPARE },
	{ "ld<op>",             ".. 111000 ..1 ..... 0... 00 ..... .....",   RW, PLAIN },
	{ "ld<min, max>",       ".. 111000 ..1 ..... 01.. 00 ..... .....",   RW, PLAIN },
	{ "st<op>",             ".. 111000 ..1 ..... 0... 00 ..... 11111",   RW, PLAIN },
	{ "swp",                ".. 111000 ..1 ..... 1000 00 ..... .....",   RW, PLAIN },
	{ "structures",         "0. 0011000 . 000000 .... .. ..... .....",   R | W, PLAIN },
	{ "structures, post",   "0. 0011001 . 0..... .... .. ..... .....",   R | W, PLAIN },
	{ "lane",               "0. 0011010 .. 00000 .... .. ..... .....",   R | W, PLAIN },
	{ "lane, post",         "0. 0011011 .. ..... .... .. ..... .....",   R | W, PLAIN },
	{ "replicate",          "0. 0011011 1. ..... 11.0 .. ..... .....",   R, PLAIN },
	{ "tags",               "11011001 .. 1 ......... .. ..... .....",    W | N, PLAIN },
	{ "dc zva and kin",     "1101010100 0 01 011 0111 0100 ... .....",   W | N, BLOCK },
	{ "cache maintenance",  "1101010100 0 01 011 0111 .... ..1 .....",   N, BLOCK },
	{ "any load or store",  ".... 1.0 .........................",        R | W, PLAIN },

	{ "sve ldr",            "1000010 110 ...... 0.0 ... ..... .....",    R, PLAIN },
	{ "sve str",            "1110010 110 ...... 0.0 ... ..... .....",    W, PLAIN },
	{ "sve ld1r",           "1000010 .. 1 ...... 1.. ... ..... .....",   R | N, PLAIN },
	{ "sve ld1rq, ld1ro",   "1010010 .. 0. ..... 00. ... ..... .....",   R, PLAIN },
	{ "sve ld1, scalar",    "1010010 .... ..... 010 ... ..... .....",    R | N, PLAIN },
	{ "sve ld1, mul vl",    "1010010 .... 0.... 101 ... ..... .....",    R | N, PLAIN },
	{ "sve ldff1",          "1010010 .... ..... 011 ... ..... .....",    R, SPECULATIVE_LANES },
	{ "sve ldnf1",          "1010010 .... 1.... 101 ... ..... .....",    R, SPECULATIVE_LANES },
	{ "sve ld2-4, ldnt1",   "1010010 .... ..... 11. ... ..... .....",    R, PLAIN },
	{ "sve st1, scalar",    "1110010 .... ..... 010 ... ..... .....",    W | N, PLAIN },
	{ "sve st1, mul vl",    "1110010 .... 0.... 111 ... ..... .....",    W | N, PLAIN },
	{ "sve st2-4, stnt1",   "1110010 .... ..... .11 ... ..... .....",    W, PLAIN },
	{ "gather, 32 bits",    "1000010 .... ..... 0.0 ... ..... .....",    R, LANES },
	{ "gather, unpacked",   "1100010 .... ..... 0.0 ... ..... .....",    R, LANES },
	{ "gather, 64 bits",    "1100010 ..1. ..... 1.0 ... ..... .....",    R, LANES },
	{ "gather, immediate",  "1.00010 ..01 ..... 1.0 ... ..... .....",    R, LANES },
	{ "gather, ldnt1",      "1.00010 ..00 ..... 1.. ... ..... .....",    R, LANES },
	{ "gather, ldff1",      "1.00010 .... ..... ..1 ... ..... .....",    R, SPECULATIVE_LANES },
	{ "scatter, extended",  "1110010 .... ..... 1.0 ... ..... .....",    W, LANES },
	{ "scatter, 64 bits",   "1110010 ..0. ..... 101 ... ..... .....",    W, LANES },
	{ "scatter, immediate", "1110010 ..1. ..... 101 ... ..... .....",    W, LANES },
	{ "scatter, stnt1",     "1110010 ...0 ..... 001 ... ..... .....",    W, LANES },
	{ "sve prefetch",       "1.00010 ..00 ..... 11. ... ..... 0....",    N, LANES },
	{ "any sve memory",     "1..0010 .........................",         R | W, LANES },

	{ "integer, immediate", "... 100 ..........................",        N, PLAIN },
	{ "integer, register",  "... . 101 .........................",       N, PLAIN },
	{ "simd and fp",        "0.. . 111 .........................",       N, PLAIN },
	{ "crypto",             "11001110 ........................",         N, PLAIN },
	{ "sve arithmetic",     "0..0010 .........................",         N, PLAIN },
	{ "barriers",           "1101010100 0 00 011 0011 .... ... 11111",   N, PLAIN },
	{ "smstart, smstop",    "1101010100 0 00 011 0100 0... 011 11111",   N, PLAIN },
	{ 0 },
};

static const struct group mops[] = {
	{ "copy forwards",      "00 011 0 01 .. 0 ..... .... 01 ..... .....", RW | N, PLAIN },
	{ "copy either way",    "00 011 1 01 .. 0 ..... .... 01 ..... .....", RW | N, PLAIN },
	{ "set",                "00 011 . 01 11 0 ..... .... 01 ..... .....", W | N, PLAIN },
	{ 0 },
};

static const struct group lse128[] = {
	{ "128-bit atomics",    "00 011001 ..1 ..... .0.. 00 ..... .....",   RW, PLAIN },
	{ 0 },
};

static const struct group sve2p1[] = {
	{ "quadwords, scalar",  "1010010 ..0. ..... 100 ... ..... .....",    R, PLAIN },
	{ "quadwords, mul vl",  "1010010 ..00 1.... ..1 ... ..... .....",    R, PLAIN },
	{ "st1w, st1d of .q",   "1110010 1..0 0.... .1. ... ..... .....",    W, PLAIN },
	{ "st2q to st4q",       "1110010 0... ..... 000 ... ..... .....",    W, PLAIN },
	{ "ld1q",               "1100010 0000 ..... 101 ... ..... .....",    R, LANES },
	{ "st1q",               "1110010 0001 ..... 001 ... ..... .....",    W, LANES },
	{ 0 },
};
/* clang-format on */

const struct part parts[] = {
	{ "base", 0, base },
	{ "MOPS", 1UL << 43, mops },
	{ "LSE128", 1UL << 47, lse128 },
	{ "SVE2.1", 1UL << 36, sve2p1 },
	{ 0 },
};
