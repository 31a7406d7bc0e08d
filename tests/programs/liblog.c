// SPDX-License-Identifier: MIT
// build: -shared -fPIC -Wl,-soname,liblog.so
/* Stands in for Android's log. */
#include <stdio.h>

int __android_log_write(int priority, const char *tag, const char *text)
{
	return printf("%d %s: %s\n", priority, tag, text);
}
