// SPDX-License-Identifier: MIT
#include "vm/machine.h"

#include <string.h>
#include <strings.h>

#include "util/alloc.h"

#define MAX_GIC_V2_CPUS 8

static char *arm64_board(unsigned int cpus, bool emulates_max, bool kvm)
{
	const char *gic = cpus > MAX_GIC_V2_CPUS ? "3" : "2";

	return xasprintf("virt,gic-version=%s,mte=%s", kvm ? "host" : gic,
			 emulates_max ? "on" : "off");
}

static char *x86_board(unsigned int cpus, bool emulates_max, bool kvm)
{
	(void)cpus, (void)emulates_max, (void)kvm;
	return xstrdup("q35,sata=off,smbus=off,smm=off,i8042=off,vmport=off");
}

static const struct machine machines[] = {
	{
		.arch = &arch_arm64,
		.name = "arm64",
		.aliases = { "aarch64" },
		.qemu = "qemu-system-aarch64",
		.qemu_package = "qemu-system-arm",
		.kernel_option = "CONFIG_ARM64=y\n",
		.kernel_image = "arch/arm64/boot/Image",
		/* Unmapping the kernel at every step is six times slower. */
		.kernel_arguments = "console=ttyAMA0 kpti=0",
		.emulated_cpu = "max",
		/* The architected algorithm for pointer signatures is very slow to emulate. */
		.max_setting = ",pauth-impdef=on",
		.max_topic = "pauth",
		.board = arm64_board,
	},
	{
		.arch = &arch_x86_64,
		.name = "x86_64",
		.aliases = { "x86-64", "amd64", "x64" },
		.qemu = "qemu-system-x86_64",
		.qemu_package = "qemu-system-x86",
		.kernel_option = "CONFIG_X86_64=y\n",
		.kernel_image = "arch/x86/boot/bzImage",
		/* On a busy host, the kernel would find fault with its timers. */
		.kernel_arguments = "console=ttyS0 mitigations=off no_timer_check tsc=reliable",
		/* With SMAP, QEMU 7.2 makes the kernel panic at a program's iretq or lretq. */
		.emulated_cpu = "max,smap=off",
		/*
		 * With a thread each, QEMU 7.2 may run an int3 that the kernel has since patched away,
		 * which panics it, and loses the flags when it steps a misaligned locked instruction.
		 */
		.takes_turns = true,
		/* A fifth level of page tables makes each miss in QEMU's TLB cost more. */
		.max_setting = ",la57=off",
		.max_topic = "la57",
		.board = x86_board,
	},
};

const struct machine *machine_by_name(const char *name)
{
	for (const struct machine *m = machines; m < machines + ARRAY_SIZE(machines); m++) {
		if (!strcasecmp(name, m->name))
			return m;
		for (size_t i = 0; i < ARRAY_SIZE(m->aliases) && m->aliases[i]; i++)
			if (!strcasecmp(name, m->aliases[i]))
				return m;
	}
	return NULL;
}

const struct machine *machine_by_kernel_option(const char *line)
{
	for (const struct machine *m = machines; m < machines + ARRAY_SIZE(machines); m++)
		if (!strcmp(line, m->kernel_option))
			return m;
	return NULL;
}

const struct machine *machine_by_arch(const struct arch *arch)
{
	for (const struct machine *m = machines; m < machines + ARRAY_SIZE(machines); m++)
		if (!arch || m->arch == arch)
			return m;
	return NULL;
}
