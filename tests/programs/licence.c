// SPDX-License-Identifier: MIT
/*
 * The subject of docs/guides/walkthrough.md: a licence check that hides its password from strings(1), and
 * its shape behind a dispatcher.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LENGTH 12

enum state {
	UNMASK = 0x5d,
	DECODE = 0x13,
	COMPARE = 0x7a,
	ACCEPT = 0x2c,
	REJECT = 0x41
};

static const unsigned char masked[LENGTH] = { 0xe8, 0xa4, 0x04, 0xc0, 0xf6, 0x7b,
					      0x30, 0x91, 0x4e, 0x11, 0xec, 0xd7 };

__attribute__((noinline)) static int check(const unsigned char *key)
{
	volatile unsigned char expected[LENGTH], decoded[LENGTH];
	volatile enum state state = UNMASK;

	for (unsigned int i = 0;; i = (i + 1) % LENGTH) {
		int is_last = i == LENGTH - 1;

		switch (state) {
		case UNMASK:
			expected[i] = masked[i] ^ (0xa7 + 0x4d * i);
			state = is_last ? DECODE : UNMASK;
			break;
		case DECODE:
			decoded[i] = key[(i + 4) % LENGTH] ^ 7;
			state = is_last ? COMPARE : DECODE;
			break;
		case COMPARE:
			if (decoded[i] != expected[i])
				state = REJECT;
			else if (is_last)
				state = ACCEPT;
			break;
		default:
			return state == ACCEPT;
		}
	}
}

int main(int argc, char **argv)
{
	unsigned char key[LENGTH];
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0 || read(fd, key, LENGTH) != LENGTH) {
		fprintf(stderr, "usage: %s FILE, which holds a key of %d bytes\n", argv[0], LENGTH);
		return 2;
	}
	if (!check(key)) {
		puts("wrong key");
		return 1;
	}
	puts("licensed");
	return 0;
}
