// The pipe, with its queues, buffers and pools.
#pragma once

namespace AscendC {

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

} // namespace AscendC

namespace ascend_mock {

constexpr AscendC::TQueConfig ConfigOf(int32_t mask) { return {(mask & 1) != 0, (mask & 2) != 0}; }
constexpr AscendC::TQueConfig ConfigOf(const AscendC::TQueConfig* config) { return *config; }

constexpr bool IsOutbound(AscendC::TPosition position)
{
    using AscendC::TPosition;
    return position == TPosition::VECOUT || position == TPosition::CO1 || position == TPosition::CO2;
}

// The position of a queue, as the core has it.
constexpr AscendC::TPosition PositionOf(AscendC::TPosition from, AscendC::TPosition to)
{
    using AscendC::TPosition;
    const bool isInPlace = from <= TPosition::VECCALC && to <= TPosition::VECCALC;
    return isInPlace ? TPosition::VECCALC : IsOutbound(from) ? from : to;
}

// The bytes that a buffer takes. Tiling often asks for none where a buffer goes unused.
constexpr uint64_t Blocks(uint64_t bytes) { return bytes == 0 ? 32 : (bytes + 31) / 32 * 32; }

// A part of the pipe's memory that gives out buffers, and can take them all back.
struct Pool {
    Local room = {};
    uint32_t next = 0;
    uint32_t queues[64];
    uint8_t count = 0;

    void Open(Local given) { room = given, next = given.offset & WITHIN_MEMORY; }

    Local At(uint32_t address, uint64_t bytes, Site site) const
    {
        const Local rest = After(room, address - (room.offset & WITHIN_MEMORY));
        Require(bytes <= rest.bytes, site, "the buffers need more than their pool has; give InitBufPool a greater length");
        return {rest.offset, uint32_t(bytes)};
    }

    Local Take(uint64_t bytes, Site site)
    {
        const Local taken = At(next, bytes, site);
        next += bytes;
        return taken;
    }

    void Share(const Pool& other, uint32_t bytes, Site site)
    {
        Require(bytes <= other.room.bytes, site, "a pool is no longer than the one whose memory it shares");
        Open(other.room);
    }

    template <typename Queue>
    void Hold(Queue& queue, uint8_t buffers, Local first, Site site)
    {
        Require(count < 64, site, "a pool has at most 64 queues");
        queue.Init(buffers, first.bytes, &first, site);
        queues[count++] = queue.id;
    }

    void Reset(Site site)
    {
        for (; count > 0; --count) {
            ASCEND_CALL(retire, queues[count - 1]);
        }
        Open(room);
    }
};

} // namespace ascend_mock

namespace AscendC {

using TBufHandle = uint8_t*;

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
struct TQueBind {
    static constexpr TPosition position = ascend_mock::PositionOf(from, to);
    static_assert(position < TPosition::TSCM, "the mock has no queue between these two positions");

    uint32_t id = UINT32_MAX;
    // The vendor's queue keeps its counts in itself too, so a copy of one goes its own way.
    int32_t idle = 0;
    int32_t waiting = 0;

    // Its buffers lie from `first` on, or else where the pipe has room.
    void Init(uint8_t buffers, uint32_t bytes, const ascend_mock::Local* first, ascend_mock::Site site)
    {
        constexpr TQueConfig config = ascend_mock::ConfigOf(mask);
        bool agrees = (config.bufferNumber == 0 || config.bufferNumber == buffers) && (config.bufferLen == 0 || config.bufferLen == bytes);
        ascend_mock::Require(agrees, site, "the number and the size of the buffers must be those in the queue's TQueConfig");
        first ? ASCEND_CALL(placeQueue, uint8_t(position), depth, buffers, *first, &id)
              : ASCEND_CALL(initQueue, uint8_t(position), config.nd2nz, depth, buffers, ascend_mock::Blocks(bytes), &id);
        idle = buffers, waiting = 0;
    }

    // How a pool of the kernel's own lays out a queue.
    void InitStartBufHandle(TBufHandle, uint8_t buffers, uint32_t) { idle = buffers; }

    template <typename Pool>
    void InitBufHandle(Pool* owner, uint32_t index, TBufHandle, uint32_t address, uint32_t bytes, ASCEND_SITE)
    {
        const ascend_mock::Local buffer = owner->pool.At(address, ascend_mock::Blocks(bytes), site);
        ascend_mock::Require(index == 0 || address == end, site, "the mock needs the buffers of one queue to lie one after another");
        end = address + buffer.bytes;
        index == 0 ? owner->pool.Hold(*this, idle, buffer, site) : void();
    }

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
    bool EnQue(const LocalTensor<T>& tensor, ASCEND_SITE)
    {
        ASCEND_CALL(enque, id, tensor.local);
        ++waiting;
        return true;
    }

    template <typename T>
    void FreeTensor(LocalTensor<T>& tensor, ASCEND_SITE)
    {
        ASCEND_CALL(free, id, tensor.local);
        ++idle;
    }

private:
    uint32_t end = 0;
};

template <TPosition at, int32_t depth, auto mask = 0>
struct TQue : TQueBind<ascend_mock::IsOutbound(at) ? at : TPosition::GM, ascend_mock::IsOutbound(at) ? TPosition::GM : at, depth, mask> {};

// It has a queue's calls too, and they order nothing.
template <TPosition position = TPosition::LCM>
struct TBuf {
    ascend_mock::Local local = {};

    template <typename T>
    LocalTensor<T> Get() { return local; }

    template <typename T>
    LocalTensor<T> Get(uint32_t size, ASCEND_SITE) { return GetWithOffset<T>(size, 0, site); }

    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bytesBefore, ASCEND_SITE)
    {
        LocalTensor<T> part = local;
        ASCEND_CALL(slice, ASCEND_DTYPE(uint8_t), &part.local, bytesBefore, bytesBefore + ascend_mock::BytesOf<T>(size));
        return part;
    }

    template <typename T>
    LocalTensor<T> AllocTensor() { return local; }
    template <typename T>
    LocalTensor<T> DeQue() { return local; }
    template <typename T>
    void EnQue(const LocalTensor<T>&) {}
    template <typename T>
    void FreeTensor(LocalTensor<T>&) {}

    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}

    template <typename Pool>
    void InitBufHandle(Pool* owner, uint32_t, TBufHandle, uint32_t address, uint32_t bytes, ASCEND_SITE)
    {
        local = owner->pool.At(address, ascend_mock::Blocks(bytes), site);
    }
};

// What makes a class a pool.
#define EXTERN_IMPL_BUFPOOL(Class, position, handles) \
public: \
    static constexpr AscendC::TPosition poolPos = position; \
    ascend_mock::Pool pool; \
    uint8_t handlesInUse = 0; \
    void Init() {} \
    void Reset(ASCEND_SITE) { pool.Reset(site), handlesInUse = 0; } \
    AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; } \
    uint32_t GetCurAddr() { return pool.next; } \
    void SetCurAddr(uint32_t address) { pool.next = address; } \
    uint8_t GetCurBufSize() { return handlesInUse; } \
    void SetCurBufSize(uint8_t count, ASCEND_SITE) \
    { \
        ascend_mock::Require(count <= handles, site, "the pool has more buffers than its template argument allows, which is 4 by default"); \
        handlesInUse = count; \
    }

template <TPosition position, uint32_t handles = 4>
struct TBufPool {
    EXTERN_IMPL_BUFPOOL(TBufPool, position, handles)

    template <typename Queue>
    bool InitBuffer(Queue& queue, uint8_t buffers, uint32_t bytes, ASCEND_SITE)
    {
        const uint32_t each = ascend_mock::Blocks(bytes);
        SetCurBufSize(handlesInUse + buffers, site);
        pool.Hold(queue, buffers, {pool.Take(uint64_t(each) * buffers, site).offset, each}, site);
        return true;
    }

    template <TPosition at>
    bool InitBuffer(TBuf<at>& buffer, uint32_t bytes, ASCEND_SITE)
    {
        SetCurBufSize(handlesInUse + 1, site);
        buffer.local = pool.Take(ascend_mock::Blocks(bytes), site);
        return true;
    }

    template <typename Pool>
    bool InitBufPool(Pool& part, uint32_t bytes, ASCEND_SITE) { return part.pool.Open(pool.Take(ascend_mock::Blocks(bytes), site)), true; }

    template <typename Pool, typename Other, auto = Other::poolPos>
    bool InitBufPool(Pool& part, uint32_t bytes, Other& shared, ASCEND_SITE) { return part.pool.Share(shared.pool, bytes, site), true; }
};

inline void InitSocState(ASCEND_SITE)
{
    ascend_mock::Call(&ascend_mock::Table::clearAtomic, site);
    ascend_mock::registers.mask = {};
}

struct TPipe {
    TPipe(ASCEND_SITE) { Init(site); }
    TPipe(const TPipe&) = delete;

    // A destructor must not throw, so its queues stay until there is another pipe.
    ~TPipe()
    {
        if (ascend_mock::registers.pipe == this) {
            ascend_mock::registers.pipe = nullptr;
            ascend_mock::block->table->barrierAll(ascend_mock::block->core, ascend_mock::Site::Here());
        }
    }

    void Init(ASCEND_SITE)
    {
        ascend_mock::Registers& registers = ascend_mock::registers;
        ascend_mock::Require(!registers.pipe || registers.pipe == this, site, "another TPipe is alive, and a card would lay the buffers of the two over each other; call Destroy on it first");
        registers.hadPipe ? ascend_mock::Call(&ascend_mock::Table::resetPipe, site) : void();
        registers.pipe = this, registers.hadPipe = true;
    }

    void Reset(ASCEND_SITE)
    {
        ascend_mock::Call(&ascend_mock::Table::resetPipe, site);
        InitSocState(site);
    }

    void Destroy(ASCEND_SITE)
    {
        ascend_mock::Call(&ascend_mock::Table::resetPipe, site);
        PipeBarrier<PIPE_ALL>(site);
        ascend_mock::registers.pipe = nullptr;
    }

    template <TPosition from, TPosition to, int32_t depth, auto mask>
    bool InitBuffer(TQueBind<from, to, depth, mask>& queue, uint8_t buffers, uint32_t bytes, ASCEND_SITE)
    {
        Expect(queue.position, uint64_t(bytes) * buffers, site);
        queue.Init(buffers, bytes, nullptr, site);
        return true;
    }

    template <TPosition position>
    bool InitBuffer(TBuf<position>& buffer, uint32_t bytes, ASCEND_SITE) { return buffer.local = Take(position, bytes, site), true; }

    template <typename Pool>
    bool InitBufPool(Pool& part, uint32_t bytes, ASCEND_SITE) { return part.pool.Open(Take(Pool::poolPos, bytes, site)), true; }

    template <typename Pool, typename Other, auto = Other::poolPos>
    bool InitBufPool(Pool& part, uint32_t bytes, Other& shared, ASCEND_SITE) { return part.pool.Share(shared.pool, bytes, site), true; }

    TEventID FetchEventID(HardEvent event, ASCEND_SITE)
    {
        uint32_t id;
        ASCEND_CALL(peekFlag, PipesOf(event), &id);
        return id;
    }

    template <HardEvent event>
    TEventID FetchEventID(ASCEND_SITE) { return FetchEventID(event, site); }

    template <HardEvent event>
    TEventID AllocEventID(ASCEND_SITE)
    {
        uint32_t id;
        ASCEND_CALL(reserveFlag, PipesOf(event), &id);
        return id;
    }

    template <HardEvent event>
    void ReleaseEventID(TEventID id, ASCEND_SITE) { ASCEND_CALL(releaseFlag, PipesOf(event), id); }

private:
    // Only the Matmul object uses the reserved end of L1. That of the unified buffer is scratch for
    // some instructions, so only a kernel that asks for the whole memory at once may have it.
    static void Expect(TPosition position, uint64_t bytes, ascend_mock::Site site)
    {
        const ascend_mock::Local rest = ascend_mock::Rest(MemoryFor(position, site), site);
        if (!ascend_mock::IsInUb(rest) || (rest.offset == 0 && rest.bytes == bytes)) {
            ASCEND_CALL(unreserve, MemoryOf(position));
        }
    }

    static ascend_mock::Local Take(TPosition position, uint32_t bytes, ascend_mock::Site site)
    {
        ascend_mock::Local local = {ascend_mock::Rest(MemoryFor(position, site), site).offset, 0};
        Expect(position, bytes, site);
        bytes > 0 ? ASCEND_CALL(initBuffer, MemoryOf(position), bytes, &local) : void();
        return local;
    }
};

// Nothing reserves it: each call gives the same bytes, until the pipe gives them out.
template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor, ASCEND_SITE)
{
    tensor.local = ascend_mock::Rest(MemoryFor(position, site), site);
    return true;
}

} // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascend_mock::registers.pipe); }
