// WrappingAdd is defined on overflow, as a signed + is not.
template <typename T>
__aicore__ inline T WrappingAdd(T a, T b)
{
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

// WrappingSub is defined on overflow, as a signed - is not.
template <typename T>
__aicore__ inline T WrappingSub(T a, T b)
{
    return static_cast<T>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

// WrappingMul is defined on overflow, as a signed * is not.
template <typename T>
__aicore__ inline T WrappingMul(T a, T b)
{
    return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// Quotient stops at a division by zero, and wraps on overflow.
template <typename T>
__aicore__ inline T Quotient(T a, T b)
{
    Require(b != 0);
    return T(-1) < T(0) && b == T(-1) ? static_cast<T>(0 - static_cast<uint64_t>(a)) : static_cast<T>(a / b);
}

// Remainder stops at a division by zero.
template <typename T>
__aicore__ inline T Remainder(T a, T b)
{
    Require(b != 0);
    return T(-1) < T(0) && b == T(-1) ? T(0) : static_cast<T>(a % b);
}

// ShiftedLeft takes the amount modulo the width.
template <typename T>
__aicore__ inline T ShiftedLeft(T value, uint64_t amount)
{
    return static_cast<T>(static_cast<uint64_t>(value) << (amount % (8 * sizeof(T))));
}

// ShiftedRight takes the amount modulo the width.
template <typename T>
__aicore__ inline T ShiftedRight(T value, uint64_t amount)
{
    return static_cast<T>(value >> (amount % (8 * sizeof(T))));
}

// Lesser is the minimum; a NaN loses to a number.
template <typename T>
__aicore__ inline T Lesser(T a, T b)
{
    return b < a || a != a ? b : a;
}

// Greater is the maximum; a NaN loses to a number.
template <typename T>
__aicore__ inline T Greater(T a, T b)
{
    return b > a || a != a ? b : a;
}

// SquareRoot is NaN below zero, where `sqrt` has no meaning. It computes the NaN, so as to have the machine's own.
__aicore__ inline float SquareRoot(float value)
{
    return value < 0.0f ? (value - value) * BitCast<float>(0x7f800000U) : sqrt(value);
}

// Saturated drops a float's fraction and clamps it to an integer type; NaN gives 0.
template <typename T>
__aicore__ inline T Saturated(float value)
{
    constexpr bool isSigned = T(-1) < T(0);
    constexpr uint64_t highest = ~0UL >> (64 - 8 * sizeof(T) + isSigned);
    constexpr float limit = 4.0f * static_cast<float>(static_cast<int64_t>(highest / 4 + 1));
    constexpr float topBit = 9223372036854775808.0f;
    if (value >= limit) {
        return static_cast<T>(highest);
    } else if (value <= (isSigned ? -limit : 0.0f)) {
        return static_cast<T>(isSigned ? ~highest : 0);
    } else if (value >= topBit) {
        return static_cast<T>(static_cast<uint64_t>(static_cast<int64_t>(value - topBit)) | 1UL << 63);
    }
    return value == value ? static_cast<T>(static_cast<int64_t>(value)) : T(0);
}

// UnsignedToFloat goes by way of a signed integer, which is all that the scalar unit converts.
__aicore__ inline float UnsignedToFloat(uint64_t value)
{
    if (value >> 63 == 0) {
        return static_cast<float>(static_cast<int64_t>(value));
    }
    return 2.0f * static_cast<float>(static_cast<int64_t>(value >> 1 | (value & 1)));
}

// FromBf16 is exact.
__aicore__ inline float FromBf16(bfloat16_t value)
{
    return BitCast<float>(static_cast<uint32_t>(BitCast<uint16_t>(value)) << 16);
}

// ToBf16 rounds to nearest even, and keeps a NaN.
__aicore__ inline bfloat16_t ToBf16(float value)
{
    uint32_t bits = BitCast<uint32_t>(value);
    bits = value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000;
    return BitCast<bfloat16_t>(static_cast<uint16_t>(bits >> 16));
}
