// The vector instructions that change the element type: casts, comparisons into bits, and selection by bits.
#pragma once

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

} // namespace AscendC

namespace ascend_mock {

template <typename T, typename U>
constexpr bool hasNibbles = bitsOf<T> == 4 || bitsOf<U> == 4;

template <typename T, typename U>
Issue CastOf(Local dst, Local src, AscendC::RoundMode mode)
{
    return Issue::Of<T, U>(Instruction::Cast, dst, src).In(uint8_t(mode) | (hasNibbles<T, U> ? 8 : 0)).With(registers.deqScale);
}

// The core keeps the register of comparisons in a data block after the unified buffer.
inline Local CompareRegister(Site site)
{
    const Local rest = Rest(0, site);
    return {rest.offset + rest.bytes, 32};
}

} // namespace ascend_mock

namespace AscendC {

inline void SetDeqScale(half scale) { ascend_mock::registers.deqScale = scale.bits; }

template <typename T, typename U>
void Cast(ASCEND_OF(T) dst, ASCEND_OF(U) a, RoundMode mode, int32_t count, ASCEND_SITE)
{
    ascend_mock::CastOf<T, U>(dst.local, a.local, mode).Counted(count, site);
}

template <typename T, typename U, bool isSetMask = true>
void Cast(ASCEND_OF(T) dst, ASCEND_OF(U) a, RoundMode mode, ascend_mock::Mask mask, uint8_t times, const UnaryRepeatParams& strides, ASCEND_SITE)
{
    using namespace ascend_mock;
    mask.Set<isSetMask>();
    if (!hasNibbles<T, U>) {
        return CastOf<T, U>(dst.local, a.local, mode).Masked(strides.Walk(times), site);
    }
    const int lanes = __builtin_popcountll(registers.mask.low) + __builtin_popcountll(registers.mask.high);
    const bool isDense = strides.dstBlkStride == 1 && strides.srcBlkStride == 1 && !registers.mask.counts;
    Require(isDense && Mask(lanes).low == registers.mask.low && Mask(lanes).high == registers.mask.high, site,
        "the mock's strided Cast of int4b_t takes block strides of 1, and a mask of the first lanes");
    for (uint32_t repeat = 0; repeat < times; ++repeat) {
        CastOf<T, U>(After(dst.local, repeat * strides.dstRepStride * 32), After(a.local, repeat * strides.srcRepStride * 32), mode).Run(lanes, site);
    }
}

#define ASCEND_COMPARISON(name, Params, issue, ...) \
    template <typename T, typename U> \
    void name(ASCEND_OF(U) dst, ASCEND_OF(T) a, __VA_ARGS__, CMPMODE mode, uint32_t count, ASCEND_SITE) \
    { \
        ascend_mock::Require(count * sizeof(T) % 256 == 0, site, "a card compares only whole repeats of 256 bytes, and skips the rest; round the count up"); \
        issue.In(mode).Counted(count, site); \
    } \
    template <typename T, typename U, bool isSetMask = true> \
    void name(ASCEND_OF(U) dst, ASCEND_OF(T) a, __VA_ARGS__, CMPMODE mode, ascend_mock::Mask mask, uint8_t times, const Params##RepeatParams& strides, ASCEND_SITE) \
    { \
        mask.Set<isSetMask>(); \
        issue.In(mode).MaskedAtOnce(strides.Walk(times), site); \
    }
#define ASCEND_WITH_VALUE(name) \
    ASCEND_COMPARISON(name, Unary, (ASCEND_ISSUE(CompareScalar, uint8_t, T, dst.local, a.local).template With<T>(value)), ASCEND_VALUE(T))

ASCEND_COMPARISON(Compare, Binary, (ASCEND_ISSUE(Compare, uint8_t, T, dst.local, a.local, b.local)), ASCEND_OF(T) b)
ASCEND_WITH_VALUE(CompareScalar)
ASCEND_WITH_VALUE(Compares)

#define ASCEND_SELECTION(issue, ...) \
    ASCEND_COUNTED(Select, TWO, issue.In(mode), ASCEND_OF(U) bits, ASCEND_OF(T) a, __VA_ARGS__, SELMODE mode) \
    template <typename T, typename U, bool isSetMask = true> \
    void Select(ASCEND_OF(T) dst, ASCEND_OF(U) bits, ASCEND_OF(T) a, __VA_ARGS__, SELMODE mode, ascend_mock::Mask mask, uint8_t times, const BinaryRepeatParams& strides, ASCEND_SITE) \
    { \
        mask.Set<isSetMask>(); \
        issue.In(mode).MaskedAtOnce(strides.Walk(times), site); \
    }

ASCEND_SELECTION((ASCEND_ISSUE(Select, T, T, dst.local, a.local, b.local, bits.local)), ASCEND_OF(T) b)
ASCEND_SELECTION((ASCEND_ISSUE(Select, T, T, dst.local, a.local, ascend_mock::Local(), bits.local).With(value)), typename LocalTensor<T>::PrimType value)

// The forms that go through the register, which holds the bits of one repeat.
template <typename T, bool isSetMask = true>
void Compare(ASCEND_OF(T) a, ASCEND_OF(T) b, CMPMODE mode, ascend_mock::Mask mask, const BinaryRepeatParams& strides, ASCEND_SITE)
{
    const ascend_mock::Local bits = ascend_mock::CompareRegister(site);
    ASCEND_ISSUE(Duplicate, uint16_t, uint16_t, bits).Run(8, site);
    Compare<T, uint8_t, isSetMask>(bits, a, b, mode, mask, 1, strides, site);
}

template <typename T>
void GetCmpMask(ASCEND_OF(T) dst, ASCEND_SITE) { ASCEND_ISSUE(Copy, uint16_t, uint16_t, dst.local, ascend_mock::CompareRegister(site)).Run(8, site); }

template <typename T>
void SetCmpMask(ASCEND_OF(T) src, ASCEND_SITE) { ASCEND_ISSUE(Copy, uint16_t, uint16_t, ascend_mock::CompareRegister(site), src.local).Run(8, site); }

template <typename T, SELMODE mode>
void Select(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(T) b, uint8_t times, const BinaryRepeatParams& strides, ASCEND_SITE)
{
    static_assert(mode == SELMODE::VSEL_CMPMASK_SPR, "the mock's Select takes no address from SetCmpMask; pass the tensor of bits");
    Select<T, uint8_t, false>(dst, ascend_mock::CompareRegister(site), a, b, mode, 0, times, strides, site);
}

} // namespace AscendC
