// The scalar types of a kernel.
#pragma once

#include <stdint.h>

namespace ascend_mock {

// Written out, since compilers differ on whether they have a 16-bit float, and on its name.
struct Float16 {
    uint16_t bits;
    Float16() = default;
    constexpr explicit Float16(float value) : bits(0)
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
    constexpr operator float() const
    {
        const uint32_t size = bits & 0x7FFF;
        const uint32_t wide = size >= 0x7C00 ? (size << 13) | (size > 0x7C00 ? 0x7FC00000 : 0x7F800000)
            : size >= 0x400 ? (size << 13) + 0x38000000 : __builtin_bit_cast(uint32_t, size * 0x1p-24f);
        return __builtin_bit_cast(float, wide | ((bits & 0x8000u) << 16));
    }
};

} // namespace ascend_mock

#ifdef ASCEND_GENERATED
#include "strict_scalars.h"
#else
#include "everyday_scalars.h"
#endif

namespace ascend_mock {

// An instruction's scalar has exactly the type of its elements.
template <typename Element, typename Given>
constexpr bool isScalarOf = __is_same(Element, Given) || (__is_same(Element, Float) && __is_same(Given, float));

// What `printf` is handed for an argument.
template <typename T>
T Printed(T value) { return value; }
inline double Printed(Float value) { return __builtin_bit_cast(float, value); }
inline double Printed(half value) { return Printed(static_cast<Float>(value)); }

} // namespace ascend_mock
