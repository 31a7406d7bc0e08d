/* SPDX-License-Identifier: MIT */
/* Serving on a port. A trace holds the target's secrets, so only its own user and root may connect. */
#ifndef TIPTOE_LISTENER_H
#define TIPTOE_LISTENER_H

#include "gdb/debuggee.h"

/* On 127.0.0.1; port 0 is any free one. Returns the socket, or -1 after reporting why not. */
int listener_open(unsigned int port);

/* One client after another, until one detaches. Returns 0, or -1 after reporting trouble. */
int listener_serve(struct debuggee *debuggee, int listener);

#endif
