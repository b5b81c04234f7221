// Cores that wait for each other.
#pragma once

namespace AscendC {

// As `g_coreType` gives them.
enum { AIV, AIC };
#define g_coreType ASCEND_CORE_TYPE
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

inline int64_t GetSubBlockIdx() { return ascend_mock::block->subIndex; }
inline int64_t GetSubBlockNum() { return ascend_mock::block->ratio; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }

inline void SetSyncBaseAddr(uint64_t address, ASCEND_SITE) { ASCEND_CALL(syncAddress, address); }

template <bool isAIVOnly = true>
void SyncAll(ASCEND_SITE)
{
    ascend_mock::Resume resume;
    ASCEND_CALL(syncAll, isAIVOnly);
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>& work, int32_t usedCores = 0, ASCEND_SITE)
{
    ascend_mock::Resume resume;
    const int64_t all = GetBlockNum() * (isAIVOnly ? 1 : GetTaskRatio());
    if ASCEND_IS_AIV {
        ASCEND_CALL(syncInSoftware, &counters.global, counters.start, work.local, usedCores != 0 ? usedCores : all);
    }
}

template <uint8_t modeId, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flagId, ASCEND_SITE)
{
    static_assert(modeId <= 2, "the mock has cross-core flags of the modes 0, 1 and 2");
    static_assert(pipe != PIPE_S && pipe != PIPE_ALL, "a cross-core flag is set on one pipe, and not the scalar one");
    ascend_mock::Resume resume;
    ASCEND_CALL(signal, modeId, pipe, flagId);
}

// As on an Atlas A2 or A3, it holds every pipe, whatever the template's arguments.
template <uint8_t modeId = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flagId, ASCEND_SITE)
{
    ascend_mock::Resume resume;
    ASCEND_CALL(waitForSignal, flagId);
}

template <pipe_t pipe>
void NotifyEvent(uint16_t flagId, ASCEND_SITE) { CrossCoreSetFlag<2, pipe>(flagId, site); }
template <pipe_t pipe = PIPE_S>
void WaitEvent(uint16_t flagId, ASCEND_SITE) { CrossCoreWaitFlag(flagId, site); }

} // namespace AscendC
