// SPDX-License-Identifier: MIT
// build: -O0
// build arm64: -mbranch-protection=pac-ret
/* One thread spoils a pointer, and another crashes on it. The manual's walk back starts here. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

static struct account {
	char name[8];
	int *balance;
} account;

static int savings = 100;
static __thread int attempts;
static volatile int signals;

static void count_signal(int number)
{
	signals += number;
}

static void rename_account(struct account *which, const char *name)
{
	for (size_t i = 0; name[i]; i++)
		((char *)which)[i] = name[i]; /* the fault */
}

static void *clerk(void *name)
{
	prctl(PR_SET_NAME, "clerk <&>");
	attempts = 7;
	if (open("/no/such/file", O_RDONLY) < 0)
		rename_account(&account, name);
	return NULL;
}

static int read_balance(const struct account *which)
{
	return *which->balance; /* the crash */
}

static void report(int year)
{
	printf("%d: %d\n", year, read_balance(&account));
}

int main(int argc, char **argv)
{
	pthread_t thread;

	account.balance = &savings;
	attempts = 3;
	signal(SIGUSR1, count_signal);
	raise(SIGUSR1);
	report(2025);
	pthread_create(&thread, NULL, clerk, argv[argc - 1]);
	pthread_join(thread, NULL);
	errno = EDOM;
	report(2026);
	return 0;
}
