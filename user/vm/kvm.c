// SPDX-License-Identifier: MIT
#include "vm/kvm.h"

#include <string.h>
#include <unistd.h>

#include "vm/machine.h"

const char *kvm_obstacle(const struct vm_options *options)
{
	const struct arch *arch = machine_by_arch(options->arch)->arch;

	if (arch != arch_native())
		return "the guest's architecture is not this machine's";
	if (access("/dev/kvm", F_OK))
		return "this machine has no /dev/kvm";
	if (access("/dev/kvm", R_OK | W_OK))
		return "you may not open /dev/kvm, which as a rule is for the group kvm";
	/* Other back ends, such as PVM, accept an ordinary kernel and then never get it going. */
	if (arch == &arch_x86_64 && access("/sys/module/kvm_intel", F_OK) &&
	    access("/sys/module/kvm_amd", F_OK))
		return "this machine's KVM has neither Intel's nor AMD's hardware support";
	return NULL;
}

/* Only emulation gives exactly the CPU that was asked for. */
bool kvm_is_preferred(const struct vm_options *options)
{
	return (!options->cpu || !strncasecmp(options->cpu, "host", strlen("host"))) &&
	       !kvm_obstacle(options);
}
