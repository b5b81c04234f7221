// The scalar types of a kernel, with only the operations that a card has.
#pragma once

#include <stdint.h>

namespace ascend_mock {

// What `float` means in a kernel. As on a card, it converts neither to nor from an unsigned integer,
// and never meets a `double`.
struct Float {
    float value;
    Float() = default;
    constexpr Float(float value) : value(value) {}
    constexpr explicit Float(int32_t value) : value(static_cast<float>(value)) {}
    constexpr explicit Float(int64_t value) : value(static_cast<float>(value)) {}
    Float(uint8_t) = delete;
    Float(uint16_t) = delete;
    Float(uint32_t) = delete;
    Float(uint64_t) = delete;
    Float(double) = delete;
    constexpr explicit operator int64_t() const { return static_cast<int64_t>(value); }
    constexpr Float operator-() const { return -value; }

#define ASCEND_OPERATOR(Result, op) \
    friend constexpr Result operator op(Float a, Float b) { return a.value op b.value; }
    ASCEND_OPERATOR(Float, +) ASCEND_OPERATOR(Float, -) ASCEND_OPERATOR(Float, *) ASCEND_OPERATOR(Float, /)
    ASCEND_OPERATOR(bool, ==) ASCEND_OPERATOR(bool, <) ASCEND_OPERATOR(bool, <=)
    ASCEND_OPERATOR(bool, !=) ASCEND_OPERATOR(bool, >) ASCEND_OPERATOR(bool, >=)
};

// An instruction's scalar has exactly the type of its elements.
template <typename Element, typename Given>
constexpr bool isScalarOf = __is_same(Element, Given) || (__is_same(Element, Float) && __is_same(Given, float));

// Written out, since compilers differ on whether they have a 16-bit float, and on its name.
struct Float16 {
    uint16_t bits;
    Float16() = default;
    explicit Float16(float value)
    {
        const uint32_t all = __builtin_bit_cast(uint32_t, value);
        const uint32_t size = all & 0x7FFFFFFF;
        if (size > 0x7F800000) {
            bits = 0x7E00 | ((size >> 13) & 0x3FF);
        } else if (size >= 0x47800000) {
            bits = 0x7C00;
        } else if (size >= 0x38800000) {
            bits = (size - 0x38000000 + 0xFFF + ((size >> 13) & 1)) >> 13;
        } else { // Adding a half leaves a subnormal's bits at the bottom, rounded to even.
            bits = __builtin_bit_cast(uint32_t, __builtin_bit_cast(float, size) + 0.5f);
        }
        bits |= (all >> 16) & 0x8000;
    }
    operator float() const
    {
        const uint32_t size = bits & 0x7FFF;
        const uint32_t wide = size >= 0x7C00 ? (size << 13) | (size > 0x7C00 ? 0x7FC00000 : 0x7F800000)
            : size >= 0x400 ? (size << 13) + 0x38000000 : __builtin_bit_cast(uint32_t, size * 0x1p-24f);
        return __builtin_bit_cast(float, wide | ((bits & 0x8000u) << 16));
    }
};
} // namespace ascend_mock

// As on a card, the scalar unit has no arithmetic on these two.
struct half {
    uint16_t bits;
    half() = default;
    explicit half(ascend_mock::Float from) : bits(ascend_mock::Float16(from.value).bits) {}
    explicit operator ascend_mock::Float() const { return static_cast<float>(__builtin_bit_cast(ascend_mock::Float16, bits)); }
};

struct bfloat16_t {
    uint16_t bits;
};
