// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "a64_log.h"

#define Z_COUNT 32
#define V_BYTES 16
#define PREDICATE_COUNT 17

ISA_INLINE u32 running_index(const struct a64_cpu *cpu)
{
	return cpu->first_index + cpu->regs.pc / 4;
}

void a64_log_code(struct a64_cpu *cpu, u64 entry)
{
	struct isa_miss *miss = (void *)cpu->writes;

	cpu->cache->code[a64_code_slot(cpu->regs.pc)] =
		(struct a64_cached_code){ entry, cpu->regs.pc ^ cpu->cache->salt };
	*miss = (struct isa_miss){ running_index(cpu), 0, .at = entry };
	miss->value[0] = cpu->regs.pc;
	cpu->writes = miss->value + 1;
}

void a64_log_accesses(struct a64_cpu *cpu)
{
	cpu->writes = isa_log_accesses(&cpu->cache->values, cpu->writes, running_index(cpu),
				       cpu->accesses, cpu->accesses + cpu->access_words);
}

static void log_sve_part(struct a64_cpu *cpu, const struct a64_sve *sve, u32 start, u32 size)
{
	u32 at = __builtin_offsetof(struct isa_values, wide) + start;

	if (size && (isa_update(&cpu->cache->values, at, size, sve->bytes + start) ||
		     cpu->cache->unsure_lengths >> sve->vl / V_BYTES & 1))
		cpu->writes = isa_log_bytes(cpu->writes, running_index(cpu), at, size,
					    sve->bytes + start);
}

/* A replay has the low 128 bits of each Z register already. */
bool a64_log_sve(struct a64_cpu *cpu, const struct a64_sve *sve)
{
	const u32 vl = sve->vl;

	if ((void *)cpu->writes + (size_t)(Z_COUNT + 3) * vl > cpu->full)
		return false;
	for (u32 i = 0; i < Z_COUNT; i++)
		log_sve_part(cpu, sve, i * vl + V_BYTES, vl - V_BYTES);
	log_sve_part(cpu, sve, Z_COUNT * vl, PREDICATE_COUNT * (vl / 8));
	cpu->cache->unsure_lengths &= ~(1ULL << vl / V_BYTES);
	return true;
}

/* An instruction that fails has logged no load. No code is at an odd address. */
void a64_log_take_back(struct a64_cpu *cpu)
{
	cpu->cache->code[a64_code_slot(cpu->regs.pc)].tag = 1;
	if (cpu->sve)
		cpu->cache->unsure_lengths = ~0ULL;
}
