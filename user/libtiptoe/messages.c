// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtiptoe/tiptoe.h"
#include "util/report.h"
#include "util/text.h"
#include "util/version.h"

static tiptoe_message_handler *callers_handler;

static void pass_on(enum report_kind kind, const char *text, void *data)
{
	static const enum tiptoe_message_kind kinds[] = {
		[REPORT_ERROR] = TIPTOE_MESSAGE_ERROR,
		[REPORT_HINT] = TIPTOE_MESSAGE_HINT,
		[REPORT_WARNING] = TIPTOE_MESSAGE_WARNING,
		[REPORT_NOTE] = TIPTOE_MESSAGE_NOTE,
	};

	callers_handler(kinds[kind], text, data);
}

void tiptoe_set_message_handler(tiptoe_message_handler *handler, void *data)
{
	callers_handler = handler;
	report_to(handler ? pass_on : NULL, data);
}

const char *tiptoe_error(void)
{
	static _Thread_local char error[1024];
	char *text = text_printable(report_last_error(), strlen(report_last_error()));

	snprintf(error, sizeof(error), "%s", text);
	free(text);
	return error;
}

const char *tiptoe_version(void)
{
	return TIPTOE_VERSION;
}
