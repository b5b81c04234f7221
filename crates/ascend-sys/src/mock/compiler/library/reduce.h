// Reductions of rows and columns, running sums, and the greatest few.
#pragma once

namespace ascend_mock {

// For each row, the columns of its first `count` in order. NaN leads, and the earlier of two equals.
inline Values Ranked(const Values& x, uint64_t count, bool isLargest)
{
    Values taken(x.rows, x.cols);
    return Values::Of(x.rows, count, [&](uint64_t row, uint64_t) {
        uint64_t best = x.cols;
        bool isWritten = true;
        for (uint64_t col = 0; col < x.cols; ++col) {
            const double a = x(row, col).value, b = x(row, best).value;
            const bool leads = best == x.cols || (b == b && (a != a || (isLargest ? a > b : a < b)));
            best = leads && taken(row, col).value == 0 ? col : best;
            isWritten &= x(row, col).isWritten;
        }
        taken.Data()[row * x.cols + best].value = 1;
        return Cell{double(best), isWritten};
    });
}

inline Values AtColumns(const Values& x, const Values& columns)
{
    return Values::Of(columns.rows, columns.cols, [&](uint64_t row, uint64_t col) {
        return Values::Join(ASCEND_FORMULA(a), x(row, columns(row, col).value), columns(row, col));
    });
}

} // namespace ascend_mock

namespace AscendC {

struct SumParams {
    uint32_t outter = 1, inner, n;
};
using MeanParams = SumParams;

ASCEND_ROUTINE(Sum, ASCEND_REAL, (typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false),
    (ASCEND_TENSOR dst, ASCEND_TENSOR src), (const SumParams& p, ASCEND_SITE), call.Write(dst, call.Read(src, p.outter, p.n, p.inner).Sum()))
ASCEND_ROUTINE(Mean, ASCEND_REAL, (typename T, typename Total = T, bool isReuseSource = false, bool isBasicBlock = false, int32_t reduceDim = -1),
    (ASCEND_TENSOR dst, ASCEND_TENSOR src), (const MeanParams& p, ASCEND_SITE), call.Write(dst, call.Read(src, p.outter, p.n, p.inner).Mean()))

ASCEND_ROUTINE(ReduceXorSum, __is_same(T, int16_t), ASCEND_REUSE, (ASCEND_TENSOR dst, ASCEND_TENSOR x, ASCEND_TENSOR y), (uint32_t count, ASCEND_SITE),
    call.Write(dst, call.Read(x, count).Map(ASCEND_FORMULA(int64_t(a) ^ int64_t(b)), call.Read(y, count)).Sum()))

// R is the axis that goes.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
} // namespace Pattern::Reduce

// With `isReuseSource`, a large one folds its source onto the start.
#define ASCEND_REDUCTION(name, takes, fold) \
    ASCEND_ROUTINE(name, takes, (typename T, typename Axes, bool isReuseSource = false), (ASCEND_TENSOR dst, ASCEND_TENSOR src), \
        (const uint32_t shape[], bool isPadded, ASCEND_SITE), \
        const Values x = call.Read(src, shape[0], shape[1], isPadded ? Padded<T>(shape[1]) : shape[1]); \
        if (isReuseSource && x.rows > 1 && x.cols > 64) call.Spoil(src.local, 32); \
        call.Write(dst, (__is_same(Axes, Pattern::Reduce::AR) ? x : x.Transposed()).fold))
#define ASCEND_TRUTHS (ascend_mock::isOneOf<T, uint8_t, float>)
ASCEND_REDUCTION(ReduceAll, ASCEND_TRUTHS, Fold(Values::Lesser))
ASCEND_REDUCTION(ReduceAny, ASCEND_TRUTHS, Max())
ASCEND_REDUCTION(ReduceMax, ASCEND_REAL, Max())
ASCEND_REDUCTION(ReduceMean, ASCEND_REAL, Mean())
ASCEND_REDUCTION(ReduceMin, ASCEND_REAL, Fold(Values::Lesser))
ASCEND_REDUCTION(ReduceProd, ASCEND_REAL, Fold(ASCEND_FORMULA(a * b)))
ASCEND_REDUCTION(ReduceSum, ASCEND_REAL, Sum())

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

ASCEND_ROUTINE(CumSum, ASCEND_REAL, (typename T, const CumSumConfig& config = defaultCumSumConfig), (ASCEND_TENSOR dst, ASCEND_TENSOR lastRow, ASCEND_TENSOR src),
    (const CumSumInfo& p, ASCEND_SITE),
    const Values x = call.Read(src, p.outter, p.inner), sums = config.isLastAxis ? x.Scan(Values::Plus) : x.Transposed().Scan(Values::Plus).Transposed();
    call.Write(dst, sums);
    if (config.outputLastRow) call.Write(lastRow, sums.Transposed().Fold(ASCEND_FORMULA(b))))

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

struct TopKInfo {
    int32_t outter = 1, inner, n;
};

// In the normal mode each row of results fills whole data blocks, with the next in rank.
ASCEND_ROUTINE(TopK, ASCEND_REAL, (typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false, TopKMode mode = TopKMode::TOPK_NORMAL),
    (ASCEND_TENSOR values, const LocalTensor<int32_t>& indices, ASCEND_TENSOR src, const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished),
    (int32_t k, const TopkTiling&, const TopKInfo& p, bool isLargest = true, ASCEND_SITE),
    call.Check(1 <= k && k <= p.n && p.n <= p.inner && p.inner % 32 == 0, "TopK needs 1 <= k <= n <= inner, and an inner that is a multiple of 32");
    constexpr bool isSmall = mode == TopKMode::TOPK_NSMALL;
    const uint64_t n = p.n, width = isSmall ? k : Padded<T>(k), indexWidth = isSmall ? k : Padded<int32_t>(k);
    const Values x = call.Read(src, p.outter, n, p.inner), order = Ranked(x, width < n ? width : n, isLargest);
    Values places = isInitIndex ? AtColumns(call.Read(srcIndices, isSmall ? p.outter : 1, n, p.inner), order) : order;
    if (isHasfinish) places = call.Column(finished, p.outter).First(places.cols).Choose(p.n, places);
    call.Write(values, AtColumns(x, order).First(width)), call.Write(indices, places.First(indexWidth)))

} // namespace AscendC
