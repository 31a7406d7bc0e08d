// SPDX-License-Identifier: MIT
// build: -fno-builtin
/* Calls libc in the ways that linkers have different stubs for. On x86-64 the copies share code. */
#include <stdlib.h>
#include <string.h>

int (*volatile taken)(const char *, const char *);

int main(void)
{
	char text[8];

	taken = strcmp;
	memcpy(text, "12", 3);
	memmove(text, "34", 3);
	memcpy(text, "56", 3);
	return strlen(text) != 2 || strcmp(text, "56") != 0;
}
