// The floats of people's code, which convert and compute as C++'s own numbers do.
#pragma once

#include <float.h>
#include <limits.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

namespace ascend_mock {

using Float = float;

struct BrainFloat {
    uint16_t bits;
    constexpr explicit BrainFloat(float value) : bits(0)
    {
        const uint32_t all = __builtin_bit_cast(uint32_t, value);
        bits = (value == value ? all + 0x7FFF + (all >> 16 & 1) : all | 0x400000) >> 16;
    }
    constexpr operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }
};

} // namespace ascend_mock

// Two of a kind give that kind. With any other number they are floats.
#define ASCEND_ARITHMETIC(Type, op) \
    template <typename T> \
    friend constexpr std::enable_if_t<std::is_same_v<T, Type>, Type> operator op(T a, T b) { return float(a) op float(b); } \
    constexpr Type& operator op##=(float other) { return *this = float(*this) op other; }

#define ASCEND_SHORT_FLOAT(Type, Format) \
    struct Type { \
        uint16_t bits; \
        Type() = default; \
        template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, float>>> \
        constexpr Type(T from) : bits(Format(static_cast<float>(from)).bits) {} \
        constexpr operator float() const { return __builtin_bit_cast(Format, bits); } \
        constexpr Type operator-() const { return -float(*this); } \
        ASCEND_ARITHMETIC(Type, +) ASCEND_ARITHMETIC(Type, -) ASCEND_ARITHMETIC(Type, *) ASCEND_ARITHMETIC(Type, /) \
    };

ASCEND_SHORT_FLOAT(half, ascend_mock::Float16)
ASCEND_SHORT_FLOAT(bfloat16_t, ascend_mock::BrainFloat)
using float32_t = float;
using float16_t = half;

namespace ascend_mock {
inline double Printed(bfloat16_t value) { return float(value); }
}
