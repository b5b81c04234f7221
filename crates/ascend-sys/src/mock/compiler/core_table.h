// The way from a kernel to its core: the layouts of `ascend_core::aicore`.
#pragma once

#include <stddef.h>
#include <string.h>

#include "scalar_types.h"

namespace ascend_mock {

struct Site {
    const char* file;
    uint32_t fileLen;
    uint32_t line;
    static Site Here(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE())
    {
        return {file, static_cast<uint32_t>(strlen(file)), line};
    }
};

struct Local {
    uint32_t offset;
    uint32_t bytes;
};

struct Global {
    void* address;
    uint64_t len;
    const char* name = "";
    size_t nameLen = 0;
    uint8_t usage = 0;
};

struct Event {
    uint8_t from;
    uint8_t to;
};

struct Bursts {
    uint64_t start;
    uint64_t count;
    uint64_t len;
    uint64_t globalGap;
    uint32_t localGap;
    bool isPlain;
    bool isRounded = isPlain;
    bool isScratch = false;
};

struct Padding {
    uint64_t left;
    uint64_t right;
    uint64_t value;
    bool hasValue;
};

struct Table {
    bool (*initQueue)(void*, Site, uint8_t position, bool nd2nz, uint32_t depth, uint64_t buffers, uint64_t bytes, uint32_t* queue);
    bool (*placeQueue)(void*, Site, uint8_t position, uint32_t depth, uint64_t buffers, Local first, uint32_t* queue);
    bool (*place)(void*, Site, uint8_t memory, uint64_t address, uint64_t bytes, Local* tensor);
    bool (*rest)(void*, Site, uint8_t memory, Local* tensor);
    bool (*unreserve)(void*, Site, uint8_t memory);
    bool (*retire)(void*, Site, uint32_t queue);
    bool (*resetPipe)(void*, Site);
    bool (*window)(void*, Site, uint64_t* start);
    bool (*blank)(void*, Site, Local array);
    bool (*notice)(void*, Site, Local array);
    bool (*initBuffer)(void*, Site, uint8_t memory, uint64_t bytes, Local* tensor);
    bool (*alloc)(void*, Site, uint32_t queue, Local* tensor);
    bool (*enque)(void*, Site, uint32_t queue, Local tensor);
    bool (*deque)(void*, Site, uint32_t queue, Local* tensor);
    bool (*free)(void*, Site, uint32_t queue, Local tensor);
    bool (*freeAllEvents)(void*, Site, uint32_t queue);
    bool (*census)(void*, Site, uint32_t queue, uint32_t* counts);
    bool (*peekFlag)(void*, Site, Event event, uint32_t* id);
    bool (*reserveFlag)(void*, Site, Event event, uint32_t* id);
    bool (*releaseFlag)(void*, Site, Event event, uint32_t id);
    bool (*setFlag)(void*, Site, Event event, uint32_t id);
    bool (*waitFlag)(void*, Site, Event event, uint32_t id);
    bool (*barrier)(void*, Site, uint8_t unit);
    bool (*barrierAll)(void*, Site);
    bool (*turns)(void*, Site, uint64_t count);
    bool (*slice)(void*, Site, uint8_t dtype, Local* tensor, uint64_t start, uint64_t end);
    bool (*copyIn)(void*, Site, uint8_t dtype, Local dst, const Global* src, uint64_t start, uint64_t end);
    bool (*copyOut)(void*, Site, uint8_t dtype, const Global* dst, Local src, uint64_t start, uint64_t end);
    bool (*load)(void*, Site, uint8_t dtype, Local dst, const Global* src, const Bursts* bursts, const Padding* padding);
    bool (*store)(void*, Site, uint8_t dtype, const Global* dst, Local src, const Bursts* bursts);
    bool (*setAtomic)(void*, Site, uint8_t op, uint8_t dtype);
    bool (*clearAtomic)(void*, Site);
    bool (*flush)(void*, Site, const void* address);
    bool (*writeGlobal)(void*, Site, uint8_t dtype, const Global* dst, uint64_t index, const void* value);
    bool (*readGlobal)(void*, Site, uint8_t dtype, const Global* src, uint64_t index, void* value);
    bool (*readLocal)(void*, Site, uint8_t dtype, Local src, uint64_t index, void* value);
    bool (*writeLocal)(void*, Site, uint8_t dtype, Local dst, uint64_t index, const void* value);
    bool (*vector)(void*, Site, struct Issue* issue);
    bool (*transpose)(void*, Site, uint8_t dtype, Local dst, Local src, uint64_t rows, uint64_t cols);
    bool (*transposeBlocks)(void*, Site, uint8_t dtype, const Local dsts[16], const Local srcs[16], bool toHigh, bool fromHigh);
    bool (*ndToNz)(void*, Site, uint8_t dtype, Local dst, const Global* src, const struct NdToNz* copy);
    bool (*nzToNd)(void*, Site, uint8_t dtype, const Global* dst, Local src, const struct NzToNd* copy);
    bool (*loadData)(void*, Site, uint8_t dtype, Local dst, Local src, const struct FractalLoad* load);
    bool (*loadBias)(void*, Site, uint8_t to, Local dst, uint8_t from, Local src, uint64_t count);
    bool (*mmad)(void*, Site, const struct Product* product);
    bool (*fixpipe)(void*, Site, uint8_t to, const Global* dst, uint8_t from, Local src, const struct Results* results);
    bool (*moveSums)(void*, Site, uint8_t to, Local dst, uint8_t from, Local src, uint64_t fractals, bool relu);
    bool (*unfold)(void*, Site, uint8_t dtype, Local dst, Local src, const struct Unfold* load);
    bool (*fillFractals)(void*, Site, uint8_t dtype, Local dst, const uint16_t runs[3], const void* value);
    bool (*loadIndices)(void*, Site, Local dst, Local src, uint8_t fractals);
    bool (*clearUnitFlags)(void*, Site);
    bool (*readRows)(void*, Site, const struct Rows* rows, struct Cell* numbers);
    bool (*writeRows)(void*, Site, const struct Rows* rows, const struct Cell* numbers);
    bool (*awaitCount)(void*, Site, const Global* counters, uint64_t index, int32_t least, int32_t most);
    bool (*count)(void*, Site, const Global* counters, uint64_t index, int32_t value, bool adds);
    bool (*dump)(void*, Site, uint8_t dtype, const Global* global, Local local, uint32_t tag, uint64_t count);
    bool (*syncAddress)(void*, Site, uint64_t address);
    bool (*signal)(void*, Site, uint8_t reach, uint8_t unit, uint32_t id);
    bool (*waitForSignal)(void*, Site, uint32_t id);
    bool (*syncAll)(void*, Site, bool peersOnly);
    bool (*syncInSoftware)(void*, Site, const Global* counters, uint64_t start, Local work, uint32_t count);
    bool (*allocation)(void*, Site, const void* address, Global* bytes);
    bool (*manualSync)(void*, Site);
    bool (*trap)(void*, Site, const char* message, size_t len);
};

struct Block {
    const Table* table;
    void* core;
    const uint8_t* args;
    size_t argsLen;
    uint32_t index;
    uint32_t count;
    uint8_t coreType;
    uint32_t subIndex;
    uint32_t ratio;
};

// What one call sets for later ones.
struct Registers {
    struct {
        uint64_t low = ~0UL, high = ~0UL;
        // Whether `low` counts elements.
        bool counts = false;
    } mask;
    struct {
        // The feature maps of LoadData in 3-D.
        struct {
            uint16_t height, width;
            uint8_t left, right, top, bottom;
        } maps[2] = {};
        uint32_t filler = 0, boundary = 0;
        uint8_t repeats[2] = {1, 1};
        uint16_t repeatStride = 0;
        // For the copies out of L0C.
        uint16_t matrices = 0, srcMatrixStride = 0, dstMatrixStride = 0;
        uint64_t scale = 0;
        Local scales = {};
    } cube;
    uint64_t pad = 0;
    bool hasPad = false;
    uint16_t deqScale = 0;
    // What the last reduction and the last merge reported.
    uint64_t reduced = 0, merged = 0;
    int64_t cycle = 0;
    // What `GetUserWorkspace` gave.
    uint64_t workspace = 0;
    void* pipe = nullptr;
    bool hadPipe = false;
    // The innermost `__ubuf__` array.
    const struct Array* arrays = nullptr;
};

// Ascend C's calls name no core, so they find theirs here.
static thread_local const Block* block;
static thread_local Registers registers;
static thread_local uint8_t turns;

// While a core waits, others use its thread. This keeps those three on its own stack meanwhile.
struct Resume {
    const Block* ownBlock = block;
    Registers ownRegisters = registers;
    uint8_t ownTurns = turns;
    ~Resume() { block = ownBlock, registers = ownRegisters, turns = ownTurns; }
};

// Thrown once the core has recorded a fault.
struct Stop {};

template <typename Operation, typename... Arguments>
void Call(Operation Table::*operation, Site site, Arguments... arguments)
{
    if (!(block->table->*operation)(block->core, site, arguments...)) {
        throw Stop();
    }
}

inline void Require(bool condition, Site site, const char* problem)
{
    if (!condition) {
        Call(&Table::trap, site, problem, strlen(problem));
    }
}

inline void Tell(Site site, uint64_t count)
{
    Resume resume;
    Call(&Table::turns, site, count);
}

// Counts a turn of a loop. The core is told of 256 at a time, and ends an endless or aborted kernel.
constexpr bool Turn(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE())
{
    if (!__builtin_is_constant_evaluated() && ++turns == 0) {
        Tell(Site::Here(file, line), 256);
    }
    return true;
}

// The table carries an element in eight bytes.
template <typename T>
union Scalar {
    T value;
    uint64_t room;
    Scalar(T first = T()) : room(0) { value = first; }
};

template <typename T>
struct Element {
    static_assert(sizeof(T) == 0, "the mock has no such instruction for this element type; of int4b_t it has only casts, copies and quantisation");
    static constexpr uint8_t dtype = 0;
};

#define ASCEND_ELEMENT(type, id) \
    template <> \
    struct Element<type> { \
        static constexpr uint8_t dtype = id; \
    };

} // namespace ascend_mock

#define ASCEND_SITE ascend_mock::Site site = ascend_mock::Site::Here()
#define ASCEND_CALL(operation, ...) ascend_mock::Call(&ascend_mock::Table::operation, site, __VA_ARGS__)
#ifdef ASCEND_MOCK_CORE
#define ASCEND_CORE_TYPE ASCEND_MOCK_CORE
#else
#define ASCEND_CORE_TYPE (ascend_mock::block->coreType)
#endif
#define ASCEND_IS_AIV (ASCEND_CORE_TYPE == 0)
#define ASCEND_IS_AIC (ASCEND_CORE_TYPE == 1)
#define ASCEND_DTYPE(T) ascend_mock::Element<T>::dtype
