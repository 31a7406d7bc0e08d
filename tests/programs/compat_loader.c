// SPDX-License-Identifier: MIT
/*
 * Usage: compat_loader FILE OFFSET NAME ENTRY [wait]
 * Reads the library at OFFSET in FILE into anonymous memory, names that, and calls the address ENTRY
 * in it, as bionic does with 16K pages and a library that is aligned to 4K. Prints whether the kernel
 * took the name. With "wait", it first prints its pid and waits for its input to end.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "check.h"
#include "zygote.h"

#define SPAN 0x40000
#define SHIFT 0x3000
#define SMALL_PAGE 0x1000UL

static char *load(int fd, off_t offset, const char *name, int *refused)
{
	char *memory = mmap(NULL, SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	CHECK(memory != MAP_FAILED && pread(fd, &header, sizeof(header), offset) == sizeof(header));
	*refused = prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, memory, SPAN, name);
	for (size_t i = 0; i < header.e_phnum; i++) {
		size_t lead;

		CHECK(pread(fd, &segment, sizeof(segment),
			    offset + header.e_phoff + i * sizeof(segment)) == sizeof(segment));
		lead = segment.p_vaddr % SMALL_PAGE;
		if (segment.p_type == PT_LOAD)
			CHECK(pread(fd, memory + SHIFT + segment.p_vaddr - lead,
				    segment.p_filesz + lead, offset + segment.p_offset - lead) > 0);
	}
	__builtin___clear_cache(memory, memory + SPAN);
	CHECK(!mprotect(memory, SPAN, PROT_READ | PROT_EXEC));
	return memory + SHIFT;
}

int main(int argc, char **argv)
{
	jni_function *table[JNI_SLOTS], **env = table;
	int refused;
	char *base;

	CHECK(argc >= 5);
	for (int slot = 0; slot < JNI_SLOTS; slot++)
		table[slot] = (jni_function *)(void (*)(void))__errno_location;
	base = load(open(argv[1], O_RDONLY), strtol(argv[2], NULL, 0), argv[3], &refused);
	if (argc > 5) {
		printf("%d\n", getpid());
		fflush(stdout);
		getchar();
	}
	((void (*)(void *, void *))(base + strtol(argv[4], NULL, 0)))(&env, *table);
	printf("%p %s\n", (void *)base, refused ? "unnamed" : "named");
	return 0;
}
