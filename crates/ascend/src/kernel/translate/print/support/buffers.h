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
