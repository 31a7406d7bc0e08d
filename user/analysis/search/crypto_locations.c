// SPDX-License-Identifier: MIT
/*
 * A long trace holds any 32 bits by chance, so signs count only in a burst: enough different ones,
 * each soon after the last. A location counts if it completes a burst, or has one of its own.
 */
#include "analysis/search/crypto_locations.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/search/signatures.h"
#include "util/alloc.h"

#define BURST_GAP 20000 /* instructions */
#define NEAR 1024 /* bytes: in code without names, signs this close are in one location */
#define MAX_LOCATIONS 256 /* of an algorithm */
#define FEW_LOCATIONS 10

/* What has been seen of a signature in its latest burst. */
struct tally {
	uint64_t start, latest;
	unsigned int different;
	uint8_t seen[MAX_SIGNATURE_WORDS / 8];
};

/* A function, or some code without a name, that has shown signs of an algorithm. */
struct crypto_location {
	const struct module *module;
	const struct symbol *symbol;
	uint64_t low, high; /* of the signs' pcs */
	uint64_t latest;
	struct tally tallies[MAX_EVIDENCE];

	struct cursor_inst inst; /* that made it count, if any has */
	unsigned int evidence; /* a bit for each signature */
	uint64_t first, last;
};

struct algorithm {
	struct crypto_location *locations;
	size_t count, capacity;
	size_t recent; /* the location of the last sign */
	uint64_t first_unlisted; /* the instruction at which a location found no room, or 0 */
};

struct crypto_locations {
	struct search *search;
	struct {
		struct tally tally; /* of all locations together */
		size_t first; /* the first signature of its algorithm */
		struct algorithm algorithm; /* only in that one */
	} of[]; /* each signature */
};

struct crypto_locations *crypto_locations_new(struct search *search)
{
	struct crypto_locations *locations =
		xcalloc(1, sizeof(*locations) + signature_count * sizeof(*locations->of));

	locations->search = search;
	for (size_t i = 1, first = 0; i < signature_count; i++) {
		if (strcmp(signatures[i].algorithm, signatures[first].algorithm) != 0)
			first = i;
		locations->of[i].first = first;
	}
	return locations;
}

/* Returns how many different signs the burst had before. */
static unsigned int count_sign(struct tally *tally, uint64_t n, unsigned int needed, int index)
{
	unsigned int before;

	if (!tally->different || n - tally->latest > BURST_GAP)
		*tally = (struct tally){ .start = n };
	before = tally->different;
	tally->latest = n;
	if (index < 0 || !(tally->seen[index / 8] >> index % 8 & 1))
		tally->different += tally->different < needed;
	if (index >= 0)
		tally->seen[index / 8] |= 1U << index % 8;
	return before;
}

static bool is_at(const struct crypto_location *location, const struct location *where)
{
	return location->module == where->module && location->symbol == where->symbol &&
	       (where->symbol ||
		where->offset - location->low + NEAR <= location->high - location->low + 2 * NEAR);
}

/* NULL if there is no room. One that has not counted gives way, the stalest first. */
static struct crypto_location *location_at(struct algorithm *algorithm,
					   const struct location *where)
{
	struct crypto_location *location = NULL;

	if (algorithm->count && is_at(&algorithm->locations[algorithm->recent], where))
		return &algorithm->locations[algorithm->recent];
	for (struct crypto_location *each = algorithm->locations;
	     each < algorithm->locations + algorithm->count; each++) {
		if (is_at(each, where))
			return each;
		if (!each->inst.exists && (!location || each->latest < location->latest))
			location = each;
	}
	if (algorithm->count < MAX_LOCATIONS)
		location = &ARRAY_ADD(algorithm->locations, algorithm->count, algorithm->capacity);
	if (location)
		*location = (struct crypto_location){ where->module, where->symbol, where->offset,
						      .high = where->offset };
	return location;
}

void crypto_locations_add(struct crypto_locations *locations, const struct qbdt_record *record,
			  size_t signature, int index)
{
	const size_t first = locations->of[signature].first,
		     evidence = (signature - first) % MAX_EVIDENCE;
	const unsigned int needed = signatures[signature].needed;
	struct location where = cursor_locate(locations->search->cursor, record->pc);
	struct algorithm *algorithm = &locations->of[first].algorithm;
	struct tally *all = &locations->of[signature].tally, *own;
	const bool completes = count_sign(all, record->n, needed, index) < needed;
	struct crypto_location *location;

	where.offset = where.module ? where.offset : record->pc;
	location = location_at(algorithm, &where);
	if (!location) {
		if (all->different == needed && !algorithm->first_unlisted)
			algorithm->first_unlisted = record->n;
		return;
	}
	algorithm->recent = location - algorithm->locations;
	location->low = MIN(location->low, where.offset);
	location->high = MAX(location->high, where.offset);
	location->latest = record->n;
	own = &location->tallies[evidence];
	count_sign(own, record->n, needed, index);
	if (all->different < needed ||
	    !(completes || own->different == needed || location->evidence >> evidence & 1))
		return;
	location->evidence |= 1U << evidence;
	location->last = record->n;
	if (location->inst.exists)
		return;
	location->first = completes ? all->start : own->start;
	location->inst = cursor_copy_inst(locations->search->cursor, record);
}

static void give_location(struct search *search, const struct crypto_location *location,
			  const struct signature *first)
{
	const char *evidence[MAX_EVIDENCE];
	size_t count = 0;
	struct find_match match = { MATCH_CRYPTO, .inst = location->inst,
				    .crypto = { first->algorithm, evidence, 0, location->first,
						location->last } };

	for (size_t i = 0; i < MAX_EVIDENCE; i++) {
		bool is_new = location->evidence >> i & 1;

		for (size_t j = 0; j < count && is_new; j++)
			is_new = strcmp(evidence[j], first[i].evidence) != 0;
		if (is_new)
			evidence[count++] = first[i].evidence;
	}
	match.crypto.count = count;
	find_give(search, &match);
}

static int by_first(const void *left, const void *right)
{
	const struct crypto_location *a = left, *b = right;

	return COMPARE(a->first, b->first);
}

static void give_algorithm(struct search *search, const struct algorithm *algorithm,
			   const struct signature *first)
{
	const size_t most = search->is_brief ? FEW_LOCATIONS : MAX_LOCATIONS;
	size_t count = 0;

	if (algorithm->count)
		qsort(algorithm->locations, algorithm->count, sizeof(struct crypto_location),
		      by_first);
	for (size_t i = 0; i < algorithm->count; i++)
		if (algorithm->locations[i].inst.exists && count++ < most)
			give_location(search, &algorithm->locations[i], first);
	if (count > most)
		search->visit(search->context,
			      &(struct find_match){
				      MATCH_MORE_CRYPTO,
				      .crypto = { first->algorithm, .count = count - most } });
	if (!algorithm->first_unlisted)
		return;
	report_warning("%s ran in more than %d locations; --from %" PRIu64 " lists the next",
		       first->algorithm, MAX_LOCATIONS, algorithm->first_unlisted);
}

void crypto_locations_finish(struct crypto_locations *locations)
{
	for (size_t i = 0; i < signature_count; i++) {
		give_algorithm(locations->search, &locations->of[i].algorithm, &signatures[i]);
		free(locations->of[i].algorithm.locations);
	}
	free(locations);
}
