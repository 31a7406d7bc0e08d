// SPDX-License-Identifier: MIT
/* Hides its strings, sends what it was given to the loopback's discard port, and uses a freed block. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define noipa noinline
#endif
#define APART __attribute__((noipa))

struct node {
	char name[64];
	volatile long *counter;
};

volatile int verdict;
static volatile int turn;

static APART void unmask(volatile char *text, const char *masked, size_t size)
{
	for (size_t i = 0; i < size; i++)
		text[i] = (char)(masked[i] ^ 0x80);
}

static APART void build(volatile char *text)
{
	text[11] = 'k', text[0] = 'o', text[5] = 'e', text[1] = 'n', text[2] = ' ', text[3] = 't';
	text[4] = 'h', text[6] = ' ', text[12] = 0, text[7] = 's', text[8] = 't', text[9] = 'a';
	text[10] = 'c';
}

static APART void spin(void)
{
	for (int i = 0; i < 1000; i++)
		turn = 0;
}

static APART void judge(char mode)
{
	if (mode == '7') {
		verdict = 1;
		return;
	}
	spin();
}

static APART void create(struct node **node)
{
	*node = calloc(1, sizeof(**node));
}

static APART void destroy(struct node *node)
{
	free(node);
	turn = 0;
}

static APART volatile long *counter_of(const struct node *node)
{
	return node->counter;
}

static APART void use(const struct node *node)
{
	(void)counter_of(node)[3];
}

static APART void *early_thread(void *unused)
{
	while (!turn)
		usleep(1000);
	return unused;
}

static APART void *late_thread(void *unused)
{
	return unused;
}

static APART void in_child(void)
{
	_exit(write(1, "from the child", 14) != 14);
}

static APART void begin(void)
{
	turn = 1;
}

static int family(void)
{
	pthread_t early, late;

	pthread_create(&early, NULL, early_thread, NULL);
	usleep(10000);
	begin();
	pthread_join(early, NULL);
	pthread_create(&late, NULL, late_thread, NULL);
	pthread_join(late, NULL);
	if (!fork())
		in_child();
	return wait(NULL) < 0;
}

static void send_all(const char *const *texts)
{
	const struct sockaddr_in discard = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) }, {} };

	for (; *texts; texts++) {
		const int fd = socket(AF_INET, SOCK_DGRAM, 0);

		if (connect(fd, (const struct sockaddr *)&discard, sizeof(discard)) ||
		    send(fd, *texts, strlen(*texts), MSG_NOSIGNAL) < 0)
			exit(1);
	}
}

int main(int argc, char **argv)
{
	static char host[32], wide[32], config[16];
	char password[32] = "";
	struct node *node;

	if (argc == 2)
		return family();
	unmask(host, "\xe5\xf6\xe9\xec\xae\xe5\xf8\xe1\xed\xf0\xec\xe5\xae\xef\xf2\xe7", 16);
	unmask(wide,
	       "\xc7\x80\xf2\x80\x76\x80\x5f\x80\xe5\x80\xa0\x80\xf7\x80\xe9\x80\xe4\x80\xe5\x80",
	       20);
	build(password);
	if (!strcmp(argv[1], password) || write(1, "only ever written out", 21) < 0 ||
	    read(open("config", O_RDONLY | O_CLOEXEC), config, sizeof(config) - 1) < 0)
		return 1;
	send_all((const char *[]){ argv[1], getenv("COLOUR"), config, NULL });
	execv("/nowhere", argv);
	judge(config[5]);
	spin();
	create(&node);
	destroy(node);
	use(node); /* NOLINT: this is the crash */
	return 0;
}
