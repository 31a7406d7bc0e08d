// SPDX-License-Identifier: MIT
// build: -fno-builtin -Wl,-z,now
/* What the tests of libtiptoe look at. With an argument, it says where it counts, and counts. */
#include <sys/random.h>
#include <unistd.h>

#include "check.h"

static char noise[8192];
static volatile unsigned int counter, neighbour;

NAMED static void work(void)
{
	CHECK(strcmp("left", "right") < 0 && !getenv("NOTHING"));
	CHECK(getrandom(noise, sizeof(noise), 0) == sizeof(noise) && close(-1));
}

int main(int argc, char **argv)
{
	(void)argv;
	work();
	if (argc < 2)
		return 0;
	printf("%d %p\n", getpid(), (void *)&counter);
	fflush(stdout);
	for (;; usleep(1000)) {
		counter++;
		neighbour++;
	}
}
