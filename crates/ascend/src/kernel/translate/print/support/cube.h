// CubeCore stands for the core that runs this block.
struct CubeCore {};

// CubePipe stops at buffers that do not fit in the cube unit's memories.
struct CubePipe : Pipe {
    // The unified buffer, L1, L0A, L0B, L0C and the bias table.
    uint32_t room[6] = {MEMORY_SIZES};
    __aicore__ inline uint32_t Take(uint32_t memory, uint32_t buffers, uint64_t bytes)
    {
        Require(bytes > 0 && bytes <= room[memory] / buffers && buffers <= buffersLeft);
        room[memory] -= buffers * bytes;
        Reserve(buffers, memory == 0 ? bytes : 0);
        return bytes;
    }
};
