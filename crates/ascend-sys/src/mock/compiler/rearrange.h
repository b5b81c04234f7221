// The vector instructions that move elements about.
#pragma once

namespace AscendC {

struct CopyRepeatParams {
    uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
    CopyRepeatParams() {}
    CopyRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat)
        : dstStride(dstBlock), srcStride(srcBlock), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat) {}
};

// In counter mode the mask is the elements of each repeat, which may be more than 8 data blocks.
template <typename T, bool isSetMask = true>
void Copy(ASCEND_OF(T) dst, ASCEND_OF(T) a, ascend_mock::Mask mask, uint8_t times, const CopyRepeatParams& strides, ASCEND_SITE)
{
    using namespace ascend_mock;
    static_assert(__NPU_ARCH__ >= 2201 || sizeof(T) == 0, "this chip has no Copy; use DataCopy");
    mask.Set<isSetMask>();
    Repeats walk(times, strides.dstStride, strides.dstRepeatSize, strides.srcStride, strides.srcRepeatSize);
    Issue issue = Issue::Of<T>(Instruction::Copy, dst.local, a.local);
    if (!registers.mask.counts) {
        return void(issue.ByBits(walk, site));
    }
    for (int64_t left = uint32_t(registers.mask.low); left > 0 && times > 0; left -= issue.lanes) {
        walk.mask = left;
        issue.Run(walk, site);
        issue.tensors[0] = After(issue.tensors[0], strides.dstStride * 256);
        issue.tensors[1] = After(issue.tensors[1], strides.srcStride * 256);
    }
}

struct BrcbRepeatParams {
    uint16_t dstBlkStride, dstRepStride;
    BrcbRepeatParams(uint16_t block = 1, uint16_t repeat = 8) : dstBlkStride(block), dstRepStride(repeat) {}
};

template <typename T>
void Brcb(ASCEND_OF(T) dst, ASCEND_OF(T) a, uint8_t times, const BrcbRepeatParams& strides, ASCEND_SITE)
{
    ASCEND_ISSUE(Brcb, T, T, dst.local, a.local).Run({times, strides.dstBlkStride, strides.dstRepStride}, site);
}

ASCEND_COUNTED(Gather, ONE, (ASCEND_ISSUE(Gather, T, T, dst.local, a.local, offsets.local).With(base)), ASCEND_OF(T) a, ASCEND_OF(uint32_t) offsets, uint32_t base)

template <typename T>
void Gather(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(uint32_t) offsets, uint32_t base, ascend_mock::Mask mask, uint8_t times, uint16_t repeat, ASCEND_SITE)
{
    mask.Set();
    ASCEND_ISSUE(Gather, T, T, dst.local, a.local, offsets.local).With(base).ByBits({times, 1, repeat}, site);
}

struct GatherRepeatParams {
    uint8_t dstBlkStride;
    uint16_t dstRepStride;
    GatherRepeatParams(uint8_t block = 1, uint8_t repeat = 8) : dstBlkStride(block), dstRepStride(repeat) {}
};

template <typename T>
void Gatherb(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(uint32_t) offsets, uint8_t times, const GatherRepeatParams& strides, ASCEND_SITE)
{
    const uint32_t block = strides.dstBlkStride == 0 ? 1 : strides.dstBlkStride;
    ASCEND_ISSUE(Gatherb, T, T, dst.local, a.local, offsets.local).Run({times, block, strides.dstRepStride}, site);
}

struct GatherMaskParams {
    uint8_t src0BlockStride;
    uint16_t repeatTimes, src0RepeatStride;
    uint8_t src1RepeatStride;
    GatherMaskParams(uint8_t block = 1, uint16_t times = 0, uint16_t repeat = 8, uint8_t maskRepeat = 8)
        : src0BlockStride(block), repeatTimes(times), src0RepeatStride(repeat), src1RepeatStride(maskRepeat) {}

    // In counter mode the count is that of each repeat; on a 310P, that of all.
    uint64_t Run(ascend_mock::Issue issue, bool counts, uint32_t count, ascend_mock::Site site) const
    {
        ascend_mock::registers.mask = {count, 0, false};
        issue.count = counts ? count : issue.lanes;
        return issue.Run({counts && __NPU_ARCH__ == 2002 ? 1 : repeatTimes, 1, 8, src0BlockStride, src0RepeatStride, 1, src1RepeatStride}, site);
    }
};

template <typename T, typename U>
void GatherMask(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(U) pattern, bool counts, uint32_t count, const GatherMaskParams& walk, uint64_t& kept, ASCEND_SITE)
{
    static_assert(sizeof(T) == sizeof(U), "the pattern's words are as wide as the elements");
    kept = walk.Run(ASCEND_ISSUE(GatherMask, T, T, dst.local, a.local, pattern.local), counts, count, site);
}

template <typename T>
void GatherMask(ASCEND_OF(T) dst, ASCEND_OF(T) a, uint8_t pattern, bool counts, uint32_t count, const GatherMaskParams& walk, uint64_t& kept, ASCEND_SITE)
{
    kept = walk.Run(ASCEND_ISSUE(GatherMask, T, T, dst.local, a.local).In(pattern == 0 ? 8 : pattern), counts, count, site);
}

template <typename T>
void Transpose(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_SITE) { ASCEND_ISSUE(Transpose, T, T, dst.local, a.local).Run(0, site); }

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213, TRANSPOSE_NZ2NZ_012_WITH_N, TRANSPOSE_NZ2ND_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITHOUT_N, TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY, TRANSPOSE_ND_UB_GM, TRANSPOSE_GRAD_ND_UB_GM,
    TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
    uint16_t nSize, cSize, hSize, wSize;
    TransposeType transposeType;
    constexpr TransposeParamsExt() : TransposeParamsExt(0, 0, 0, 0, TransposeType::TRANSPOSE_ND2ND_B16) {}
    constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type) : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

template <typename T>
void Transpose(ASCEND_OF(T) dst, ASCEND_OF(T) a, ASCEND_OF(uint8_t), const TransposeParamsExt& shape, ASCEND_SITE)
{
    if (shape.transposeType == TransposeType::TRANSPOSE_ND2ND_B16 && shape.hSize == 16 && shape.wSize == 16) {
        return Transpose(dst, a, site);
    }
    const bool toLast = shape.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
    const uint64_t channels = shape.cSize, plane = uint64_t(shape.hSize) * shape.wSize;
    ascend_mock::Require(toLast || shape.transposeType == TransposeType::TRANSPOSE_NHWC2NCHW, site, "this Transpose is of 16 rows of 16, or between NCHW and NHWC");
    ascend_mock::Require(plane * sizeof(T) % 32 == 0, site, "Transpose between NCHW and NHWC needs H * W to be whole data blocks of 32 bytes");
    for (uint64_t image = 0, bytes = channels * plane * sizeof(T); image < shape.nSize; ++image) {
        const ascend_mock::Local to = ascend_mock::After(dst.local, image * bytes), from = ascend_mock::After(a.local, image * bytes);
        ASCEND_CALL(transpose, ASCEND_DTYPE(T), to, from, toLast ? channels : plane, toLast ? plane : channels);
    }
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    bool dstHighHalf, srcHighHalf;
    uint8_t repeatTimes;
    uint16_t dstRepStride, srcRepStride;
    constexpr TransDataTo5HDParams(bool dstHigh = false, bool srcHigh = false, uint8_t times = 1, uint16_t dstRepeat = 0, uint16_t srcRepeat = 0)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(times), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}
};

// As on a card, a single repeat starts one stride on.
template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dsts)[16], const LocalTensor<T> (&srcs)[16], const TransDataTo5HDParams& walk, ASCEND_SITE)
{
    for (uint64_t first = walk.repeatTimes == 1, repeat = first; repeat < first + walk.repeatTimes; ++repeat) {
        ascend_mock::Local to[16], from[16];
        for (int i = 0; i < 16; ++i) {
            to[i] = ascend_mock::After(dsts[i].local, repeat * walk.dstRepStride * 32);
            from[i] = ascend_mock::After(srcs[i].local, repeat * walk.srcRepStride * 32);
        }
        ASCEND_CALL(transposeBlocks, ASCEND_DTYPE(T), +to, +from, walk.dstHighHalf, walk.srcHighHalf);
    }
}

template <typename T>
void TransDataTo5HD(const uint64_t dsts[16], const uint64_t srcs[16], const TransDataTo5HDParams& walk, ASCEND_SITE)
{
    LocalTensor<T> to[16], from[16];
    for (int i = 0; i < 16; ++i) {
        to[i] = ascend_mock::Onwards(dsts[i], site), from[i] = ascend_mock::Onwards(srcs[i], site);
    }
    TransDataTo5HD(to, from, walk, site);
}

template <typename T>
void TransDataTo5HD(ASCEND_OF(uint64_t) dsts, ASCEND_OF(uint64_t) srcs, const TransDataTo5HDParams& walk, ASCEND_SITE)
{
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; ++i) {
        to[i] = dsts.GetValue(i, site), from[i] = srcs.GetValue(i, site);
    }
    TransDataTo5HD<T>(to, from, walk, site);
}

} // namespace AscendC
