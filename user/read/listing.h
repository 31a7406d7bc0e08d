/* SPDX-License-Identifier: MIT */
/* The lines of `tiptoe dump`, as text or as JSON. dump.c chooses which to show. */
#ifndef TIPTOE_LISTING_H
#define TIPTOE_LISTING_H

#include "read/output.h"
#include "read/replay.h"

/* Where the text after an instruction's number begins. */
#define PLACE_COLUMN 10

struct listing {
	const struct replay *trace;
	bool json, state;
	size_t code_column;
};

struct listed_syscall {
	uint64_t n, index, tid, pc;
	struct qbdt_svc svc;
	json_t *meta; /* its .meta line, or NULL */
	const struct qbdt_inst *inst; /* or NULL */
};

/* listing_inst.c */
void listing_init(struct listing *listing, const struct replay *trace, bool json, bool state);
void list_inst(const struct listing *listing, const struct replay_item *item);
/* {"regs", "vregs", "nzcv"}, as far as the trace has them; or the same as a table. */
json_t *state_json(const struct replay *trace, const struct qbdt_state *state);
void print_state(const struct replay *trace, const struct qbdt_state *state);

/* listing_values.c */
void print_access(const struct qbdt_access *access);
void print_accesses(const struct qbdt_inst *inst);
/* Printable @text, in quotes. */
void print_quoted(const char *text, bool truncated);

/* listing_syscall.c */
void list_syscall(const struct listing *listing, const struct listed_syscall *call);

/* listing_events.c: whatever else happens. */
bool is_listed_event(const struct replay_item *item);
void list_event(const struct listing *listing, const struct replay_item *item);
void list_thread_switch(const struct listing *listing, uint64_t n, uint64_t tid);
void list_ending(const struct listing *listing);

/* A new object with the keys that most lines begin with. */
json_t *listed_object(const char *type, uint64_t n, uint64_t tid);
/* Adds "pc", and its names. */
void listed_pc(const struct listing *listing, json_t *object, uint64_t pc);

#endif
