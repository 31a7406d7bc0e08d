// SPDX-License-Identifier: MIT
#include "arch/library_calls.h"

#include <string.h>

#include "arch/jni_calls.h"
#include "util/alloc.h"

static const struct library_call calls[] = {
	/* Memory */
	{ 1, "memcpy", "-bn" },
	{ 2, "memmove", "-bn" },
	{ 3, "memset", "---" },
	{ 4, "memcmp", "bbn" },
	{ 5, "memchr", "b-n" },
	{ 6, "bcopy", "b-n" },
	{ 7, "bzero", "--" },
	{ 8, "memmem", "----" },
	{ 1, "__memcpy_chk", "-bn-" },
	{ 2, "__memmove_chk", "-bn-" },
	{ 3, "__memset_chk", "----" },
	{ 4, "bcmp", "bbn" },
	/* Strings */
	{ 20, "strlen", "s" },
	{ 21, "strnlen", "sn" },
	{ 22, "strcmp", "ss" },
	{ 23, "strncmp", "ssn" },
	{ 24, "strcasecmp", "ss" },
	{ 25, "strncasecmp", "ssn" },
	{ 26, "strcpy", "-s" },
	{ 27, "strncpy", "-sn" },
	{ 28, "strlcpy", "-s-" },
	{ 29, "strcat", "-s" },
	{ 30, "strncat", "-sn" },
	{ 31, "strlcat", "-s-" },
	{ 32, "strdup", "s" },
	{ 33, "strndup", "sn" },
	{ 34, "strchr", "s-" },
	{ 35, "strrchr", "s-" },
	{ 36, "strstr", "ss" },
	{ 37, "strtok", "ss" },
	{ 38, "strtok_r", "ss-" },
	{ 39, "sprintf", "-s" },
	{ 40, "snprintf", "--s" },
	{ 41, "sscanf", "ss" },
	{ 42, "atoi", "s" },
	{ 43, "atol", "s" },
	{ 44, "atoll", "s" },
	{ 45, "strtol", "s--" },
	{ 46, "strtoll", "s--" },
	{ 47, "strtoul", "s--" },
	{ 48, "strtoull", "s--" },
	{ 26, "__strcpy_chk", "-s-" },
	{ 27, "__strncpy_chk", "-sn-" },
	{ 29, "__strcat_chk", "-s-" },
	{ 39, "__sprintf_chk", "---s" },
	{ 40, "__snprintf_chk", "----s" },
	{ 41, "__isoc99_sscanf", "ss" },
	{ 41, "__isoc23_sscanf", "ss" },
	{ 45, "__isoc23_strtol", "s--" },
	{ 46, "__isoc23_strtoll", "s--" },
	{ 47, "__isoc23_strtoul", "s--" },
	{ 48, "__isoc23_strtoull", "s--" },
	/* The heap */
	{ 60, "malloc", "-" },
	{ 61, "calloc", "--" },
	{ 62, "realloc", "--" },
	{ 63, "free", "-" },
	{ 64, "posix_memalign", "---" },
	{ 65, "valloc", "-" },
	/* Input and output */
	{ 80, "fopen", "ss" },
	{ 81, "fclose", "-" },
	{ 82, "fread", "----" },
	{ 83, "fwrite", "----" },
	{ 84, "fgets", "---" },
	{ 85, "fputs", "s-" },
	{ 86, "read", "---" },
	{ 87, "write", "-bn" },
	{ 88, "pread", "----" },
	{ 89, "pwrite", "-bn-" },
	{ 90, "open", "s-" },
	{ 91, "close", "-" },
	{ 80, "fopen64", "ss" },
	{ 90, "open64", "s-" },
	{ 90, "__open_2", "s-" },
	{ 86, "__read_chk", "----" },
	{ 0, "puts", "s" },
	{ 0, "perror", "s" },
	{ 0, "opendir", "s" },
	{ 0, "system", "s" },
	{ 0, "popen", "ss" },
	{ 0, "execve", "s--" },
	{ 0, "execv", "s-" },
	{ 0, "execvp", "s-" },
	{ 0, "gethostbyname", "s" },
	{ 0, "printf", "s" },
	{ 0, "fprintf", "-s" },
	{ 0, "__printf_chk", "-s" },
	{ 0, "__fprintf_chk", "--s" },
	{ 0, "EVP_CIPHER_fetch", "-ss" },
	{ 0, "EVP_MD_fetch", "-ss" },
	/* Randomness */
	{ 100, "arc4random", "" },
	{ 101, "arc4random_buf", "--" },
	{ 102, "getrandom", "---" },
	/* Android's log */
	{ 201, "__android_log_print", "-ss" },
	{ 202, "__android_log_write", "-ss" },
	{ 201, "__android_log_vprint", "-ss-" },
	{ 202, "__android_log_buf_write", "--ss" },
	{ 201, "__android_log_buf_print", "--ss" },
	/* The loader */
	{ 206, "dlopen", "s-" },
	{ 207, "dlsym", "-s" },
	{ 206, "android_dlopen_ext", "s--" },
	/* Threads */
	{ 360, "pthread_create", "----" },
	{ 361, "pthread_join", "--" },
	{ 362, "pthread_mutex_lock", "-" },
	{ 363, "pthread_mutex_unlock", "-" },
	/* Sockets */
	{ 380, "socket", "---" },
	{ 381, "connect", "---" },
	{ 382, "send", "-bn-" },
	{ 383, "recv", "----" },
	{ 384, "sendto", "-bn---" },
	{ 385, "recvfrom", "------" },
	{ 641, "getaddrinfo", "ss--" },
	{ 642, "getnameinfo", "-------" },
	{ 643, "inet_aton", "s-" },
	{ 644, "inet_ntop", "----" },
	/* The process */
	{ 420, "ptrace", "----" },
	{ 421, "sysctl", "------" },
	{ 422, "prctl", "-----" },
	{ 423, "getenv", "s" },
	{ 424, "access", "s-" },
	{ 425, "stat", "s-" },
	{ 426, "kill", "--" },
	{ 427, "getpid", "" },
	{ 429, "isatty", "-" },
	{ 425, "lstat", "s-" },
	{ 425, "stat64", "s-" },
	{ 425, "lstat64", "s-" },
	/* Files and mappings */
	{ 450, "rename", "ss" },
	{ 451, "unlink", "s" },
	{ 452, "mkdir", "s-" },
	{ 453, "rmdir", "s" },
	{ 454, "openat", "-s-" },
	{ 455, "pread64", "----" },
	{ 456, "pwrite64", "-bn-" },
	{ 457, "lseek", "---" },
	{ 458, "mmap", "------" },
	{ 459, "munmap", "--" },
	{ 460, "mprotect", "---" },
	{ 454, "openat64", "-s-" },
	{ 457, "lseek64", "---" },
	{ 458, "mmap64", "------" },
	{ 525, "iconv_open", "ss" },
	{ 526, "iconv", "-----" },
	/* libcrypto */
	{ 600, "EVP_EncryptInit_ex", "-----" },
	{ 601, "EVP_EncryptUpdate", "---bn" },
	{ 602, "EVP_EncryptFinal_ex", "---" },
	{ 603, "EVP_DecryptInit_ex", "-----" },
	{ 604, "EVP_DecryptUpdate", "---bn" },
	{ 605, "EVP_DecryptFinal_ex", "---" },
	{ 606, "EVP_DigestInit_ex", "---" },
	{ 607, "EVP_DigestUpdate", "-bn" },
	{ 608, "EVP_DigestFinal_ex", "---" },
	{ 609, "HMAC_CTX_new", "" },
	{ 610, "HMAC_Init_ex", "-bn--" },
	{ 611, "HMAC_Update", "-bn" },
	{ 612, "HMAC_Final", "---" },
	{ 613, "SHA256_Init", "-" },
	{ 614, "SHA256_Update", "-bn" },
	{ 615, "SHA256_Final", "--" },
	{ 616, "AES_set_encrypt_key", "b--" },
	{ 617, "AES_set_decrypt_key", "b--" },
	{ 618, "AES_cbc_encrypt", "------" },
	{ 619, "RSA_sign", "------" },
	{ 620, "RSA_verify", "------" },
	{ 621, "RAND_bytes", "--" },
	{ 622, "RAND_priv_bytes", "--" },
	{ 623, "EVP_md5", "" },
	{ 624, "EVP_sha1", "" },
	{ 625, "EVP_sha256", "" },
	{ 626, "BIO_new_mem_buf", "bn" },
	{ 627, "PEM_read_bio_PrivateKey", "----" },
	{ 627, "PEM_read_bio_PUBKEY", "----" },
	{ 627, "PEM_read_bio_RSAPrivateKey", "----" },
	{ 627, "PEM_read_bio_RSA_PUBKEY", "----" },
	{ 627, "PEM_read_PrivateKey", "----" },
	{ 627, "PEM_read_PUBKEY", "----" },
	{ 400, "EVP_EncodeBlock", "-bn" },
	{ 401, "EVP_DecodeBlock", "-bn" },
};

const struct library_call *library_call_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (!strcmp(calls[i].name, name))
			return &calls[i];
	return NULL;
}

const struct library_call *library_call_with_id(unsigned int id)
{
	for (size_t i = 0; id && i < ARRAY_SIZE(calls) + JNI_CALLS; i++) {
		const struct library_call *call =
			i < ARRAY_SIZE(calls) ? &calls[i] : &jni_calls[i - ARRAY_SIZE(calls)];

		if (call->id == id)
			return call;
	}
	return NULL;
}

bool library_call_is_jni(const struct library_call *call)
{
	return (uintptr_t)call - (uintptr_t)jni_calls < sizeof(jni_calls);
}

unsigned int library_call_strings(const struct library_call *call)
{
	unsigned int strings = 0;

	for (int arg = 0; call->args[arg]; arg++)
		if (call->args[arg] == 's' || call->args[arg] == 'b')
			strings |= 1U << arg;
	return strings;
}
