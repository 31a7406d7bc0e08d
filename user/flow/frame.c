// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "common/alloc.h"
#include "flow/tracker.h"

char *function_name(struct module *module, uint64_t pc)
{
	struct place place = place_in(module, pc);

	if (place.symbol)
		return place_symbol_text(&place);
	if (module)
		return xasprintf("%s+0x%" PRIx64, module->name, place.offset);
	return pc ? xasprintf("0x%" PRIx64, pc) : xstrdup("[unknown]");
}

char *frame_name(const struct frame *frame)
{
	if (frame->stub && !place_in(frame->module, frame->pc).symbol)
		return xstrdup(frame->stub->name);
	return function_name(frame->module, frame->pc);
}

uint64_t frame_function(const struct frame *frame)
{
	struct place place = place_in(frame->module, frame->pc);

	return place.symbol ? place.symbol->addr + frame->module->slide : frame->pc;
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
