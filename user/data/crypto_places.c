// SPDX-License-Identifier: MIT
/*
 * A long trace holds any 32 bits by chance, so signs count only in a burst: enough different ones,
 * each soon after the last. A place counts if it completes a burst, or has one of its own.
 */
#include "data/crypto_places.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "data/signatures.h"

#define BURST_GAP 20000 /* instructions */
#define NEAR 1024 /* bytes: in code without names, signs this close are in one place */
#define MAX_PLACES 256 /* of an algorithm */
#define PLACES_AS_TEXT 10
#define NAME_COLUMN 10
#define EVIDENCE_COLUMN 26

/* What has been seen of a signature in its latest burst. */
struct tally {
	uint64_t start, latest;
	unsigned int different;
	uint8_t seen[MAX_SIGNATURE_WORDS / 8];
};

/* A function, or some code without a name, that has shown signs of an algorithm. */
struct site {
	const struct module *module;
	const struct symbol *symbol;
	uint64_t low, high; /* of the signs' pcs */
	uint64_t latest;
	struct tally tallies[MAX_EVIDENCE];

	json_t *place; /* of the instruction that made it count, or NULL */
	unsigned int evidence; /* a bit for each signature */
	uint64_t first, last;
};

struct algorithm {
	struct site *sites;
	size_t count, capacity;
	size_t recent; /* the site of the last sign */
	uint64_t first_unlisted; /* the instruction at which a place found no room, or 0 */
};

struct crypto_places {
	struct search *search;
	struct tally *tallies; /* of all places together */
	size_t *first_of; /* for each signature, the first of its algorithm */
	struct algorithm *algorithms; /* by that number */
};

struct crypto_places *crypto_places_new(struct search *search)
{
	struct crypto_places *places = xcalloc(1, sizeof(*places));

	*places = (struct crypto_places){ search, xcalloc(signature_count, sizeof(struct tally)),
					  xcalloc(signature_count, sizeof(size_t)),
					  xcalloc(signature_count, sizeof(struct algorithm)) };
	for (size_t i = 1; i < signature_count; i++)
		places->first_of[i] = strcmp(signatures[i].algorithm, signatures[i - 1].algorithm) ?
					      i :
					      places->first_of[i - 1];
	return places;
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

static bool is_at(const struct site *site, const struct place *place)
{
	return site->module == place->module && site->symbol == place->symbol &&
	       (place->symbol ||
		place->offset - site->low + NEAR <= site->high - site->low + 2 * NEAR);
}

/* NULL if there is no room. One that has not counted gives way, the stalest first. */
static struct site *site_at(struct algorithm *algorithm, const struct place *place)
{
	struct site *site = NULL;

	if (algorithm->count && is_at(&algorithm->sites[algorithm->recent], place))
		return &algorithm->sites[algorithm->recent];
	for (struct site *each = algorithm->sites; each < algorithm->sites + algorithm->count;
	     each++) {
		if (is_at(each, place))
			return each;
		if (!each->place && (!site || each->latest < site->latest))
			site = each;
	}
	if (algorithm->count < MAX_PLACES) {
		algorithm->sites = xgrow(algorithm->sites, &algorithm->capacity,
					 algorithm->count + 1, sizeof(*site));
		site = &algorithm->sites[algorithm->count++];
	}
	if (site)
		*site = (struct site){ place->module, place->symbol, place->offset,
				       .high = place->offset };
	return site;
}

void crypto_places_add(struct crypto_places *places, const struct qbdt_record *record,
		       size_t signature, int index)
{
	const size_t first = places->first_of[signature],
		     evidence = (signature - first) % MAX_EVIDENCE;
	const unsigned int needed = signatures[signature].needed;
	struct place place = places_find(&places->search->trace->places, record->pc);
	struct algorithm *algorithm = &places->algorithms[first];
	struct tally *all = &places->tallies[signature], *own;
	const bool completes = count_sign(all, record->n, needed, index) < needed;
	struct site *site;

	place.offset = place.module ? place.offset : record->pc;
	site = site_at(algorithm, &place);
	if (!site) {
		if (all->different == needed && !algorithm->first_unlisted)
			algorithm->first_unlisted = record->n;
		return;
	}
	algorithm->recent = site - algorithm->sites;
	site->low = MIN(site->low, place.offset);
	site->high = MAX(site->high, place.offset);
	site->latest = record->n;
	own = &site->tallies[evidence];
	count_sign(own, record->n, needed, index);
	if (all->different < needed ||
	    !(completes || own->different == needed || site->evidence >> evidence & 1))
		return;
	site->evidence |= 1U << evidence;
	site->last = record->n;
	if (site->place)
		return;
	site->first = completes ? all->start : own->start;
	site->place = json_pack("{so}", "n", json_count(record->n));
	put_instruction(&places->search->listing, site->place, record);
}

static json_t *site_json(const struct site *site, const struct signature *first)
{
	json_t *object = json_pack("{ss ss s[]}", "type", "crypto", "algorithm", first->algorithm,
				   "evidence");

	for (size_t i = 0; i < MAX_EVIDENCE; i++)
		if (site->evidence >> i & 1 && !meta_lists(object, "evidence", first[i].evidence))
			json_array_append_new(json_object_get(object, "evidence"),
					      json_string(first[i].evidence));
	json_object_update(object, site->place);
	json_put(object, "first", json_count(site->first));
	json_put(object, "last", json_count(site->last));
	return object;
}

static void print_site(const json_t *object)
{
	const json_t *evidence;
	size_t i;

	print(DIM, "%*" PRIu64, NAME_COLUMN - 2, meta_get_number(object, "n"));
	print(BOLD, "  %s", meta_get_text(object, "algorithm"));
	print_tab(EVIDENCE_COLUMN, 2);
	json_array_foreach(json_object_get(object, "evidence"), i, evidence)
		print(PLAIN, "%s%s", i ? ", " : "by its ", json_string_value(evidence));
	print(PLAIN, ", from %" PRIu64 " to %" PRIu64, meta_get_number(object, "first"),
	      meta_get_number(object, "last"));
	print_place_of(object);
	print_newline();
}

static int by_first(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return (a->first > b->first) - (a->first < b->first);
}

static void print_algorithm(struct search *search, const struct algorithm *algorithm,
			    const struct signature *first)
{
	const size_t most =
		search->json || search->limit != UINT64_MAX ? MAX_PLACES : PLACES_AS_TEXT;
	size_t count = 0;

	if (algorithm->count)
		qsort(algorithm->sites, algorithm->count, sizeof(struct site), by_first);
	for (size_t i = 0; i < algorithm->count; i++) {
		const struct site *site = &algorithm->sites[i];
		json_t *object = site->place && count++ < most && find_count(search) ?
					 site_json(site, first) :
					 NULL;

		if (object)
			search->json ? print_json(json_incref(object)) : print_site(object);
		json_decref(object);
		json_decref(site->place);
	}
	if (count > most) {
		print_tab(NAME_COLUMN, 0);
		print(YELLOW, "and %s in %zu more places, which a large --limit lists",
		      first->algorithm, count - most);
		print_newline();
	}
	if (!algorithm->first_unlisted)
		return;
	output_flush();
	report_warning("%s ran in more than %d places; --from %" PRIu64 " lists the next",
		       first->algorithm, MAX_PLACES, algorithm->first_unlisted);
}

void crypto_places_finish(struct crypto_places *places)
{
	for (size_t i = 0; i < signature_count; i++) {
		print_algorithm(places->search, &places->algorithms[i], &signatures[i]);
		free(places->algorithms[i].sites);
	}
	free(places->algorithms);
	free(places->first_of);
	free(places->tallies);
	free(places);
}
