// Ascend C for the mock device: each call goes to the core's C table, which checks and runs it.
#pragma once

#include <stdio.h>

#include "keywords.h"
#include "core_table.h"
#include "arguments.h"

enum pipe_t : uint8_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

// Those of queues are numbered as the core's positions are.
enum class TPosition : uint8_t { VECIN, VECOUT, VECCALC, A1, B1, C1, A2, B2, C2, CO1, CO2, GM, MAX, LCM = VECCALC };
using QuePosition = TPosition;

// The core's number for the memory of a position.
constexpr uint8_t MemoryOf(TPosition position)
{
    constexpr uint8_t memories[] = {0, 0, 0, 1, 1, 1, 2, 3, 5, 4, 0};
    return memories[uint8_t(position)];
}

inline int64_t GetBlockIdx() { return ascend_mock::block->index; }
inline int64_t GetBlockNum() { return ascend_mock::block->count; }

template <typename... Arguments>
void printf(const char* format, Arguments... arguments)
{
    dprintf(1, format, ascend_mock::Printed(arguments)...);
}

inline void Trap(ASCEND_SITE) { ascend_mock::Require(false, site, "the kernel called Trap"); }

template <typename T>
struct LocalTensor {
    ascend_mock::Local local = {};

    uint32_t GetSize() const { return local.bytes / sizeof(T); }
    uint64_t GetPhyAddr() const { return local.offset & 0xFFFFFF; }
    void SetSize(uint32_t size, ASCEND_SITE) { ASCEND_CALL(slice, ASCEND_DTYPE(T), &local, 0, size); }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        constexpr uint32_t wider = sizeof(T) > sizeof(U) ? sizeof(T) : sizeof(U);
        return {{local.offset, local.bytes / wider * wider}};
    }

    LocalTensor operator[](uint32_t offset) const
    {
        ASCEND_SITE;
        LocalTensor rest = *this;
        ASCEND_CALL(slice, ASCEND_DTYPE(T), &rest.local, offset, GetSize());
        return rest;
    }

    T GetValue(uint32_t index, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar;
        ASCEND_CALL(readLocal, ASCEND_DTYPE(T), local, index, &scalar);
        return scalar.value;
    }

    void SetValue(uint32_t index, T value, ASCEND_SITE) const
    {
        ascend_mock::Scalar<T> scalar(value);
        ASCEND_CALL(writeLocal, ASCEND_DTYPE(T), local, index, &scalar);
    }
};

template <typename T>
struct GlobalTensor {
    ascend_mock::Global global = {};
    uint64_t start = 0;

    void SetGlobalBuffer(T* address, uint64_t len = 0) { ascend_mock::Locate(address, sizeof(T), len, global, start); }
    GlobalTensor operator[](uint64_t offset) const { return {global, start + offset}; }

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

template <typename T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t tag, uint32_t count, ASCEND_SITE)
{
    ASCEND_CALL(dump, ASCEND_DTYPE(T), nullptr, tensor.local, tag, count);
}

template <typename T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t tag, uint32_t count, ASCEND_SITE)
{
    ascend_mock::Require(tensor.start <= tensor.global.len, site, "the tensor starts out of bounds");
    ascend_mock::Global rest = {static_cast<T*>(tensor.global.address) + tensor.start, tensor.global.len - tensor.start};
    ASCEND_CALL(dump, ASCEND_DTYPE(T), &rest, ascend_mock::Local(), tag, count);
}

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };

template <typename T, CacheLine lines>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, ASCEND_SITE)
{
    ASCEND_CALL(flush, lines == CacheLine::SINGLE_CACHE_LINE ? static_cast<T*>(tensor.global.address) + tensor.start : nullptr);
}

// Each is numbered by the pipe that sets it, and the pipe that waits.
enum class HardEvent : uint8_t {
    S_V = 0x01, S_MTE2, S_MTE3,
    V_S = 0x10, V_V, V_MTE2, V_MTE3, V_MTE1, V_M,
    MTE2_S = 0x20, MTE2_V, MTE2_MTE3 = 0x23, MTE2_MTE1, MTE2_M, MTE2_FIX,
    MTE3_S = 0x30, MTE3_V, MTE3_MTE2, MTE3_MTE1 = 0x34,
    MTE1_V = 0x41, MTE1_MTE2, MTE1_MTE3, MTE1_M = 0x45, MTE1_FIX,
    M_S = 0x50, M_V, M_MTE2, M_MTE1 = 0x54, M_FIX = 0x56,
    FIX_S = 0x60, FIX_MTE2 = 0x62, FIX_MTE3, FIX_MTE1, FIX_M, FIX_FIX,
};
using TEventID = int8_t;

constexpr ascend_mock::Event PipesOf(HardEvent event) { return {uint8_t(uint8_t(event) >> 4), uint8_t(uint8_t(event) & 15)}; }

template <pipe_t pipe>
void PipeBarrier(ASCEND_SITE)
{
    pipe == PIPE_ALL ? ascend_mock::Call(&ascend_mock::Table::barrierAll, site) : ASCEND_CALL(barrier, pipe);
}

template <HardEvent event>
void SetFlag(int32_t id, ASCEND_SITE)
{
    constexpr ascend_mock::Event pipes = PipesOf(event);
    pipes.from == pipes.to ? ASCEND_CALL(barrier, pipes.from) : ASCEND_CALL(setFlag, pipes, id);
}

template <HardEvent event>
void WaitFlag(int32_t id, ASCEND_SITE)
{
    PipesOf(event).from == PipesOf(event).to ? void() : ASCEND_CALL(waitFlag, PipesOf(event), id);
}

struct TQueConfig {
    bool nd2nz = false;
    bool nz2nd = false;
    bool scmBlockGroup = false;
    uint32_t bufferLen = 0;
    uint32_t bufferNumber = 0;
    uint32_t consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false;
    bool enableLoopQueue = false;
};

constexpr TQueConfig ConfigOf(int32_t mask) { return {(mask & 1) != 0, (mask & 2) != 0}; }
constexpr TQueConfig ConfigOf(const TQueConfig* config) { return *config; }

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
struct TQueBind {
    uint32_t id = UINT32_MAX;
    // The vendor's queue keeps its counts in itself too, so a copy of one goes its own way.
    int32_t idle = 0;
    int32_t waiting = 0;

#define ASCEND_DEPTH(relation) static_assert(depth relation 0, "a queue of depth 0 has the in-place calls, and no others")
    bool HasIdleBuffer() { ASCEND_DEPTH(>); return idle > 0; }
    int32_t GetTensorCountInQue() { ASCEND_DEPTH(>); return waiting; }
    bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
    bool VacantInQue() { return GetTensorCountInQue() < depth; }
    void FreeAllEvent(ASCEND_SITE) { ASCEND_DEPTH(>); ASCEND_CALL(freeAllEvents, id); }

    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, ASCEND_SITE) { ASCEND_DEPTH(==); ASCEND_CALL(alloc, id, &tensor.local); }

    template <typename T>
    void DeQue(LocalTensor<T>& tensor, ASCEND_SITE) { ASCEND_DEPTH(==); ASCEND_CALL(deque, id, &tensor.local); }

    template <typename T>
    LocalTensor<T> AllocTensor(ASCEND_SITE)
    {
        ASCEND_DEPTH(>);
        LocalTensor<T> tensor;
        ASCEND_CALL(alloc, id, &tensor.local);
        --idle;
        return tensor;
    }

    template <typename T>
    LocalTensor<T> DeQue(ASCEND_SITE)
    {
        ASCEND_DEPTH(>);
        LocalTensor<T> tensor;
        ASCEND_CALL(deque, id, &tensor.local);
        --waiting;
        return tensor;
    }

    template <typename T>
    void EnQue(const LocalTensor<T>& tensor, ASCEND_SITE)
    {
        ASCEND_CALL(enque, id, tensor.local);
        ++waiting;
    }

    template <typename T>
    void FreeTensor(LocalTensor<T>& tensor, ASCEND_SITE)
    {
        ASCEND_CALL(free, id, tensor.local);
        ++idle;
    }
};

constexpr bool IsOutbound(TPosition position) { return position == TPosition::VECOUT || position == TPosition::CO1 || position == TPosition::CO2; }

// The core's number for the position of a queue.
constexpr uint8_t PositionOf(TPosition from, TPosition to)
{
    bool isInPlace = from <= TPosition::VECCALC && to <= TPosition::VECCALC;
    return isInPlace ? 2 : uint8_t(IsOutbound(from) ? from : to);
}

template <TPosition position, int32_t depth, auto mask = 0>
struct TQue : TQueBind<IsOutbound(position) ? position : TPosition::GM, IsOutbound(position) ? TPosition::GM : position, depth, mask> {};

template <TPosition position>
struct TBuf {
    ascend_mock::Local local = {};

    template <typename T>
    LocalTensor<T> Get() { return {local}; }
};

struct TPipe {
    TPipe() { ascend_mock::pipe = this; }
    TPipe(const TPipe&) = delete;

    template <TPosition from, TPosition to, int32_t depth, auto mask>
    void InitBuffer(TQueBind<from, to, depth, mask>& queue, uint8_t buffers, uint32_t bytes, ASCEND_SITE)
    {
        constexpr TQueConfig config = ConfigOf(mask);
        bool agrees = (config.bufferNumber == 0 || config.bufferNumber == buffers) && (config.bufferLen == 0 || config.bufferLen == bytes);
        ascend_mock::Require(agrees, site, "the number and the size of the buffers must be those in the queue's TQueConfig");
        ASCEND_CALL(initQueue, PositionOf(from, to), config.nd2nz, depth, buffers, bytes, &queue.id);
        queue.idle = buffers;
    }

    TEventID FetchEventID(HardEvent event, ASCEND_SITE)
    {
        uint32_t id;
        ASCEND_CALL(peekFlag, PipesOf(event), &id);
        return id;
    }

    template <HardEvent event>
    TEventID AllocEventID(ASCEND_SITE)
    {
        uint32_t id;
        ASCEND_CALL(reserveFlag, PipesOf(event), &id);
        return id;
    }

    template <HardEvent event>
    void ReleaseEventID(TEventID id, ASCEND_SITE) { ASCEND_CALL(releaseFlag, PipesOf(event), id); }

    template <TPosition position>
    void InitBuffer(TBuf<position>& buffer, uint32_t bytes, ASCEND_SITE) { ASCEND_CALL(initBuffer, MemoryOf(position), bytes, &buffer.local); }
};

struct DataCopyExtParams {
    uint16_t blockCount;
    uint32_t blockLen;
    uint32_t srcStride;
    uint32_t dstStride;
    uint32_t rsv;
};

struct DataCopyParams {
    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    uint16_t srcStride = 0;
    uint16_t dstStride = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    T paddingValue = T();
};

template <typename T>
void Load(const LocalTensor<T>& dst, const GlobalTensor<T>& src, ascend_mock::Bursts bursts, ascend_mock::Padding padding, ascend_mock::Site site)
{
    ASCEND_CALL(load, ASCEND_DTYPE(T), dst.local, &src.global, &bursts, &padding);
}

template <typename T>
void Store(const GlobalTensor<T>& dst, const LocalTensor<T>& src, ascend_mock::Bursts bursts, ascend_mock::Site site)
{
    ASCEND_CALL(store, ASCEND_DTYPE(T), &dst.global, src.local, &bursts);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count, ASCEND_SITE)
{
    Load(dst, src, {src.start, 1, count * sizeof(T), 0, 0, true}, {}, site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASCEND_SITE)
{
    Store(dst, src, {dst.start, 1, count * sizeof(T), 0, 0, true}, site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    Load(dst, src, {src.start, copy.blockCount, copy.blockLen * 32u, copy.srcStride * 32u, copy.dstStride, true}, {}, site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& copy, ASCEND_SITE)
{
    Store(dst, src, {dst.start, copy.blockCount, copy.blockLen * 32u, copy.dstStride * 32u, copy.srcStride, true}, site);
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& copy, const DataCopyPadExtParams<T>& pad, ASCEND_SITE)
{
    ascend_mock::Padding padding{pad.leftPadding, pad.rightPadding, 0, pad.isPad};
    memcpy(&padding.value, &pad.paddingValue, pad.isPad ? sizeof(T) : 0);
    Load(dst, src, {src.start, copy.blockCount, copy.blockLen, copy.srcStride, copy.dstStride, false}, padding, site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& copy, ASCEND_SITE)
{
    Store(dst, src, {dst.start, copy.blockCount, copy.blockLen, copy.dstStride, copy.srcStride, false}, site);
}

template <typename T>
void SetAtomicAdd(ASCEND_SITE) { ASCEND_CALL(setAtomic, 0, ASCEND_DTYPE(T)); }
template <typename T>
void SetAtomicMax(ASCEND_SITE) { ASCEND_CALL(setAtomic, 1, ASCEND_DTYPE(T)); }
template <typename T>
void SetAtomicMin(ASCEND_SITE) { ASCEND_CALL(setAtomic, 2, ASCEND_DTYPE(T)); }
inline void SetAtomicNone(ASCEND_SITE) { ascend_mock::Call(&ascend_mock::Table::clearAtomic, site); }

} // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascend_mock::pipe); }

#include "cube_unit.h"
#include "cross_core.h"
#include "vector_unit.h"

#include "last.h"
