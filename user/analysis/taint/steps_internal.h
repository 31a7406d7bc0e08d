/* SPDX-License-Identifier: MIT */
/* What the steps*.c files share. */
#ifndef TIPTOE_STEPS_INTERNAL_H
#define TIPTOE_STEPS_INTERNAL_H

#include "analysis/semantics/arm64_flows.h"
#include "analysis/taint/steps.h"

/* Registers that the kernel keeps in a signal frame, which is where the handler's sp points. */
struct saved_state {
	uint64_t frame;
	struct qbdt_state state;
};

/* A thread's last system call, whose effects may follow as events. */
struct last_syscall {
	uint64_t n, pc; /* @n is NO_INSTRUCTION if it is none of the trace's instructions */
	struct file_position data; /* of the first byte that it wrote, or of its mapping */
	uint64_t written, size; /* of that data: so far, and in all */
	struct ranges buffers; /* to where each begins in the data, plus 1; none if in order */
	uint64_t mapped, moved; /* the mapping's address, and how much of it mremap brought along */
	bool maps_read_only, maps_fixed, advises;
	bool maps_unknown; /* mremap, of memory that the trace has not seen mapped */
};

struct taint_thread {
	bool is_known;
	uint64_t index;
	struct sve_state sve;
	struct pointer_registers *pointers;
	uint32_t epoch; /* of its last instruction that was modelled */
	bool enters_handler, leaves_handler, is_outside, was_outside, ran_unseen;
	struct saved_state *saved; /* a ring of SAVED_STATES, once there has been a signal */
	uint64_t signals;
	uint64_t returned_frame; /* that its last rt_sigreturn took */
	struct last_syscall call;
	struct range valueless; /* what the last instruction with such a write wrote */
	uint64_t valueless_n;
};

struct taint_thread *steps_thread_of(struct steps *steps, const struct cursor_item *item);

/* Passes on the flows so far, if there are any, as a step that is no instruction. */
void steps_give(struct steps *steps, const struct cursor_item *item, uint64_t n, uint64_t pc);

/* steps_memory.c */

/* Takes an item's effects. A record's writes wait for steps_apply_writes(). */
void steps_take_effects(struct steps *steps, const struct cursor_item *item);
void steps_apply_writes(struct steps *steps, const struct cursor_item *item);

/* steps_kernel.c */

/* An argument_reader, for the system call at hand. */
bool steps_read_argument(void *context, uint64_t addr, size_t size, void *value);

void steps_take_syscall(struct steps *steps, const struct cursor_item *item);
void steps_take_untraced_syscall(struct steps *steps, const struct cursor_item *item);

/* For an event's EFFECT_WRITE. Returns false if the thread's last system call did not make it. */
bool steps_take_kernel_write(struct steps *steps, const struct cursor_item *item,
			     const struct effect *effect);

/* Whether a system call can change no more than the target itself may write. */
bool steps_syscall_spares_read_only(const struct steps *steps, uint64_t number);

#endif
