// SPDX-License-Identifier: GPL-2.0-only
#include "processor.h"

#include <linux/cpu.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "isa/x86/x64_probe.h"
#include "prepared.h"

bool tiptoe_is_under_qemu __read_mostly;
u64 tiptoe_x86_features __ro_after_init;
struct x64_model tiptoe_x86_model __ro_after_init;

struct surveying {
	struct x64_survey survey;
	struct x64_cpu cpu;
};

static long survey_this_cpu(void *data)
{
	struct surveying *surveying = data;

	surveying->cpu.features &= x64_read_features();
	x64_survey(&surveying->survey, &surveying->cpu);
	return 0;
}

/* Each CPU is tried, as some machines have two kinds. */
int tiptoe_arch_survey(void)
{
	struct surveying *surveying = kzalloc(sizeof(*surveying), GFP_KERNEL);
	int cpu;

	if (!surveying)
		return -ENOMEM;
	surveying->cpu.features = ~0ULL;
	cpus_read_lock();
	for_each_online_cpu(cpu) work_on_cpu(cpu, survey_this_cpu, surveying);
	cpus_read_unlock();
	tiptoe_x86_features = surveying->cpu.features;
	x64_choose_model(&tiptoe_x86_model, &surveying->survey);
	kfree(surveying);
	return 0;
}
