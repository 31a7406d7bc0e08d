/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_VERSION_H
#define TIPTOE_VERSION_H

#define TIPTOE_VERSION "0.1.0"

#endif
