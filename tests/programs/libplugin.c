// SPDX-License-Identifier: MIT
// build: -shared -fPIC -fno-builtin -Wl,-soname,libplugin.so
/* A library that is loaded late. */
#include <string.h>

volatile int plugin_loads; /* read and written by separate instructions */
int plugin_check(const char *key);
void plugin_idle(void);

__attribute__((constructor, noinline)) static void plugin_setup(void)
{
	plugin_loads++;
}

int plugin_check(const char *key)
{
	return strlen(key) == 11 && !strcmp(key, "open sesame");
}

void plugin_idle(void)
{
}
