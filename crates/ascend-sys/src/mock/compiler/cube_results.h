// The ways out of L0C.
#pragma once

namespace ascend_mock {

// The layout of `ascend_core::aicore`.
struct Results {
    uint64_t start, rows, cols, stripStride, pitch, quantisation;
    bool isNd, relu, isSplit;
    uint8_t unitFlag;
    Local scales, local;
};

} // namespace ascend_mock

// Each with a V has a scale for each column, and follows its twin.
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };
enum pad_t { PAD_NONE };

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    uint16_t nSize = 0;
    uint16_t mSize = 0;
    uint16_t srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint16_t dstNdStride = 0;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
    FixpipeParamsV220() = default;
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t from, uint32_t to, bool relu, QuantMode_t mode = NoQuant, int64_t scalar = 0,
        uint16_t count = 1, uint16_t fromMatrix = 0, uint16_t toMatrix = 0, uint8_t flag = 0, bool splits = false)
        : nSize(n), mSize(m), srcStride(from), dstStride(to), reluEn(relu), quantPre(mode), deqScalar(scalar), ndNum(count),
          srcNdStride(fromMatrix), dstNdStride(toMatrix), unitFlag(flag), isChannelSplit(splits) {}
};
using FixpipeParamsM300 = FixpipeParamsV220;

// To `local`, or if that is empty, to `dst`.
template <typename T, typename U>
void Drain(const GlobalTensor<T>& dst, ascend_mock::Local local, const LocalTensor<U>& src, ascend_mock::Local scales, bool isNd, const FixpipeParamsV220& fix, ascend_mock::Site site)
{
    constexpr bool fromIntegers = __is_same(U, int32_t);
    constexpr QuantMode_t mode = __is_same(T, U) ? NoQuant
        : sizeof(T) == 1 ? (fromIntegers ? REQ8 : QF322B8_PRE) : fromIntegers ? DEQF16 : __is_same(T, half) ? F322F16 : F322BF16;
    const bool byColumn = mode >= DEQF16 && fix.quantPre == mode + 1;
    ascend_mock::Require(fix.quantPre == mode || byColumn, site, "quantPre does not agree with the element types, and a card would store the type that it names");
    ascend_mock::Require(!byColumn || scales.bytes > 0, site, "this quantPre needs a scale for each column; pass them, or call SetFixPipeConfig first");
    for (uint64_t i = 0; i < (isNd ? fix.ndNum : 1); ++i) {
        ascend_mock::Results one{dst.start + i * fix.dstNdStride, fix.mSize, fix.nSize, fix.srcStride, fix.dstStride, fix.deqScalar, isNd, fix.reluEn,
            fix.isChannelSplit, fix.unitFlag, byColumn ? scales : ascend_mock::Local(), local};
        ASCEND_CALL(fixpipe, ASCEND_DTYPE(T), &dst.global, ASCEND_DTYPE(U), ascend_mock::From(src, i * fix.srcNdStride * 256, site), &one);
    }
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename = uint64_t>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const FixpipeParamsV220& fix, ASCEND_SITE)
{
    Drain(dst, {}, src, scales.local, config.format == CO2Layout::ROW_MAJOR, fix, site);
}

// To L1 it is always NZ.
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename = uint64_t>
void Fixpipe(const LocalTensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const FixpipeParamsV220& fix, ASCEND_SITE)
{
    ascend_mock::Require(!ascend_mock::IsInUb(dst.local) && sizeof(T) < 4, site, "the mock's Fixpipe to a local tensor goes to L1, and narrows to 16 or 8 bits");
    Drain(GlobalTensor<T>(), dst.local, src, scales.local, false, fix, site);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> typename Tensor>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& fix, ASCEND_SITE)
{
    Fixpipe<T, U, config>(dst, src, ascend_mock::registers.cube.scales, fix, site);
}

enum class BlockMode : uint8_t { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE };
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    bool isRelu = false;
    DataCopyEnhancedParams() = default;
    DataCopyEnhancedParams(BlockMode mode, DeqScale scale, uint64_t, uint8_t, bool relu, pad_t, uint64_t) : blockMode(mode), deqScale(scale), isRelu(relu) {}
};

template <typename T, typename U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& copy, const DataCopyEnhancedParams& enhanced, ASCEND_SITE)
{
    ascend_mock::Require(enhanced.blockMode == BlockMode::BLOCK_MODE_MATRIX, site, "a copy from CO1 to CO2 needs BLOCK_MODE_MATRIX");
    ascend_mock::Require(enhanced.deqScale == DeqScale::DEQ_NONE, site, "the mock's copy from CO1 to CO2 has no deqScale; scale on the vector unit");
    for (uint64_t i = 0; i < copy.blockCount; ++i) {
        ascend_mock::Local to = ascend_mock::From(dst, i * (copy.blockLen * 256 + copy.dstStride * 32 / sizeof(T)), site);
        ascend_mock::Local from = ascend_mock::From(src, i * (copy.blockLen + copy.srcStride) * 256, site);
        ASCEND_CALL(moveSums, ASCEND_DTYPE(T), to, ASCEND_DTYPE(U), from, copy.blockLen, enhanced.isRelu);
    }
}

#ifndef ASCEND_GENERATED

inline void SetFixpipePreQuantFlag(uint64_t scale) { ascend_mock::registers.cube.scale = scale; }

inline void SetFixpipeNz2ndFlag(uint16_t count, uint16_t srcStride, uint16_t dstStride)
{
    auto& cube = ascend_mock::registers.cube;
    cube.matrices = count, cube.srcMatrixStride = srcStride, cube.dstMatrixStride = dstStride;
}

template <typename T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool clearsUnitFlags = false, ASCEND_SITE)
{
    static_assert(!setRelu, "the mock's SetFixPipeConfig has no setRelu");
    ascend_mock::registers.cube.scales = scales.local;
    if (clearsUnitFlags) {
        ascend_mock::Call(&ascend_mock::Table::clearUnitFlags, site);
    }
}

template <typename T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& scales, bool clearsUnitFlags = false, ASCEND_SITE) { SetFixPipeConfig(scales, clearsUnitFlags, site); }

struct DataCopyCO12DstParams {
    uint8_t sid = 0;
    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    uint8_t unitFlag = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
    DataCopyCO12DstParams() {}
    DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t to, uint16_t from, QuantMode_t mode, uint8_t relu, bool splits, bool isNd)
        : nSize(n), mSize(m), dstStride(to), srcStride(from), quantPre(mode), reluPre(relu), channelSplit(splits), nz2ndEn(isNd) {}
};

// Fixpipe, with some of its parameters in registers.
template <typename T, typename U, template <typename> typename Tensor>
void DataCopy(const Tensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p, ASCEND_SITE)
{
    const auto& cube = ascend_mock::registers.cube;
    ascend_mock::Require(p.reluPre <= 1, site, "reluPre is 0 or 1");
    ascend_mock::Require(!p.nz2ndEn || cube.matrices > 0, site, "a copy with nz2ndEn needs SetFixpipeNz2ndFlag first, with an ndNum of at least 1");
    const FixpipeParamsV220 fix(p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluPre, p.quantPre, cube.scale, cube.matrices, cube.srcMatrixStride,
        cube.dstMatrixStride, p.unitFlag, p.channelSplit);
    p.nz2ndEn ? Fixpipe<T, U, CFG_ROW_MAJOR>(dst, src, fix, site) : Fixpipe<T, U, CFG_NZ>(dst, src, fix, site);
}

#endif

} // namespace AscendC
