/* SPDX-License-Identifier: MIT */
/* Resolves a path so that no other user's symbolic link can lead root elsewhere. */
#ifndef TIPTOE_TRUSTED_PATH_H
#define TIPTOE_TRUSTED_PATH_H

/*
 * Returns an O_PATH descriptor of the directory that has the last name in @path, or -1 with errno.
 * For root, EPERM means a link on the way that belongs neither to root nor to the user of sudo.
 */
int trusted_path_open_parent(const char *path);

#endif
