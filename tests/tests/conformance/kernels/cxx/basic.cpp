// Each case starts with x in the tensor a, and zeros in b. It ends with b in out.
#include "kernel_operator.h"
using namespace AscendC;

constexpr uint32_t LEN = 256;
using Tensor = LocalTensor<float>;
struct Operands {
    GlobalTensor<float> x, out;
    Tensor a, b, c;
    bool wrong;
};

__aicore__ inline void Settle() { PipeBarrier<PIPE_ALL>(); }

__aicore__ inline void Masks(uint32_t which, const Operands& on)
{
    auto [x, out, a, b, c, wrong] = on;
    if (which == 0) {
        SetVectorMask<float>(0, 0b101);
        Add<float, false>(b, a, a, MASK_PLACEHOLDER, 2, {});
        // A call that sets the mask leaves it set, and the count form resets it.
        Muls(b[128], a, 3.0f, 2, 1, {});
        Adds<float, false>(b[136], a, 1.0f, MASK_PLACEHOLDER, 1, {});
        Duplicate(c, 7.0f, 64);
        Abs<float, false>(b[192], c, MASK_PLACEHOLDER, 1, {});
    } else if (which == 1) {
        SetMaskCount();
        SetVectorMask<float, MaskMode::COUNTER>(wrong ? 300 : 70);
        Add<float, false>(b, a, a, MASK_PLACEHOLDER, 1, {1, 1, 1, 8, 16, 8}); // counted too far
        ReduceRepeat<ReduceType::SUM, float, float, false>(b[128], a, MASK_PLACEHOLDER, 1, 1, 1, 8);
        ReduceDataBlock<ReduceType::MAX, float, float, false>(b[136], a, MASK_PLACEHOLDER, 1, 1, 1, 8);
    } else if (which == 2) {
        ReducePairElem<ReduceType::SUM>(b, a, 64, 1, 1, 1, 8);
        RepeatReduceSum(b[32], a, 2, 4, 0, 1, 1, 8);
        ReduceSum(c, a, c[8], 100);
        b(40) = GetReduceRepeatSumSpr<float>();
        b(41) = a(9);
    } else if (which == 3) {
        Duplicate(c, 5.0f, 64);
        Compare(a, c, CMPMODE::LT, 64, {});
        GetCmpMask(c[64]);
        Compare(a, c, CMPMODE::GT, 64, {});
        SetCmpMask(c[64]);
        Select<float, SELMODE::VSEL_CMPMASK_SPR>(b, a, c, 1, {});
        Compares(c[72].ReinterpretCast<uint8_t>(), a, 2.0f, CMPMODE::GE, 64);
        Select(b[64], c[72].ReinterpretCast<uint8_t>(), a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    } else if (which == 4) {
        const LocalTensor<half> halves = b[128].ReinterpretCast<half>();
        Cast(c.ReinterpretCast<half>(), a, RoundMode::CAST_NONE, LEN);
        Cast<int4b_t, half>(c[128].ReinterpretCast<int4b_t>(), c.ReinterpretCast<half>(), RoundMode::CAST_RINT, 128, 2, {1, 1, 2, 8});
        Cast(halves, c[128].ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, LEN);
        Cast(b, wrong ? b.ReinterpretCast<half>() : halves, RoundMode::CAST_NONE, LEN); // widened over itself
    }
}

__aicore__ inline void Moves(uint32_t which, const Operands& on)
{
    auto [x, out, a, b, c, wrong] = on;
    uint64_t kept = 0;
    const LocalTensor<uint32_t> words = c.ReinterpretCast<uint32_t>();
    if (which == 10) {
        DataCopy(b, a[8], wrong ? 12 : 16); // ragged move
        DataCopy(b[16], a, {2, 1, 3, 1});
        Copy(b[64], a, 4, 2, {1, 1, 1, 8});
        SetMaskCount();
        SetVectorMask<float, MaskMode::COUNTER>(72);
        Copy<float, false>(b[96], a, MASK_PLACEHOLDER, 2, {1, 2, 9, 1});
    } else if (which == 11) {
        Duplicate(words, 0x80000001u, 8);
        Duplicate(words[8], 2u, 8);
        GatherMask(b, a, words, true, 70, {1, 2, 4, 1}, kept);
        b(8) = float(int64_t(kept));
        GatherMask(b[16], a, 4, false, 0, {2, 2, 1, 0}, kept);
    } else if (which == 12) {
        for (uint32_t i = 0; i < 16; ++i) {
            words(i) = (20 - i) * 32 + wrong;
        }
        Gatherb(b, a, words, 2, {2, 1}); // between blocks
    } else if (which == 13) {
        for (uint32_t i = 0; i < LEN; ++i) {
            words(i) = (i ^ (wrong ? 64 : 1)) * 4;
        }
        DataCopy(b, a, LEN);
        Gather(b, b, words, 0, LEN); // gathered over itself
    } else if (which == 14) {
        Transpose(b, a, c.ReinterpretCast<uint8_t>(), {2, 4, 2, 16, TransposeType::TRANSPOSE_NCHW2NHWC});
    } else if (which == 15) {
        uint64_t to[16], from[16];
        for (uint32_t i = 0; i < 16; ++i) {
            to[i] = b[8 * i].GetPhyAddr(), from[i] = (wrong && i == 3 ? c : a[16 * i]).GetPhyAddr();
        }
        TransDataTo5HD<float>(to, from, {false, false, 2, 16, 1});
        b.GetValue(3); // transposed from nothing
    } else if (which == 16) {
        LocalTensor<uint8_t> to[16], from[16];
        for (uint32_t i = 0; i < 16; ++i) {
            to[i] = c[8 * i].ReinterpretCast<uint8_t>(), from[i] = a[8 * i].ReinterpretCast<uint8_t>();
            for (uint32_t j = 0; j < 16; ++j) {
                from[i](16 + j) = 16 * i + j;
            }
        }
        TransDataTo5HD(to, from, {false, true, 1, 0, 0});
        for (uint32_t i = 0; i < LEN; ++i) {
            b(i) = to[i / 16].GetValue(i % 16);
        }
    } else if (which == 17) {
        const Tensor sorted(TPosition::VECCALC, 4096, 2 * LEN), work(TPosition::VECCALC, 8192, 2 * LEN);
        Tensor scores;
        for (uint32_t i = 0; i < 160; ++i) {
            a(i) = float(int32_t(i * 7 % 160)), words(i) = i;
        }
        Concat(scores, a, work, 5);
        Sort<float, true>(sorted, scores, words, work, 5);
        Extract(a, words, sorted, 5);
        Cast(b, words.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 160);
        DataCopy(b[160], a, 8);
        uint16_t lengths[4] = {3, 5};
        uint32_t taken[4];
        MrgSort<float, true>(work, {sorted, sorted[2], sorted, sorted}, lengths, taken, 3, 1);
        b(168) = float(int32_t(taken[0])), b(169) = float(int32_t(taken[1]));
    } else if (which == 18) {
        DataCopyPad(b, x[3], DataCopyParams(2, 8, 4, 0), DataCopyPadParams(true, 1, 1, 0x3F800000));
        SetPadValue(9.0f);
        DataCopyPad(b[16], x, DataCopyExtParams(1, 4, 0, 0, 0), {false, 0, 7, 0});
        const SliceInfo from[] = {{1, 20, 4, 1, 32}, {1, 5, 3, 1, 8}}, to[] = {{0, 15, 0, 1, 16}, {0, 1, 0, 1, 2}};
        DataCopy(b[32], x, to, from, 2);
    }
}

struct OwnPool {
    template <typename Queue>
    __aicore__ inline void InitBuffer(Queue& queue, uint8_t buffers, uint32_t bytes)
    {
        queue.InitStartBufHandle(GetBufHandle(0), buffers, bytes);
        for (uint32_t i = 0; i < buffers; ++i) {
            queue.InitBufHandle(this, i, GetBufHandle(0), GetCurAddr() + i * bytes, bytes);
        }
    }
    EXTERN_IMPL_BUFPOOL(OwnPool, TPosition::VECCALC, 8);
};

// Passes one data block through eight buffers, which are all that one position may have.
template <typename Owner>
__aicore__ inline void Relay(Owner& owner, const Operands& on, uint32_t at, uint32_t bytes = 32, uint8_t buffers = 8)
{
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    owner.InitBuffer(queue, buffers, bytes); // laid out
    Tensor tensor = queue.AllocTensor<float>();
    DataCopy(tensor, on.x[at], 8);
    queue.EnQue(tensor);
    tensor = queue.DeQue<float>();
    DataCopy(on.out[at], tensor, 8);
    queue.FreeTensor(tensor);
}

__aicore__ inline void Pipes(uint32_t which, Operands on)
{
    if (which == 20) {
        {
            TPipe pipe;
            Relay(pipe, on, 0, TOTAL_UB_SIZE / 8);
            pipe.Reset();
            Relay(pipe, on, 8);
        }
        TPipe first;
        Relay(first, on, 16);
        on.wrong ? void() : first.Destroy();
        TPipe second; // second pipe
        Relay(second, on, 24);
    } else if (which == 21) {
        TPipe pipe;
        TBufPool<TPosition::VECCALC, 8> whole, part, twin;
        OwnPool own;
        pipe.InitBufPool(whole, 512);
        whole.InitBufPool(part, on.wrong ? 224 : 256);
        whole.InitBufPool(twin, 256 - 32 * on.wrong, part);
        pipe.InitBufPool(own, 256);
        Relay(part, on, 0);
        part.Reset();
        Relay(twin, on, 8);
        twin.Reset();
        Relay(own, on, 16);
        own.Reset();
        Relay(whole, on, 24);
    } else if (which == 22) {
        TPipe pipe;
        TBuf<> none, buffer;
        pipe.InitBuffer(none, 0);
        pipe.InitBuffer(buffer, 1024);
        Tensor stack;
        PopStackBuffer<float, TPosition::LCM>(stack);
        Duplicate(stack, float(int32_t(stack.GetSize())), 8);
        Adds(buffer.GetWithOffset<float>(8, on.wrong ? 1000 : 64), stack, 1.0f, 8); // past its buffer
        Settle();
        DataCopy(on.out, buffer.Get<float>(24)[16], 8);
        Settle();
        GlobalTensor<float> rest = on.out[9];
        InitGlobalMemory(rest, 3, 2.0f);
    } else if (which == 23) {
        // A tensor of all the memory, as older kernels make it.
        LocalTensor<uint8_t> all;
        all.InitBuffer(0, TOTAL_UB_SIZE + 32 * on.wrong);
        all.address_.logicPos = static_cast<uint8_t>(TPosition::VECIN); // too large
        const Tensor top = all[TOTAL_UB_SIZE - 32].ReinterpretCast<float>();
        DataCopy(top, on.x[8], 8);
        set_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID1);
        wait_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID1);
        DataCopy(on.out[block_idx], top, 8);
    } else if (which == 24) {
        const Tensor kept(TPosition::VECCALC, on.wrong ? TMP_UB_OFFSET : 8192, 8);
        Duplicate(kept, 4.0f, 8);
        Select(on.c, on.b.ReinterpretCast<uint8_t>(), on.a, on.a, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
        Settle();
        DataCopy(on.out, kept, 8); // kept in the scratch
    } else if (which == 25) {
        ascendc_assert(!on.wrong, "%d is wrong", 42); // asserted
        ASCENDC_ASSERT(false, { KERNEL_LOG(KERNEL_ERROR, "a card's build drops this"); });
        static_assert(Std::is_same_v<Conditional<false, half, float>::type, float> && Std::get<1>(MakeLayout(MakeShape(2, 3), MakeStride()).GetShape()) == 3);
        const int64_t values[] = {DivCeil(65, 32), AlignUp(65, ONE_BLK_SIZE), ScalarCountLeadingZero(1), GetSFFValue<0>(7), GetBitCount<1>(7), Std::min(4, 3u), block_num};
        for (int i = 0; i < 7; ++i) {
            on.out(i) = float(values[i]);
        }
        on.out(7) = ToFloat(ToBfloat16(257.0f));
    } else if (which == 26) {
        on.wrong ? nullptr : GetUserWorkspace((GM_ADDR)on.out.GetPhyAddr(0) - RESERVED_WORKSPACE);
        on.c(0) = 6.0f;
        DataCopyPad(on.out, on.c, {1, 128, 0, 0, 0}); // part of a record
        Settle();
        DataCopyPad(on.out[1], on.b, {1, 124, 0, 0, 0});
    }
}

__aicore__ inline void InC(uint32_t which, bool wrong, __gm__ float* x, __gm__ float* out)
{
    asc_init();
    __ubuf__ float a[64];
    __ubuf__ float b[2 * 32];
    __ubuf__ half narrow[64];
    if (which == 30) {
        asc_copy_gm2ub(a, x + 8 + asc_get_block_idx(), 1, 8, 0, 0);
        asc_sync_notify(PIPE_MTE2, PIPE_V, EVENT_ID0);
        wrong ? void() : asc_sync_wait(PIPE_MTE2, PIPE_V, EVENT_ID0);
        asc_add(b, a, a, 1, 1, 1, 1, 8, 8, 8); // unordered in C
        asc_float2half_rn(narrow, b, 64);
        asc_half2float(b, narrow, 64);
        asc_mul_scalar_sync(b + 32, b + 32, -1.0f, 32);
        asc_copy_ub2gm(out, b, sizeof(b));
    } else if (which == 31) {
        asc_duplicate_sync(a, 3.0f, wrong ? 65 : 64); // past its array
        for (int i = 0; i < 8; ++i) {
            b[i] = a[i] * i;
        }
        asc_copy_ub2gm_sync(out, b, 32);
    } else {
        b[0] = 1.0f;
        asc_copy_ub2gm_align(out, b, wrong ? 8 : 4); // half an array
    }
}

extern "C" __global__ __vector__ void cases(uint32_t which, uint32_t wrong, __gm__ float* x, __gm__ float* out)
{
    if (which >= 30) {
        return InC(which, wrong, x, out);
    }
    InitSocState();
    LocalMemAllocator<Hardware::UB> allocator;
    Operands on{{}, {}, allocator.Alloc<float, LEN>(), allocator.Alloc<float>(LEN), allocator.Alloc<TPosition::VECCALC, float, LEN>(), wrong != 0};
    on.x.SetGlobalBuffer(x);
    on.out.SetGlobalBuffer(out, LEN);
    DataCopy(on.a, on.x, LEN);
    Duplicate(on.b, 0.0f, LEN);
    Settle();
    if (which >= 20) {
        return Pipes(which, on);
    }
    which < 10 ? Masks(which, on) : Moves(which, on);
    Settle();
    DataCopy(on.out, on.b, LEN);
}

// The blocks take turns from the last to the first, and each adds its number to a sum.
extern "C" __global__ __mix__(0, 1) void in_turn(uint32_t wrong, __gm__ int32_t* words)
{
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 32);
    const LocalTensor<int32_t> sum = buffer.Get<int32_t>();
    GlobalTensor<int32_t> all;
    all.SetGlobalBuffer(words);
    InitOutput(all, 16, 0);
    SyncAll();

    const int32_t own = GetBlockIdx();
    while (ReadGmByPassDCache(words + 8) != GetBlockNum() - 1 - own) {
    }
    DataCopy(sum, all, 8);
    sum(0) = sum.GetValue(0) * 10 + own;
    DataCopy(all, sum, 8); // signalled too soon
    wrong ? void() : Settle();
    WriteGmByPassDCache(words + 8, int32_t(GetBlockNum() - own));
}

extern "C" __global__ __vector__ void listed(uint32_t index, __gm__ uint8_t* list, __gm__ uint64_t* out)
{
    ListTensorDesc tensors(list);
    TensorDesc<float> desc;
    uint64_t shape[2];
    desc.SetShapeAddr(shape);
    tensors.GetDesc(desc, index); // not listed
    GlobalTensor<uint64_t> found;
    found.SetGlobalBuffer(out);
    found(0) = tensors.GetSize(), found(1) = desc.GetShape(1), found(2) = reinterpret_cast<uint64_t>(desc.GetDataPtr());
}
