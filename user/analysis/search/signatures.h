/* SPDX-License-Identifier: MIT */
/* What gives a cipher, a hash or a checksum away. */
#ifndef TIPTOE_SIGNATURES_H
#define TIPTOE_SIGNATURES_H

#include <stddef.h>
#include <stdint.h>

#define MAX_SIGNATURE_WORDS 1024
#define MAX_EVIDENCE 16

/* Where a word was met. */
enum sighting {
	IN_CODE = 1 << 0, /* as an instruction's own constant */
	IN_MEMORY = 1 << 1, /* by a load */
	IN_REGISTER = 1 << 2,
	ANYWHERE = IN_CODE | IN_MEMORY | IN_REGISTER,
	NEGATED_TOO = 1 << 3, /* A compiler may subtract where the source adds. */
};

struct signature {
	const char *algorithm;
	const char *evidence;
	unsigned int needed; /* different words, or runs of an instruction, close together */
	unsigned int sightings; /* those that count */

	/* One of these. A word that fits in 32 bits is looked for as 32 bits. */
	const char *mnemonics;
	const char *words; /* in hexadecimal */
	size_t (*generate)(uint64_t *words, uint64_t parameter);
	void (*byte_table)(uint8_t *table, uint64_t parameter); /* a permutation of 256 bytes */

	uint64_t parameter;
};

/* Those of one algorithm are together, and are at most MAX_EVIDENCE. */
extern const struct signature signatures[];
extern const size_t signature_count;

/* Fills in up to MAX_SIGNATURE_WORDS, and returns how many. */
size_t signature_words(const struct signature *signature, uint64_t *words);

#endif
