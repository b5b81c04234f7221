// Sorting. It works on records of 8 bytes, each with a score and an index.
#pragma once

namespace AscendC {

constexpr uint8_t MRG_SORT_ELEMENT_LEN = 4;

// The elements that so many records take.
template <typename T>
constexpr uint32_t GetSortLen(uint32_t records) { return records * (8 / sizeof(T)); }
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t records) { return GetSortLen<T>(records); }

template <typename T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
    MrgSortSrcList() {}
    MrgSortSrcList(ASCEND_OF(T) a, ASCEND_OF(T) b, ASCEND_OF(T) c, ASCEND_OF(T) d) : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[4], bool stops, uint16_t lists, uint16_t times)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(stops), validBit(lists), repeatTimes(times) {}
};

template <typename T>
void Sort32(ASCEND_OF(T) dst, ASCEND_OF(T) scores, ASCEND_OF(uint32_t) indices, int32_t groups, ASCEND_SITE)
{
    ASCEND_ISSUE(Sort32, T, T, dst.local, scores.local, indices.local).Run(groups, site);
}

// Each repeat moves all five tensors on by the length of the four lists.
template <typename T>
void MrgSort(ASCEND_OF(T) dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info, ASCEND_SITE)
{
    ascend_mock::Require(info.validBit == 3 || info.validBit == 7 || info.validBit == 15, site, "MrgSort takes a validBit of 3, 7 or 15");
    struct { uint16_t of[4]; } lens;
    uint32_t step = 0;
    for (int i = 0; i < 4; ++i) {
        lens.of[i] = info.validBit >> i & 1 ? info.elementLengths[i] : 0;
        step += GetSortLen<T>(lens.of[i]);
    }
    for (uint32_t i = 0, at = 0; i < info.repeatTimes; ++i, at += step) {
        ascend_mock::Issue issue = ASCEND_ISSUE(MrgSort, T, T, dst[at].local, src.src1[at].local, src.src2[at].local, src.src3[at].local, src.src4[at].local);
        ascend_mock::registers.merged = issue.In(info.ifExhaustedSuspension).With(lens).Run(0, site);
    }
}

// How many records the last merge took from each list.
inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth)
{
    const uint64_t all = ascend_mock::registers.merged;
    first = all, second = all >> 16, third = all >> 32, fourth = all >> 48;
}

template <typename T, bool stops = false>
void MrgSort(ASCEND_OF(T) dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4], uint32_t taken[4], uint16_t lists, int32_t times, ASCEND_SITE)
{
    MrgSort(dst, src, MrgSort4Info(lengths, stops, lists, times), site);
    for (int i = 0; stops && i < 4; ++i) {
        taken[i] = uint16_t(ascend_mock::registers.merged >> 16 * i);
    }
}

// On the chips that have Sort32, scores need no preparing.
template <typename T>
void Concat(LocalTensor<T>& prepared, ASCEND_OF(T) scores, ASCEND_OF(T), int32_t) { prepared = scores; }

template <typename T, bool isFullSort>
void Sort(ASCEND_OF(T) dst, ASCEND_OF(T) scores, ASCEND_OF(uint32_t) indices, ASCEND_OF(T) work, int32_t groups, ASCEND_SITE)
{
    Sort32(dst, scores, indices, groups, site);
    for (uint32_t run = 32, total = groups * 32; isFullSort && run < total; run *= 4) {
        DataCopy(work, dst, GetSortLen<T>(total), site);
        for (uint32_t first = 0; first + run < total; first += 4 * run) {
            MrgSort4Info info;
            for (uint32_t i = 0, at = first; i < 4 && at < total; ++i, at += run) {
                info.elementLengths[i] = total - at < run ? total - at : run;
                info.validBit |= 1 << i;
            }
            auto list = [&](uint32_t i) { return work[GetSortLen<T>(first + i * run)]; };
            MrgSort(dst[GetSortLen<T>(first)], {list(0), list(1), list(2), list(3)}, info, site);
        }
    }
}

// Each repeat gives 32 scores of float or 64 of half, with their indices.
template <typename T>
void Extract(ASCEND_OF(T) scores, ASCEND_OF(uint32_t) indices, ASCEND_OF(T) sorted, int32_t times, ASCEND_SITE)
{
    uint64_t kept;
    GatherMask(scores, sorted, sizeof(T) == 2 ? 3 : 1, false, 0, {1, uint16_t(times), 8, 0}, kept, site);
    GatherMask(indices, sorted.template ReinterpretCast<uint32_t>(), 2, false, 0, {1, uint16_t(times * 4 / sizeof(T)), 8, 0}, kept, site);
}

} // namespace AscendC
