/* SPDX-License-Identifier: MIT */
/* gdb's remote protocol, for one client. docs/reference/gdbserver.md says what it offers. */
#ifndef TIPTOE_SERVER_H
#define TIPTOE_SERVER_H

#include "gdb/debuggee.h"

enum server_ending {
	SERVER_FAILED = -1, /* which has been reported */
	SERVER_LOST_CLIENT,
	SERVER_WAS_DISMISSED,
};

enum server_ending server_serve(struct debuggee *debuggee, int in, int out);

#endif
