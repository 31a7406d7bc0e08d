/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds how a processor sets the flags that the manuals leave undefined, by trying it. */
#ifndef TIPTOE_X64_PROBE_H
#define TIPTOE_X64_PROBE_H

#include "x64_cpu.h"

#define X64_GUESSES \
	12 /* all flags computed, kept, cleared or set; in each of three ways to compute */

/* Starts zeroed. */
struct x64_survey {
	u16 wrong_flags[X64_CLASSES][X64_GUESSES]; /* all of them, if a register was wrong */
	u32 tried; /* a bit for each class */
};

/* These two run on the calling CPU. Only the features of @cpu matter. */
u64 x64_read_features(void);
void x64_survey(struct x64_survey *survey, struct x64_cpu *cpu);

/* The rule that makes @guess about @flags. */
u16 x64_guessed_rule(u32 guess, u32 flags);
/* For one class. Returns 0 if none fits. */
u16 x64_choose_rule(const u16 wrong_flags[X64_GUESSES]);
/* The rules that fit all the CPUs that were surveyed. */
void x64_choose_model(struct x64_model *model, const struct x64_survey *survey);

#endif
