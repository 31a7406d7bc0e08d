/* SPDX-License-Identifier: MIT */
/* An image on its way through a socket, from a process that may have been taken over. */
#ifndef TIPTOE_IMAGE_TRANSFER_H
#define TIPTOE_IMAGE_TRANSFER_H

#include "symbols/image.h"

bool image_send(int socket, const struct image *image);

/*
 * Replaces *@image, and returns 0. Or leaves it as it is, and returns ETIMEDOUT once waiting has
 * used up *@patience_ns, EPIPE if the sender has gone, or EBADMSG for an image that is not safe.
 */
int image_receive(int socket, struct image *image, uint64_t *patience_ns);

#endif
