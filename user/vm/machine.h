/* SPDX-License-Identifier: MIT */
/* How each architecture's guest is made of QEMU's parts. */
#ifndef TIPTOE_MACHINE_H
#define TIPTOE_MACHINE_H

#include "arch/arch.h"

struct machine {
	const struct arch *arch;
	const char *name; /* for --arch, and of the directory with its images */
	const char *aliases[3];
	const char *qemu, *qemu_package;
	const char *kernel_option, *kernel_image; /* in a kernel's .config and its build tree */
	const char *kernel_arguments;
	const char *emulated_cpu; /* without --cpu */
	bool takes_turns; /* emulated CPUs share one host thread, unless --accel is mttcg */

	/* An emulated "max" gets this setting, unless --cpu has one that mentions the topic. */
	const char *max_setting, *max_topic;

	/* The value of -machine, which the caller frees. */
	char *(*board)(unsigned int cpus, bool emulates_max, bool kvm);
};

/* NULL if there are no such guests. */
const struct machine *machine_by_name(const char *name);

/* From a line of a kernel's .config. NULL unless that is the line that tells. */
const struct machine *machine_by_kernel_option(const char *line);

/* For a NULL @arch, the default. */
const struct machine *machine_by_arch(const struct arch *arch);

#endif
