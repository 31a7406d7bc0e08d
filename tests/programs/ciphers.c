// SPDX-License-Identifier: MIT
/* Runs many of the algorithms in Debian's libraries, which it loads so as to need no headers. */
#include <dlfcn.h>
#include <stdint.h>

#include "check.h"

#define CRYPTO "libcrypto.so.3"

static unsigned char key[32] = "a key of thirty-two characters.", data[300], out[300];
static uint64_t schedule[1024];

/* Every argument is an integer or a pointer, so one prototype serves. */
static long call(const char *library, const char *name, const long *args)
{
	void *handle = dlopen(library, RTLD_LAZY);
	long (*function)(long, long, long, long, long, long, long, long, long, long, long, long);

	CHECK(handle && (function = dlsym(handle, name)));
	return function(args[0], args[1], args[2], args[3], args[4], args[5], args[6], args[7],
			args[8], args[9], args[10], args[11]);
}

#define CALL(library, name, ...) call(library, name, (const long[12]){ __VA_ARGS__ })
#define DATA (long)data, sizeof(data)

static void mac(const char *name, long key_size)
{
	CHECK(CALL(CRYPTO, "EVP_Q_mac", 0, (long)name, 0, 0, 0, (long)key, key_size, DATA,
		   (long)out, sizeof(out), 0));
}

static void digest(const char *name)
{
	CHECK((int)CALL(CRYPTO, "EVP_Q_digest", 0, (long)name, 0, DATA, (long)out, 0));
}

int main(void)
{
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = i * i + 1;
	CALL(CRYPTO, "BF_set_key", (long)schedule, 16, (long)key);
	CALL(CRYPTO, "Camellia_set_key", (long)key, 128, (long)schedule);
	CALL(CRYPTO, "DES_set_key_unchecked", (long)key, (long)schedule);
	CALL(CRYPTO, "DES_ncbc_encrypt", (long)data, (long)out, 64, (long)schedule, (long)key, 1);
	CALL(CRYPTO, "AES_set_encrypt_key", (long)key, 128, (long)schedule);
	CALL(CRYPTO, "AES_encrypt", (long)data, (long)out, (long)schedule);
	CALL(CRYPTO, "RIPEMD160", DATA, (long)out);
	digest("BLAKE2S-256");
	digest("SHA3-256");
	digest("SM3");
	mac("POLY1305", 32);
	mac("SIPHASH", 16);
	CALL("libz.so.1", "adler32", 1, DATA);
	CALL("libz.so.1", "crc32", 0, DATA);
	CALL("liblzma.so.5", "lzma_crc64", DATA, 0);
	CALL("libxxhash.so.0", "XXH64", DATA, 0);
	return 0;
}
