// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Finds the handler of a SIMD, floating-point or SVE instruction. */
#include "a64_vec.h"

static a64_handler find(const struct a64_form *form, u32 code, u32 size, u64 features)
{
	u32 shape = a64_is_scalar(code) ? A64_SCALAR_B << size :
					  A64_8B << (2 * size + a64_bit(code, 30));

	for (; form->mask; form++)
		if (a64_matches(code, form->mask, form->pattern) && (form->shapes & shape))
			return form->features & ~features ? NULL : form->handler;
	return NULL;
}

a64_handler a64_decode_vector(u32 code, u64 features)
{
	static const struct a64_form *const others[] = {
		a64_move_forms,
		a64_integer_forms,
		a64_crypto_forms,
		a64_vector_float_forms,
	};
	a64_handler handler = NULL;

	if (!(features & A64_HAS_FP) || !(features & A64_HAS_ASIMD))
		return NULL;
	if (a64_bits(code, 28, 25) == 2)
		return features & A64_HAS_SVE ? find(a64_sve_forms, code, 0, features) : NULL;
	if (a64_matches(code, 0x5e000000, 0x1e000000))
		return find(a64_scalar_float_forms, code, a64_size(code), features);
	if (a64_matches(code, 0x8fe08400, 0x0e000400))
		return a64_bits(code, 19, 16) ?
			       find(a64_copy_forms, code, a64_copy_size(code), features) :
			       NULL;
	if (a64_matches(code, 0x8f800400, 0x0f000400) && a64_bits(code, 22, 19))
		return find(a64_shift_forms, code, a64_shift_size(code), features);
	for (size_t i = 0; !handler && i < sizeof(others) / sizeof(others[0]); i++)
		handler = find(others[i], code, a64_size(code), features);
	return handler;
}
