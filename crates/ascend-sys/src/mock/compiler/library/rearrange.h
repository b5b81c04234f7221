// Routines that move elements, or choose between them.
#pragma once

namespace AscendC {

#define ASCEND_BROADCAST_HEAD (typename T, int32_t dim, int32_t axis, bool isReuseSource = false)
#define ASCEND_BROADCAST_BODY \
    static_assert((dim == 1 || dim == 2) && 0 <= axis && axis < dim, "Broadcast takes one or two dimensions, and an axis of those"); \
    const uint64_t rows = dim == 2 ? to[0] : 1, cols = to[dim - 1], srcRows = dim == 2 ? from[0] : 1, srcCols = from[dim - 1]; \
    call.Check((srcRows == rows || (srcRows == 1 && (axis == 0 || srcCols == 1))) && (srcCols == cols || (srcCols == 1 && (axis == dim - 1 || srcRows == 1))), \
        "Broadcast's shapes may differ only along its axis, where the source has one element"); \
    call.Check(srcRows == rows || srcCols == 1 || cols == Padded<T>(cols), "Broadcast along axis 0 needs rows of whole data blocks of 32 bytes"); \
    call.Limit(rows, cols), call.KeepBits(); \
    call.Write(dst, call.Read(src, srcRows * srcCols).Shaped(srcRows, srcCols).Sized(rows, cols))
#define ASCEND_BROADCAST(name) \
    ASCEND_ROUTINE(name, true, ASCEND_BROADCAST_HEAD, (ASCEND_TENSOR dst, ASCEND_TENSOR src, const uint32_t to[], const uint32_t from[]), (ASCEND_SITE), ASCEND_BROADCAST_BODY)
ASCEND_BROADCAST(Broadcast)
ASCEND_BROADCAST(BroadCast)

struct PadParams {
    uint16_t leftPad, rightPad;
    int32_t padValue;
    PadParams(uint16_t left = 0, uint16_t right = 0, int32_t value = 0) : leftPad(left), rightPad(right), padValue(value) {}
};

struct UnPadParams {
    uint16_t leftPad, rightPad;
    UnPadParams(uint16_t left = 0, uint16_t right = 0) : leftPad(left), rightPad(right) {}
};

// Rows that are whole data blocks already stay where they are, and have their ends overwritten.
ASCEND_ROUTINE(Pad, (sizeof(T) > 1), (typename T), (ASCEND_TENSOR dst, ASCEND_TENSOR src, const PadParams& p), (const PadTiling& tiling, ASCEND_SITE),
    const uint64_t rows = tiling.srcHeight, cols = tiling.srcWidth, width = Padded<T>(cols);
    const uint64_t left = width == cols ? 0 : p.leftPad, end = width == cols ? tiling.srcOriWidth : left + cols;
    call.Check(end + p.rightPad <= width, "Pad fills up a row's last data block, and no more");
    const Values x = call.Read(src, rows * cols).Shaped(rows, cols);
    call.Write(dst, Values::Of(rows, width, [&](uint64_t row, uint64_t col) {
        return col < left || (col >= end && (width > cols || col < end + p.rightPad)) ? Cell{double(p.padValue), true} : x(row, col - left);
    })))

ASCEND_ROUTINE(UnPad, (sizeof(T) > 1), (typename T), (ASCEND_TENSOR dst, ASCEND_TENSOR src, const UnPadParams& p), (const UnPadTiling& tiling, ASCEND_SITE),
    call.KeepBits();
    call.Write(dst, call.Read(src, tiling.srcHeight, tiling.srcWidth - p.rightPad, tiling.srcWidth)))

// The tiling has a matrix's rows and columns; or the batch, the heads, and the padded columns and rows of each.
#define ASCEND_TRANSPOSITION(name) \
    ASCEND_ROUTINE(name, (sizeof(T) > 1), (typename T), (ASCEND_TENSOR dst, ASCEND_TENSOR src), (TransposeType type, const ConfusionTransposeTiling& t, ASCEND_SITE), \
        call.KeepBits(); \
        if (type == TransposeType::TRANSPOSE_ND2ND_ONLY) { \
            call.Write(dst, call.Read(src, t.param1, t.param2).Transposed()); \
        } else { \
            call.Check(type == TransposeType::TRANSPOSE_NZ2ND_0213, "the mock's " #name " has TRANSPOSE_ND2ND_ONLY and TRANSPOSE_NZ2ND_0213, and no other TransposeType"); \
            const uint64_t heads = t.param2, cols = t.param3, rows = t.param4; \
            const Values x = call.Read(src, t.param1 * heads, rows * cols); \
            call.Write(dst, Values::Of(x.rows * rows, cols, [&](uint64_t at, uint64_t col) { \
                return x(at / heads / rows * heads + at % heads, (col / 16 * rows + at / heads % rows) * 16 + col % 16); \
            })); \
        })
ASCEND_TRANSPOSITION(Transpose)
ASCEND_TRANSPOSITION(ConfusionTranspose)

struct TransDataConfig {
    DataFormat srcFormat, dstFormat;
};

template <typename From, typename To>
struct TransDataParams {
    From srcLayout;
    To dstLayout;
};

// Between NCDHW, whose planes are padded to whole data blocks, and a format whose channels are in sixteens.
ASCEND_ROUTINE(TransData, (sizeof(T) == 2), (const TransDataConfig& config, typename T, typename From, typename To), (ASCEND_TENSOR dst, ASCEND_TENSOR src),
    (const TransDataParams<From, To>& p, ASCEND_SITE),
    constexpr bool packs = config.srcFormat == DataFormat::NCDHW;
    constexpr DataFormat packed = packs ? config.dstFormat : config.srcFormat;
    static_assert((packs || config.dstFormat == DataFormat::NCDHW) && (packed == DataFormat::NDC1HWC0 || packed == DataFormat::FRACTAL_Z_3D),
        "TransData goes between NCDHW, and NDC1HWC0 or FRACTAL_Z_3D");
    const auto shape = std::get<packs ? 0 : 1>(std::make_pair(p.srcLayout, p.dstLayout)).GetShape();
    const uint64_t n = std::get<0>(shape), c = std::get<1>(shape), d = std::get<2>(shape), area = uint64_t(std::get<3>(shape)) * std::get<4>(shape);
    const uint64_t groups = (c + 15) / 16, batch = packed == DataFormat::NDC1HWC0 ? n : Padded<T>(n), plane = Padded<T>(area);
    const uint64_t plainCount = n * c * d * plane, packedCount = batch * d * groups * area * 16;
    call.KeepBits(), call.Limit(1, packs ? packedCount : plainCount);
    const Values x = call.Read(src, packs ? plainCount : packedCount), y = Values(0).First(packs ? packedCount : plainCount);
    for (uint64_t at = 0; at < n * c * d * area; ++at) {
        const uint64_t item = at / area / d / c, channel = at / area / d % c, pixel = (at / area % d * groups + channel / 16) * area + at % area;
        const uint64_t loose = at / area * plane + at % area;
        const uint64_t tight = (packed == DataFormat::NDC1HWC0 ? item * d * groups * area + pixel : pixel * batch + item) * 16 + channel % 16;
        y.Data()[packs ? tight : loose] = x(0, packs ? loose : tight);
    }
    call.Write(dst, y))

struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
using SelectWithBytesMaskShapeInfo = DropOutShapeInfo;

// The modes 1 and 2 have a byte for each element, 3 and 4 a bit; 0 goes by the shapes. In 2 and 3 the mask's rows have no gaps.
ASCEND_ROUTINE(DropOut, ASCEND_REAL, (typename T, bool isInitBitMode = false, uint32_t mode = 0), (ASCEND_TENSOR dst, ASCEND_TENSOR src, const LocalTensor<uint8_t>& mask),
    (float keepProb, const DropOutShapeInfo& p, ASCEND_SITE),
    const bool isBits = mode == 0 ? p.srcLastAxis > p.maskLastAxis : mode > 2;
    const uint64_t rows = p.firstAxis, cols = p.srcLastAxis, per = isBits ? 8 : 1, pitch = mode == 2 || mode == 3 ? cols : p.maskLastAxis * per;
    const Values x = call.Read(src, rows * cols).Shaped(rows, cols), bytes = call.Read(mask, (rows * pitch + per - 1) / per);
    const Values kept = Values::Of(rows, cols, [&](uint64_t row, uint64_t col) {
        const Cell byte = bytes(0, (row * pitch + col) / per);
        return Cell{isBits ? int(byte.value) >> (row * pitch + col) % 8 & 1 : byte.value, byte.isWritten};
    });
    call.Write(dst, kept.Choose(x / keepProb, 0)))

#define ASCEND_ROUTINE_SELECTION(name, operands, ...) \
    ASCEND_OVERLOAD(name, ASCEND_REAL, (typename T, typename U, bool isReuseMask = true), \
        (ASCEND_TENSOR dst, ASCEND_ALL operands, const LocalTensor<U>& mask, const LocalTensor<uint8_t>& scratch, const SelectWithBytesMaskShapeInfo& p, ASCEND_SITE), \
        scratch.local, \
        const Values x = call.Read(src, p.firstAxis, p.srcLastAxis); \
        call.Write(dst, call.Read(mask, p.firstAxis, p.srcLastAxis, p.maskLastAxis).Choose(__VA_ARGS__)))
#define ASCEND_SELECTIONS(name) \
    ASCEND_ROUTINE_SELECTION(name, (ASCEND_TENSOR src, ASCEND_NUMBER other), ValueOf(other), x) \
    ASCEND_ROUTINE_SELECTION(name, (ASCEND_NUMBER other, ASCEND_TENSOR src), x, ValueOf(other))
ASCEND_SELECTIONS(Select)
ASCEND_SELECTIONS(SelectWithBytesMask)

} // namespace AscendC
