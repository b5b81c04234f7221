// Softmax, its forms for flash attention, and its gradient.
#pragma once

namespace AscendC {

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

struct SoftMaxParams {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8;
    float alpha = 0.9375f;
};

// The mock takes all rows in one piece.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t statisticSize, uint32_t, bool = false, bool = false,
    bool = false, bool = false)
{
    const uint32_t m = shape.srcM, k = shape.srcK, block = 32 / statisticSize;
    return {m, k, m * k, m, block, m * block, m, k, m * k, m, block, m * block, 1};
}

} // namespace AscendC

namespace ascend_mock {

// How a softmax's scores lie, and its statistics, of which each row has one.
struct Scores {
    Routine& call;
    uint64_t rows, cols;
    // The columns that are no padding.
    uint64_t used;
    bool isNz;
    // Whether a statistic fills a data block.
    bool isSpread;

    // The shape is the first of these that is given: the call's, the configuration's, the tensor's, the tiling's.
    template <typename T>
    Scores(Routine& call, const AscendC::LocalTensor<T>& src, const SoftMaxTiling& tiling, AscendC::SoftMaxShapeInfo shape, bool isNz = false,
        const AscendC::SoftmaxConfig& config = {})
        : call(call), isNz(isNz), isSpread(config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL)
    {
        auto offer = [&](uint32_t m, uint32_t k, uint32_t real) { shape = shape.srcM && shape.srcK ? shape : AscendC::SoftMaxShapeInfo{m, k, m, real}; };
        offer(config.oriSrcM, Padded<T>(config.oriSrcK), config.oriSrcK);
        if (const auto own = src.GetShapeInfo(); own.shapeDim > 1) {
            uint32_t m = 1;
            for (int i = 0; i + 1 < own.shapeDim; ++i) {
                m *= own.shape[i];
            }
            offer(m, own.shape[own.shapeDim - 1], own.originalShapeDim ? own.originalShape[own.originalShapeDim - 1] : 0);
        }
        offer(tiling.srcM, tiling.srcK, 0);
        rows = shape.srcM, cols = shape.srcK, used = shape.oriSrcK ? shape.oriSrcK : cols;
        call.Check(used <= cols && (!isNz || cols % 16 == 0), "a softmax needs oriSrcK of at most srcK, and in NZ a srcK that is a multiple of 16");
    }

    template <typename T>
    Values Read(const AscendC::LocalTensor<T>& tensor) const
    {
        const Values x = call.Read(tensor, rows, cols);
        return isNz ? Values::Of(rows, cols, [&](uint64_t row, uint64_t col) { return x.Data()[(col / 16 * rows + row) * 16 + col % 16]; }) : x;
    }

    template <typename T>
    void Write(const AscendC::LocalTensor<T>& tensor, const Values& x) const
    {
        call.Write(tensor, isNz ? Values::Of(cols / 16, rows * 16, [&](uint64_t strip, uint64_t at) { return x(at / 16, strip * 16 + at % 16); }) : x);
    }

    template <typename T>
    Values Get(const AscendC::LocalTensor<T>& tensor) const { return isSpread ? call.Read(tensor, rows, 1, 32 / sizeof(T)) : call.Column(tensor, rows); }
    template <typename T>
    void Put(const AscendC::LocalTensor<T>& tensor, const Values& column) const { call.Write(tensor, column.First(isSpread ? 32 / sizeof(T) : 1)); }

    Values Max(const Values& x) const { return x.First(used).Max(); }
    Values Sum(const Values& x) const { return x.First(used).Sum(); }
};

// A softmax before its division, which may go on from earlier columns.
struct Exponentials {
    Values max, powers, sum;
    // What the earlier columns' powers are to be multiplied by, and then their sum.
    Values decay = 1, earlier = 0;

    Exponentials(const Scores& scores, const Values& x) : max(scores.Max(x)), powers((x - max).Exp()), sum(scores.Sum(powers)) {}
    Exponentials(const Scores& scores, const Values& x, const Values& oldMax, const Values& oldSum)
        : max(scores.Max(x).Map(Values::Greater, oldMax)), powers((x - max).Exp()), sum(scores.Sum(powers)), decay((oldMax - max).Exp()), earlier(decay * oldSum)
    {
        sum = sum + earlier;
    }

    template <typename S>
    static Exponentials Of(const Scores& scores, const Values& x, bool goesOn, const AscendC::LocalTensor<S>& max, const AscendC::LocalTensor<S>& sum)
    {
        return goesOn ? Exponentials(scores, x, scores.Get(max), scores.Get(sum)) : Exponentials(scores, x);
    }
};

} // namespace ascend_mock

namespace AscendC {

// The first argument does not always name the elements' type, so they and the statistics' come last.
#define ASCEND_SOFTMAX(...) \
    (typename = void, __VA_ARGS__, bool isBasicBlock = false, bool isNz = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, typename T, typename S)
#define ASCEND_STATISTIC const LocalTensor<S>&
#define ASCEND_SHAPED (const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}, ASCEND_SITE)

ASCEND_ROUTINE(SoftMax, ASCEND_REAL, (typename T, bool isReuseSource = false, bool isBasicBlock = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG),
    (ASCEND_TENSOR dst, ASCEND_TENSOR src), ASCEND_SHAPED,
    const Scores scores(call, src, tiling, shape, false, config);
    const Exponentials e(scores, scores.Read(src));
    scores.Write(dst, e.powers / e.sum))

ASCEND_ROUTINE(SoftMax, ASCEND_REAL, ASCEND_SOFTMAX(bool isReuseSource = false),
    (ASCEND_TENSOR dst, ASCEND_STATISTIC sum, ASCEND_STATISTIC max, ASCEND_TENSOR src), ASCEND_SHAPED,
    const Scores scores(call, src, tiling, shape, isNz, config);
    const Exponentials e(scores, scores.Read(src));
    scores.Write(dst, e.powers / e.sum), scores.Put(sum, e.sum), scores.Put(max, e.max))

ASCEND_ROUTINE(SimpleSoftMax, ASCEND_REAL, ASCEND_SOFTMAX(bool isReuseSource = false),
    (ASCEND_TENSOR dst, ASCEND_STATISTIC sum, ASCEND_STATISTIC max, ASCEND_TENSOR src), ASCEND_SHAPED,
    const Scores scores(call, src, tiling, shape, isNz, config);
    scores.Write(dst, (scores.Read(src) - scores.Get(max)).Exp() / scores.Get(sum)))

// The vendor's is to the base 10.
ASCEND_ROUTINE(LogSoftMax, ASCEND_REAL, (typename T, bool isReuseSource = false, bool isNz = false),
    (ASCEND_TENSOR dst, ASCEND_TENSOR sum, ASCEND_TENSOR max, ASCEND_TENSOR src), ASCEND_SHAPED,
    const Scores scores(call, src, tiling, shape, isNz);
    const Exponentials e(scores, scores.Read(src));
    scores.Write(dst, (e.powers / e.sum).Map(ASCEND_FORMULA(__builtin_log10(a)))), scores.Put(sum, e.sum), scores.Put(max, e.max))

#define ASCEND_FLASH ASCEND_STATISTIC sum, ASCEND_STATISTIC max, ASCEND_TENSOR src, ASCEND_TENSOR decay, ASCEND_STATISTIC oldSum, ASCEND_STATISTIC oldMax

ASCEND_ROUTINE(SoftmaxFlash, ASCEND_REAL, ASCEND_SOFTMAX(bool isReuseSource = false), (ASCEND_TENSOR dst, ASCEND_FLASH),
    (const SoftMaxTiling& tiling, bool isUpdate = false, const SoftMaxShapeInfo& shape = {}, ASCEND_SITE),
    const Scores scores(call, src, tiling, shape);
    const auto e = Exponentials::Of(scores, scores.Read(src), isUpdate, oldMax, oldSum);
    scores.Write(dst, e.powers / e.sum), scores.Put(sum, e.sum), scores.Put(max, e.max);
    if (isUpdate) scores.Put(decay, e.earlier / e.sum))

#define ASCEND_FLASH_2(first, ...) \
    ASCEND_ROUTINE(SoftmaxFlashV2, ASCEND_REAL, ASCEND_SOFTMAX(bool isUpdate = false, bool isReuseSource = false), (ASCEND_ALL first, ASCEND_FLASH), ASCEND_SHAPED, \
        const Scores scores(call, src, tiling, shape, isNz, config); \
        const Values x = scores.Read(src); \
        const auto e = Exponentials::Of(scores, x, isUpdate, oldMax, oldSum); \
        scores.Write(dst, e.powers), scores.Put(sum, e.sum), scores.Put(max, e.max); \
        if (isUpdate) __VA_ARGS__)
ASCEND_FLASH_2((ASCEND_TENSOR dst), scores.Put(decay, e.decay))
ASCEND_FLASH_2((ASCEND_TENSOR dst, ASCEND_STATISTIC ownMax), scores.Put(decay, e.decay), scores.Put(ownMax, scores.Max(x)))

// Scores are shifted by their means. The first 512 columns count towards the means in runs of 64, and the rest in runs of 8.
ASCEND_ROUTINE(SoftmaxFlashV3, ASCEND_REAL,
    (typename T, typename S, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false, bool isNz = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG),
    (ASCEND_TENSOR dst, ASCEND_STATISTIC mean, ASCEND_STATISTIC sum, ASCEND_STATISTIC max, ASCEND_TENSOR src, ASCEND_TENSOR decay, ASCEND_STATISTIC oldMean,
        ASCEND_STATISTIC oldSum, ASCEND_STATISTIC oldMax),
    (const SoftMaxTiling& tiling, const SoftMaxParams& p, ASCEND_SITE),
    const Scores scores(call, src, tiling, {p.srcM, p.srcK, p.oriSrcM, p.oriSrcK});
    call.Check(p.splitMeanCnt == 8 && scores.cols >= 512 && scores.cols % 64 == 0, "SoftmaxFlashV3 takes a splitMeanCnt of 8, and a srcK from 512 on in steps of 64");
    const uint64_t rows = scores.rows, part = scores.cols / 8;
    const Values x = scores.Read(src), own = x.Mean(), weight = p.alpha / (1.0 - p.alpha);
    const Values parts = Values::Of(rows * 8, part, [&](uint64_t run, uint64_t at) { return x(run / 8, at < 64 ? run % 8 * 64 + at : at / 8 * 64 + run % 8 * 8 + at % 8); });
    const Values before = isUpdate ? scores.Get(oldMean) : own, after = isUpdate ? (own + before * (p.loopCnt - 1.0)) / p.loopCnt : own;
    const Values shifted = x + (parts.Mean().Shaped(rows, 8).Stretched(1, part) - after) * weight;
    const auto e = isUpdate ? Exponentials(scores, shifted, scores.Get(oldMax) + (before - after) * weight, scores.Get(oldSum)) : Exponentials(scores, shifted);
    scores.Write(dst, e.powers), scores.Put(mean, after), scores.Put(sum, e.sum), scores.Put(max, e.max);
    if (isUpdate) scores.Put(decay, e.decay))

ASCEND_ROUTINE(SoftmaxGrad, ASCEND_REAL, (typename T, bool isReuseSource = false, bool isNz = false), (ASCEND_TENSOR dst, ASCEND_TENSOR grad, ASCEND_TENSOR src),
    (const SoftMaxTiling& tiling, bool isFront = false, const SoftMaxShapeInfo& shape = {}, ASCEND_SITE),
    const Scores scores(call, src, tiling, shape, isNz);
    const Values dy = scores.Read(grad), y = scores.Read(src), dot = scores.Sum(dy * y);
    isFront ? scores.Put(dst, dot) : scores.Write(dst, (dy - dot) * y))

ASCEND_ROUTINE(SoftmaxGradFront, ASCEND_REAL, (typename T, bool isBasicBlock = false, bool isNz = false), (ASCEND_TENSOR dst, ASCEND_TENSOR grad, ASCEND_TENSOR src),
    ASCEND_SHAPED,
    const Scores scores(call, src, tiling, shape, isNz);
    scores.Put(dst, scores.Sum(scores.Read(grad) * scores.Read(src))))

// Fills each row whose maximum has the bits `from`, and gives whether there was one.
template <typename T, typename S, bool isNz = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(ASCEND_TENSOR results, ASCEND_STATISTIC max, uint32_t from, T to, const SoftMaxShapeInfo& shape, ASCEND_SITE)
{
    using namespace ascend_mock;
    Routine call(site), bits(site);
    bits.KeepBits();
    const Scores scores(call, results, {}, shape, isNz);
    const Values found = bits.Read(max, 1, scores.rows * (stepSizeMode ? 1 : 32 / sizeof(S))).Shaped(scores.rows, stepSizeMode ? 1 : 32 / sizeof(S)).First(1)
        .Map(ASCEND_FORMULA(a == b), from);
    scores.Write(results, found.First(scores.cols).Choose(ValueOf(to), scores.Read(results)));
    return found.Transposed().Max()(0, 0).value != 0;
}

} // namespace AscendC
