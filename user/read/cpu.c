// SPDX-License-Identifier: MIT
#include "read/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "arch/x86.h"
#include "common/alloc.h"
#include "read/meta.h"

#define CPUID_BMI1 (1 << 3)
#define CPUID_LZCNT (1 << 5)

static struct {
	unsigned int mask, quirks;
} chosen;

static int choose_one(const char *word)
{
	static const struct {
		enum x86_quirk quirk;
		const char *without, *with;
	} names[] = {
		{ X86_IS_AMD, "intel", "amd" },
		{ X86_LACKS_LZCNT, "lzcnt", "no-lzcnt" },
		{ X86_LACKS_TZCNT, "tzcnt", "no-tzcnt" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool has_it = !strcasecmp(word, names[i].with);

		if (has_it || !strcasecmp(word, names[i].without)) {
			chosen.mask |= names[i].quirk;
			chosen.quirks &= ~names[i].quirk;
			chosen.quirks |= has_it ? names[i].quirk : 0;
			return 0;
		}
	}
	report_error("--cpu: '%s' is no vendor or feature that changes how code is read", word);
	return report_hint(
		"use intel, amd, lzcnt, no-lzcnt, tzcnt or no-tzcnt, as in --cpu intel,no-lzcnt");
}

int cpu_choose(const char *words)
{
	char *copy = xstrdup(words), *rest, *word = strtok_r(copy, ", \t\r\n", &rest);
	int result = choose_one(word ?: "");

	while (!result && (word = strtok_r(NULL, ", \t\r\n", &rest)))
		result = choose_one(word);
	free(copy);
	return result;
}

static bool lacks(const json_t *cpu, const char *word, uint64_t feature)
{
	const json_t *cpuid = json_object_get(cpu, "cpuid");

	return meta_has(cpuid, word) && !(meta_get_number(cpuid, word) & feature);
}

const struct arch *cpu_dialect(const struct arch *arch, const json_t *cpu)
{
	const char *vendor = meta_get_text(cpu, "vendor");
	unsigned int quirks = 0;

	if (!strcmp(vendor, "AuthenticAMD") || !strcmp(vendor, "HygonGenuine"))
		quirks |= X86_IS_AMD;
	if (lacks(cpu, "80000001.ecx", CPUID_LZCNT))
		quirks |= X86_LACKS_LZCNT;
	if (lacks(cpu, "7.ebx", CPUID_BMI1))
		quirks |= X86_LACKS_TZCNT;
	quirks = (quirks & ~chosen.mask) | chosen.quirks;
	return arch->with_quirks ? arch->with_quirks(arch, quirks) : arch;
}
