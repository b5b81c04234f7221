// Normalisations, and their gradients.
#pragma once

namespace ascend_mock {

// Of each row.
struct Moments {
    Values mean, variance;
    explicit Moments(const Values& x) : mean(x.Mean()), variance((x - mean).Squared().Mean()) {}
    Values Apply(const Values& x, double epsilon) const { return (x - mean) * (variance + epsilon).Rsqrt(); }
};

// A weight need not be padded as the rows are.
template <typename U, typename Config>
Values Weighted(Routine& call, const Values& x, uint64_t used, const AscendC::LocalTensor<U>& gamma, const AscendC::LocalTensor<U>& beta, const Config& config)
{
    auto read = [&](const AscendC::LocalTensor<U>& weight) { return call.Read(weight, weight.GetSize() < x.cols ? used : x.cols); };
    return x * (config.isNoGamma ? Values(1) : read(gamma)) + (config.isNoBeta ? Values(0) : read(beta));
}

// Layer normalisation of `x`, whose rows the tiling describes.
template <typename T, typename Tiling>
void NormaliseRows(Routine& call, const Values& x, const AscendC::LocalTensor<T>& y, const AscendC::LocalTensor<T>& mean, const AscendC::LocalTensor<T>& variance,
    const AscendC::LocalTensor<T>& gamma, const AscendC::LocalTensor<T>& beta, T epsilon, const Tiling& tiling)
{
    call.Check(tiling.originalHLength <= x.cols, "the tiling's originalHLength is more than its hLength");
    const Moments moments(x.First(tiling.originalHLength));
    call.Write(y, moments.Apply(x, ValueOf(epsilon)) * call.Read(gamma, x.cols) + call.Read(beta, x.cols));
    call.Write(mean, moments.mean), call.Write(variance, moments.variance);
}

template <typename T, typename Tiling>
Values ReadTokens(Routine& call, const AscendC::LocalTensor<T>& tensor, const Tiling& tiling)
{
    return call.Read(tensor, uint64_t(tiling.bLength) * tiling.sLength, tiling.hLength);
}

// Each lane has seen `counts` elements.
inline Moments Merged(const Values& means, const Values& squares, const Values& counts, double reciprocal)
{
    Moments all(means);
    all.mean = (means * counts).Sum() / counts.Sum();
    all.variance = (squares + counts * (means - all.mean).Squared()).Sum() * reciprocal;
    return all;
}

} // namespace ascend_mock

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA };

struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
constexpr LayerNormConfig LNCFG_NORM;

struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
constexpr NormalizeConfig GetNormalizeConfig(bool isNoBeta, bool isNoGamma) { return {ReducePattern::AR, -1, isNoBeta, isNoGamma}; }
constexpr NormalizeConfig NLCFG_NORM, NLCFG_NOBETA = GetNormalizeConfig(true, false), NLCFG_NOGAMMA = GetNormalizeConfig(false, true),
    NLCFG_NOOPT = GetNormalizeConfig(true, true);

struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

struct LayerNormGradShapeInfo {
    DataFormat dataFormat = DataFormat::ND;
};

struct WelfordUpdateConfig {
    bool isInplace = false;
};
constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;

struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};

struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec;
};

#define ASCEND_FLOATS const LocalTensor<float>&
#define ASCEND_WEIGHTS const LocalTensor<U>& gamma, const LocalTensor<U>& beta
#define ASCEND_NORM (ASCEND_TENSOR y, ASCEND_TENSOR mean, ASCEND_TENSOR variance, ASCEND_TENSOR src, ASCEND_TENSOR gamma, ASCEND_TENSOR beta)
#define ASCEND_BLOCKED (typename T, bool isReuseSource = false, bool isBasicBlock = false)

ASCEND_ROUTINE(RmsNorm, ASCEND_REAL, (typename T, bool isBasicBlock = false), (ASCEND_TENSOR y, ASCEND_TENSOR src, ASCEND_TENSOR gamma),
    (ASCEND_NUMBER epsilon, const RmsNormTiling& tiling, ASCEND_SITE),
    const Values x = ReadTokens(call, src, tiling);
    call.Check(tiling.originalHLength <= x.cols, "the tiling's originalHLength is more than its hLength");
    call.Write(y, x * (x.First(tiling.originalHLength).Squared().Mean() + ValueOf(epsilon)).Rsqrt() * call.Read(gamma, x.cols)))

ASCEND_ROUTINE(LayerNorm, ASCEND_REAL, ASCEND_REUSE, ASCEND_NORM, (ASCEND_NUMBER epsilon, const LayerNormTiling& tiling, ASCEND_SITE),
    const Values x = ReadTokens(call, src, tiling);
    if (isReuseSource) call.Spoil(src.local, x.rows * x.cols * sizeof(T));
    NormaliseRows(call, x, y, mean, variance, gamma, beta, epsilon, tiling))

// The vendor calls the third tensor `rstd`, and puts the variance in it.
ASCEND_ROUTINE(DeepNorm, ASCEND_REAL, ASCEND_BLOCKED,
    (ASCEND_TENSOR y, ASCEND_TENSOR mean, ASCEND_TENSOR variance, ASCEND_TENSOR src, ASCEND_TENSOR branch, ASCEND_TENSOR beta, ASCEND_TENSOR gamma),
    (ASCEND_NUMBER alpha, ASCEND_NUMBER epsilon, const DeepNormTiling& tiling, ASCEND_SITE),
    const Values x = ReadTokens(call, src, tiling) * ValueOf(alpha) + ReadTokens(call, branch, tiling);
    if (isReuseSource) call.Spoil(src.local, x.rows * x.cols * sizeof(T));
    NormaliseRows(call, x, y, mean, variance, gamma, beta, epsilon, tiling))

ASCEND_ROUTINE(LayerNorm, ASCEND_REAL, (typename U, typename T, bool isReuseSource = false, const LayerNormConfig& config = LNCFG_NORM),
    (ASCEND_TENSOR y, ASCEND_FLOATS mean, ASCEND_FLOATS rstd, ASCEND_TENSOR src, ASCEND_WEIGHTS, float epsilon),
    (const LayerNormPara& p, const LayerNormSeparateTiling&, ASCEND_SITE),
    const Values x = call.Read(src, p.aLength, p.rLengthWithPadding);
    const Moments moments(call.Read(src, p.aLength, p.rLength, p.rLengthWithPadding));
    call.Write(y, Weighted(call, moments.Apply(x, epsilon), p.rLength, gamma, beta, config));
    call.Write(mean, moments.mean), call.Write(rstd, config.isOutputRstd ? (moments.variance + epsilon).Rsqrt() : moments.variance))

ASCEND_ROUTINE(Normalize, ASCEND_REAL, (typename U, typename T, bool isReuseSource = false, const NormalizeConfig& config = NLCFG_NORM),
    (ASCEND_TENSOR y, ASCEND_FLOATS rstd, ASCEND_FLOATS mean, ASCEND_FLOATS variance, ASCEND_TENSOR src, ASCEND_WEIGHTS),
    (float epsilon, const NormalizePara& p, ASCEND_SITE),
    const Values scale = (call.Column(variance, p.aLength) + epsilon).Rsqrt();
    const Values x = call.Read(src, p.aLength, p.rLengthWithPadding) - call.Column(mean, p.aLength);
    call.Write(y, Weighted(call, x * scale, p.rLength, gamma, beta, config)), call.Write(rstd, scale))

// Along the first axis, which the weights follow too.
ASCEND_ROUTINE(BatchNorm, ASCEND_REAL, ASCEND_BLOCKED, ASCEND_NORM, (ASCEND_NUMBER epsilon, const BatchNormTiling& tiling, ASCEND_SITE),
    const Values x = call.Read(src, tiling.originalBLength, tiling.meanVarSize).Transposed();
    const Moments moments(x);
    call.Write(y, (moments.Apply(x, ValueOf(epsilon)) * call.Read(gamma, x.cols) + call.Read(beta, x.cols)).Transposed());
    call.Write(mean, moments.mean), call.Write(variance, moments.variance))

ASCEND_ROUTINE(GroupNorm, ASCEND_REAL, ASCEND_REUSE, ASCEND_NORM, (ASCEND_NUMBER epsilon, const GroupNormTiling& t, ASCEND_SITE),
    const Values x = call.Read(src, uint64_t(t.n) * t.c, t.hwAlignSize);
    call.Check(uint64_t(t.g) * t.d == t.c && t.hw <= x.cols, "the tiling's groups do not make up its channels");
    const Moments moments(x.First(t.hw).Shaped(t.n * t.g, t.d * t.hw));
    const Values normal = moments.Apply(x.Shaped(t.n * t.g, t.d * x.cols), ValueOf(epsilon)).Shaped(x.rows, x.cols);
    call.Write(y, normal * call.Column(gamma, t.c) + call.Column(beta, t.c));
    call.Write(mean, moments.mean), call.Write(variance, moments.variance))

ASCEND_ROUTINE(LayerNormGrad, ASCEND_REAL, ASCEND_REUSE,
    (ASCEND_TENSOR dx, ASCEND_TENSOR normalised, ASCEND_TENSOR dy, ASCEND_TENSOR src, ASCEND_TENSOR variance, ASCEND_TENSOR mean, ASCEND_TENSOR gamma),
    (ASCEND_NUMBER epsilon, const LayerNormGradTiling& tiling, const LayerNormGradShapeInfo& = {}, ASCEND_SITE),
    const Values x = ReadTokens(call, src, tiling), g = ReadTokens(call, dy, tiling) * call.Read(gamma, x.cols);
    const Values scale = (call.Column(variance, x.rows) + ValueOf(epsilon)).Rsqrt(), normal = (x - call.Column(mean, x.rows)) * scale;
    call.Check(tiling.originalHLength <= x.cols, "the tiling's originalHLength is more than its hLength");
    auto average = [&](const Values& all) { return all.First(tiling.originalHLength).Mean(); };
    call.Write(dx, (g - average(g) - (normal - average(normal)) * average(g * normal)) * scale), call.Write(normalised, normal))

ASCEND_ROUTINE(LayerNormGradBeta, ASCEND_REAL, ASCEND_REUSE, (ASCEND_TENSOR dGamma, ASCEND_TENSOR dBeta, ASCEND_TENSOR normalised, ASCEND_TENSOR dy),
    (const LayerNormGradBetaTiling& tiling, ASCEND_SITE),
    const Values g = ReadTokens(call, dy, tiling), weighted = g * ReadTokens(call, normalised, tiling);
    call.Write(dGamma, weighted.Transposed().Sum()), call.Write(dBeta, g.Transposed().Sum()))

ASCEND_ROUTINE(WelfordUpdate, ASCEND_REAL, (typename T, typename U, bool isReuseSource = false, const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG),
    (const LocalTensor<U>& means, const LocalTensor<U>& squares, const LocalTensor<U>& oldMeans, const LocalTensor<U>& oldSquares, ASCEND_TENSOR src),
    (const WelfordUpdateParam& p, ASCEND_SITE),
    const Values x = call.Read(src, p.abComputeLength), before = call.Read(oldMeans, x.cols), after = before + (x - before) * p.nRec;
    const Values total = call.Read(oldSquares, x.cols) + (x - before) * (x - after);
    if (config.isInplace) call.Write(means, call.Read(oldMeans, p.abLength)), call.Write(squares, call.Read(oldSquares, p.abLength));
    call.Write(means, after), call.Write(squares, total))

#define ASCEND_FINALIZE(last, counts) \
    ASCEND_ROUTINE(WelfordFinalize, true, (bool isReuseSource = false), (ASCEND_FLOATS mean, ASCEND_FLOATS variance, ASCEND_FLOATS means, ASCEND_ALL last), \
        (const WelfordFinalizePara& p, ASCEND_SITE), \
        const Values lanes = call.Read(means, p.abLength); \
        const Moments all = Merged(lanes, call.Read(squares, p.abLength), counts, p.rRec); \
        call.Write(mean, all.mean), call.Write(variance, all.variance))
ASCEND_FINALIZE((ASCEND_FLOATS squares, const LocalTensor<int32_t>& counts), call.Read(counts, p.abLength))
ASCEND_FINALIZE((ASCEND_FLOATS squares), Values::Of(1, p.abLength, [&](uint64_t, uint64_t at) {
    return (Cell{double(p.tailCountLength == 0 ? p.rnLength : at < p.headCountLength ? p.headCount : p.tailCount), true});
}))

} // namespace AscendC
