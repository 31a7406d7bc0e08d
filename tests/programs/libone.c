// SPDX-License-Identifier: MIT
// build: -shared -fPIC
int one(void);

int one(void)
{
	return 1;
}
