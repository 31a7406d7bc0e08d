// SPDX-License-Identifier: MIT
#include "libtiptoe/sized.h"

#include <string.h>
#include <sys/param.h>

#include "util/report.h"

#define MAX_SIZE 4096

int sized_take(void *to, size_t size, const void *from, const char *name)
{
	size_t given = *(const size_t *)from;

	if (given < sizeof(given) || given > MAX_SIZE) {
		report_error("this struct %s has a size of %zu", name, given);
		return report_hint("zero the struct, and set its size to its sizeof");
	}
	for (size_t i = size; i < given; i++) {
		if (((const char *)from)[i]) {
			report_error("this struct %s asks for something of a later release", name);
			return report_hint("install the libtiptoe that the program was built with");
		}
	}
	memset(to, 0, size);
	memcpy(to, from, MIN(given, size));
	return 0;
}

void sized_give(void *to, const void *from, size_t size)
{
	size_t room = *(const size_t *)to;

	memset(to, 0, room);
	memcpy(to, from, MIN(room, size));
	*(size_t *)to = room;
}
