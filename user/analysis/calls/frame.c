// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "util/alloc.h"
#include "analysis/calls/tracker.h"

char *frame_name_at(const struct module *module, uint64_t pc)
{
	struct location location = location_in(module, pc);

	if (location.symbol)
		return location_symbol_text(&location);
	if (module)
		return xasprintf("%s+0x%" PRIx64, module->name, location.offset);
	return pc ? xasprintf("0x%" PRIx64, pc) : xstrdup("[unknown]");
}

char *frame_name(const struct frame *frame)
{
	if (frame->stub && !location_in(frame->module, frame->pc).symbol)
		return xstrdup(frame->stub->name);
	return frame_name_at(frame->module, frame->pc);
}

uint64_t frame_function(const struct frame *frame)
{
	struct location location = location_in(frame->module, frame->pc);

	return location.symbol ? location.symbol->addr + frame->module->slide : frame->pc;
}

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[] = { "call", "tail_call", "signal", "callback", "running" };

	return names[kind];
}

const char *frame_end_name(enum frame_end end)
{
	static const char *const names[] = { "unfinished", "returned", "unwound", "replaced",
					     "continued" };

	return names[end];
}
