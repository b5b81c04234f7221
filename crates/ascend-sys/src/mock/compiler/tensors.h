// Tensors, and the allocation of local ones at addresses of the kernel's choice.
#pragma once

namespace AscendC {

// Those of queues are numbered as the core's positions are.
enum class TPosition : uint8_t { VECIN, VECOUT, VECCALC, A1, B1, C1, A2, B2, C2, CO1, CO2, C2PIPE2GM, TSCM, GM, MAX, LCM = VECCALC };
using QuePosition = TPosition;

// After the first, they are in the order of the core's memories.
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

// The core's number for the memory of a position.
constexpr uint8_t MemoryOf(TPosition position)
{
    constexpr uint8_t memories[] = {0, 0, 0, 1, 1, 1, 2, 3, 5, 4, 0, 6, 1, 0, 0};
    return memories[uint8_t(position)];
}

// CO2 is the unified buffer only on a chip with no Fixpipe.
constexpr Hardware GetPhyType(TPosition position)
{
    const bool isGlobal = position == TPosition::GM || (position == TPosition::CO2 && __NPU_ARCH__ >= 2201);
    return isGlobal ? Hardware::GM : Hardware(MemoryOf(position) + 1);
}

// The memory for a buffer at a position.
inline uint8_t MemoryFor(TPosition position, ascend_mock::Site site)
{
    ascend_mock::Require(position != TPosition::CO2 || GetPhyType(position) != Hardware::GM, site,
        "this chip has no buffers at CO2, which is its global memory; store results straight from CO1 (Fixpipe)");
    return MemoryOf(position);
}

// Two of them share a byte.
struct int4b_t {};

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };

constexpr int32_t K_MAX_DIM = 8;

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    DataFormat dataFormat = DataFormat::ND;
    uint32_t shape[K_MAX_DIM], originalShape[K_MAX_DIM];

    ShapeInfo() {}
    ShapeInfo(uint8_t rank, const uint32_t sides[], DataFormat format = DataFormat::ND, ASCEND_SITE) : ShapeInfo(rank, sides, rank, sides, format, site) {}
    ShapeInfo(uint8_t rank, const uint32_t sides[], uint8_t originalRank, const uint32_t originalSides[], DataFormat format, ASCEND_SITE)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format)
    {
        ascend_mock::Require(rank <= K_MAX_DIM && originalRank <= K_MAX_DIM, site, "a ShapeInfo has at most 8 dimensions");
        memcpy(shape, sides, rank * sizeof(*sides));
        memcpy(originalShape, originalSides, originalRank * sizeof(*sides));
    }
};

inline uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) {
        size *= info.shape[axis];
    }
    return size;
}

} // namespace AscendC

namespace ascend_mock {

// The bits of a local offset that count within its memory.
constexpr uint32_t WITHIN_MEMORY = 0xFFFFFF;

template <typename T>
constexpr uint64_t bitsOf = __is_same(T, AscendC::int4b_t) ? 4 : 8 * sizeof(T);

template <typename T>
constexpr uint64_t BytesOf(uint64_t count) { return count * bitsOf<T> / 8; }

// The core takes values of 4 bits as bytes.
template <typename T>
constexpr uint8_t storedAs = ASCEND_DTYPE(T);
template <>
constexpr uint8_t storedAs<AscendC::int4b_t> = ASCEND_DTYPE(int8_t);

constexpr bool IsInUb(Local local) { return local.offset <= WITHIN_MEMORY; }

// As on a card, going past the end is no mistake until the result is used.
constexpr Local After(Local local, uint64_t bytes)
{
    const uint32_t step = bytes < local.bytes ? bytes : local.bytes;
    return {local.offset + step, local.bytes - step};
}

inline Local Place(uint8_t memory, uint64_t address, uint64_t bytes, Site site)
{
    Local local;
    ASCEND_CALL(place, memory, address, bytes, &local);
    return local;
}

// The part of a memory that the pipe has not given out.
inline Local Rest(uint8_t memory, Site site)
{
    Local local;
    ASCEND_CALL(rest, memory, &local);
    return local;
}

// Where the unified buffer lies in the host's memory.
inline uint64_t Window(Site site)
{
    uint64_t start;
    ASCEND_CALL(window, &start);
    return start;
}

// The unified buffer from an address on, which is a pointer from `GetPhyAddr` or an offset.
inline Local Onwards(uint64_t address, Site site)
{
    const Local start = Place(0, address, 0, site), rest = Rest(0, site);
    return {start.offset, rest.offset + rest.bytes - start.offset};
}

// An operator has no default arguments, so its operand brings the line.
struct Number {
    uint64_t value;
    Site site;
    template <typename Integer>
    Number(Integer value, ASCEND_SITE) : value(value), site(site) {}
};

// What `tensor(index)` gives. Only a temporary is read, so `auto` cannot keep one past a write.
template <typename Tensor>
struct Reference {
    using T = typename Tensor::PrimType;
    Tensor tensor;
    Number index;
    operator T() && { return tensor.GetValue(index.value, index.site); }
    void operator=(T value) && { tensor.SetValue(index.value, value, index.site); }
    void operator=(Reference&& other) && { tensor.SetValue(index.value, other.tensor.GetValue(other.index.value, index.site), index.site); }
};

// Older kernels move a tensor to its memory by assigning to `address_.logicPos`.
struct Address {
    struct {
        Local local;
        void operator=(Number position) { local = Place(MemoryFor(AscendC::TPosition(position.value), position.site), local.offset & WITHIN_MEMORY, local.bytes, position.site); }
    } logicPos;
};

} // namespace ascend_mock

namespace AscendC {

template <typename T>
struct LocalTensor {
    using PrimType = T;
    union {
        ascend_mock::Local local = {};
        ascend_mock::Address address_;
    };
    ShapeInfo shapeInfo_;

    LocalTensor() {}
    LocalTensor(ascend_mock::Local local) : local(local) {}
    LocalTensor(TPosition position, uint64_t address, uint32_t size, ASCEND_SITE)
        : local(ascend_mock::Place(MemoryFor(position, site), address, ascend_mock::BytesOf<T>(size), site)) {}
    void InitBuffer(uint32_t address, uint32_t size) { local = {address, uint32_t(ascend_mock::BytesOf<T>(size))}; }

    uint32_t GetSize() const { return uint64_t(local.bytes) * 8 / ascend_mock::bitsOf<T>; }
    void SetSize(uint32_t size) { local.bytes = ascend_mock::BytesOf<T>(size); }
    ShapeInfo GetShapeInfo() const { return shapeInfo_; }
    void SetShapeInfo(const ShapeInfo& info) { shapeInfo_ = info; }

    // In the unified buffer it is a pointer that works, as in the vendor's CPU mode.
    uint64_t GetPhyAddr(uint32_t offset = 0, ASCEND_SITE) const
    {
        const uint64_t start = ascend_mock::IsInUb(local) ? ascend_mock::Window(site) : 0;
        return start + (local.offset & ascend_mock::WITHIN_MEMORY) + ascend_mock::BytesOf<T>(offset);
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        constexpr uint32_t wider = sizeof(T) > sizeof(U) ? sizeof(T) : sizeof(U);
        return ascend_mock::Local{local.offset, local.bytes / wider * wider};
    }

    LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor rest = *this;
        rest.local = ascend_mock::After(local, ascend_mock::BytesOf<T>(offset));
        return rest;
    }

    ascend_mock::Reference<LocalTensor> operator()(ascend_mock::Number index) const { return {*this, index}; }

    T GetValue(uint32_t index, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar;
        ASCEND_CALL(readLocal, ASCEND_DTYPE(T), local, index, &scalar);
        return scalar.value;
    }

    template <typename = T>
    void SetValue(uint32_t index, T value, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar(value);
        ASCEND_CALL(writeLocal, ASCEND_DTYPE(T), local, index, &scalar);
    }
};

template <typename T>
struct GlobalTensor {
    using PrimType = T;
    ascend_mock::Global global = {};
    uint64_t start = 0;
    // The length that the kernel declared.
    uint64_t size = 0;
    ShapeInfo shapeInfo_;

    void SetGlobalBuffer(T* address, uint64_t len = 0)
    {
        ascend_mock::Locate(address, sizeof(T), len, global, start);
        size = len;
    }

    uint64_t GetSize() const { return size; }
    ShapeInfo GetShapeInfo() const { return shapeInfo_; }
    void SetShapeInfo(const ShapeInfo& info) { shapeInfo_ = info; }
    const T* GetPhyAddr() const { return GetPhyAddr(0); }
    T* GetPhyAddr(uint64_t offset) const { return static_cast<T*>(global.address) + start + offset; }

    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest = *this;
        rest.start += ascend_mock::bitsOf<T> < 8 ? offset / 2 : offset;
        rest.size -= offset < size ? offset : size;
        return rest;
    }

    ascend_mock::Reference<GlobalTensor> operator()(ascend_mock::Number index) const { return {*this, index}; }

    T GetValue(uint64_t index, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar;
        ASCEND_CALL(readGlobal, ASCEND_DTYPE(T), &global, start + index, &scalar);
        return scalar.value;
    }

    void SetValue(uint64_t index, T value, ASCEND_SITE)
    {
        ascend_mock::Scalar<T> scalar(value);
        ASCEND_CALL(writeGlobal, ASCEND_DTYPE(T), &global, start + index, &scalar);
    }
};

// As on a card, it leaves no gaps: after a ragged tensor, the next is misaligned.
template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
    static_assert(hard != Hardware::GM && hard != Hardware::MAX, "a LocalMemAllocator is of one of a core's own memories");
    uint32_t next = 0;

public:
    uint32_t GetCurAddr() const { return next; }

    template <typename T>
    LocalTensor<T> Alloc(uint32_t size, ASCEND_SITE)
    {
        const ascend_mock::Local local = ascend_mock::Place(uint8_t(hard) - 1, next, ascend_mock::BytesOf<T>(size), site);
        next += local.bytes;
        return local;
    }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t size, ASCEND_SITE)
    {
        static_assert(GetPhyType(position) == hard, "the position is not in the allocator's memory");
        return Alloc<T>(size, site);
    }

    template <typename T, uint32_t size>
    LocalTensor<T> Alloc(ASCEND_SITE) { return Alloc<T>(size, site); }

    template <TPosition position, typename T, uint32_t size>
    LocalTensor<T> Alloc(ASCEND_SITE) { return Alloc<position, T>(size, site); }
};

} // namespace AscendC
