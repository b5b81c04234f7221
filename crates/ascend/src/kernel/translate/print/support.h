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

// Sizes are those of a queue's buffers, for the compiler to see.
template <uint32_t buffers, uint32_t bytes>
constexpr AscendC::TQueConfig Sizes = {false, false, false, bytes, buffers};

// InPlaceQueue counts the free buffers of a queue of depth 0, which does not itself.
template <typename Queue>
struct InPlaceQueue {
    Queue queue;
    uint8_t idle;
    __aicore__ inline bool HasIdleBuffer() { return idle > 0; }
    template <typename T>
    __aicore__ inline AscendC::LocalTensor<T> AllocTensor()
    {
        AscendC::LocalTensor<T> tensor;
        queue.AllocTensor(tensor);
        --idle;
        return tensor;
    }
    template <typename T>
    __aicore__ inline void FreeTensor(AscendC::LocalTensor<T>& tensor)
    {
        queue.FreeTensor(tensor);
        ++idle;
    }
};

// QueueTensor is a local tensor that knows its queue.
template <typename Queue, typename T>
struct QueueTensor : AscendC::LocalTensor<T> {
    Queue* queue;
    __aicore__ inline QueueTensor() {}
    __aicore__ inline QueueTensor(const AscendC::LocalTensor<T>& tensor, Queue& queue)
        : AscendC::LocalTensor<T>(tensor), queue(&queue) {}
};

// Flag stops at a set or a wait out of turn, which would hang the core.
template <AscendC::HardEvent event>
struct Flag {
    int32_t id;
    bool isSet = false;
    __aicore__ inline Flag() {}
    __aicore__ inline explicit Flag(int32_t id) : id(id) { Require(id >= 0 && id < 8); }
    __aicore__ inline void Set()
    {
        Require(!isSet);
        AscendC::SetFlag<event>(id);
        isSet = true;
    }
    __aicore__ inline void Wait()
    {
        Require(isSet);
        AscendC::WaitFlag<event>(id);
        isSet = false;
    }
};

// Order makes the later work of one pipe wait for the earlier work of another.
template <AscendC::HardEvent event>
__aicore__ inline void Order()
{
    Flag<event> flag(GetTPipePtr()->FetchEventID(event));
    flag.Set();
    flag.Wait();
}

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
template <typename T, typename Queue>
__aicore__ inline QueueTensor<Queue, T> AllocTensor(Queue& queue)
{
    Require(queue.HasIdleBuffer());
    return {queue.template AllocTensor<T>(), queue};
}

// EnQue stops if the queue is full.
template <typename Queue, typename T>
__aicore__ inline void EnQue(const QueueTensor<Queue, T>& tensor)
{
    Require(tensor.queue->VacantInQue());
    tensor.queue->EnQue(tensor);
}

// DeQue stops if the queue is empty.
template <typename T, typename Queue>
__aicore__ inline QueueTensor<Queue, T> DeQue(Queue& queue)
{
    Require(queue.HasTensorInQue());
    return {queue.template DeQue<T>(), queue};
}

// FreeTensor gives a buffer back to its queue.
template <typename Queue, typename T>
__aicore__ inline void FreeTensor(QueueTensor<Queue, T>& tensor)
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

// SetGlobal writes one element through the scalar unit's cache, and leaves nothing in it.
template <typename T, typename Value>
__aicore__ inline void SetGlobal(Global<T>& dst, uint64_t index, Value value)
{
    Require(index < dst.len);
#if HAS(DataCacheCleanAndInvalid)
    AscendC::DataCacheCleanAndInvalid<T, AscendC::CacheLine::ENTIRE_DATA_CACHE>(dst.tensor);
#endif
    dst.tensor.SetValue(index, value);
#if HAS(DataCacheCleanAndInvalid)
    AscendC::DataCacheCleanAndInvalid<T, AscendC::CacheLine::SINGLE_CACHE_LINE>(dst.tensor[index]);
#endif
}

// BlocksIn loads whole data blocks, and moves the rest one by one from the block that ends with them.
template <typename T>
__aicore__ inline void BlocksIn(const AscendC::LocalTensor<T>& dst, Global<T>& src, uint64_t start, uint64_t end)
{
    constexpr uint32_t kBlock = 32 / sizeof(T);
    uint32_t len = end - start, whole = len / kBlock * kBlock;
    if (whole > 0) {
        AscendC::DataCopy(dst, src.tensor[start], whole);
    }
    if (whole < len) {
        AscendC::LocalTensor<T> block = SparePipe::Block<T>();
        uint64_t first = end > kBlock ? end - kBlock : 0;
        AscendC::PipeBarrier<PIPE_ALL>();
        if (src.len >= kBlock) {
            AscendC::DataCopy(block, src.tensor[first], kBlock);
            AscendC::PipeBarrier<PIPE_ALL>();
        }
        for (uint32_t i = whole; i < len; ++i) {
            dst.SetValue(i, src.len >= kBlock ? block.GetValue(start + i - first) : src.Get(start + i));
        }
        for (uint32_t i = len; i < whole + kBlock; ++i) {
            dst.SetValue(i, dst.GetValue(0));
        }
        AscendC::PipeBarrier<PIPE_ALL>();
    }
}

// BlocksOut stores whole data blocks, and then the block that ends with the rest.
template <typename T>
__aicore__ inline void BlocksOut(Global<T>& dst, const AscendC::LocalTensor<T>& src, uint64_t start, uint64_t end)
{
    constexpr uint32_t kBlock = 32 / sizeof(T);
    uint32_t len = end - start, whole = len / kBlock * kBlock;
    if (whole > 0) {
        AscendC::DataCopy(dst.tensor[start], src, whole);
    }
    if (whole < len && dst.len < kBlock) {
        AscendC::PipeBarrier<PIPE_ALL>();
        for (uint32_t i = 0; i < len; ++i) {
            SetGlobal(dst, start + i, src.GetValue(i));
        }
    } else if (whole < len) {
        AscendC::LocalTensor<T> block = SparePipe::Block<T>();
        uint64_t first = end > kBlock ? end - kBlock : 0;
        AscendC::PipeBarrier<PIPE_ALL>();
        if (len < kBlock) {
            AscendC::DataCopy(block, dst.tensor[first], kBlock);
            AscendC::PipeBarrier<PIPE_ALL>();
        }
        for (uint64_t at = start > first ? start : first; at < end; ++at) {
            block.SetValue(at - first, src.GetValue(at - start));
        }
        AscendC::PipeBarrier<PIPE_ALL>();
        AscendC::DataCopy(dst.tensor[first], block, kBlock);
        AscendC::PipeBarrier<PIPE_ALL>();
    }
}

// Dump prints the first elements of a tensor, if the chip can.
template <typename Tensor>
__aicore__ inline void Dump(const Tensor& tensor, uint64_t len, uint32_t tag, uint64_t count)
{
    Require(count <= len && count <= 0xffffffff);
#if HAS(DumpTensor)
    AscendC::DumpTensor(tensor, tag, static_cast<uint32_t>(count));
#endif
}

// CopyIn checks its bounds, and copies from global memory.
template <typename T, typename Range>
__aicore__ inline void CopyIn(const AscendC::LocalTensor<T>& dst, Global<T>& src, Range range)
{
    Require(range.start <= range.end && range.end <= src.len && range.end - range.start <= dst.GetSize() && IsAligned(dst));
#if HAS(DataCopyPad)
    AscendC::DataCopyExtParams copy{1, static_cast<uint32_t>((range.end - range.start) * sizeof(T)), 0, 0, 0};
    if (copy.blockLen > 0) {
        AscendC::DataCopyPad(dst, src.tensor[range.start], copy, AscendC::DataCopyPadExtParams<T>());
    }
#else
    BlocksIn(dst, src, range.start, range.end);
#endif
}

// CopyOut checks its bounds, and copies to global memory.
template <typename T, typename Range>
__aicore__ inline void CopyOut(Global<T>& dst, const AscendC::LocalTensor<T>& src, Range range)
{
    Require(range.start <= range.end && range.end <= dst.len && range.end - range.start <= src.GetSize() && IsAligned(src));
#if HAS(DataCopyPad)
    AscendC::DataCopyExtParams copy{1, static_cast<uint32_t>((range.end - range.start) * sizeof(T)), 0, 0, 0};
    if (copy.blockLen > 0) {
        AscendC::DataCopyPad(dst.tensor[range.start], src, copy);
    }
#else
    BlocksOut(dst, src, range.start, range.end);
#endif
}

// Loadable is a tensor of whole data blocks, since a load fills its last one.
template <typename T>
__aicore__ inline AscendC::LocalTensor<T> Loadable(const AscendC::LocalTensor<T>& tensor)
{
    Require(tensor.GetSize() * sizeof(T) % 32 == 0);
    return tensor;
}

// OneRow is a range as the rows of a copy.
struct OneRow {
    uint64_t start, count, len, gap;
    template <typename Range>
    __aicore__ inline OneRow(Range range) : start(range.start), count(1), len(range.end - range.start), gap(0) {}
};

// WholeBlocks is a range that the plain copy would not cut short.
template <typename T, typename Range>
__aicore__ inline OneRow WholeBlocks(Range range)
{
    Require((range.end - range.start) * sizeof(T) % 32 == 0);
    return range;
}

// Bursts are the rows of a copy in bytes, checked against both tensors.
struct Bursts {
    uint16_t count;
    uint32_t len, gap;
    template <typename T, typename Shape>
    __aicore__ inline Bursts(const AscendC::LocalTensor<T>& local, const Global<T>& global, Shape rows, uint64_t padding)
    {
        Require(rows.count <= 4095 && rows.gap <= 0xffffffff / sizeof(T) && rows.start <= global.len && IsAligned(local));
        count = rows.len > 0 ? rows.count : 0;
        len = rows.len * sizeof(T);
        gap = rows.gap * sizeof(T);
        if (count > 0) {
            uint64_t row = (rows.len + padding) * sizeof(T);
            Require(rows.len <= local.GetSize() && (count - 1) * ((row + 31) / 32 * 32) + row <= local.GetSize() * sizeof(T));
            Require((count - 1) * (rows.len + rows.gap) + rows.len <= global.len - rows.start);
        }
    }
    // Every chip has the plain copy, so it is used where it will do.
    __aicore__ inline bool IsPlain() const { return (len | gap) % 32 == 0 && gap / 32 <= 0xffff; }
};

// CopyRowsIn checks its bounds, and copies rows from global memory.
template <typename T, typename Shape>
__aicore__ inline void CopyRowsIn(const AscendC::LocalTensor<T>& dst, const Global<T>& src, Shape rows)
{
    Bursts bursts(dst, src, rows, 0);
    if (bursts.count > 0 && bursts.IsPlain()) {
        AscendC::DataCopyParams copy{bursts.count, static_cast<uint16_t>(bursts.len / 32), static_cast<uint16_t>(bursts.gap / 32), 0};
        AscendC::DataCopy(dst, src.tensor[rows.start], copy);
    } else if (bursts.count > 0) {
#if HAS(DataCopyPad)
        AscendC::DataCopyExtParams copy{bursts.count, bursts.len, bursts.gap, 0, 0};
        AscendC::DataCopyPad(dst, src.tensor[rows.start], copy, AscendC::DataCopyPadExtParams<T>());
#else
        Stop();
#endif
    }
}

// CopyPaddedIn checks its bounds, and copies rows from global memory with a value around each.
template <typename T, typename Shape, typename Value>
__aicore__ inline void CopyPaddedIn(const AscendC::LocalTensor<T>& dst, const Global<T>& src, Shape rows, uint64_t left, uint64_t right, Value value)
{
    Require(left <= 32 / sizeof(T) && right <= 32 / sizeof(T));
    if constexpr (sizeof(T) == 8) {
        Require(value == 0);
    }
    // Asked for no padding at all, the hardware would ignore the value.
    right = left + right > 0 ? right : (0 - rows.len) % (32 / sizeof(T));
    Bursts bursts(dst, src, rows, left + right);
    if (bursts.count > 0) {
#if HAS(DataCopyPad)
        AscendC::DataCopyExtParams copy{bursts.count, bursts.len, bursts.gap, 0, 0};
        AscendC::DataCopyPadExtParams<T> padding{true, static_cast<uint8_t>(left), static_cast<uint8_t>(right), value};
        AscendC::DataCopyPad(dst, src.tensor[rows.start], copy, padding);
#else
        Stop();
#endif
    }
}

// CopyRowsOut checks its bounds, and copies rows to global memory.
template <typename T, typename Shape>
__aicore__ inline void CopyRowsOut(const Global<T>& dst, const AscendC::LocalTensor<T>& src, Shape rows)
{
    Bursts bursts(src, dst, rows, 0);
    if (bursts.count > 0 && bursts.IsPlain()) {
        AscendC::DataCopyParams copy{bursts.count, static_cast<uint16_t>(bursts.len / 32), 0, static_cast<uint16_t>(bursts.gap / 32)};
        AscendC::DataCopy(dst.tensor[rows.start], src, copy);
    } else if (bursts.count > 0) {
#if HAS(DataCopyPad)
        AscendC::DataCopyExtParams copy{bursts.count, bursts.len, 0, bursts.gap, 0};
        AscendC::DataCopyPad(dst.tensor[rows.start], src, copy);
#else
        Stop();
#endif
    }
}

// AtomicMax makes the stores that follow keep the greater element, if the chip can.
template <typename T>
__aicore__ inline void AtomicMax()
{
#if HAS(SetAtomicMax)
    AscendC::SetAtomicMax<T>();
#else
    Stop();
#endif
}

// AtomicMin makes the stores that follow keep the lesser element, if the chip can.
template <typename T>
__aicore__ inline void AtomicMin()
{
#if HAS(SetAtomicMin)
    AscendC::SetAtomicMin<T>();
#else
    Stop();
#endif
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
