/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's events. They are hooked only while a recording exists, so an idle module is free. */
#ifndef TIPTOE_PROBES_H
#define TIPTOE_PROBES_H

/* Context: Process. */
int tiptoe_probes_init(void);
int tiptoe_probes_get(void);
void tiptoe_probes_put(void);

/* In a later call than the first: EAGAIN if a probe has missed those, and has been set again. */
int tiptoe_probes_check(void);

#endif
