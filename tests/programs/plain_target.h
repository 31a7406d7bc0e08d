/* SPDX-License-Identifier: MIT */
/* What plain_target and its daemon agree on. */
#ifndef PLAIN_TARGET_H
#define PLAIN_TARGET_H

#define PLAIN_CODE 0x600000UL /* as its build line says */
#define PLAIN_CODE_SIZE 0x340
#define PLAIN_DATA 0x10000000UL
#define PLAIN_DATA_SIZE 0x10000
#define PLAIN_HELD_FD 100 /* it closes this for each byte of input */
#define PLAIN_STATUS 7

#endif
