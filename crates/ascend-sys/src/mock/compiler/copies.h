// Copies to, from and within the unified buffer, and the scalar unit's cache, which they go round.
#pragma once

namespace ascend_mock {

template <typename T>
void Load(const AscendC::LocalTensor<T>& dst, const AscendC::GlobalTensor<T>& src, Bursts bursts, Padding padding, Site site)
{
    ASCEND_CALL(load, storedAs<T>, dst.local, &src.global, &bursts, &padding);
}

template <typename T>
void Store(const AscendC::GlobalTensor<T>& dst, const AscendC::LocalTensor<T>& src, Bursts bursts, Site site)
{
    bursts.isScratch = registers.workspace - reinterpret_cast<uint64_t>(dst.global.address) < dst.global.len * sizeof(T);
    ASCEND_CALL(store, storedAs<T>, &dst.global, src.local, &bursts);
}

// The value stays in a register. A copy that gives none pads with it, once `SetPadValue` has set it.
inline Padding PaddingOf(bool gives, uint8_t left, uint8_t right, uint64_t value)
{
    registers.pad = gives ? value : registers.pad;
    const bool hasValue = gives || registers.hasPad;
    return {left, right, hasValue ? registers.pad : 0, hasValue};
}

// The vector unit copies any type as words of 16 bits, and leaves the mask alone.
inline void Move(Local dst, Local src, uint64_t bytes, Site site)
{
    Require(bytes % 32 == 0, site, "DataCopy moves whole data blocks of 32 bytes, and a card would silently drop the rest; round the count up");
    Issue::Of<uint16_t>(Instruction::Copy, dst, src).Run(bytes / 2, site);
}

} // namespace ascend_mock

namespace AscendC {

struct DataCopyParams {
    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union { uint16_t srcStride = 0, srcGap; };
    union { uint16_t dstStride = 0, dstGap; };
    DataCopyParams() {}
    DataCopyParams(uint16_t count, uint16_t blocks, uint16_t from, uint16_t to) : blockCount(count), blockLen(blocks), srcStride(from), dstStride(to) {}
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
    DataCopyExtParams() {}
    DataCopyExtParams(uint16_t count, uint32_t bytes, uint32_t from, uint32_t to, uint32_t) : blockCount(count), blockLen(bytes), srcStride(from), dstStride(to) {}
};

template <typename T>
struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = T();
    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value) : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

// Its value is an element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count, ASCEND_SITE)
{
    ascend_mock::Load(dst, src, {src.start, 1, ascend_mock::BytesOf<T>(count), 0, 0, true}, {}, site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASCEND_SITE)
{
    ascend_mock::Store(dst, src, {dst.start, 1, ascend_mock::BytesOf<T>(count), 0, 0, true}, site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASCEND_SITE)
{
    ascend_mock::IsInUb(dst.local) ? ascend_mock::Move(dst.local, src.local, ascend_mock::BytesOf<T>(count), site) : CopyInCube(dst, src, count, site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    ascend_mock::Load(dst, src, {src.start, copy.blockCount, copy.blockLen * 32u, copy.srcStride * 32u, copy.dstStride, true}, {}, site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    ascend_mock::Store(dst, src, {dst.start, copy.blockCount, copy.blockLen * 32u, copy.dstStride * 32u, copy.srcStride, true}, site);
}

template <typename T, typename U = T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    if (!ascend_mock::IsInUb(dst.local)) {
        return CopyInCube(dst, src, copy, site);
    }
    ascend_mock::Require(__is_same(T, U) && copy.blockCount <= 4095, site, "DataCopy within the unified buffer keeps the type, and has at most 4095 rows");
    for (uint64_t row = 0; row < copy.blockCount; ++row) {
        const ascend_mock::Local to = ascend_mock::After(dst.local, row * (copy.blockLen + copy.dstStride) * 32);
        ascend_mock::Move(to, ascend_mock::After(src.local, row * (copy.blockLen + copy.srcStride) * 32), copy.blockLen * 32, site);
    }
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value)
{
    ascend_mock::registers.pad = ascend_mock::Scalar<T>(value).room;
    ascend_mock::registers.hasPad = true;
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& copy, const DataCopyPadExtParams<T>& pad, ASCEND_SITE)
{
    const ascend_mock::Padding padding = ascend_mock::PaddingOf(pad.isPad, pad.leftPadding, pad.rightPadding, ascend_mock::Scalar<T>(pad.paddingValue).room);
    ascend_mock::Load(dst, src, {src.start, copy.blockCount, copy.blockLen, copy.srcStride, copy.dstStride, false}, padding, site);
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& copy, const DataCopyPadParams& pad, ASCEND_SITE)
{
    const ascend_mock::Padding padding = ascend_mock::PaddingOf(pad.isPad, pad.leftPadding, pad.rightPadding, pad.paddingValue);
    ascend_mock::Load(dst, src, {src.start, copy.blockCount, copy.blockLen, copy.srcStride, copy.dstStride, false}, padding, site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& copy, ASCEND_SITE)
{
    ascend_mock::Store(dst, src, {dst.start, copy.blockCount, copy.blockLen, copy.dstStride, copy.srcStride, false}, site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    DataCopyPad(dst, src, {copy.blockCount, copy.blockLen, copy.srcStride, copy.dstStride, 0}, site);
}

template <typename T>
void SetAtomicAdd(ASCEND_SITE) { ASCEND_CALL(setAtomic, 0, ASCEND_DTYPE(T)); }
template <typename T>
void SetAtomicMax(ASCEND_SITE) { ASCEND_CALL(setAtomic, 1, ASCEND_DTYPE(T)); }
template <typename T>
void SetAtomicMin(ASCEND_SITE) { ASCEND_CALL(setAtomic, 2, ASCEND_DTYPE(T)); }
inline void SetAtomicNone(ASCEND_SITE) { ascend_mock::Call(&ascend_mock::Table::clearAtomic, site); }
inline void DisableDmaAtomic(ASCEND_SITE) { SetAtomicNone(site); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <typename T, CacheLine lines, DcciDst of = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, ASCEND_SITE)
{
    if (of == DcciDst::CACHELINE_ALL || of == DcciDst::CACHELINE_OUT) {
        ASCEND_CALL(flush, lines == CacheLine::SINGLE_CACHE_LINE ? tensor.GetPhyAddr() : nullptr);
    }
}

} // namespace AscendC
