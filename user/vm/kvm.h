/* SPDX-License-Identifier: MIT */
/* Whether a guest can run on the machine's own processor. */
#ifndef TIPTOE_KVM_H
#define TIPTOE_KVM_H

#include "vm/vm.h"

/* Why this guest cannot use KVM, or NULL if it is worth a try. */
const char *kvm_obstacle(const struct vm_options *options);

/* Whether --accel auto should try it. */
bool kvm_is_preferred(const struct vm_options *options);

#endif
