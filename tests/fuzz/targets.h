/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_FUZZ_TARGETS_H
#define TIPTOE_FUZZ_TARGETS_H

#include <stddef.h>
#include <stdint.h>

extern size_t inputs_accepted;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
