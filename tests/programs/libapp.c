// SPDX-License-Identifier: MIT
// build: -shared -fPIC -nostdlib -fno-stack-protector -Wl,-soname,libapp.so
/* An app's native code. It needs no relocation, so zygote.c can map it from an APK by hand. */
#include "zygote.h"

void Java_app_check(jni_function *const *const *env, log_function *log)
{
	for (int slot = JNI_FIRST_SLOT; slot < JNI_SLOTS; slot++)
		(*env)[slot](env, "one", "two", "three");
	log(4, "app", "checked");
	__asm__ volatile("");
}
