// CubeCore stands for the core that runs this block.
struct CubeCore {};

// CubePipe stops at buffers that do not fit in the cube unit's memories.
struct CubePipe : Pipe {
    // The unified buffer, L1, L0A, L0B, L0C and the bias table.
    uint32_t room[6] = {MEMORY_SIZES};
    __aicore__ inline uint32_t Take(uint32_t memory, uint32_t buffers, uint64_t bytes)
    {
        Require(bytes > 0 && bytes <= room[memory] / buffers);
        room[memory] -= buffers * bytes;
        Reserve(buffers, memory == 0 ? bytes : 0);
        return bytes;
    }
    template <typename Queue>
    __aicore__ inline void InitQueue(Queue& queue, uint32_t memory, uint8_t buffers, uint64_t bytes)
    {
        AscendC::TPipe::InitBuffer(queue, buffers, Take(memory, buffers, bytes));
    }
    template <typename T, AscendC::TPosition position>
    __aicore__ inline AscendC::LocalTensor<T> NewMatrix(uint32_t memory, uint64_t len)
    {
        AscendC::TBuf<position> buffer;
        AscendC::TPipe::InitBuffer(buffer, Take(memory, 1, len * sizeof(T)));
        return buffer.template Get<T>();
    }
};

// ConvertingQueue is a queue whose copies go from ND to NZ, or back.
template <AscendC::TPosition position, int32_t depth>
#if HAS(Fixpipe)
using ConvertingQueue = AscendC::TQue<position, depth>;
#else
// This chip converts in its unified buffer, so the queue needs other flags.
using ConvertingQueue = AscendC::TQue<position, depth, position == AscendC::TPosition::CO2 ? 2 : 1>;
#endif

// HasRows says whether a global tensor has all of a matrix that is not empty.
template <typename T, typename Shape>
__aicore__ inline bool HasRows(const Global<T>& tensor, Shape rows)
{
    return rows.start <= tensor.len && (rows.rows - 1) * rows.pitch + rows.cols <= tensor.len - rows.start;
}

// CopyNdIn checks its bounds, and copies rows from global memory into strips.
template <typename T, typename Shape>
__aicore__ inline void CopyNdIn(const AscendC::LocalTensor<T>& dst, const Global<T>& src, Shape from, uint64_t height)
{
#if HAS(Nd2NzParams)
    Require(from.rows <= height && height <= 16384 && from.cols <= 65535 && from.pitch <= 65535);
    if (from.rows > 0 && from.cols > 0) {
        uint64_t strips = (from.cols * sizeof(T) + 31) / 32;
        Require(HasRows(src, from) && ((strips - 1) * height + from.rows) * 32 <= dst.GetSize() * sizeof(T));
        AscendC::Nd2NzParams copy;
        copy.ndNum = 1;
        copy.nValue = from.rows;
        copy.dValue = from.cols;
        copy.srcDValue = from.pitch;
        copy.dstNzC0Stride = height;
        copy.dstNzNStride = 1;
        AscendC::DataCopy(dst, src.tensor[from.start], copy);
    }
#else
    Stop();
#endif
}

// FractalsOf is the part of a tensor that has `count` runs of `len` fractals, `stride` fractals apart.
template <typename T>
__aicore__ inline AscendC::LocalTensor<T> FractalsOf(const AscendC::LocalTensor<T>& tensor, uint64_t first, uint64_t count, uint64_t stride, uint64_t len)
{
    uint64_t all = tensor.GetSize() * sizeof(T) / 512;
    Require(first <= all && count <= 4095 && stride <= 65535 && (count == 0 || (count - 1) * stride + len <= all - first));
    return tensor[first * (512 / sizeof(T))];
}

// CopyFractalsIn checks its bounds, and copies whole fractals from global memory.
template <typename T, typename Fractals>
__aicore__ inline void CopyFractalsIn(const AscendC::LocalTensor<T>& dst, Fractals run, const Global<T>& src, uint64_t start)
{
    AscendC::LocalTensor<T> to = FractalsOf(dst, run.first, run.count, run.stride, 1);
    Require(start <= src.len && run.count * (512 / sizeof(T)) <= src.len - start);
    AscendC::DataCopyParams copy{static_cast<uint16_t>(run.count), 16, 0, static_cast<uint16_t>((run.stride - 1) * 16)};
    AscendC::DataCopy(to, src.tensor[start], copy);
}

// LoadFractals checks its bounds, and copies fractals from L1 to the cube unit.
template <typename T, typename Fractals>
__aicore__ inline void LoadFractals(const AscendC::LocalTensor<T>& dst, uint64_t at, const AscendC::LocalTensor<T>& src, Fractals run, bool transposes)
{
    AscendC::LoadData2DParams load;
    load.repeatTimes = run.count;
    load.srcStride = run.stride;
    load.ifTranspose = transposes;
    AscendC::LoadData(FractalsOf(dst, at, run.count, 1, 1), FractalsOf(src, run.first, run.count, run.stride, 1), load);
}

// LoadSquares does the same with pairs of fractals, and transposes each pair.
template <typename T, typename Fractals>
__aicore__ inline void LoadSquares(const AscendC::LocalTensor<T>& dst, uint64_t at, const AscendC::LocalTensor<T>& src, Fractals run, uint64_t gap, uint64_t fractalGap)
{
#if HAS(LoadDataWithTranspose)
    AscendC::LoadData2dTransposeParams load;
    load.repeatTimes = run.count;
    load.srcStride = run.stride;
    load.dstGap = gap;
    load.dstFracGap = fractalGap;
    AscendC::LoadDataWithTranspose(FractalsOf(dst, at, run.count, gap + 1, fractalGap + 2), FractalsOf(src, run.first, run.count, 2 * run.stride, 2), load);
#else
    Stop();
#endif
}

// ProductOf checks that the operands have the sizes m, n and k.
template <typename S, typename T>
__aicore__ inline AscendC::MmadParams ProductOf(const AscendC::LocalTensor<S>& c, const AscendC::LocalTensor<T>& a, const AscendC::LocalTensor<T>& b, Array<uint64_t, 3> sizes, bool isFromZero)
{
    Require(sizes[0] <= 4095 && sizes[1] <= 4095 && sizes[2] <= 4095);
    uint64_t m = (sizes[0] + 15) / 16 * 16, n = (sizes[1] + 15) / 16 * 16, k = (sizes[2] * sizeof(T) + 31) / 32 * 32 / sizeof(T);
    Require(m * n <= c.GetSize() && m * k <= a.GetSize() && k * n <= b.GetSize());
    AscendC::MmadParams mmad;
    mmad.m = sizes[0];
    mmad.n = sizes[1];
    mmad.k = sizes[2];
    mmad.cmatrixInitVal = isFromZero;
    return mmad;
}

// StoreSums checks its bounds, and copies sums to rows in global memory.
template <typename T, typename S, typename Shape>
__aicore__ inline void StoreSums(const Global<T>& dst, const AscendC::LocalTensor<S>& src, Shape to, QuantMode_t mode, uint64_t quantisation, bool relu, bool adds)
{
#if HAS(Fixpipe)
    Require(to.rows <= 8192 && to.cols <= 4095 && to.pitch <= 0xffffffff);
    if (to.rows > 0 && to.cols > 0) {
        AscendC::FixpipeParamsV220 fix;
        fix.nSize = to.cols;
        fix.mSize = to.rows;
        fix.srcStride = (to.rows + 15) / 16 * 16;
        fix.dstStride = to.rows > 1 ? to.pitch : to.cols;
        fix.quantPre = mode;
        fix.deqScalar = quantisation;
        fix.reluEn = relu;
        Require(fix.dstStride >= to.cols && HasRows(dst, to) && fix.srcStride * ((to.cols + 15) / 16 * 16) <= src.GetSize());
        if (adds) {
            AscendC::SetAtomicAdd<T>();
        }
        AscendC::Fixpipe(dst.tensor[to.start], src, fix);
        if (adds) {
            AscendC::SetAtomicNone();
        }
    }
#else
    Stop();
#endif
}

// MoveSums checks its bounds, and copies fractals of sums to the unified buffer.
template <typename T, typename S>
__aicore__ inline void MoveSums(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<S>& src, uint64_t fractals, bool relu)
{
#if HAS(Fixpipe)
    Stop();
#else
    Require(fractals <= dst.GetSize() / 256 && fractals <= src.GetSize() / 256);
    AscendC::DataCopyEnhancedParams enhanced;
    enhanced.blockMode = AscendC::BlockMode::BLOCK_MODE_MATRIX;
    enhanced.isRelu = relu;
    AscendC::DataCopy(dst, src, AscendC::DataCopyParams{1, static_cast<uint16_t>(fractals), 0, 0}, enhanced);
#endif
}

// CopyNzOut checks its bounds, and copies strips of 16 columns to rows in global memory.
template <typename T, typename Shape>
__aicore__ inline void CopyNzOut(const Global<T>& dst, const AscendC::LocalTensor<T>& src, Shape to, uint64_t height)
{
    Require(to.rows <= height && height <= 4096 && to.cols <= 8192 && to.cols % 16 == 0 && to.pitch <= 65535);
    if (to.rows > 0 && to.cols > 0) {
        Require((to.rows == 1 || to.pitch >= to.cols) && HasRows(dst, to) && height * to.cols <= src.GetSize());
        AscendC::Nz2NdParamsFull copy;
        copy.nValue = to.rows;
        copy.dValue = to.cols;
        copy.srcNStride = height;
        copy.dstDStride = to.rows > 1 ? to.pitch : to.cols;
        AscendC::DataCopy(dst.tensor[to.start], src, copy);
    }
}
