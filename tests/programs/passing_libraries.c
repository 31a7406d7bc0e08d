// SPDX-License-Identifier: MIT
// build: -O1
/* A wide store, a string instruction, and two libraries that come and go at the same address. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

char area[64] __attribute__((aligned(16)));

__attribute__((noinline)) void store_wide(void)
{
	typedef uint64_t pair __attribute__((vector_size(16)));

	*(volatile pair *)area = (pair){ 0x0807060504030201, 0x100f0e0d0c0b0a09 };
}

__attribute__((noinline)) void fill(void)
{
#ifdef __x86_64__
	char *to = area + 32;
	size_t count = 32;

	__asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0x55) : "memory");
#endif
}

int main(int argc, char **argv)
{
	store_wide();
	fill();
	if (read(STDIN_FILENO, area + 16, 5) != 5)
		return 1;
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		int (*work)(int) = (int (*)(int))dlsym(library, "work");

		printf("%p %d\n", (void *)work, work(i));
		dlclose(library);
	}
	return 0;
}
