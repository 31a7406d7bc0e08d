// SPDX-License-Identifier: MIT
// build: -static
/* Makes a marker call, says its pid, and runs a few instructions now and then until SIGUSR1. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t released;

static void release(int signal)
{
	(void)signal;
	released = 1;
}

int main(void)
{
	signal(SIGUSR1, release);
	if (!access("/marker", F_OK))
		return 1;
	printf("%d\n", getpid());
	fflush(stdout);
	while (!released)
		usleep(50000);
	puts("survived");
	return 0;
}
