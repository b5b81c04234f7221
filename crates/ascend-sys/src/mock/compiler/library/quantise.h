// To 8-bit integers, and back from integers.
#pragma once

namespace ascend_mock {

// A card takes each step in `half`, which decides the result near a tie.
inline Values Quantised(const Values& x, const Values& scale, const Values& offset) { return ((x.Half() * scale.Half()).Half() + offset.Half()).Half(); }

// The low half of a scale of 64 bits is a `float`.
template <typename S>
Values ReadScales(Routine& call, const AscendC::LocalTensor<S>& scales, uint64_t count)
{
    if constexpr (sizeof(S) == 8) {
        return call.Read(scales.template ReinterpretCast<float>(), count * 2).Shaped(count, 2).First(1).Transposed();
    } else {
        return call.Read(scales, count);
    }
}

// All of `src`, with `k` rows, or if transposed, columns.
template <typename T>
Values ReadWeights(Routine& call, const AscendC::LocalTensor<T>& src, uint64_t k, bool isTranspose)
{
    Values all = call.Read(src.template ReinterpretCast<int8_t>(), src.local.bytes);
    if constexpr (__is_same(T, AscendC::int4b_t)) {
        all = all.Transposed().Map(ASCEND_FORMULA(int8_t(int(a) * int(b)) >> 4), Values::Of(1, 2, [](uint64_t, uint64_t at) { return Cell{at ? 1. : 16., true}; }));
    }
    const uint64_t count = all.rows * all.cols;
    call.Check(k > 0 && count % k == 0, "AscendAntiQuant takes all of its source, so k must divide that tensor's size");
    return isTranspose ? all.Shaped(count / k, k) : all.Shaped(k, count / k);
}

// One value for each group of `x` along k, spread over the group.
template <typename T>
Values ReadGroups(Routine& call, const AscendC::LocalTensor<T>& tensor, const Values& x, uint64_t groups, bool isTranspose)
{
    const uint64_t n = isTranspose ? x.rows : x.cols, k = isTranspose ? x.cols : x.rows;
    const auto own = tensor.GetShapeInfo();
    groups = groups ? groups : own.shapeDim == 2 ? own.shape[isTranspose] : n ? tensor.GetSize() / n : 0;
    call.Check(groups > 0 && k % groups == 0, "the number of AscendAntiQuant's scales or offsets along k must divide k");
    const Values all = call.Read(tensor, groups * n);
    return isTranspose ? all.Shaped(n, groups).Stretched(1, k / groups) : all.Shaped(groups, n).Stretched(k / groups, 1);
}

template <typename T>
Values Restored(const Values& x, const Values& offset, const Values& scale) { return (__is_same(T, half) ? (x + offset).Half() : x + offset) * scale; }

} // namespace ascend_mock

namespace AscendC {

struct AscendQuantConfig {
    uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0;
};
constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;

#define ASCEND_QUANT(after, count, scales, offsets) \
    ASCEND_ROUTINE(AscendQuant, ASCEND_REAL, (typename T, bool isReuseSource = false, const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG), \
        (const LocalTensor<int8_t>& dst, ASCEND_TENSOR src), (ASCEND_ALL after, ASCEND_SITE), \
        const Values x = call.Read(src, config.calcCount && config.workLocalSize ? config.calcCount : count), factors = scales; \
        call.Check(factors.cols > 0 && x.cols % factors.cols == 0, "the number of AscendQuant's scales must divide its count"); \
        call.Write(dst, Quantised(x, factors, offsets)))
ASCEND_QUANT((float scale, float offset, uint32_t count), count, scale, offset)
ASCEND_QUANT((float scale, float offset), src.GetSize(), scale, offset)
ASCEND_QUANT((ASCEND_TENSOR scale, ASCEND_NUMBER offset, uint32_t scaleCount, uint32_t count), count, call.Read(scale, scaleCount), ValueOf(offset))
ASCEND_QUANT((ASCEND_TENSOR scale, ASCEND_NUMBER offset), src.GetSize(), call.Read(scale, scale.GetSize()), ValueOf(offset))
ASCEND_QUANT((ASCEND_TENSOR scale, ASCEND_TENSOR offset, uint32_t scaleCount, uint32_t offsetCount, uint32_t count), count, call.Read(scale, scaleCount),
    call.Read(offset, offsetCount))
ASCEND_QUANT((ASCEND_TENSOR scale, ASCEND_TENSOR offset), src.GetSize(), call.Read(scale, scale.GetSize()), call.Read(offset, offset.GetSize()))

enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
    uint32_t m, n, calCount;
};

#define ASCEND_DEQUANT_HEAD (typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW)
#define ASCEND_DEQUANT(Scale, scales) \
    ASCEND_ROUTINE(AscendDequant, ASCEND_REAL_OR(bfloat16_t), ASCEND_DEQUANT_HEAD, (ASCEND_TENSOR dst, const LocalTensor<int32_t>& src, Scale scale), \
        (DequantParams p, ASCEND_SITE), \
        if (mode == DeQuantMode::DEQUANT_WITH_SINGLE_ROW && p.m == 1 && p.calCount && p.calCount == Padded<T>(p.calCount) && p.n % p.calCount == 0) { \
            p = {p.n / p.calCount, p.calCount, p.calCount}; \
        } \
        call.Write(dst, call.Read(src, p.m, p.calCount, p.n) * scales, Padded<T>(p.n)))
ASCEND_DEQUANT(const LocalTensor<S>&, ReadScales(call, scale, p.calCount))
ASCEND_DEQUANT(S, ValueOf(scale))
ASCEND_ROUTINE_COUNTED(AscendDequant, ASCEND_REAL_OR(bfloat16_t), ASCEND_DEQUANT_HEAD, (ASCEND_TENSOR dst, const LocalTensor<int32_t>& src, const LocalTensor<S>& scale), src,
    call.Write(dst, (call.Read(src, count) * ReadScales(call, scale, scale.GetSize())).First(count)))

struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

#define ASCEND_ANTIQUANT(operands, offsets, scales) \
    ASCEND_ROUTINE(AscendAntiQuant, (ascend_mock::isOneOf<T, half, bfloat16_t>), (typename S, typename T, bool isTranspose), \
        (ASCEND_TENSOR dst, const LocalTensor<S>& src, ASCEND_ALL operands), (uint32_t k, [[maybe_unused]] const AntiQuantShapeInfo& shape = {}, ASCEND_SITE), \
        const Values x = ReadWeights(call, src, k, isTranspose); \
        call.Write(dst, Restored<T>(x, offsets, scales)))
#define ASCEND_READ_GROUPS(name) ReadGroups(call, name, x, isTranspose ? shape.name##Width : shape.name##Height, isTranspose)
ASCEND_ANTIQUANT((ASCEND_TENSOR offset, ASCEND_TENSOR scale), ASCEND_READ_GROUPS(offset), ASCEND_READ_GROUPS(scale))
ASCEND_ANTIQUANT((ASCEND_TENSOR scale), 0, ASCEND_READ_GROUPS(scale))
ASCEND_ANTIQUANT((ASCEND_NUMBER offset, ASCEND_NUMBER scale), ValueOf(offset), ValueOf(scale))
ASCEND_ANTIQUANT((ASCEND_NUMBER scale), 0, ValueOf(scale))

} // namespace AscendC
