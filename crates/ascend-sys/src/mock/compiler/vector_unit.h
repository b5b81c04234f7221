// The vector instructions of `kernel_operator.h`, with the signatures of CANN 8.5.

namespace ascend_mock {

// The layouts of `ascend_core::aicore`.
struct Repeats {
    uint64_t times;
    uint64_t mask[2];
    uint64_t strides[3][2];
};

struct Issue {
    uint8_t instruction, dtype, source, mode;
    Local tensors[5];
    uint8_t scalar[8];
    uint64_t count;
    const Repeats* repeats;

    template <typename T>
    Issue& With(T value)
    {
        memcpy(scalar, &value, sizeof(T));
        return *this;
    }

    // A negative count is out of any bounds.
    uint64_t Run(int64_t elements, Site site)
    {
        count = elements;
        ASCEND_CALL(vector, this);
        return count;
    }

    void Run(const Repeats& walk, Site site)
    {
        repeats = &walk;
        ASCEND_CALL(vector, this);
    }
};

// Either kind of mask: a count of lanes, or a bit for each.
struct Mask {
    uint64_t low, high;
    Mask(const uint64_t bits[]) : low(bits[0]), high(bits[1]) {}
    template <typename Count, typename = decltype(Count() % 2)>
    Mask(Count lanes) : low(First(lanes)), high(lanes > 64 ? First(lanes - 64) : 0) {}
    static uint64_t First(uint64_t lanes) { return lanes < 64 ? (1UL << lanes) - 1 : ~0UL; }

    Repeats Walk(int64_t times, int64_t dstBlock, int64_t dstRepeat, int64_t aBlock = 1, int64_t aRepeat = 8, int64_t bBlock = 1, int64_t bRepeat = 8) const
    {
        auto stride = [](int64_t given) { return static_cast<uint32_t>(given); };
        return {static_cast<uint64_t>(times), {low, high}, {{stride(dstBlock), stride(dstRepeat)}, {stride(aBlock), stride(aRepeat)}, {stride(bBlock), stride(bRepeat)}}};
    }
};

// The register that `SetDeqScale` sets.
static thread_local half deqScale;

} // namespace ascend_mock

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

struct int4b_t {};

template <typename T, typename U>
struct IsSameType {
    static constexpr bool value = __is_same(T, U);
};

struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlock, uint8_t aBlock, uint8_t bBlock, uint8_t dstRepeat, uint8_t aRepeat, uint8_t bRepeat)
        : dstBlkStride(dstBlock), src0BlkStride(aBlock), src1BlkStride(bBlock), dstRepStride(dstRepeat), src0RepStride(aRepeat), src1RepStride(bRepeat) {}
};

struct BrcbRepeatParams {
    uint16_t dstBlkStride, dstRepStride;
    BrcbRepeatParams(uint16_t block = 1, uint16_t repeat = 8) : dstBlkStride(block), dstRepStride(repeat) {}
};

struct GatherMaskParams {
    uint8_t src0BlockStride;
    uint16_t repeatTimes, src0RepeatStride;
    uint8_t src1RepeatStride;
    GatherMaskParams(uint8_t block = 1, uint16_t times = 0, uint16_t repeat = 8, uint8_t maskRepeat = 8)
        : src0BlockStride(block), repeatTimes(times), src0RepeatStride(repeat), src1RepeatStride(maskRepeat) {}
};

template <typename T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[4], bool stops, uint16_t lists, uint16_t times)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(stops), validBit(lists), repeatTimes(times) {}
};

inline void SetDeqScale(half scale) { ascend_mock::deqScale = scale; }

} // namespace AscendC

// The last parameters of each form of an instruction, and what they come to.
#define ASCEND_BY_COUNT int32_t count
#define ASCEND_BY_REPEATS ascend_mock::Mask mask, uint8_t times
#define ASCEND_BY_ONE ASCEND_BY_REPEATS, const UnaryRepeatParams& p
#define ASCEND_BY_TWO ASCEND_BY_REPEATS, const BinaryRepeatParams& p
#define ASCEND_BY_NONE ASCEND_BY_REPEATS, uint16_t block, uint8_t repeat
#define ASCEND_OVER_COUNT count
#define ASCEND_OVER_ONE mask.Walk(times, p.dstBlkStride, p.dstRepStride, p.srcBlkStride, p.srcRepStride)
#define ASCEND_OVER_TWO mask.Walk(times, p.dstBlkStride, p.dstRepStride, p.src0BlkStride, p.src0RepStride, p.src1BlkStride, p.src1RepStride)
#define ASCEND_OVER_NONE mask.Walk(times, block, repeat)

#define ASCEND_ISSUE(id, Source, mode, ...) \
    ascend_mock::Issue{id, ASCEND_DTYPE(T), ASCEND_DTYPE(Source), static_cast<uint8_t>(mode), {dst.local, __VA_ARGS__}}
#define ASCEND_SCALAR(Element) With([&] { \
        static_assert(ascend_mock::isScalarOf<Element, S>, "the scalar's type is not that of the elements"); \
        return Element(value); \
    }())
#define ASCEND_OF(T) const LocalTensor<T>&

#define ASCEND_FORM(name, by, issue, ...) \
    template <typename T, typename U = T, typename S = T> \
    void name(ASCEND_OF(T) dst, __VA_ARGS__, ASCEND_BY_##by, ASCEND_SITE) { issue.Run(ASCEND_OVER_##by, site); }
// An instruction with a count form, and a strided form with strides for so many sources.
#define ASCEND_FORMS(name, sources, issue, ...) \
    ASCEND_FORM(name, COUNT, (issue), __VA_ARGS__) ASCEND_FORM(name, sources, (issue), __VA_ARGS__)

#define ASCEND_Binary(name, id) ASCEND_FORMS(name, TWO, ASCEND_ISSUE(id, T, 0, a.local, b.local), ASCEND_OF(T) a, ASCEND_OF(T) b)
#define ASCEND_Scalar(name, id) ASCEND_FORMS(name, ONE, ASCEND_ISSUE(id, T, 0, a.local).ASCEND_SCALAR(T), ASCEND_OF(T) a, const S& value)
#define ASCEND_Unary(name, id) ASCEND_FORMS(name, ONE, ASCEND_ISSUE(id, T, 0, a.local), ASCEND_OF(T) a)
#define ASCEND_Scale ASCEND_Binary
#define ASCEND_AddProduct(name, id) ASCEND_FORMS(name, TWO, ASCEND_ISSUE(id, U, 0, a.local, b.local), ASCEND_OF(U) a, ASCEND_OF(U) b)
#define ASCEND_AddScaled(name, id) ASCEND_FORMS(name, ONE, ASCEND_ISSUE(id, U, 0, a.local).ASCEND_SCALAR(U), ASCEND_OF(U) a, const S& value)
#define ASCEND_Fill(name, id) ASCEND_FORMS(name, NONE, ASCEND_ISSUE(id, T, 0).ASCEND_SCALAR(T), const S& value)

#define ASCEND_Whole(name, id) \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(T) work, int32_t count, bool indexed = false, ASCEND_SITE) \
    { \
        ASCEND_ISSUE(id, T, indexed, a.local, work.local).Run(count, site); \
    } \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(T) work, ascend_mock::Mask mask, int32_t times, int32_t repeat, bool indexed = false, ASCEND_SITE) \
    { \
        ASCEND_ISSUE(id, T, indexed, a.local, work.local).Run(mask.Walk(times, 1, 1, 1, repeat), site); \
    }
#define ASCEND_Repeat(name, id) \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ascend_mock::Mask mask, int32_t times, int32_t dstRepeat, int32_t block, int32_t repeat, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCEND_SITE) \
    { \
        ASCEND_ISSUE(id, T, order, a.local).Run(mask.Walk(times, 1, dstRepeat, block, repeat), site); \
    }
#define ASCEND_Block(name, id) \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, int32_t times, ascend_mock::Mask mask, int32_t dstRepeat, int32_t block, int32_t repeat, ASCEND_SITE) \
    { \
        ASCEND_ISSUE(id, T, 0, a.local).Run(mask.Walk(times, 1, dstRepeat, block, repeat), site); \
    }
#define ASCEND_Pair ASCEND_Block

#define ASCEND_Own(name, id) ASCEND_##name(name, id)
#define ASCEND_CreateVecIndex ASCEND_Fill
#define ASCEND_Cast(name, id) \
    ASCEND_FORMS(name, ONE, ASCEND_ISSUE(id, U, mode, a.local).With(ascend_mock::deqScale), ASCEND_OF(U) a, RoundMode mode) \
    ASCEND_NIBBLES(id, int4b_t, half, int8_t, half) \
    ASCEND_NIBBLES(id, half, int4b_t, half, int8_t)
// The core takes values of 4 bits as bytes, with a bit of the mode set.
#define ASCEND_NIBBLES(id, To, From, Result, Source) \
    inline void Cast(ASCEND_OF(To) dst, ASCEND_OF(From) a, RoundMode mode, int32_t count, ASCEND_SITE) \
    { \
        using T = Result; \
        ASCEND_ISSUE(id, Source, static_cast<uint8_t>(mode) | 8, a.local).Run(count, site); \
    }

#define ASCEND_COMPARISON(name, sources, issue, ...) \
    ASCEND_FORM(name, sources, (issue), __VA_ARGS__) \
    template <typename T, typename U, typename S = U> \
    void name(ASCEND_OF(T) dst, __VA_ARGS__, uint32_t count, ASCEND_SITE) \
    { \
        ascend_mock::Require(count * sizeof(U) % 256 == 0, site, "a card compares only whole repeats of 256 bytes, and skips the rest; round the count up"); \
        issue.Run(count, site); \
    }
#define ASCEND_Compare(name, id) \
    ASCEND_COMPARISON(name, TWO, ASCEND_ISSUE(id, U, mode, a.local, b.local), ASCEND_OF(U) a, ASCEND_OF(U) b, CMPMODE mode)
#define ASCEND_CompareScalar(name, id) \
    ASCEND_COMPARISON(name, ONE, ASCEND_ISSUE(id, U, mode, a.local).ASCEND_SCALAR(U), ASCEND_OF(U) a, const S value, CMPMODE mode)
#define ASCEND_Select(name, id) \
    ASCEND_FORMS(name, TWO, ASCEND_ISSUE(id, T, mode, a.local, b.local, bits.local), ASCEND_OF(U) bits, ASCEND_OF(T) a, ASCEND_OF(T) b, SELMODE mode) \
    ASCEND_FORMS(name, TWO, ASCEND_ISSUE(id, T, mode, a.local, {}, bits.local).With(value), ASCEND_OF(U) bits, ASCEND_OF(T) a, decltype(a.GetValue(0)) value, SELMODE mode)

#define ASCEND_Gather(name, id) \
    ASCEND_FORM(name, COUNT, (ASCEND_ISSUE(id, T, 0, a.local, offsets.local).With(base)), ASCEND_OF(T) a, ASCEND_OF(uint32_t) offsets, uint32_t base) \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(uint32_t) offsets, uint32_t base, ASCEND_BY_REPEATS, uint16_t repeat, ASCEND_SITE) \
    { \
        ASCEND_ISSUE(id, T, 0, a.local, offsets.local).With(base).Run(mask.Walk(times, 1, repeat), site); \
    }

#define ASCEND_GATHER_MASK(name, issue, ...) \
    template <typename T, typename U = T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, __VA_ARGS__, bool counts, uint32_t count, const GatherMaskParams& p, uint64_t& kept, ASCEND_SITE) \
    { \
        static_assert(sizeof(T) == sizeof(U), "the pattern's words are as wide as the elements"); \
        bool dense = p.src0BlockStride == 1 && (p.repeatTimes <= 1 || (!counts && p.src0RepeatStride == 8 && sizeof(pattern) == 1)); \
        ascend_mock::Require(dense, site, "the mock's GatherMask takes one repeat, or dense ones with a fixed pattern"); \
        kept = issue.Run(p.repeatTimes * (counts ? count : 256 / sizeof(T)), site); \
    }
#define ASCEND_GatherMask(name, id) \
    ASCEND_GATHER_MASK(name, ASCEND_ISSUE(id, T, 0, a.local, pattern.local), ASCEND_OF(U) pattern) \
    ASCEND_GATHER_MASK(name, ASCEND_ISSUE(id, T, pattern == 0 ? 8 : pattern, a.local), uint8_t pattern)

#define ASCEND_Brcb(name, id) \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, uint8_t times, const BrcbRepeatParams& p, ASCEND_SITE) \
    { \
        ASCEND_ISSUE(id, T, 0, a.local).Run(ascend_mock::Mask(128).Walk(times, p.dstBlkStride, p.dstRepStride), site); \
    }
#define ASCEND_Transpose(name, id) \
    template <typename T> \
    void name(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_SITE) { ASCEND_ISSUE(id, T, 0, a.local).Run(0, site); }
#define ASCEND_Sort32(name, id) \
    ASCEND_FORM(name, COUNT, (ASCEND_ISSUE(id, T, 0, scores.local, indices.local)), ASCEND_OF(T) scores, ASCEND_OF(uint32_t) indices)

// Each repeat moves all five tensors on by the length of the four lists.
#define ASCEND_MrgSort(name, id) \
    template <typename T> \
    void name(ASCEND_OF(T) first, const MrgSortSrcList<T>& src, const MrgSort4Info& p, ASCEND_SITE) \
    { \
        ascend_mock::Require(p.validBit == 3 || p.validBit == 7 || p.validBit == 15, site, "MrgSort takes a validBit of 3, 7 or 15"); \
        ascend_mock::Require(!p.ifExhaustedSuspension, site, "the mock's MrgSort does not stop when a list is exhausted"); \
        struct { uint16_t of[4]; } lens; \
        uint32_t step = 0; \
        for (int i = 0; i < 4; ++i) { \
            lens.of[i] = p.validBit >> i & 1 ? p.elementLengths[i] : 0; \
            step += lens.of[i] * 8 / sizeof(T); \
        } \
        for (uint32_t i = 0, at = 0; i < p.repeatTimes; ++i, at += step) { \
            LocalTensor<T> dst = first[at]; \
            ASCEND_ISSUE(id, T, 0, src.src1[at].local, src.src2[at].local, src.src3[at].local, src.src4[at].local).With(lens).Run(0, site); \
        } \
    }
