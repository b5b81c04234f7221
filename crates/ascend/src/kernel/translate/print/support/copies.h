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
