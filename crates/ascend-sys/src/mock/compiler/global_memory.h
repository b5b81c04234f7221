// Calls that work on global memory alone or in slices: fills, uncached elements and lists of tensors.
#pragma once

namespace ascend_mock {

// The numbers of `ascend_core::aicore::Usage`.
enum : uint8_t { CACHED = 0, UNCACHED = 3, ZEROED = 4 };

template <typename T>
AscendC::GlobalTensor<T> GlobalAt(const T* address, uint8_t usage = CACHED)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(const_cast<T*>(address));
    tensor.global.usage = tensor.global.usage == CACHED ? usage : tensor.global.usage;
    return tensor;
}

} // namespace ascend_mock

namespace AscendC {

template <typename T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t count, typename GlobalTensor<T>::PrimType value = T(), ASCEND_SITE)
{
    using namespace ascend_mock;
    LocalTensor<T> filler = Rest(0, site);
    const uint32_t most = filler.local.bytes < 255 * 32 ? filler.GetSize() : 255 * 32 / sizeof(T);
    Require(most > 0, site, "filling global memory needs some of the unified buffer, and the pipe has given all of it out");
    if (ASCEND_IS_AIV) {
        const GlobalTensor<T> all = GlobalAt(dst.GetPhyAddr(), Scalar<T>(value).room == 0 ? ZEROED : CACHED);
        Duplicate(filler, value, most, site);
        Order(PIPE_V, PIPE_MTE3, site);
        for (uint64_t done = 0; done < count; done += most) {
            DataCopyPad(all[done], filler, {1, uint32_t((count - done < most ? count - done : most) * sizeof(T)), 0, 0, 0}, site);
        }
    }
}

template <typename T>
void InitGlobalMemory(GlobalTensor<T>& dst, uint64_t count, T value, ASCEND_SITE)
{
    ascend_mock::Require(count <= UINT32_MAX, site, "a fill of global memory has fewer than 2^32 elements");
    InitOutput(dst, count, value, site);
    PipeBarrier<PIPE_MTE3>(site);
}

template <typename T>
void Fill(GlobalTensor<T>& dst, uint64_t count, T value, ASCEND_SITE) { InitGlobalMemory(dst, count, value, site); }

template <typename T>
void WriteGmByPassDCache(T* address, T value, ASCEND_SITE) { ascend_mock::GlobalAt(address, ascend_mock::UNCACHED).SetValue(0, value, site); }

// A kernel may spin on it for another core, so all of them must be running.
template <typename T>
T ReadGmByPassDCache(T* address, ASCEND_SITE)
{
    ascend_mock::Resume resume;
    return ascend_mock::GlobalAt(address, ascend_mock::UNCACHED).GetValue(0, site);
}

// The mock's scalar unit ends each access before the next.
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };
template <MemDsbT>
void DataSyncBarrier() {}

// One dimension of a sliced copy. The first is the innermost, and has runs of `burstLen` data blocks.
struct SliceInfo {
    uint32_t startIndex, endIndex, stride, burstLen, shapeValue;
    SliceInfo() : SliceInfo(0, 31, 0, 32) {}
    SliceInfo(uint32_t first, uint32_t last, uint32_t gap, uint32_t blocks, uint32_t side = 0)
        : startIndex(first), endIndex(last), stride(gap), burstLen(blocks), shapeValue(side) {}
};

} // namespace AscendC

namespace ascend_mock {

// One side of a sliced copy.
struct Slices {
    const AscendC::SliceInfo* of;
    AscendC::ShapeInfo shape;
    uint32_t rank;

    uint64_t Runs(uint32_t axis, uint64_t run = 1) const
    {
        return (uint64_t(of[axis].endIndex) - of[axis].startIndex + 1 + of[axis].stride) / (run + of[axis].stride);
    }

    uint64_t Rows(uint32_t axis = 1) const { return axis < rank ? Runs(axis) * Rows(axis + 1) : 1; }

    // The first element of a row.
    uint64_t Start(uint64_t row) const
    {
        uint64_t start = of[0].startIndex, pitch = 1;
        for (uint32_t axis = 1; axis < rank; row /= Runs(axis++)) {
            pitch *= of[0].shapeValue != 0 ? of[axis - 1].shapeValue : shape.shape[axis - 1];
            start += (of[axis].startIndex + row % Runs(axis) * (1 + of[axis].stride)) * pitch;
        }
        return start;
    }
};

template <typename T, typename Copy>
void EachRow(const Slices& local, const Slices& global, const Slices& src, Site site, Copy copy)
{
    Require(src.rank >= 1 && src.rank <= AscendC::K_MAX_DIM && src.of[0].burstLen > 0, site, "a sliced copy has 1 to 8 dimensions, and a burstLen above 0");
    Require(local.Rows() == global.Rows() && local.Rows() <= 1536, site, "the two sides of a sliced copy have the same number of rows, at most 1536");
    const uint64_t bytes = src.of[0].burstLen * 32, runs = src.Runs(0, bytes / sizeof(T));
    for (uint64_t row = 0; row < src.Rows(); ++row) {
        copy(local.Start(row), Bursts{global.Start(row), runs, bytes, global.of[0].stride * sizeof(T), uint32_t(local.of[0].stride * sizeof(T) / 32), false});
    }
}

} // namespace ascend_mock

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo to[], const SliceInfo from[], uint32_t rank = 1, ASCEND_SITE)
{
    const ascend_mock::Slices local{to, dst.GetShapeInfo(), rank}, global{from, src.GetShapeInfo(), rank};
    ascend_mock::EachRow<T>(local, global, global, site, [&](uint64_t at, ascend_mock::Bursts bursts) {
        bursts.start += src.start;
        ascend_mock::Load(dst[at], src, bursts, {}, site);
    });
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo to[], const SliceInfo from[], uint32_t rank = 1, ASCEND_SITE)
{
    const ascend_mock::Slices local{from, src.GetShapeInfo(), rank}, global{to, dst.GetShapeInfo(), rank};
    ascend_mock::EachRow<T>(local, global, local, site, [&](uint64_t at, ascend_mock::Bursts bursts) {
        bursts.start += dst.start;
        ascend_mock::Store(dst, src[at], bursts, site);
    });
}

template <typename T>
struct TensorDesc {
    uint64_t* shape = nullptr;
    uint32_t rank = 0, index = 0;
    T* data = nullptr;

    void SetShapeAddr(uint64_t* room) { shape = room; }
    uint64_t GetDim() { return rank; }
    uint64_t GetIndex() { return index; }
    T* GetDataPtr() { return data; }
    GlobalTensor<T> GetDataObj() { return ascend_mock::GlobalAt(data); }

    uint64_t GetShape(uint32_t axis, ASCEND_SITE)
    {
        ascend_mock::Require(axis < rank, site, "the tensor has no such dimension");
        return shape[axis];
    }
};

// A list is words of 64 bits: the byte offset of its pointers; for each tensor, its rank with a
// number above it, and its shape; and the pointers.
class ListTensorDesc {
    GlobalTensor<uint64_t> words;
    uint64_t pointers = 0;
    uint32_t rank = 0, count = 0;

public:
    ListTensorDesc() {}
    ListTensorDesc(void* data, uint32_t bytes = ~0u, uint32_t tensors = ~0u, ASCEND_SITE) { Init(data, bytes, tensors, site); }

    void Init(void* data, uint32_t = ~0u, uint32_t = ~0u, ASCEND_SITE)
    {
        words = ascend_mock::GlobalAt(static_cast<uint64_t*>(data));
        pointers = words.GetValue(0, site) / 8;
        const uint64_t first = words.GetValue(1, site);
        rank = first;
        count = first >> 32 != 0 ? first >> 32 : (pointers - 1) / (rank == 0 ? 2 : 1 + uint64_t(rank));
    }

    uint32_t GetSize() { return count; }

    template <typename T>
    T* GetDataPtr(uint32_t index, ASCEND_SITE)
    {
        ascend_mock::Require(index < count, site, "the list has no tensor with this index");
        return reinterpret_cast<T*>(words.GetValue(pointers + index, site));
    }

    template <typename T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index, ASCEND_SITE)
    {
        ascend_mock::Require(desc.shape != nullptr, site, "the TensorDesc has no room for a shape; call SetShapeAddr first");
        desc.data = GetDataPtr<T>(index, site), desc.rank = rank, desc.index = index;
        for (uint32_t axis = 0; axis < rank; ++axis) {
            desc.shape[axis] = words.GetValue(2 + index * (1 + uint64_t(rank)) + axis, site);
        }
    }
};

} // namespace AscendC
