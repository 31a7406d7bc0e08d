/* SPDX-License-Identifier: MIT */
/* What each reading command prints. An int is 0, or -1 after reporting trouble. */
#ifndef TIPTOE_COMMANDS_H
#define TIPTOE_COMMANDS_H

#include "analysis/calls/call_list.h"
#include "analysis/diff/diff.h"
#include "analysis/search/find.h"
#include "analysis/stats/stats.h"
#include "analysis/strings/string_list.h"
#include "analysis/taint/findings.h"
#include "analysis/verify.h"
#include "print/output.h"

struct at_options {
	struct selection selection; /* the first instruction that it takes is shown */
	const char **memory; /* each LOC[/BYTES] or REGISTER[+0xOFFSET][/BYTES] */
	size_t memory_count;
	const char *heap; /* a LOC, or NULL */
	const char *raw_path; /* where the bytes go in place of the listing, or NULL */
	bool json, stack;
};

struct dump_options {
	struct selection selection;
	bool json;
	bool state; /* all registers before each instruction */
	bool folds, only_syscalls;
	size_t data_size; /* the most that is shown of a system call's data */
};

struct handlers_options {
	struct selection selection;
	size_t number; /* of the dispatcher, from 1; 0 only lists them all */
	bool json;
};

struct info_options {
	struct walk walk; /* what the statistics are of */
	size_t top; /* the most rows in each of their tables; 0 for no statistics */
	bool json;
};

int print_at(const struct trace *trace, const struct at_options *options);
int print_dump(const struct trace *trace, const struct dump_options *options);
int print_info(const struct trace *trace, struct info_options *options);
/* A line for each trace in the directory. */
int print_directory(const char *path, const struct trace_options *options, bool json);
/* @args is how many arguments the text shows; with USUAL_ARGS, a known function shows its own. */
#define USUAL_ARGS UINT_MAX
int print_call_tree(const struct trace *trace, struct call_list_options *options, bool json,
		    unsigned int args);
int print_strings(const struct trace *trace, struct string_options options, bool json);

/* These return a count, of dispatchers or entries, or -1. @output may be NULL. */
int64_t print_handlers(const struct trace *trace, const struct handlers_options *options);
int64_t print_unpacking(const struct trace *trace, const char *output, size_t entry, bool json);

/* Returns the count of matches, or -1. */
int64_t print_matches(const struct trace *trace, struct search *search, bool json);
void print_findings(struct findings *findings, bool json);
/* The same as a graph, in a file whose name tells the format. */
int print_findings_graph(struct findings *findings, const char *path, const char *format);
void print_differences(const struct diff_result *result, bool json);
void print_verdict(const struct verdict *verdict, bool json);

#endif
