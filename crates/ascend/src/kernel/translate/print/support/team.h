// TaskRatio is the number of a block's cores that are of this one's type.
__aicore__ inline uint64_t TaskRatio()
{
#if HAS(KERNEL_TYPE_AIV_ONLY)
    return AscendC::GetSubBlockNum();
#else
    return 1;
#endif
}

// MixedCore stands for one of the cube and vector cores of this block.
struct MixedCore {};

// FindFlags tells the core where the hardware counts cross-core flags, if it has to be told.
__aicore__ inline void FindFlags(GM_ADDR address)
{
#if HAS(asc_set_ffts_base_addr)
    AscendC::SetSyncBaseAddr(reinterpret_cast<uint64_t>(address));
#endif
}

// CrossFlag is a counter by which cores wait for each other.
struct CrossFlag {
    uint8_t mode;
    uint16_t id;
    template <pipe_t pipe>
    __aicore__ inline void Set()
    {
#if HAS(CrossCoreSetFlag)
        if (mode == 0) {
            AscendC::CrossCoreSetFlag<0, pipe>(id);
        } else if (mode == 1) {
            if ASCEND_IS_AIC {
                Stop();
            }
            AscendC::CrossCoreSetFlag<1, pipe>(id);
        } else {
            AscendC::CrossCoreSetFlag<2, pipe>(id);
        }
#else
        Stop();
#endif
    }
    __aicore__ inline void Wait()
    {
#if HAS(CrossCoreSetFlag)
        AscendC::CrossCoreWaitFlag(id);
#else
        Stop();
#endif
    }
};

// SoftTeam is all cores of a launch, on a chip with no hardware by which they meet.
struct SoftTeam {
    bool isMixed = false;
#if HAS(SyncAll)
    AscendC::GlobalTensor<int32_t> counters;
    AscendC::LocalTensor<int32_t> work;
    __aicore__ inline SoftTeam(GM_ADDR zeros, bool, bool)
    {
        AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
        static_cast<Pipe*>(GetTPipePtr())->InitBuffer(buffer, 32 * AscendC::GetBlockNum());
        work = buffer.Get<int32_t>();
        counters.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(zeros), 8 * AscendC::GetBlockNum());
    }
    __aicore__ inline void Meet() { AscendC::SyncAll(counters, work); }
#else
    // This chip has one core.
    __aicore__ inline SoftTeam(GM_ADDR, bool, bool) {}
    __aicore__ inline void Meet() { AscendC::PipeBarrier<PIPE_ALL>(); }
#endif
};

// Team is all cores of a cooperative launch.
#if HAS(CrossCoreSetFlag)
struct Team {
    bool hasCubes, isMixed;
    __aicore__ inline Team(GM_ADDR address, bool hasCubes, bool isMixed) : hasCubes(hasCubes), isMixed(isMixed)
    {
        FindFlags(address);
    }
    __aicore__ inline void Meet()
    {
        if (isMixed) {
            AscendC::SyncAll<false>();
        } else if (hasCubes) {
            // Ascend C has no barrier of cube cores alone. This is the flag that they use in its mixed one.
            AscendC::PipeBarrier<PIPE_ALL>();
            AscendC::CrossCoreSetFlag<0, PIPE_FIX>(11);
            AscendC::CrossCoreWaitFlag(11);
        } else {
            AscendC::SyncAll<true>();
        }
    }
};
#else
using Team = SoftTeam;
#endif

// NewCrossFlag stops at a flag that the kernel cannot have.
__aicore__ inline CrossFlag NewCrossFlag(const Team& team, uint8_t mode, uint64_t id)
{
    Require(id <= 10 && (mode == 0 || team.isMixed));
    return {mode, static_cast<uint16_t>(id)};
}
