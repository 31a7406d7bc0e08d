/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_HOOK_PROOF_H
#define TIPTOE_HOOK_PROOF_H

/* Sees that the module behind @fd, which has started, can catch steps. Reports a failure. */
int hook_prove(int fd);

#endif
