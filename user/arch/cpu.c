// SPDX-License-Identifier: MIT
#include "arch/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "arch/x86.h"
#include "util/alloc.h"

#define CPUID_BMI1 (1 << 3)
#define CPUID_LZCNT (1 << 5)

#if defined(__aarch64__)

#define MIDR_FILE "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"

json_t *cpu_describe_native(void)
{
	FILE *file = fopen(MIDR_FILE, "re");
	json_t *midr = NULL;
	char text[32];

	if (file && fgets(text, sizeof(text), file))
		midr = json_hex(strtoull(text, NULL, 16));
	if (file)
		fclose(file);
	return json_pack("{so* so so}", "midr", midr, "hwcap", json_hex(getauxval(AT_HWCAP)),
			 "hwcap2", json_hex(getauxval(AT_HWCAP2)));
}

#elif defined(__x86_64__)

#include <cpuid.h>

struct leaf {
	unsigned int eax, ebx, ecx, edx;
};

/* All zeros if the processor has no such leaf. */
static struct leaf read_leaf(unsigned int number)
{
	struct leaf leaf = {};

	__get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
	return leaf;
}

json_t *cpu_describe_native(void)
{
	const struct leaf maker = read_leaf(0), basic = read_leaf(1), newer = read_leaf(7),
			  extended = read_leaf(0x80000001);
	const unsigned int vendor[] = { maker.ebx, maker.edx, maker.ecx, 0 };
	unsigned int family = basic.eax >> 8 & 0xf, model = basic.eax >> 4 & 0xf;

	if (family >= 6)
		model |= basic.eax >> 12 & 0xf0;
	if (family == 0xf)
		family += basic.eax >> 20 & 0xff;
	return json_pack("{so* si si si s{so so so so so so so}}", "vendor",
			 json_string((const char *)vendor), "family", family, "model", model,
			 "stepping", basic.eax & 0xf, "cpuid", "1.ecx", json_hex(basic.ecx),
			 "1.edx", json_hex(basic.edx), "7.ebx", json_hex(newer.ebx), "7.ecx",
			 json_hex(newer.ecx), "7.edx", json_hex(newer.edx), "80000001.ecx",
			 json_hex(extended.ecx), "80000001.edx", json_hex(extended.edx));
}

#else

json_t *cpu_describe_native(void)
{
	return json_object();
}

#endif

static int choose_one(struct cpu_choice *choice, const char *word)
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
			choice->mask |= names[i].quirk;
			choice->quirks &= ~names[i].quirk;
			choice->quirks |= has_it ? names[i].quirk : 0;
			return 0;
		}
	}
	report_error("--cpu: '%s' is no vendor or feature that changes how code is read", word);
	return report_hint(
		"use intel, amd, lzcnt, no-lzcnt, tzcnt or no-tzcnt, as in --cpu intel,no-lzcnt");
}

int cpu_choose(struct cpu_choice *choice, const char *words)
{
	char *copy = xstrdup(words), *rest, *word = strtok_r(copy, ", \t\r\n", &rest);
	int result = choose_one(choice, word ?: "");

	while (!result && (word = strtok_r(NULL, ", \t\r\n", &rest)))
		result = choose_one(choice, word);
	free(copy);
	return result;
}

static bool lacks(const json_t *cpu, const char *word, uint64_t feature)
{
	const json_t *cpuid = json_object_get(cpu, "cpuid");

	return json_has(cpuid, word) && !(json_get_number(cpuid, word) & feature);
}

const struct arch *cpu_dialect(const struct arch *arch, const json_t *cpu,
			       const struct cpu_choice *choice)
{
	const char *vendor = json_get_text(cpu, "vendor");
	unsigned int quirks = 0;

	if (!strcmp(vendor, "AuthenticAMD") || !strcmp(vendor, "HygonGenuine"))
		quirks |= X86_IS_AMD;
	if (lacks(cpu, "80000001.ecx", CPUID_LZCNT))
		quirks |= X86_LACKS_LZCNT;
	if (lacks(cpu, "7.ebx", CPUID_BMI1))
		quirks |= X86_LACKS_TZCNT;
	quirks = (quirks & ~choice->mask) | choice->quirks;
	return arch->with_quirks ? arch->with_quirks(arch, quirks) : arch;
}
