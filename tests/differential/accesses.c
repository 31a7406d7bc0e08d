// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "differential.h"

#define MAX_REFUSALS_PER_TRIAL 200
#define EXIT_SKIP 77

/* Returns whether the group showed everything that it should. */
static bool test_group(const struct group *group, u32 vl, unsigned long trials)
{
	static struct trial trial;
	unsigned long counts[OUTCOMES + 1] = { 0 }, ran = 0;
	unsigned int seen = 0;

	for (unsigned long i = 0; ran < trials && i < trials * MAX_REFUSALS_PER_TRIAL; i++) {
		enum outcome outcome;

		if (!run_trial(group, BY_CHANCE, vl, &trial))
			continue;
		outcome = check_trial(&trial);
		seen |= 1U << outcome;
		counts[outcome]++;
		ran++;
	}
	printf("%-20s %6lu %6lu %6lu %6lu %6lu %9lu\n", group->name, ran, counts[NO_ACCESS],
	       counts[READS], counts[WRITES], counts[READS_AND_WRITES], counts[OUTCOMES]);
	if (ran == trials && !(group->outcomes & ~seen))
		return true;
	warnx("\"%s\" was not exercised enough", group->name);
	return false;
}

static const struct part *find_part(const char *name)
{
	for (const struct part *part = parts; part->name; part++)
		if (!strcmp(part->name, name))
			return part;
	errx(2, "there is no part called \"%s\"", name);
}

bool test_accesses(const char *name, u32 vl, unsigned long count)
{
	const struct part *part = find_part(name);
	bool covered = true;

	if (part->hwcap2 & ~getauxval(AT_HWCAP2))
		errx(EXIT_SKIP, "this CPU lacks %s", part->name);
	printf("%-20s %6s %6s %6s %6s %6s %9s\n", "group", "ran", "none", "read", "write", "both",
	       "undecoded");
	for (const struct group *group = part->groups; group->name; group++)
		covered &= test_group(group, vl, count);
	return covered;
}
