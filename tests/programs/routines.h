/* SPDX-License-Identifier: MIT */
/*
 * Runs a few exact instructions and prints what came of them, as a line of JSON. Code and data are
 * at fixed addresses, so that two runs print the same.
 */
#ifndef ROUTINES_H
#define ROUTINES_H

#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

#ifdef __aarch64__
#define PAGE 16384UL /* so that a mapping ends there on every kernel */
#else
#define PAGE 4096UL
#endif
/* The heap begins anywhere in the first gigabyte after the program. */
#define DATA ((char *)0x50000000)
#define CODE ((char *)0x60000000)
#define PATTERN_STEP 0x9e3779b97f4a7c15
#define MAX_ROUTINE_SIZE 64
#define EXPOSE_TAG_BITS 0x800 /* SA_EXPOSE_TAGBITS, which glibc lacks */

typedef uint64_t routine(void *data, uint64_t value);

#define ROUTINE(name, instructions)                                                              \
	routine name;                                                                            \
	asm(".pushsection .text; .balign 4; .global " #name "; .type " #name ", STT_FUNC;" #name \
	    ":" instructions "; ret; .size " #name ", . - " #name "; .popsection")

static sigjmp_buf after_fault;
static siginfo_t fault;
static uint64_t fault_pc, fault_syndrome;

static inline void note_fault(int signal, siginfo_t *info, void *context)
{
	fault = *info;
	fault_pc = FRAME_PC(context);
	fault_syndrome = frame_syndrome(context);
	siglongjmp(after_fault, signal);
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = handler,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | EXPOSE_TAG_BITS };

	CHECK(sigaction(signal, &action, NULL) == 0);
}

__attribute__((constructor)) static void catch_faults(void)
{
	handle(SIGSEGV, note_fault);
	handle(SIGBUS, note_fault);
	handle(SIGILL, note_fault);
}

static NAMED void attempt(const char *name, routine *run, void *data, uint64_t value)
{
	if (!sigsetjmp(after_fault, 0))
		printf("{\"name\":\"%s\",\"result\":%" PRIu64 "}\n", name, run(data, value));
	else
		printf("{\"name\":\"%s\",\"signal\":%d,\"code\":%d,\"addr\":%" PRIuPTR
		       ",\"pc\":%" PRIu64 ",\"syndrome\":%" PRIu64 "}\n",
		       name, fault.si_signo, fault.si_code, (uintptr_t)fault.si_addr, fault_pc,
		       fault_syndrome);
}

#define ATTEMPT(run, data, value) attempt(#run, run, data, value)

/* Nothing else is mapped near DATA or CODE, so an access that strays from the pages faults. */
static inline char *fresh_pages(char *at, size_t size, int more_protection)
{
	CHECK(mmap(at, size, PROT_READ | PROT_WRITE | more_protection,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == at);
	return at;
}

/* Word i holds (i + 1) * PATTERN_STEP. */
static inline char *patterned_pages(size_t size)
{
	uint64_t *words = (uint64_t *)fresh_pages(DATA, size, 0);

	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = (i + 1) * PATTERN_STEP;
	return DATA;
}

static inline routine *copy_to_code_page(routine *original, int protection)
{
	memcpy(fresh_pages(CODE, PAGE, 0), original, MAX_ROUTINE_SIZE);
	__builtin___clear_cache(CODE, CODE + MAX_ROUTINE_SIZE);
	CHECK(mprotect(CODE, PAGE, protection) == 0);
	return (routine *)CODE;
}

static inline void save_data(size_t size)
{
	int file = creat("data", 0644);

	CHECK(write(file, DATA, size) == (ssize_t)size && close(file) == 0);
}

#endif
