/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * QEMU 10 sets the resume flag at every interrupt, as a processor does only at a fault. A breakpoint
 * on the interrupted instruction would then not fire, so the flag is cleared again.
 */
#ifndef TIPTOE_RESUME_FLAG_H
#define TIPTOE_RESUME_FLAG_H

/* A probe may still be running after the second. Context: Process. Locking: users_lock. */
int tiptoe_resume_flag_hook(void);
void tiptoe_resume_flag_unhook(void);

#endif
