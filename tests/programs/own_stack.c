// SPDX-License-Identifier: MIT
/* Looks at its own stack: where it is, what lies below sp, and its backtrace. */
#include <execinfo.h>
#include <pthread.h>

#include "check.h"

NAMED static void *look_at_stack(void *unused)
{
	volatile long *below = (long *)__builtin_frame_address(0) - 1024;
	pthread_attr_t attributes;
	void *frames[8], *low;
	size_t size;
	long sum = 0;

	for (int i = 0; i < 64; i++)
		below[i] = i;
	for (int i = 0; i < 64; i++)
		sum += below[i];
	CHECK(!pthread_getattr_np(pthread_self(), &attributes));
	CHECK(!pthread_attr_getstack(&attributes, &low, &size));
	CHECK((size_t)((char *)&size - (char *)low) < size);
	for (int i = 0, depth = backtrace(frames, 8); i < depth; i++)
		printf("%#lx ", (unsigned long)frames[i] % 4096);
	printf("%ld\n", sum);
	return unused;
}

int main(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, look_at_stack, NULL) && !pthread_join(thread, NULL));
	return 0;
}
