/* SPDX-License-Identifier: MIT */
#ifndef CHECK_H
#define CHECK_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that keeps its name and its own code, so that a test can find it in the trace. */
#define NAMED __attribute__((noinline, used))

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: %s is false (errno %d)\n", __LINE__, #condition, \
				errno);                                                            \
			_Exit(99);                                                                 \
		}                                                                                  \
	} while (0)

struct scenario {
	const char *name;
	void (*run)(void);
};

/* Makes main() run the one of the listed scenarios that argv[1] names. */
#define SCENARIO(function)          \
	{                           \
#function, function \
	}
#define SCENARIOS(...)                                                                     \
	int main(int argc, char **argv)                                                    \
	{                                                                                  \
		static const struct scenario all[] = { __VA_ARGS__, {} };                  \
		const struct scenario *scenario = all;                                     \
                                                                                           \
		setvbuf(stdout, NULL, _IOLBF, 0);                                          \
		while (argc > 1 && scenario->name && strcmp(scenario->name, argv[1]) != 0) \
			scenario++;                                                        \
		CHECK(argc > 1 && scenario->name);                                         \
		scenario->run();                                                           \
		return 0;                                                                  \
	}

#endif
