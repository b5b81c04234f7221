// The floats of generated code, with only the operations that every card has.
#pragma once

namespace ascend_mock {

// What `float` means there. As on a card, it converts neither to nor from an unsigned integer, and
// never meets a `double`.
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
    friend Float sqrt(Float a) { return __builtin_sqrtf(a.value); }

#define ASCEND_OPERATOR(Result, op) \
    friend constexpr Result operator op(Float a, Float b) { return a.value op b.value; }
    ASCEND_OPERATOR(Float, +) ASCEND_OPERATOR(Float, -) ASCEND_OPERATOR(Float, *) ASCEND_OPERATOR(Float, /)
    ASCEND_OPERATOR(bool, ==) ASCEND_OPERATOR(bool, <) ASCEND_OPERATOR(bool, <=)
    ASCEND_OPERATOR(bool, !=) ASCEND_OPERATOR(bool, >) ASCEND_OPERATOR(bool, >=)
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
