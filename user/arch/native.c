// SPDX-License-Identifier: MIT
#include "arch/native.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "arch/arch.h"

#define HEX(value) json_sprintf("0x%" PRIx64, (uint64_t)(value))

#if defined(__aarch64__)

#define MIDR_FILE "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"

const struct arch *arch_native(void)
{
	return &arch_arm64;
}

json_t *native_describe_cpu(void)
{
	FILE *file = fopen(MIDR_FILE, "re");
	json_t *midr = NULL;
	char text[32];

	if (file && fgets(text, sizeof(text), file))
		midr = HEX(strtoull(text, NULL, 16));
	if (file)
		fclose(file);
	return json_pack("{so* so so}", "midr", midr, "hwcap", HEX(getauxval(AT_HWCAP)), "hwcap2",
			 HEX(getauxval(AT_HWCAP2)));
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

const struct arch *arch_native(void)
{
	return &arch_x86_64;
}

json_t *native_describe_cpu(void)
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
			 "stepping", basic.eax & 0xf, "cpuid", "1.ecx", HEX(basic.ecx), "1.edx",
			 HEX(basic.edx), "7.ebx", HEX(newer.ebx), "7.ecx", HEX(newer.ecx), "7.edx",
			 HEX(newer.edx), "80000001.ecx", HEX(extended.ecx), "80000001.edx",
			 HEX(extended.edx));
}

#else

const struct arch *arch_native(void)
{
	return NULL;
}

json_t *native_describe_cpu(void)
{
	return json_object();
}

#endif
