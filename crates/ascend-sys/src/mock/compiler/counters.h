// Vector cores that wait for each other through counters in global memory.
#pragma once

namespace ascend_mock {

struct Counter {
    AscendC::GlobalTensor<int32_t> at;
    Site site;

    void Await(int32_t least, int32_t most) const
    {
        Resume resume;
        ASCEND_IS_AIV ? ASCEND_CALL(awaitCount, &at.global, at.start, least, most) : void();
    }

    void Set(int32_t value, bool adds = false) const { ASCEND_IS_AIV ? ASCEND_CALL(count, &at.global, at.start, value, adds) : void(); }

    // Once all of the core's pipes have ended, and it is `from`.
    void Change(int32_t from, int32_t to) const
    {
        AscendC::PipeBarrier<PIPE_ALL>(site);
        Await(from, from), Set(to);
    }
};

// Whose turn it is. A workspace need not be zeroed first, so no block but the first has a likely number.
inline int32_t TokenOf(int64_t index, int64_t count) { return index % count == 0 ? 0 : INT32_MIN + index; }

} // namespace ascend_mock

namespace AscendC {

#define ASCEND_MAILBOX(name, from, to) \
    template <bool isAIVOnly = true> \
    void name(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>&, int32_t blockIdx, int32_t eventID, ASCEND_SITE) \
    { \
        ascend_mock::Counter{counters[(GetBlockNum() * (isAIVOnly ? 1 : 2) * eventID + blockIdx) * 8], site}.Change(from, to); \
    }
ASCEND_MAILBOX(IBSet, 0, 1)
ASCEND_MAILBOX(IBWait, 1, 0)

inline void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>&, ASCEND_SITE)
{
    PipeBarrier<PIPE_ALL>(site);
    if (GetBlockIdx() == 0) {
        ascend_mock::Counter{counters, site}.Set(0);
    }
}

inline void WaitPreBlock(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>&, ASCEND_SITE)
{
    const int32_t own = ascend_mock::TokenOf(GetBlockIdx(), GetBlockNum());
    ascend_mock::Counter{counters, site}.Change(own, -1);
}

inline void NotifyNextBlock(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>&, ASCEND_SITE)
{
    PipeBarrier<PIPE_ALL>(site);
    ascend_mock::Counter{counters, site}.Set(ascend_mock::TokenOf(GetBlockIdx() + 1, GetBlockNum()));
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE };

// Those that arrive go a round ahead at most.
template <PipeMode mode>
class GroupBarrier {
    static_assert(mode == PipeMode::MTE3_MODE, "a GroupBarrier has only MTE3_MODE");
    // The arrivals so far, and 64 bytes on, the waits.
    GlobalTensor<int32_t> counters;
    int32_t arrivers, waiters, arrivals = 0, waits = 0;

public:
    GroupBarrier(uint8_t* workspace, uint32_t arriveSize, uint32_t waitSize) : arrivers(arriveSize), waiters(waitSize)
    {
        counters.SetGlobalBuffer(reinterpret_cast<int32_t*>(workspace));
    }

    uint64_t GetWorkspaceLen() const { return 512 * (arrivers > waiters ? arrivers : waiters); }

    void Arrive(uint32_t index, ASCEND_SITE)
    {
        ascend_mock::Require(index < uint32_t(arrivers), site, "Arrive takes the core's index among those that arrive");
        if (arrivals > 0) {
            ascend_mock::Counter{counters[16], site}.Await(arrivals * waiters, INT32_MAX);
        }
        ascend_mock::Counter{counters, site}.Set(1, true);
        ++arrivals;
    }

    void Wait(uint32_t index, ASCEND_SITE)
    {
        ascend_mock::Require(index < uint32_t(waiters), site, "Wait takes the core's index among those that wait");
        ascend_mock::Counter{counters, site}.Await(++waits * arrivers, INT32_MAX);
        ascend_mock::Counter{counters[16], site}.Set(1, true);
    }
};

} // namespace AscendC
