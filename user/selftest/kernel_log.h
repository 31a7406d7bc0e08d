/* SPDX-License-Identifier: MIT */
/* The check that the kernel reported no trouble during the selftest. */
#ifndef TIPTOE_KERNEL_LOG_H
#define TIPTOE_KERNEL_LOG_H

/* Returns a descriptor that is at the log's end, or a negative errno. */
int kernel_log_open(void);

/* Gives a KTAP result for what has been logged since, and closes @log. */
void kernel_log_check(int log);

#endif
