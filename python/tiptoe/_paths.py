# SPDX-License-Identifier: MIT
"""Where the library and the program are, from this directory. The build fills them in."""
LIBRARY = "@LIBDIR@/libtiptoe.so.0"
PROGRAM = "@HOME_DIR@/tiptoe"
