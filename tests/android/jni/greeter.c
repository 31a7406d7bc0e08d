// SPDX-License-Identifier: MIT
#include <jni.h>
#include <stdio.h>

JNIEXPORT void JNICALL Java_Greeter_greet(JNIEnv *env, jclass greeter, jstring name)
{
	const char *text = (*env)->GetStringUTFChars(env, name, NULL);
	char greeting[64];
	jmethodID say;

	snprintf(greeting, sizeof(greeting), "hello, %s", text);
	(*env)->ReleaseStringUTFChars(env, name, text);
	greeter = (*env)->FindClass(env, "Greeter");
	say = (*env)->GetStaticMethodID(env, greeter, "say", "(Ljava/lang/String;)V");
	(*env)->CallStaticVoidMethod(env, greeter, say, (*env)->NewStringUTF(env, greeting));
}
