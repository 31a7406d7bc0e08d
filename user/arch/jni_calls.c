// SPDX-License-Identifier: MIT
#include "arch/jni_calls.h"

/* clang-format off */

/* The variadic form, then those that take a va_list and an array. */
#define METHOD(id, name, args) { id, name, args }, { id, name "V", args "-" }, { id, name "A", args "-" }

/* One for each type. QBDT has ids for only a few. */
#define PRIMITIVES(form, before, after, args, boolean_id, byte_id, int_id, long_id) \
	form(boolean_id, before "Boolean" after, args), form(byte_id, before "Byte" after, args), \
	form(0, before "Char" after, args), form(0, before "Short" after, args), \
	form(int_id, before "Int" after, args), form(long_id, before "Long" after, args), \
	form(0, before "Float" after, args), form(0, before "Double" after, args)
#define PLAIN(id, name, args) { id, name, args }

#define METHODS(before, args, object_id, boolean_id, int_id, long_id, void_id) \
	METHOD(object_id, before "ObjectMethod", args), \
	PRIMITIVES(METHOD, before, "Method", args, boolean_id, 0, int_id, long_id), \
	METHOD(void_id, before "VoidMethod", args)
#define FIELDS(before, args, object_id, int_id, long_id) \
	{ object_id, before "ObjectField", args }, \
	PRIMITIVES(PLAIN, before, "Field", args, 0, 0, int_id, long_id)
#define ARRAYS(before, after, args, byte_id, int_id) \
	PRIMITIVES(PLAIN, before, after, args, 0, byte_id, int_id, 0)

/* clang-format on */

const struct library_call jni_calls[] = {
	{ 723, "GetVersion", "-" },
	{ 300, "DefineClass", "-s---" },
	{ 289, "FindClass", "-s" },
	{ 0, "FromReflectedMethod", "--" },
	{ 0, "FromReflectedField", "--" },
	{ 0, "ToReflectedMethod", "----" },
	{ 0, "GetSuperclass", "--" },
	{ 0, "IsAssignableFrom", "---" },
	{ 0, "ToReflectedField", "----" },
	{ 0, "Throw", "--" },
	{ 0, "ThrowNew", "--s" },
	{ 0, "ExceptionOccurred", "-" },
	{ 0, "ExceptionDescribe", "-" },
	{ 299, "ExceptionClear", "-" },
	{ 0, "FatalError", "-s" },
	{ 721, "PushLocalFrame", "--" },
	{ 722, "PopLocalFrame", "--" },
	{ 718, "NewGlobalRef", "--" },
	{ 719, "DeleteGlobalRef", "--" },
	{ 720, "DeleteLocalRef", "--" },
	{ 0, "IsSameObject", "---" },
	{ 0, "NewLocalRef", "--" },
	{ 0, "EnsureLocalCapacity", "--" },
	{ 0, "AllocObject", "--" },
	METHOD(716, "NewObject", "---"),
	{ 0, "GetObjectClass", "--" },
	{ 717, "IsInstanceOf", "---" },
	{ 290, "GetMethodID", "--ss" },
	METHODS("Call", "---", 292, 295, 296, 297, 294),
	METHODS("CallNonvirtual", "----", 0, 0, 0, 0, 0),
	{ 704, "GetFieldID", "--ss" },
	FIELDS("Get", "---", 702, 700, 701),
	FIELDS("Set", "----", 703, 0, 0),
	{ 291, "GetStaticMethodID", "--ss" },
	METHODS("CallStatic", "---", 293, 715, 714, 0, 0),
	{ 705, "GetStaticFieldID", "--ss" },
	FIELDS("GetStatic", "---", 0, 0, 0),
	FIELDS("SetStatic", "----", 0, 0, 0),
	{ 0, "NewString", "---" },
	{ 0, "GetStringLength", "--" },
	{ 0, "GetStringChars", "---" },
	{ 0, "ReleaseStringChars", "---" },
	{ 282, "NewStringUTF", "-s" },
	{ 283, "GetStringUTFLength", "--" },
	{ 280, "GetStringUTFChars", "---" },
	{ 281, "ReleaseStringUTFChars", "--s" },
	{ 707, "GetArrayLength", "--" },
	{ 708, "NewObjectArray", "----" },
	{ 709, "GetObjectArrayElement", "---" },
	{ 710, "SetObjectArrayElement", "----" },
	ARRAYS("New", "Array", "--", 288, 711),
	ARRAYS("Get", "ArrayElements", "---", 284, 712),
	ARRAYS("Release", "ArrayElements", "----", 285, 713),
	ARRAYS("Get", "ArrayRegion", "-----", 286, 0),
	{ 0, "SetBooleanArrayRegion", "-----" },
	{ 287, "SetByteArrayRegion", "---nb" },
	{ 0, "SetCharArrayRegion", "-----" },
	{ 0, "SetShortArrayRegion", "-----" },
	{ 0, "SetIntArrayRegion", "-----" },
	{ 0, "SetLongArrayRegion", "-----" },
	{ 0, "SetFloatArrayRegion", "-----" },
	{ 0, "SetDoubleArrayRegion", "-----" },
	{ 0, "RegisterNatives", "----" },
	{ 0, "UnregisterNatives", "--" },
	{ 724, "MonitorEnter", "--" },
	{ 725, "MonitorExit", "--" },
	{ 726, "GetJavaVM", "--" },
	{ 0, "GetStringRegion", "-----" },
	{ 706, "GetStringUTFRegion", "-----" },
	{ 0, "GetPrimitiveArrayCritical", "---" },
	{ 0, "ReleasePrimitiveArrayCritical", "----" },
	{ 0, "GetStringCritical", "---" },
	{ 0, "ReleaseStringCritical", "---" },
	{ 0, "NewWeakGlobalRef", "--" },
	{ 0, "DeleteWeakGlobalRef", "--" },
	{ 298, "ExceptionCheck", "-" },
	{ 0, "NewDirectByteBuffer", "---" },
	{ 0, "GetDirectBufferAddress", "--" },
	{ 0, "GetDirectBufferCapacity", "--" },
	{ 0, "GetObjectRefType", "--" },
};
