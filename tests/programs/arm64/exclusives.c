// SPDX-License-Identifier: MIT
// build: -static -march=armv8-a -mno-outline-atomics
/* Load-exclusive and store-exclusive, which no trap may come between. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

#include "check.h"

#define THREADS 4
#define ADDITIONS 1000
#define MARKER 0x5a5a

static long counter;

NAMED static void *add(void *unused)
{
	long value;
	int failed;

	for (int i = 0; i < ADDITIONS; i++)
		__asm__ volatile(
			"1: ldaxr %0, %2\n add %0, %0, #1\n stlxr %w1, %0, %2\n cbnz %w1, 1b"
			: "=&r"(value), "=&r"(failed), "+Q"(counter));
	return unused;
}

static void contended(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, add, NULL));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
	printf("%ld\n", counter);
}

NAMED static long swap_if(long expected, long wanted)
{
	long seen, marker;

	__asm__ volatile("	mov x28, %[mark]\n"
			 "1:	ldxr %[seen], %[word]\n"
			 "	cmp %[seen], %[expected]\n"
			 "	b.ne 2f\n"
			 "	stxr w9, %[wanted], %[word]\n"
			 "	cbnz w9, 1b\n"
			 "	b 3f\n"
			 "2:	clrex\n"
			 "3:	mov %[marker], x28"
			 : [seen] "=&r"(seen), [marker] "=r"(marker), [word] "+Q"(counter)
			 : [expected] "r"(expected), [wanted] "r"(wanted), [mark] "i"(MARKER)
			 : "x9", "x28", "cc");
	CHECK(marker == MARKER);
	return seen;
}

NAMED static void swap_halves(__int128 *pair)
{
	__asm__ volatile("1: ldxp x9, x10, %0\n stxp w11, x10, x9, %0\n cbnz w11, 1b"
			 : "+Q"(*pair)
			 :
			 : "x9", "x10", "x11");
}

static void branches(void)
{
	static __int128 pair = (__int128)2 << 64 | 1;

	CHECK(swap_if(0, 5) == 0 && swap_if(0, 6) == 5 && counter == 5);
	swap_halves(&pair);
	CHECK(pair == ((__int128)1 << 64 | 2));
}

/* Each flag has a page, so that waiting on it leaves the counter's monitor alone. */
static struct {
	_Alignas(4096) atomic_int value;
} loaded, changed_back;

static void *change_and_change_back(void *unused)
{
	while (!loaded.value)
		sched_yield();
	swap_if(0, 1);
	swap_if(1, 0);
	changed_back.value = 1;
	return unused;
}

/* QEMU itself only compares values, so this has no untraced run to be held to. */
static void changed_and_changed_back(void)
{
	pthread_t other;
	int failed;

	CHECK(!pthread_create(&other, NULL, change_and_change_back, NULL));
	__asm__ volatile("	ldxr x9, %[word]\n"
			 "	str %w[one], %[loaded]\n"
			 "1:	ldar w10, %[back]\n"
			 "	cbz w10, 1b\n"
			 "	stxr %w[failed], %[one], %[word]"
			 : [failed] "=&r"(failed), [word] "+Q"(counter), [loaded] "=Q"(loaded.value)
			 : [one] "r"(1L), [back] "Q"(changed_back.value)
			 : "x9", "x10", "memory");
	CHECK(!pthread_join(other, NULL) && failed && !counter);
}

void add_exclusive(long *to);

__asm__(".globl add_exclusive\n"
	"add_exclusive: ldxr x1, [x0]\n"
	"	add x1, x1, #1\n"
	"	stxr w2, x1, [x0]\n"
	"	cbnz w2, add_exclusive\n"
	"	ret\n");

static void ten_additions(void)
{
	for (int i = 0; i < 10; i++)
		add_exclusive(&counter);
}

/* The architecture lets such a store succeed, and QEMU does. */
static void narrower_store(void)
{
	long value;
	int failed;

	__asm__ volatile("1: ldxr %0, %2\n add %0, %0, #1\n stxr %w1, %w0, %2\n cbnz %w1, 1b"
			 : "=&r"(value), "=&r"(failed), "+Q"(counter));
	printf("%ld\n", counter);
}

SCENARIOS(SCENARIO(narrower_store), SCENARIO(contended), SCENARIO(ten_additions),
	  SCENARIO(branches), SCENARIO(changed_and_changed_back))
