/* SPDX-License-Identifier: MIT */
/* Turns a bare kernel and its initramfs into the guest that docs/reference/guests.md describes. */
#ifndef TIPTOE_GUEST_SYSTEM_H
#define TIPTOE_GUEST_SYSTEM_H

#include <stdbool.h>

/* Returns @result if it is not negative. Otherwise tells the console and powers off. */
int system_must(int result, const char *action, const char *object);

/* Returns the channel to the host. */
int system_boot(void);

/* Patches perf's hooks into the scheduler for good. Does nothing if the kernel has no perf. */
void system_hold_perf_hooks(void);

void system_mount_share(const char *tag, bool writable);

/* Shows a mounted share at @path too. Its files take the place of the guest's own, but hide no other. */
void system_bind_share(const char *tag, const char *path);

/* Changes to the host's current directory, at the path that it has there if that is free here. */
void system_enter_directory(const char *host_path);

#endif
