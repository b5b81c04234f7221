// VECIN is the position of queues that bring data to the vector unit.
constexpr AscendC::TPosition VECIN = AscendC::TPosition::VECIN;

// VECOUT is the position of queues that take its results away.
constexpr AscendC::TPosition VECOUT = AscendC::TPosition::VECOUT;

// VectorCore stands for the core that runs this block.
struct VectorCore {};

// SparePipe keeps one data block, with which to do what this chip has no call for.
struct SparePipe : AscendC::TPipe {
    AscendC::TBuf<AscendC::TPosition::VECCALC> spare;
    __aicore__ inline SparePipe() { InitBuffer(spare, 32); }
    template <typename T>
    __aicore__ static inline AscendC::LocalTensor<T> Block()
    {
        return static_cast<SparePipe*>(GetTPipePtr())->spare.template Get<T>();
    }
};

// Stop ends the kernel with a fault.
__aicore__ inline void Stop()
{
#if HAS(Trap)
    AscendC::Trap();
#else
    // This chip has no Trap. A misaligned operand raises an exception, and control never goes on.
    while (true) {
        AscendC::Duplicate(SparePipe::Block<int16_t>()[1], int16_t(0), 1);
    }
#endif
}

// Print writes to the host's standard output, if the chip can.
template <typename... Values>
__aicore__ inline void Print(const __gm__ char* format, Values... values)
{
#if HAS(printf)
    AscendC::printf(format, values...);
#endif
}

// Require stops the kernel unless a condition holds.
__aicore__ inline void Require(bool condition)
{
    if (!condition) {
        Stop();
    }
}

// BitCast reads a value's bits as another type.
template <typename To, typename From>
__aicore__ inline To BitCast(From from)
{
    union {
        From from;
        To to;
    } both = {from};
    return both.to;
}

// Array is a value, and checks its index.
template <typename T, uint64_t N>
struct Array {
    T items[N > 0 ? N : 1];
    __aicore__ inline T& operator[](uint64_t index)
    {
        Require(index < N);
        return items[index];
    }
    __aicore__ static inline Array Filled(T value)
    {
        Array array;
        for (uint64_t i = 0; i < N; ++i) {
            array.items[i] = value;
        }
        return array;
    }
};
