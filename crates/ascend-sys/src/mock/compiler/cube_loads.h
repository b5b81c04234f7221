// The cube unit's other ways in: feature maps, constants, sparse operands, fractals from global memory.
#pragma once

namespace ascend_mock {

// The layout of `ascend_core::aicore`.
struct Unfold {
    uint16_t size[2];
    uint8_t padding[2][2];
    uint16_t filter[2];
    uint8_t stride[2], dilation[2];
    uint16_t channels, start[2], extent[2];
    uint8_t repeats[2];
    uint16_t repeatStride;
    bool transpose;
    uint32_t boundary, filler;
};

} // namespace ascend_mock

namespace AscendC {

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t pads[4], FmatrixMode mode)
{
    ascend_mock::registers.cube.maps[int(mode)] = {height, width, pads[0], pads[1], pads[2], pads[3]};
}

template <typename T>
void SetLoadDataPaddingValue(T value) { ascend_mock::registers.cube.filler = ascend_mock::Scalar<T>(value).room; }
inline void SetLoadDataBoundary(uint32_t bytes) { ascend_mock::registers.cube.boundary = bytes; }

struct LoadDataRepeatParam {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    LoadDataRepeatParam() {}
    LoadDataRepeatParam(uint16_t stride, uint8_t times, uint8_t mode) : repeatStride(stride), repeatTime(times), repeatMode(mode) {}
};

inline void SetLoadDataRepeat(const LoadDataRepeatParam& p)
{
    auto& cube = ascend_mock::registers.cube;
    cube.repeatStride = p.repeatStride, cube.repeats[p.repeatMode != 0] = p.repeatTime, cube.repeats[p.repeatMode == 0] = 1;
}

struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;
};
constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG, KEEPS_LOAD3D_REGISTERS = {false, false};

template <typename T>
struct LoadData3DParamsV2 {
    uint8_t padList[4] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue = T();
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    LoadData3DParamsV2() {}
    LoadData3DParamsV2(const uint8_t pads[4], uint16_t height, uint16_t width, uint16_t channels, uint16_t k, uint16_t m, uint16_t firstK, uint16_t firstM,
        uint8_t stepW, uint8_t stepH, uint8_t windowW, uint8_t windowH, uint8_t spreadW, uint8_t spreadH, bool transposes, bool isSmall, T filler,
        bool isWide = false, bool isHigh = false, bool isRight = false)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(height), l1W(width), channelSize(channels), kExtension(k), mExtension(m), kStartPt(firstK),
          mStartPt(firstM), strideW(stepW), strideH(stepH), filterW(windowW), filterH(windowH), dilationFilterW(spreadW), dilationFilterH(spreadH),
          enTranspose(transposes), enSmallK(isSmall), padValue(filler), filterSizeW(isWide), filterSizeH(isHigh), fMatrixCtrl(isRight) {}
};

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p, ASCEND_SITE)
{
    ascend_mock::Require(!p.enSmallK, site, "LoadData no longer has enSmallK");
    if (config.isSetFMatrix) {
        SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode::FMATRIX_LEFT);
    }
    if (config.isSetPadding) {
        SetLoadDataPaddingValue(p.padValue);
    }
    const auto& cube = ascend_mock::registers.cube;
    const auto& map = cube.maps[p.fMatrixCtrl];
    const ascend_mock::Unfold load{{map.height, map.width}, {{map.top, map.bottom}, {map.left, map.right}},
        {uint16_t(p.filterH + 256 * p.filterSizeH), uint16_t(p.filterW + 256 * p.filterSizeW)}, {p.strideH, p.strideW}, {p.dilationFilterH, p.dilationFilterW},
        p.channelSize, {p.mStartPt, p.kStartPt}, {p.mExtension, p.kExtension}, {cube.repeats[0], cube.repeats[1]}, cube.repeatStride, p.enTranspose,
        cube.boundary, cube.filler};
    ASCEND_CALL(unfold, ASCEND_DTYPE(T), dst.local, src.local, &load);
}

struct LoadData3DParamsV2Pro {
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x010101010101;
    LoadData3DParamsV2Pro() {}
    LoadData3DParamsV2Pro(uint16_t channels, bool transposes, bool isSmall, bool isWide, bool isHigh, bool isRight, uint64_t part, uint64_t filter)
        : channelSize(channels), enTranspose(transposes), enSmallK(isSmall), filterSizeW(isWide), filterSizeH(isHigh), fMatrixCtrl(isRight), extConfig(part), filterConfig(filter) {}
};

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p, ASCEND_SITE)
{
    const uint8_t none[4] = {};
    const uint64_t part = p.extConfig, filter = p.filterConfig;
    LoadData<T, KEEPS_LOAD3D_REGISTERS>(dst, src, LoadData3DParamsV2<T>(none, 0, 0, p.channelSize, part, part >> 16, part >> 32, part >> 48, filter, filter >> 8,
        filter >> 16, filter >> 24, filter >> 32, filter >> 40, p.enTranspose, p.enSmallK, T(), p.filterSizeW, p.filterSizeH, p.fMatrixCtrl), site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& p, ASCEND_SITE)
{
    constexpr int64_t fractal = 512 / sizeof(T);
    for (int64_t i = 0; i < p.repeatTimes; ++i) {
        DataCopy(dst[i * (p.dstGap + 1) * fractal], src[(p.startIndex + (p.addrMode ? -i : i) * p.srcStride) * fractal], fractal, site);
    }
}

// The 950's. Kernels for both chips name it in code that an A2 never runs.
struct LoadData2DParamsV2 {
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
    LoadData2DParamsV2() {}
};

template <typename T, typename Source>
void LoadData(const LocalTensor<T>&, const Source&, const LoadData2DParamsV2&, ASCEND_SITE)
{
    ascend_mock::Require(false, site, "the mock has no LoadData2DParamsV2, which an A2 or A3 would silently skip; use LoadData2DParams");
}

template <typename T>
struct InitConstValueParams {
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = T();
    InitConstValueParams() {}
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value) : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

template <typename T, typename U = T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& p, ASCEND_SITE)
{
    static_assert(__is_same(T, U), "the value's type is not that of the elements");
    const ascend_mock::Scalar<U> value(p.initValue);
    const uint16_t runs[] = {p.repeatTimes, p.blockNum, p.dstGap};
    ASCEND_CALL(fillFractals, ASCEND_DTYPE(T), dst.local, runs, &value);
}

template <typename T, typename U = T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& p, ASCEND_SITE) { Fill(dst, p, site); }

template <typename = int8_t, typename = uint8_t>
void LoadDataWithSparse(const LocalTensor<int8_t>& dst, const LocalTensor<int8_t>& src, const LocalTensor<uint8_t>& indices, const LoadData2DParams& p, ASCEND_SITE)
{
    LoadData(dst, src, LoadData2DParams(p.startIndex, p.repeatTimes, 1, 0, 0, false, 0), site);
    ASCEND_CALL(loadIndices, dst.local, indices[p.startIndex * 128].local, p.repeatTimes);
}

template <typename = int32_t, typename = int8_t>
void MmadWithSparse(const LocalTensor<int32_t>& c, const LocalTensor<int8_t>& a, const LocalTensor<int8_t>& b, const MmadParams& mmad, ASCEND_SITE)
{
    Multiply(c, a, b, BiasOf(c, mmad), mmad.cmatrixSource, mmad, site, true);
}

// The order of a product's fractals changes no result, and the mock keeps all bits where HF32 would round.
enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
template <typename Mode>
void SetHF32Mode(Mode) {}
template <typename Mode>
void SetHF32TransMode(Mode) {}
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

} // namespace AscendC
