/* SPDX-License-Identifier: MIT */
/* The Model Context Protocol, as JSON-RPC in lines on the standard streams. */
#ifndef TIPTOE_MCP_SERVER_H
#define TIPTOE_MCP_SERVER_H

#include "mcp/tools.h"

/* Returns when the input has ended and all is answered. */
void mcp_serve(const struct tools_traces *traces);

#endif
