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

// Global is a tensor in global memory that knows its length.
template <typename T>
struct Global {
    AscendC::GlobalTensor<T> tensor;
    uint64_t len;
    __aicore__ inline Global(GM_ADDR address, uint64_t len) : len(len)
    {
        tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address), len);
    }
    __aicore__ inline T Get(uint64_t index)
    {
        Require(index < len);
#if HAS(DataCacheCleanAndInvalid)
        // The scalar unit's cache does not see what copies, other cores or earlier kernels wrote.
        AscendC::DataCacheCleanAndInvalid<T, AscendC::CacheLine::SINGLE_CACHE_LINE>(tensor[index]);
#endif
        return tensor.GetValue(index);
    }
};

// Pipe stops at buffers that do not fit, which Ascend C would lay over other memory.
#if HAS(Trap, DataCopyPad)
struct Pipe : AscendC::TPipe {
    uint32_t bytesLeft = USABLE_UB;
    uint32_t buffersLeft = 64;
#else
struct Pipe : SparePipe {
    uint32_t bytesLeft = USABLE_UB - 32;
    uint32_t buffersLeft = 63;
#endif
    template <typename Queue>
    __aicore__ inline void InitBuffer(Queue& queue, uint8_t buffers, uint32_t bytes)
    {
        Reserve(buffers, bytes);
        AscendC::TPipe::InitBuffer(queue, buffers, bytes);
    }
    template <typename Buffer>
    __aicore__ inline void InitBuffer(Buffer& buffer, uint32_t bytes)
    {
        Reserve(1, bytes);
        AscendC::TPipe::InitBuffer(buffer, bytes);
    }
    __aicore__ inline void Reserve(uint32_t buffers, uint32_t bytes)
    {
        uint32_t total = buffers * ((bytes + 31) / 32 * 32);
        Require(buffers <= buffersLeft && total <= bytesLeft);
        buffersLeft -= buffers;
        bytesLeft -= total;
    }
};

// IsAligned says whether an instruction or a copy can start at a local tensor.
template <typename T>
__aicore__ inline bool IsAligned(const AscendC::LocalTensor<T>& tensor)
{
    return tensor.GetPhyAddr() % 32 == 0;
}

// QueueTensor is a local tensor that knows its queue.
template <AscendC::TPosition position, typename T>
struct QueueTensor : AscendC::LocalTensor<T> {
    AscendC::TQue<position, 1>* queue;
    __aicore__ inline QueueTensor() {}
    __aicore__ inline QueueTensor(const AscendC::LocalTensor<T>& tensor, AscendC::TQue<position, 1>& queue)
        : AscendC::LocalTensor<T>(tensor), queue(&queue) {}
};

// Bytes is the size of a buffer, which no chip's unified buffer can exceed.
template <typename T>
__aicore__ inline uint32_t Bytes(uint64_t len)
{
    Require(len > 0 && len <= 256 * 1024 / sizeof(T));
    return static_cast<uint32_t>(len * sizeof(T));
}

// Buffers is a queue's number of buffers, of which one position has at most 8.
__aicore__ inline uint8_t Buffers(uint64_t count)
{
    Require(count > 0 && count <= 8);
    return static_cast<uint8_t>(count);
}

// AllocTensor stops if every buffer is in use.
template <typename T, AscendC::TPosition position>
__aicore__ inline QueueTensor<position, T> AllocTensor(AscendC::TQue<position, 1>& queue)
{
    Require(queue.HasIdleBuffer());
    return {queue.template AllocTensor<T>(), queue};
}

// EnQue stops if the queue is full.
template <AscendC::TPosition position, typename T>
__aicore__ inline void EnQue(const QueueTensor<position, T>& tensor)
{
    Require(tensor.queue->VacantInQue());
    tensor.queue->EnQue(tensor);
}

// DeQue stops if the queue is empty.
template <typename T, AscendC::TPosition position>
__aicore__ inline QueueTensor<position, T> DeQue(AscendC::TQue<position, 1>& queue)
{
    Require(queue.HasTensorInQue());
    return {queue.template DeQue<T>(), queue};
}

// FreeTensor gives a buffer back to its queue.
template <AscendC::TPosition position, typename T>
__aicore__ inline void FreeTensor(QueueTensor<position, T>& tensor)
{
    tensor.queue->FreeTensor(tensor);
}

// Within is a count of elements that each operand has, from an aligned start.
template <typename... Tensors>
__aicore__ inline int32_t Within(uint64_t count, const Tensors&... operands)
{
    Require(((count <= operands.GetSize() && IsAligned(operands)) && ...));
    return static_cast<int32_t>(count);
}

// Reducible says whether there are any elements. A search keeps a value and an index for each repeat.
template <typename T>
__aicore__ inline bool Reducible(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& work, uint64_t count, bool searches)
{
    Require(count == 0 || (dst.GetSize() > 0 && IsAligned(work)));
    Require(count == 0 || !searches || (work.GetSize() >= 32 / sizeof(T) && work.GetSize() >= count / (256 / sizeof(T)) * 2));
    return count > 0;
}

// NewBuffer reserves room for the vector unit to work in.
template <typename T>
__aicore__ inline AscendC::LocalTensor<T> NewBuffer(Pipe* pipe, uint64_t len)
{
    AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
    pipe->InitBuffer(buffer, Bytes<T>(len));
    return buffer.template Get<T>();
}

// Slice is a part of a local tensor.
template <typename T>
__aicore__ inline AscendC::LocalTensor<T> Slice(const AscendC::LocalTensor<T>& tensor, uint64_t start, uint64_t end)
{
    Require(start <= end && end <= tensor.GetSize());
    AscendC::LocalTensor<T> part = tensor[start];
    part.SetSize(end - start);
    return part;
}

// Checked is an index that lies in a local tensor.
template <typename T>
__aicore__ inline uint32_t Checked(const AscendC::LocalTensor<T>& tensor, uint64_t index)
{
    Require(index < tensor.GetSize());
    return index;
}

// CopyIn checks its bounds, and copies from global memory.
template <typename T, typename Range>
__aicore__ inline void CopyIn(const AscendC::LocalTensor<T>& dst, const Global<T>& src, Range range)
{
    Require(range.start <= range.end && range.end <= src.len && range.end - range.start <= dst.GetSize() && IsAligned(dst));
    AscendC::DataCopyExtParams copy{1, static_cast<uint32_t>((range.end - range.start) * sizeof(T)), 0, 0, 0};
    if (copy.blockLen > 0) {
        AscendC::DataCopyPad(dst, src.tensor[range.start], copy, AscendC::DataCopyPadExtParams<T>());
    }
}

// CopyOut checks its bounds, and copies to global memory.
template <typename T, typename Range>
__aicore__ inline void CopyOut(const Global<T>& dst, const AscendC::LocalTensor<T>& src, Range range)
{
    Require(range.start <= range.end && range.end <= dst.len && range.end - range.start <= src.GetSize() && IsAligned(src));
    AscendC::DataCopyExtParams copy{1, static_cast<uint32_t>((range.end - range.start) * sizeof(T)), 0, 0, 0};
    if (copy.blockLen > 0) {
        AscendC::DataCopyPad(dst.tensor[range.start], src, copy);
    }
}

// WrappingAdd is defined on overflow, as a signed + is not.
template <typename T>
__aicore__ inline T WrappingAdd(T a, T b)
{
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

// WrappingSub is defined on overflow, as a signed - is not.
template <typename T>
__aicore__ inline T WrappingSub(T a, T b)
{
    return static_cast<T>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

// WrappingMul is defined on overflow, as a signed * is not.
template <typename T>
__aicore__ inline T WrappingMul(T a, T b)
{
    return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// Quotient stops at a division by zero, and wraps on overflow.
template <typename T>
__aicore__ inline T Quotient(T a, T b)
{
    Require(b != 0);
    return T(-1) < T(0) && b == T(-1) ? static_cast<T>(0 - static_cast<uint64_t>(a)) : static_cast<T>(a / b);
}

// Remainder stops at a division by zero.
template <typename T>
__aicore__ inline T Remainder(T a, T b)
{
    Require(b != 0);
    return T(-1) < T(0) && b == T(-1) ? T(0) : static_cast<T>(a % b);
}

// ShiftedLeft takes the amount modulo the width.
template <typename T>
__aicore__ inline T ShiftedLeft(T value, uint64_t amount)
{
    return static_cast<T>(static_cast<uint64_t>(value) << (amount % (8 * sizeof(T))));
}

// ShiftedRight takes the amount modulo the width.
template <typename T>
__aicore__ inline T ShiftedRight(T value, uint64_t amount)
{
    return static_cast<T>(value >> (amount % (8 * sizeof(T))));
}

// Lesser is the minimum; a NaN loses to a number.
template <typename T>
__aicore__ inline T Lesser(T a, T b)
{
    return b < a || a != a ? b : a;
}

// Greater is the maximum; a NaN loses to a number.
template <typename T>
__aicore__ inline T Greater(T a, T b)
{
    return b > a || a != a ? b : a;
}

// Saturated drops a float's fraction and clamps it to an integer type; NaN gives 0.
template <typename T>
__aicore__ inline T Saturated(float value)
{
    constexpr bool isSigned = T(-1) < T(0);
    constexpr uint64_t highest = ~0UL >> (64 - 8 * sizeof(T) + isSigned);
    constexpr float limit = 4.0f * static_cast<float>(static_cast<int64_t>(highest / 4 + 1));
    constexpr float topBit = 9223372036854775808.0f;
    if (value >= limit) {
        return static_cast<T>(highest);
    } else if (value <= (isSigned ? -limit : 0.0f)) {
        return static_cast<T>(isSigned ? ~highest : 0);
    } else if (value >= topBit) {
        return static_cast<T>(static_cast<uint64_t>(static_cast<int64_t>(value - topBit)) | 1UL << 63);
    }
    return value == value ? static_cast<T>(static_cast<int64_t>(value)) : T(0);
}

// UnsignedToFloat goes by way of a signed integer, which is all that the scalar unit converts.
__aicore__ inline float UnsignedToFloat(uint64_t value)
{
    if (value >> 63 == 0) {
        return static_cast<float>(static_cast<int64_t>(value));
    }
    return 2.0f * static_cast<float>(static_cast<int64_t>(value >> 1 | (value & 1)));
}

// FromBf16 is exact.
__aicore__ inline float FromBf16(bfloat16_t value)
{
    return BitCast<float>(static_cast<uint32_t>(BitCast<uint16_t>(value)) << 16);
}

// ToBf16 rounds to nearest even, and keeps a NaN.
__aicore__ inline bfloat16_t ToBf16(float value)
{
    uint32_t bits = BitCast<uint32_t>(value);
    bits = value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000;
    return BitCast<bfloat16_t>(static_cast<uint16_t>(bits >> 16));
}
