// SPDX-License-Identifier: MIT
// build: -fstack-protector-all
// build arm64: -mbranch-protection=pac-ret
/*
 * two_runs FILE: judges the word in FILE. All else that differs between two runs is where things
 * are, and on arm64 a pointer's tag and signatures.
 * With the word "coin", it acts on random bytes.
 */
#include <fcntl.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define WORD_SIZE 8
#ifdef __aarch64__
#define TAG_MASK 0xff
#else
#define TAG_MASK 0
#endif

static volatile unsigned int sink;
static jmp_buf back;

static APART void spin_on_bits(uint64_t bits)
{
	for (; bits; bits >>= 1)
		if (bits & 1)
			sink++;
}

static APART void toss_coins(void)
{
	uint64_t bits = 0;

	if (getrandom(&bits, sizeof(bits), 0) == sizeof(bits))
		spin_on_bits(bits);
}

static APART int judge(const volatile char *word)
{
	for (int i = 0; i < WORD_SIZE; i++)
		if (word[i] != "password"[i])
			return 1;
	return 0;
}

static APART void jump_back(void)
{
	longjmp(back, 1);
}

int main(int argc, char **argv)
{
	static char *heap;
	static volatile char *tagged;
	char word[WORD_SIZE + 1] = {};
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0 || read(fd, word, WORD_SIZE) < 0)
		return 2;
	heap = malloc(sizeof(word));
	if (!heap)
		return 2;
	tagged = heap + ((uint64_t)(getpid() & TAG_MASK) << 56);
	for (size_t i = 0; i < sizeof(word); i++)
		tagged[i] = word[i];
	/* A path that depends on addresses alone, after the input has come. */
	spin_on_bits((uintptr_t)word ^ (uintptr_t)heap);
	if (!setjmp(back))
		jump_back();
	if (word[0] == 'c')
		toss_coins();
	return judge(tagged);
}
