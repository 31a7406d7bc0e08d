// SPDX-License-Identifier: MIT
/* Checks a paged array that is mostly on disk against a plain one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tests/include/random.h"
#include "util/paged.h"

#define LINES 5000
#define ROUNDS 400

static uint64_t plain[LINES]; /* 0 where there is no line */

static void use_line(struct paged *paged, uint64_t number)
{
	uint64_t *line = paged_find(paged, number);

	assert_int_equal(!!line, !!plain[number]);
	line = line ?: paged_fetch(paged, number);
	assert_int_equal(*line, plain[number]);
	if (below(50)) {
		*line = plain[number] = random64() | 1;
	} else {
		paged_remove(paged, number);
		plain[number] = 0;
	}
}

static void check_with(uint32_t capacity)
{
	struct paged paged;

	paged_init(&paged, sizeof(uint64_t), capacity);
	for (int round = 0; round < ROUNDS; round++) {
		const uint64_t first = below(LINES), count = below(1000);

		if (round % 150 == 0) {
			paged_clear(&paged);
			memset(plain, 0, sizeof(plain));
		}
		for (uint64_t i = 0; i < count; i++)
			use_line(&paged, round % 3 ? (first + i) % LINES : below(LINES));
	}
	assert_true(paged.slots > capacity && !paged.file.has_failed);
	paged_free(&paged);
}

static void lines_come_back_in_any_order(void **state)
{
	(void)state;
	check_with(3);
	check_with(100);
	check_with(PAGED_BLOCK + 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(lines_come_back_in_any_order) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
