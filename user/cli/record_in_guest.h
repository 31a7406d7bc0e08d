/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_RECORD_IN_GUEST_H
#define TIPTOE_RECORD_IN_GUEST_H

#include "libtiptoe/tiptoe.h"
#include "vm/vm.h"

/* Returns the exit status. @passed_on are the options for the guest's recorder, and end in NULL. */
int record_in_guest(const struct tiptoe_options *options, struct vm_options *guest,
		    char *const passed_on[]);

#endif
