// The vector instructions that the core's list spells out by form, and their newer names.
#pragma once

namespace AscendC {

template <typename T, typename U>
struct IsSameType {
    static constexpr bool value = __is_same(T, U);
};

enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class ReduceType { SUM, MAX, MIN };

struct UnaryRepeatParams {
    uint32_t blockNumber = 8;
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    UnaryRepeatParams() {}
    UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}
    ascend_mock::Repeats Walk(int64_t times) const { return {times, dstBlkStride, dstRepStride, srcBlkStride, srcRepStride}; }
};

struct BinaryRepeatParams {
    uint32_t blockNumber = 8;
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
    BinaryRepeatParams() {}
    BinaryRepeatParams(uint8_t dstBlock, uint8_t aBlock, uint8_t bBlock, uint8_t dstRepeat, uint8_t aRepeat, uint8_t bRepeat)
        : dstBlkStride(dstBlock), src0BlkStride(aBlock), src1BlkStride(bBlock), dstRepStride(dstRepeat), src0RepStride(aRepeat), src1RepStride(bRepeat) {}
    ascend_mock::Repeats Walk(int64_t times) const { return {times, dstBlkStride, dstRepStride, src0BlkStride, src0RepStride, src1BlkStride, src1RepStride}; }
};

#define ASCEND_OF(T) const LocalTensor<T>&
#define ASCEND_VALUE(T) const ascend_mock::ScalarOf<T>& value
#define ASCEND_ISSUE(name, T, Source, ...) ascend_mock::Issue::Of<T, Source>(ascend_mock::Instruction::name, __VA_ARGS__)

// The template parameters of an instruction with one element type, and with two.
#define ASCEND_ONE typename T
#define ASCEND_TWO typename T, typename U

#define ASCEND_COUNTED(name, types, issue, ...) \
    template <ASCEND_##types> \
    void name(ASCEND_OF(T) dst, __VA_ARGS__, int32_t count, ASCEND_SITE) { issue.Counted(count, site); }
#define ASCEND_STRIDED(name, types, Params, issue, ...) \
    template <ASCEND_##types, bool isSetMask = true> \
    void name(ASCEND_OF(T) dst, __VA_ARGS__, ascend_mock::Mask mask, uint8_t times, const Params##RepeatParams& strides, ASCEND_SITE) \
    { \
        mask.Set<isSetMask>(); \
        issue.Masked(strides.Walk(times), site); \
    }
#define ASCEND_FORMS(name, types, Params, issue, ...) \
    ASCEND_COUNTED(name, types, (issue), __VA_ARGS__) ASCEND_STRIDED(name, types, Params, (issue), __VA_ARGS__)

#define ASCEND_Binary(name) ASCEND_Pairwise(name, name)
#define ASCEND_Pairwise(name, id) ASCEND_FORMS(name, ONE, Binary, ASCEND_ISSUE(id, T, T, dst.local, a.local, b.local), ASCEND_OF(T) a, ASCEND_OF(T) b)
#define ASCEND_Unary(name) ASCEND_FORMS(name, ONE, Unary, ASCEND_ISSUE(name, T, T, dst.local, a.local), ASCEND_OF(T) a)
#define ASCEND_Scale ASCEND_Binary
#define ASCEND_AddProduct(name) ASCEND_FORMS(name, TWO, Binary, ASCEND_ISSUE(name, T, U, dst.local, a.local, b.local), ASCEND_OF(U) a, ASCEND_OF(U) b)
#define ASCEND_AddScaled(name) ASCEND_FORMS(name, TWO, Unary, ASCEND_ISSUE(name, T, U, dst.local, a.local).template With<U>(value), ASCEND_OF(U) a, ASCEND_VALUE(U))

// The scalar's type may be named after that of the elements, and the count form too may leave the mask alone.
#define ASCEND_Scalar(name) ASCEND_WITH_SCALAR(name, ONE) ASCEND_WITH_SCALAR(name, TWO)
#define ASCEND_WITH_SCALAR(name, types) \
    ASCEND_STRIDED(name, types, Unary, (ASCEND_ISSUE(name, T, T, dst.local, a.local).template With<T>(value)), ASCEND_OF(T) a, ASCEND_VALUE(T)) \
    template <ASCEND_##types, bool isSetMask = true> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_VALUE(T), int32_t count, ASCEND_SITE) \
    { \
        ascend_mock::Issue issue = ASCEND_ISSUE(name, T, T, dst.local, a.local).template With<T>(value); \
        isSetMask ? void(issue.Counted(count, site)) : issue.Masked(1, site); \
    }

#define ASCEND_Fill(name) \
    ASCEND_COUNTED(name, ONE, (ASCEND_ISSUE(name, T, T, dst.local).template With<T>(value)), ASCEND_VALUE(T)) \
    template <typename T, bool isSetMask = true> \
    void name(ASCEND_OF(T) dst, ASCEND_VALUE(T), ascend_mock::Mask mask, uint8_t times, uint16_t block, uint8_t repeat, ASCEND_SITE) \
    { \
        mask.Set<isSetMask>(); \
        ascend_mock::Issue issue = ASCEND_ISSUE(name, T, T, dst.local).template With<T>(value); \
        issue.instruction == ascend_mock::Instruction::Duplicate ? issue.Masked({times, block, repeat}, site) : void(issue.ByBits({times, block, repeat}, site)); \
    }

// On an Atlas A2 the scalar unit waits for a sum of the count form, and stores it.
#define ASCEND_Whole(name) \
    template <typename T, bool isSetMask = true> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(T) work, int32_t count, bool indexed = false, ASCEND_SITE) \
    { \
        ascend_mock::Issue issue = ASCEND_ISSUE(name, T, T, dst.local, a.local, work.local).In(indexed); \
        ascend_mock::registers.reduced = isSetMask ? issue.Counted(count, site) : ascend_mock::registers.mask.counts \
            ? issue.Run(uint32_t(ascend_mock::registers.mask.low), site) : issue.ByBits(1, site); \
        __NPU_ARCH__ == 2201 && issue.instruction == ascend_mock::Instruction::ReduceSum ? ascend_mock::Order(PIPE_V, PIPE_S, site) : void(); \
    } \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(T) work, ascend_mock::Mask mask, int32_t times, uint32_t repeat, bool indexed = false, ASCEND_SITE) \
    { \
        mask.Set(); \
        ascend_mock::registers.reduced = ASCEND_ISSUE(name, T, T, dst.local, a.local, work.local).In(indexed).ByBits({times, 1, 1, 1, repeat}, site); \
    }

// `unit` is the bytes of the results of one repeat.
#define ASCEND_PARTS(name, unit) \
    mask.Set<isSetMask>(); \
    ASCEND_ISSUE(name, T, T, dst.local, a.local).In(order).Masked({times, 1, dstRepeat, block, repeat}, site, unit);
#define ASCEND_PART_STRIDES uint32_t dstRepeat, uint32_t block, uint32_t repeat
#define ASCEND_Repeat(name) \
    template <typename T, bool isSetMask = true> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ascend_mock::Mask mask, int32_t times, ASCEND_PART_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCEND_SITE) \
    { \
        const bool isValue = ascend_mock::Instruction::name == ascend_mock::Instruction::WholeReduceSum || order == ReduceOrder::ORDER_ONLY_VALUE; \
        ASCEND_PARTS(name, isValue ? sizeof(T) : order == ReduceOrder::ORDER_ONLY_INDEX ? 4 : 2 * sizeof(T)) \
    }
#define ASCEND_GROUPS(name, unit) \
    template <typename T, bool isSetMask = true> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, int32_t times, ascend_mock::Mask mask, ASCEND_PART_STRIDES, ASCEND_SITE) \
    { \
        const uint8_t order = 0; \
        ASCEND_PARTS(name, unit) \
    }
#define ASCEND_Block(name) ASCEND_GROUPS(name, 8 * sizeof(T))
#define ASCEND_Pair(name) ASCEND_GROUPS(name, 128)

// Those with operands of their own are written out, in other headers.
#define ASCEND_Own(name)

ASCEND_INSTRUCTIONS
ASCEND_Fill(CreateVecIndex)
ASCEND_Pairwise(MulAddRelu, FusedMulAddRelu)

template <ReduceType type, typename T, typename = T, bool isSetMask = true>
void ReduceRepeat(ASCEND_OF(T) dst, ASCEND_OF(T) a, ascend_mock::Mask mask, int32_t times, ASCEND_PART_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCEND_SITE)
{
    constexpr auto reduce = type == ReduceType::SUM ? WholeReduceSum<T, isSetMask> : type == ReduceType::MAX ? WholeReduceMax<T, isSetMask> : WholeReduceMin<T, isSetMask>;
    reduce(dst, a, mask, times, dstRepeat, block, repeat, order, site);
}

template <ReduceType type, typename T, typename = T, bool isSetMask = true>
void ReduceDataBlock(ASCEND_OF(T) dst, ASCEND_OF(T) a, ascend_mock::Mask mask, int32_t times, ASCEND_PART_STRIDES, ASCEND_SITE)
{
    constexpr auto reduce = type == ReduceType::SUM ? BlockReduceSum<T, isSetMask> : type == ReduceType::MAX ? BlockReduceMax<T, isSetMask> : BlockReduceMin<T, isSetMask>;
    reduce(dst, a, times, mask, dstRepeat, block, repeat, site);
}

template <ReduceType type, typename T, typename = T, bool isSetMask = true>
void ReducePairElem(ASCEND_OF(T) dst, ASCEND_OF(T) a, ascend_mock::Mask mask, int32_t times, ASCEND_PART_STRIDES, ASCEND_SITE)
{
    static_assert(type == ReduceType::SUM, "ReducePairElem only adds");
    PairReduceSum<T, isSetMask>(dst, a, times, mask, dstRepeat, block, repeat, site);
}

template <typename T, bool isSetMask = true>
void RepeatReduceSum(ASCEND_OF(T) dst, ASCEND_OF(T) a, int32_t times, int32_t mask, int32_t, uint32_t block, uint32_t dstRepeat, uint32_t repeat, ASCEND_SITE)
{
    WholeReduceSum<T, isSetMask>(dst, a, mask, times, dstRepeat, block, repeat, ReduceOrder::ORDER_ONLY_VALUE, site);
}

// The result of the last ReduceSum.
template <typename T>
T GetAccVal()
{
    ascend_mock::Scalar<T> scalar;
    scalar.room = ascend_mock::registers.reduced;
    return scalar.value;
}

template <typename T>
T GetReduceRepeatSumSpr() { return GetAccVal<T>(); }

} // namespace AscendC
