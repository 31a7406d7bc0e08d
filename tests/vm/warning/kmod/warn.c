// SPDX-License-Identifier: MIT
/* Loading this makes a real kernel warning, for the tests that one is noticed. */
#include <linux/module.h>

static int __init warn_init(void)
{
	WARN(1, "a warning on purpose\n");
	return 0;
}
module_init(warn_init);

MODULE_DESCRIPTION("Warns when loaded");
MODULE_LICENSE("Dual MIT/GPL");
