// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The rest of integer arithmetic, and the decoding of all of it. */
#include "a64_run_alu.h"
#include "isa/common/isa_crypto.h"

static bool shift_by_register(struct a64_cpu *cpu, u32 code)
{
	return set_result(cpu, code,
			  shift(code, first_operand(cpu, code), a64_bits(code, 11, 10),
				second_operand(cpu, code) & (width_of(code) - 1)));
}

static bool divide_unsigned(struct a64_cpu *cpu, u32 code)
{
	u64 divisor = second_operand(cpu, code);

	return set_result(cpu, code, divisor ? first_operand(cpu, code) / divisor : 0);
}

static bool divide_signed(struct a64_cpu *cpu, u32 code)
{
	s64 dividend = isa_sign_extend(first_operand(cpu, code), width_of(code));
	s64 divisor = isa_sign_extend(second_operand(cpu, code), width_of(code));

	if (divisor == -1) /* the one that can overflow */
		return set_result(cpu, code, -(u64)dividend);
	return set_result(cpu, code, divisor ? dividend / divisor : 0);
}

ISA_INLINE bool accumulate(struct a64_cpu *cpu, u32 code, u64 product)
{
	return set_result(cpu, code,
			  a64_get_x(cpu, a64_rt2(code)) + (a64_bit(code, 15) ? -product : product));
}

static bool multiply(struct a64_cpu *cpu, u32 code)
{
	return accumulate(cpu, code, first_operand(cpu, code) * second_operand(cpu, code));
}

static bool multiply_long(struct a64_cpu *cpu, u32 code)
{
	u64 a = (u32)first_operand(cpu, code), b = (u32)second_operand(cpu, code);

	if (a64_bit(code, 23))
		return accumulate(cpu, code, a * b);
	return accumulate(cpu, code, isa_sign_extend(a, 32) * isa_sign_extend(b, 32));
}

static bool multiply_high(struct a64_cpu *cpu, u32 code)
{
	u64 a = first_operand(cpu, code), b = second_operand(cpu, code);
	u64 high = (unsigned __int128)a * b >> 64;

	if (!a64_bit(code, 23))
		high -= ((s64)a < 0 ? b : 0) + ((s64)b < 0 ? a : 0);
	return set_result(cpu, code, high);
}

/* Exchanges neighbouring groups of @bits bits. */
ISA_INLINE u64 exchange(u64 value, u32 bits)
{
	u64 lower = ~0ULL / ((1ULL << bits) + 1);

	return (value & lower) << bits | (value >> bits & lower);
}

/* rbit, rev16, rev32, rev */
static bool reverse(struct a64_cpu *cpu, u32 code)
{
	u32 operation = a64_bits(code, 11, 10);
	u64 value = first_operand(cpu, code);

	if (operation == 1)
		return set_result(cpu, code, exchange(value, 8));
	value = __builtin_bswap64(value);
	if (operation == 2 || !a64_bit(code, 31))
		value = rotate_right(value, 32, 64);
	if (operation == 0)
		value = exchange(exchange(exchange(value, 4), 2), 1);
	return set_result(cpu, code, value);
}

/* clz, cls */
static bool count_leading(struct a64_cpu *cpu, u32 code)
{
	u64 value = first_operand(cpu, code);
	u32 bits = width_of(code);

	if (a64_bit(code, 10))
		value = (value ^ value >> 1) & isa_ones(--bits);
	return set_result(cpu, code, value ? __builtin_clzll(value) - (64 - bits) : bits);
}

static bool checksum(struct a64_cpu *cpu, u32 code)
{
	return set_result(cpu, code,
			  isa_crc32(first_operand(cpu, code), second_operand(cpu, code),
				    8 << a64_bits(code, 11, 10), a64_bit(code, 12)));
}

static bool is_valid_pattern(u32 code)
{
	u32 last = (1U << pattern_scale(code)) - 1;

	return (a64_bits(code, 15, 10) & last) != last;
}

a64_handler a64_decode_immediate(u32 code)
{
	bool wide = a64_bit(code, 31), n = a64_bit(code, 22);
	u32 operation = a64_bits(code, 30, 29);
	bool fields_fit = wide ? n : !n && !a64_bit(code, 21) && !a64_bit(code, 15);

	switch (a64_bits(code, 25, 23)) {
	case 0:
	case 1:
		return address;
	case 2:
		return add_immediate;
	case 4:
		return (wide || !n) && is_valid_pattern(code) ? logic_immediate : NULL;
	case 5:
		return (wide || !n) && operation != 1 ? move_wide : NULL;
	case 6:
		return fields_fit && operation != 3 ? bitfield : NULL;
	case 7:
		return fields_fit && !operation && !a64_bit(code, 21) ? extract : NULL;
	default:
		return NULL;
	}
}

static a64_handler decode_shifted_or_extended(u32 code)
{
	bool amount_fits = a64_bit(code, 31) || !a64_bit(code, 15);
	u32 type = a64_bits(code, 23, 22);

	if (a64_matches(code, 0x7fe0ffe0, 0x2a0003e0))
		return move_register;
	if (!a64_bit(code, 24))
		return amount_fits ? logic_shifted : NULL;
	if (!a64_bit(code, 21))
		return amount_fits && type != 3 ? add_shifted : NULL;
	return !type && a64_bits(code, 12, 10) <= 4 ? add_extended : NULL;
}

a64_handler a64_decode_register(u32 code, u64 features)
{
	static const struct a64_core_form forms[] = {
		{ 0x3fe00800, 0x1a800000, select_conditionally },
		{ 0x3fe00410, 0x3a400000, compare_conditionally },
		{ 0x7fe00000, 0x1b000000, multiply },
		{ 0xff600000, 0x9b200000, multiply_long },
		{ 0xff60fc00, 0x9b407c00, multiply_high },
		{ 0x7fe0f000, 0x1ac02000, shift_by_register },
		{ 0x7fe0fc00, 0x1ac00800, divide_unsigned },
		{ 0x7fe0fc00, 0x1ac00c00, divide_signed },
		{ 0x1fe0fc00, 0x1a000000, add_carry },
		{ 0xfffffc00, 0x5ac00c00, NULL },
		{ 0x7ffff000, 0x5ac00000, reverse },
		{ 0x7ffff800, 0x5ac01000, count_leading },
		{ 0xffe0ec00, 0x1ac04c00, NULL },
		{ 0xffe0e000, 0x1ac04000, checksum, A64_HAS_CRC32 },
		{ 0xffe0ec00, 0x9ac04c00, checksum, A64_HAS_CRC32 },
		{},
	};

	if (!a64_bit(code, 28))
		return decode_shifted_or_extended(code);
	return a64_find_core_form(forms, code, features);
}
