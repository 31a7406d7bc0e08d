// SPDX-License-Identifier: MIT
#include "data/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

bool is_one_of(const char *name, const char *names)
{
	size_t length = strlen(name);

	for (const char *at = names; length && (at = strstr(at, name)); at++)
		if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

int hex_byte(const char *text)
{
	if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
		return -1;
	return strtol((char[]){ text[0], text[1], 0 }, NULL, 16);
}

/* Returns the byte that *@text begins with, and moves past it. */
static uint8_t take_byte(const char **text)
{
	const char *at = *text;
	const int byte = at[0] == '\\' && at[1] == 'x' ? hex_byte(at + 2) : -1;

	*text += byte < 0 ? 1 : strlen("\\xNN");
	return byte < 0 ? *at : byte;
}

uint8_t *unescape(const char *text, size_t *size)
{
	uint8_t *bytes = xcalloc(strlen(text) + 1, 1);

	for (*size = 0; *text; ++*size)
		bytes[*size] = take_byte(&text);
	return bytes;
}

size_t unescaped_size(const char *text)
{
	size_t size = 0;

	for (; *text; size++)
		take_byte(&text);
	return size;
}
