// SPDX-License-Identifier: MIT
// build: -shared -fPIC
int two(void);

int two(void)
{
	return 2;
}
