/* SPDX-License-Identifier: MIT */
#ifndef ZYGOTE_H
#define ZYGOTE_H

#define JNI_FIRST_SLOT 4
#define JNI_SLOTS 233

typedef void jni_function(const void *env, const char *, const char *, const char *);
typedef int log_function(int priority, const char *tag, const char *text);

#endif
