// SPDX-License-Identifier: MIT
#include "util/kernel_trouble.h"

#include <string.h>

#include "util/alloc.h"

/* How the kernel's reports begin. Not all of them taint it: lockdep's and UBSAN's do not. */
static const char *const signs_of_trouble[] = {
	"WARNING: ",
	"BUG: ",
	"[ BUG: ", /* lockdep's "Invalid wait context" */
	"UBSAN: ",
	"kernel BUG at ",
	"Kernel panic ",
	"Internal error: ",
	"general protection fault",
	"Oops: ",
	"Unable to handle kernel ",
	"watchdog: BUG: ",
	"rcu: INFO: ",
	"INFO: task ",
	"INFO: trying to register ",
};

bool kernel_is_trouble(const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(signs_of_trouble); i++)
		if (!strncmp(line, signs_of_trouble[i], strlen(signs_of_trouble[i])))
			return true;
	return false;
}
