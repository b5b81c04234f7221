// The cube unit's calls. Those that take several matrices or bursts hand the core one at a time.
#pragma once

// The layouts of `ascend_core::aicore`.
namespace ascend_mock {

struct NdToNz {
    uint64_t start, rows, cols, pitch, stripStride, rowStride;
};

struct NzToNd {
    uint64_t start, rows, cols, pitch, stripStride;
};

struct FractalLoad {
    uint64_t first, repeats, stride, gap, fractalGap;
    uint8_t transpose;
};

struct Product {
    Local c, a, b, bias;
    uint64_t m, n, k;
    uint8_t dtypes[3];
    uint8_t start;
    bool isKAligned;
    uint8_t unitFlag;
    bool isSparse;
};

// A tensor from its element `at` on, for a fault with the caller's line.
template <typename T>
Local From(const AscendC::LocalTensor<T>& tensor, uint64_t at, Site site)
{
    Local rest = tensor.local;
    ASCEND_CALL(slice, ASCEND_DTYPE(T), &rest, at, tensor.GetSize());
    return rest;
}

} // namespace ascend_mock

namespace AscendC {

constexpr int32_t BLOCK_CUBE = 16;

struct Nd2NzParams {
    uint16_t ndNum = 0;
    uint16_t nValue = 0;
    uint16_t dValue = 0;
    uint16_t srcNdMatrixStride = 0;
    uint16_t srcDValue = 0;
    uint16_t dstNzC0Stride = 0;
    uint16_t dstNzNStride = 0;
    uint16_t dstNzMatrixStride = 0;
    Nd2NzParams() {}
    Nd2NzParams(uint16_t count, uint16_t rows, uint16_t cols, uint16_t fromMatrix, uint16_t pitch, uint16_t strip, uint16_t row, uint16_t toMatrix)
        : ndNum(count), nValue(rows), dValue(cols), srcNdMatrixStride(fromMatrix), srcDValue(pitch), dstNzC0Stride(strip), dstNzNStride(row), dstNzMatrixStride(toMatrix) {}
};

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& copy, ASCEND_SITE)
{
    ascend_mock::Require(copy.ndNum <= 4095, site, "a copy from ND to NZ takes ndNum of at most 4095");
    for (uint64_t i = 0; i < copy.ndNum; ++i) {
        ascend_mock::NdToNz one{src.start + i * copy.srcNdMatrixStride, copy.nValue, copy.dValue, copy.srcDValue, copy.dstNzC0Stride, copy.dstNzNStride};
        ASCEND_CALL(ndToNz, ASCEND_DTYPE(T), ascend_mock::From(dst, i * copy.dstNzMatrixStride, site), &src.global, &one);
    }
}

struct Nz2NdParamsFull {
    uint16_t ndNum = 1;
    uint16_t nValue = 0;
    uint16_t dValue = 0;
    uint16_t srcNdMatrixStride = 1;
    uint16_t srcNStride = 0;
    uint16_t dstDStride = 0;
    uint16_t dstNdMatrixStride = 1;
    Nz2NdParamsFull() {}
    Nz2NdParamsFull(uint16_t count, uint16_t rows, uint16_t cols, uint16_t fromMatrix, uint16_t strip, uint16_t pitch, uint16_t toMatrix)
        : ndNum(count), nValue(rows), dValue(cols), srcNdMatrixStride(fromMatrix), srcNStride(strip), dstDStride(pitch), dstNdMatrixStride(toMatrix) {}
};

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& copy, ASCEND_SITE)
{
    for (uint64_t i = 0; i < copy.ndNum; ++i) {
        ascend_mock::NzToNd one{dst.start + i * copy.dstNdMatrixStride, copy.nValue, copy.dValue, copy.dstDStride, copy.srcNStride};
        ASCEND_CALL(nzToNd, ASCEND_DTYPE(T), &dst.global, ascend_mock::From(src, i * copy.srcNdMatrixStride * 256, site), &one);
    }
}

// The members are in another order than the constructor's parameters, as the vendor's are.
struct LoadData2DParams {
    uint16_t startIndex = 0;
    uint16_t dstGap = 0;
    uint16_t srcStride = 0;
    bool ifTranspose = false;
    uint8_t repeatTimes = 0;
    uint8_t sid = 0;
    uint8_t addrMode = 0;
    LoadData2DParams() = default;
    LoadData2DParams(uint16_t first, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap, bool transposes, uint8_t mode)
        : startIndex(first), dstGap(gap), srcStride(stride), ifTranspose(transposes), repeatTimes(repeats), sid(id), addrMode(mode) {}
};
using LoadData2dParams = LoadData2DParams;

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& load, ASCEND_SITE)
{
    ascend_mock::Require(load.addrMode == 0, site, "LoadData from L1 has no addrMode");
    ascend_mock::FractalLoad fractals{load.startIndex, load.repeatTimes, load.srcStride, load.dstGap, 0, load.ifTranspose};
    ASCEND_CALL(loadData, ASCEND_DTYPE(T), dst.local, src.local, &fractals);
}

struct LoadData2dTransposeParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint16_t dstGap = 0;
    uint16_t dstFracGap = 0;
    uint8_t addrMode = 0;
    LoadData2dTransposeParams() {}
    LoadData2dTransposeParams(uint16_t first, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t fractalGap, uint8_t mode = 0)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(fractalGap), addrMode(mode) {}
};

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& load, ASCEND_SITE)
{
    ascend_mock::FractalLoad squares{load.startIndex, load.repeatTimes, load.srcStride, load.dstGap, load.dstFracGap, 2};
    if (load.addrMode == 0) {
        return ASCEND_CALL(loadData, ASCEND_DTYPE(T), dst.local, src.local, &squares);
    }
    squares.repeats = 1;
    for (uint64_t i = 0; i < load.repeatTimes; ++i, squares.first -= load.srcStride) {
        ASCEND_CALL(loadData, ASCEND_DTYPE(T), ascend_mock::From(dst, i * (load.dstGap + 1) * 512 / sizeof(T), site), src.local, &squares);
    }
}

template <typename T>
void CopyInCube(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASCEND_SITE)
{
    ASCEND_CALL(loadBias, ASCEND_DTYPE(T), dst.local, ASCEND_DTYPE(T), src.local, count);
}

template <typename T, typename U>
void CopyInCube(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    constexpr uint64_t unit = (__NPU_ARCH__ == 3510 ? 32 : 64) * (sizeof(T) == 8 ? 2 : 1);
    const uint64_t count = copy.blockLen * unit / sizeof(U);
    for (uint64_t i = 0; i < copy.blockCount; ++i) {
        ascend_mock::Local to = ascend_mock::From(dst, i * (count + copy.dstStride * unit / sizeof(T)), site);
        ascend_mock::Local from = ascend_mock::From(src, i * (count + copy.srcStride * 32 / sizeof(U)), site);
        ASCEND_CALL(loadBias, ASCEND_DTYPE(T), to, ASCEND_DTYPE(U), from, count);
    }
}

struct MmadParams {
    uint16_t m = 0;
    uint16_t n = 0;
    uint16_t k = 0;
    bool isBias = false;
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    uint8_t unitFlag = 0;
    bool kDirectionAlign = false;
    bool cmatrixSource = false;
    bool cmatrixInitVal = true;
    MmadParams() = default;
    MmadParams(uint16_t m, uint16_t n, uint16_t k, bool adds, int32_t, bool, bool, bool) : m(m), n(n), k(k), isBias(adds) {}
    MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t flag, bool fromTable, bool fromZero)
        : m(m), n(n), k(k), unitFlag(flag), cmatrixSource(fromTable), cmatrixInitVal(fromZero) {}
};

template <typename C, typename A, typename B>
void Multiply(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, ascend_mock::Local bias, bool hasBias, const MmadParams& mmad, ascend_mock::Site site, bool isSparse = false)
{
    uint8_t start = mmad.cmatrixInitVal && !mmad.isBias ? 0 : hasBias ? 2 : 1;
    ascend_mock::Product product{c.local, a.local, b.local, bias, mmad.m, mmad.n, mmad.k, {ASCEND_DTYPE(C), ASCEND_DTYPE(A), ASCEND_DTYPE(B)}, start, mmad.kDirectionAlign, mmad.unitFlag, isSparse};
    ASCEND_CALL(mmad, &product);
}

// With `cmatrixSource`, the bias lies in its table where the sums lie in L0C.
template <typename C>
ascend_mock::Local BiasOf(const LocalTensor<C>& c, const MmadParams& mmad) { return {uint32_t(MemoryOf(TPosition::C2) << 24 | c.GetPhyAddr()), (mmad.n + 15u) / 16 * 64}; }

template <typename C, typename A, typename B>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& mmad, ASCEND_SITE)
{
    Multiply(c, a, b, BiasOf(c, mmad), mmad.cmatrixSource, mmad, site);
}

template <typename C, typename A, typename B>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const LocalTensor<C>& bias, const MmadParams& mmad, ASCEND_SITE)
{
    Multiply(c, a, b, bias.local, true, mmad, site);
}

} // namespace AscendC
