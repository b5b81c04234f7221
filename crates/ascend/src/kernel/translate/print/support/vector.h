// NEAREST rounds to nearest even, in a conversion for which the older chips have only that.
constexpr AscendC::RoundMode NEAREST = CHIP_ARCH < 2201 ? AscendC::RoundMode::CAST_NONE : AscendC::RoundMode::CAST_RINT;

// NotOn stops the kernel on the architectures that lack the next instruction.
template <typename... Architectures>
__aicore__ inline void NotOn(Architectures... lacking)
{
    Require(((lacking != CHIP_ARCH) && ...));
}

// ShiftAmount is at most the width of an element.
template <typename T>
__aicore__ inline T ShiftAmount(T amount)
{
    Require(static_cast<uint64_t>(amount) <= 8 * sizeof(T));
    return amount;
}

// Reinterpret gives a tensor's bytes as another type.
template <typename To, typename T>
__aicore__ inline AscendC::LocalTensor<To> Reinterpret(const AscendC::LocalTensor<T>& tensor)
{
    Require(tensor.GetPhyAddr() % sizeof(To) == 0);
    return tensor.template ReinterpretCast<To>();
}

// Nibbles gives bytes as an even number of integers of 4 bits.
__aicore__ inline AscendC::LocalTensor<AscendC::int4b_t> Nibbles(const AscendC::LocalTensor<int8_t>& bytes, uint64_t count)
{
    Require(count % 2 == 0);
    Within(count / 2, bytes);
    return bytes.ReinterpretCast<AscendC::int4b_t>();
}

// Parts cuts a tensor into an array of tensors.
template <typename Tensors, typename T>
__aicore__ inline Tensors Parts(const AscendC::LocalTensor<T>& tensor, uint64_t len)
{
    Tensors parts;
    for (uint64_t i = 0; i < sizeof(parts.items) / sizeof(parts.items[0]); ++i) {
        parts.items[i] = Slice(tensor, i * len, (i + 1) * len);
    }
    return parts;
}

// MaskOf is a mask that has enough bits.
__aicore__ inline AscendC::LocalTensor<uint8_t> MaskOf(const AscendC::LocalTensor<uint8_t>& mask, uint64_t bits)
{
    Require(bits <= 8UL * mask.GetSize() && IsAligned(mask));
    return mask;
}

// Compared is a count rounded up to whole repeats, which is all that a comparison takes.
__aicore__ inline uint64_t Compared(const AscendC::LocalTensor<uint8_t>& mask, uint64_t count, uint64_t lanes)
{
    uint64_t whole = (count + lanes - 1) / lanes * lanes;
    MaskOf(mask, whole < count ? count : whole);
    return whole;
}

// Walk is an instruction's mask, repeats and strides, checked against its tensors.
struct Walk {
    static constexpr uint64_t dense = ~0UL;
    uint64_t mask[2];
    uint64_t given[3][2];
    uint32_t lanes;
    uint16_t times;
    uint16_t block[3] = {1, 1, 1};
    uint16_t repeat[3] = {8, 8, 8};
    template <typename Given>
    __aicore__ inline Walk(const Given& repeats, uint32_t lanes, uint64_t mostTimes, uint64_t mostBlock, uint64_t mostRepeat)
        : lanes(lanes)
    {
        Require(repeats.times <= mostTimes && repeats.strides.items[0].items[0] > 0);
        for (int i = 0; i < 3; ++i) {
            given[i][0] = repeats.strides.items[i].items[0];
            given[i][1] = repeats.strides.items[i].items[1];
            Require(mostBlock == 1 ? given[i][0] == 1 : given[i][0] <= mostBlock);
            Require(given[i][1] <= mostRepeat || given[i][1] == dense);
        }
        mask[0] = repeats.mask.items[0] & (lanes < 64 ? (1UL << lanes) - 1 : ~0UL);
        mask[1] = lanes > 64 ? repeats.mask.items[1] : 0;
        times = (mask[0] | mask[1]) == 0 ? 0 : repeats.times;
    }
    __aicore__ inline explicit operator bool() const { return times > 0; }
    __aicore__ inline uint64_t Count() const { return static_cast<uint64_t>(times) * lanes; }
    __aicore__ inline bool Has(uint64_t lane) const { return (mask[lane % lanes / 64] >> (lane % lanes % 64) & 1) != 0; }
    // The mask of `count` lanes from `first` on, which lie in one data block.
    __aicore__ inline uint64_t Some(uint32_t first, uint32_t count) const { return mask[first / 64] >> (first % 64) & ((1UL << count) - 1); }
    // The lanes up to the last that is set, which there must be.
    __aicore__ inline static uint32_t Width(uint64_t bits)
    {
        uint32_t width = 1;
        for (uint32_t step = 32; step > 0; step /= 2) {
            width += (bits >> (width - 1) >> step) != 0 ? step : 0;
        }
        return width;
    }
    __aicore__ inline uint64_t Reach() const { return Count() - lanes + (mask[1] != 0 ? 64 + Width(mask[1]) : Width(mask[0])); }
    __aicore__ inline Walk& Unmasked()
    {
        mask[0] = ~0UL;
        mask[1] = lanes > 64 ? ~0UL : 0;
        return *this;
    }
    template <typename T>
    __aicore__ inline Walk& Over(int place, int which, const AscendC::LocalTensor<T>& tensor)
    {
        constexpr uint32_t perBlock = 32 / sizeof(T);
        block[place] = given[which][0];
        repeat[place] = given[which][1] == dense ? lanes / perBlock : given[which][1];
        Require(IsAligned(tensor));
        for (uint32_t i = 0; times > 0 && i < lanes / perBlock; ++i) {
            uint64_t some = Some(i * perBlock, perBlock);
            uint64_t start = (times - 1UL) * repeat[place] + i * block[place];
            Require(some == 0 || start * perBlock + Width(some) <= tensor.GetSize());
        }
        return *this;
    }
    // No repeat may read what an earlier one wrote, unless the hardware hands it on.
    template <typename T>
    __aicore__ inline Walk& InPlace(const AscendC::LocalTensor<T>&, bool accumulates)
    {
        constexpr uint32_t perBlock = 32 / sizeof(T);
        if (repeat[0] == 0) {
            Require(times < 2 || (accumulates && !AscendC::IsSameType<T, int16_t>::value));
        }
        for (uint32_t i = 0; repeat[0] > 0 && repeat[0] <= 7 * block[0] && i < 8; ++i) {
            for (uint32_t j = i + 1; j < 8; ++j) {
                uint32_t gap = (j - i) * block[0];
                Require(gap % repeat[0] != 0 || gap / repeat[0] >= times || Some(i * perBlock, perBlock) == 0 || Some(j * perBlock, perBlock) == 0);
            }
        }
        return *this;
    }
    // The destination of a comparison.
    __aicore__ inline Walk& Bits(const AscendC::LocalTensor<uint8_t>& bits)
    {
        MaskOf(bits, Count());
        return *this;
    }
    // The destination of a reduction that gives `count` elements for each repeat.
    template <typename T>
    __aicore__ inline Walk& Results(const AscendC::LocalTensor<T>& dst, uint64_t count)
    {
        repeat[0] = given[0][1] == dense ? 1 : given[0][1];
        Require(times == 0 || ((times - 1UL) * repeat[0] + 1) * count <= dst.GetSize());
        Require(times == 0 || dst.GetPhyAddr() % Lesser<uint64_t>(count * sizeof(T), 32) == 0);
        return *this;
    }
    __aicore__ inline AscendC::UnaryRepeatParams Unary() const
    {
        return AscendC::UnaryRepeatParams(block[0], block[1], repeat[0], repeat[1]);
    }
    __aicore__ inline AscendC::BinaryRepeatParams Binary() const
    {
        return AscendC::BinaryRepeatParams(block[0], block[1], block[2], repeat[0], repeat[1], repeat[2]);
    }
};

// Reducible says whether there are any elements. A sum has 0 for `kept`, a search 1, and one for the index 2.
template <typename T>
__aicore__ inline bool Reducible(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& work, uint64_t count, uint32_t kept, bool strided)
{
    constexpr uint64_t lanes = 256 / sizeof(T), perBlock = 32 / sizeof(T);
    if (count == 0) {
        return false;
    }
    uint32_t results = kept == 2 ? 2 : 1;
    Require(results <= dst.GetSize() && dst.GetPhyAddr() % (results * sizeof(T)) == 0);
    Require(kept < 2 || sizeof(T) > 2 || count <= 65536);
    // Each round leaves a sum, or a value and an index, for each repeat. To find the index, all are kept.
    uint64_t left = (kept == 0 ? 1 : 2) * (count < lanes ? 1 : count / lanes);
    uint64_t room = (left + perBlock - 1) / perBlock * perBlock;
    for (int round = 0; kept == 2 && round < 2 && (round == 0 || left > 2); ++round) {
        left = (left + lanes - 1) / lanes * 2;
        room += (left + perBlock - 1) / perBlock * perBlock;
    }
    Require((kept == 0 && !strided && CHIP_ARCH == 2201) || (room <= work.GetSize() && IsAligned(work)));
    return true;
}

// Offsets checks that each offset of a gather is that of an element. The hardware would read any local memory.
template <typename T, typename Index>
__aicore__ inline AscendC::LocalTensor<uint32_t> Offsets(const AscendC::LocalTensor<T>& src, const AscendC::LocalTensor<Index>& given, uint64_t count, const Walk* walk)
{
    AscendC::LocalTensor<uint32_t> offsets = Reinterpret<uint32_t>(given);
    Require(IsAligned(src));
    for (int32_t i = 0, end = Within(count, offsets); i < end; ++i) {
        if (walk == nullptr || walk->Has(i)) {
            uint32_t offset = offsets.GetValue(i);
            Require(offset % sizeof(T) == 0 && offset / sizeof(T) < src.GetSize());
        }
    }
    return offsets;
}

// TakePattern packs the elements that a pattern picks, and gives their number.
template <typename T, typename Pattern>
__aicore__ inline uint64_t TakePattern(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, const Pattern& pattern, uint64_t count)
{
    uint64_t kept = 0;
    Require(IsAligned(dst));
    if (Within(count, src) > 0) {
        AscendC::GatherMask(dst, src, pattern, true, count, AscendC::GatherMaskParams(1, 1, 8, 8), kept);
    }
    return kept;
}

// Compress packs the elements whose bit is set. The hardware takes the bits in words as wide as an element.
template <typename T>
__aicore__ inline uint64_t Compress(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, const AscendC::LocalTensor<uint8_t>& mask, uint64_t count)
{
    count = Within(count, src);
    MaskOf(mask, (count + 8 * sizeof(T) - 1) / (8 * sizeof(T)) * (8 * sizeof(T)));
    if constexpr (sizeof(T) == 2) {
        return TakePattern(Slice(dst, 0, count), src, Reinterpret<uint16_t>(mask), count);
    } else {
        return TakePattern(Slice(dst, 0, count), src, Reinterpret<uint32_t>(mask), count);
    }
}

// SortGroups sorts each 32 scores into records of 8 bytes.
template <typename T, typename Index>
__aicore__ inline void SortGroups(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& scores, const AscendC::LocalTensor<Index>& indices, uint64_t groups)
{
    Require(groups <= 255);
    Within(32 * groups, scores, indices);
    Within(32 * groups * 8 / sizeof(T), dst);
    AscendC::Sort32(dst, scores, Reinterpret<uint32_t>(indices), static_cast<int32_t>(groups));
}

// MergeLists merges the first `lists` of four lists of records.
template <typename T, typename Lens>
__aicore__ inline void MergeLists(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& a, const AscendC::LocalTensor<T>& b, const AscendC::LocalTensor<T>& c, const AscendC::LocalTensor<T>& d, const Lens& lens, uint16_t lists)
{
    const AscendC::LocalTensor<T>* sources[] = {&a, &b, &c, &d};
    uint16_t lengths[4];
    uint64_t total = 0;
    for (int i = 0; i < 4; ++i) {
        uint64_t len = lens.items[i];
        Require(len == 0 || (len <= 4095 && len * 8 / sizeof(T) <= sources[i]->GetSize() && sources[i]->GetPhyAddr() % 8 == 0));
        lengths[i] = len;
        total += len;
    }
    Within(total * 8 / sizeof(T), dst);
    AscendC::MrgSort(dst, AscendC::MrgSortSrcList<T>(a, b, c, d), AscendC::MrgSort4Info(lengths, false, (1 << lists) - 1, 1));
}
