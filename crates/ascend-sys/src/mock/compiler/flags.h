// Flags and barriers between the pipes of one core.
#pragma once

enum pipe_t : uint8_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

// The compiler's own forms.
inline void pipe_barrier(pipe_t pipe, ASCEND_SITE)
{
    pipe == PIPE_ALL ? ascend_mock::Call(&ascend_mock::Table::barrierAll, site) : ASCEND_CALL(barrier, pipe);
}

inline void set_flag(pipe_t from, pipe_t to, int32_t id, ASCEND_SITE)
{
    ascend_mock::Require(from != PIPE_ALL && to != PIPE_ALL, site, "a flag is between two pipes, and PIPE_ALL is none");
    from == to ? pipe_barrier(from, site) : ASCEND_CALL(setFlag, ascend_mock::Event{from, to}, id);
}

inline void wait_flag(pipe_t from, pipe_t to, int32_t id, ASCEND_SITE)
{
    ascend_mock::Require(from != PIPE_ALL && to != PIPE_ALL, site, "a flag is between two pipes, and PIPE_ALL is none");
    from == to ? void() : ASCEND_CALL(waitFlag, ascend_mock::Event{from, to}, id);
}

namespace AscendC {

// Each is numbered by the pipe that sets it, and the pipe that waits.
enum class HardEvent : uint8_t {
    S_V = 0x01, S_MTE2, S_MTE3,
    V_S = 0x10, V_V, V_MTE2, V_MTE3, V_MTE1, V_M,
    MTE2_S = 0x20, MTE2_V, MTE2_MTE3 = 0x23, MTE2_MTE1, MTE2_M, MTE2_FIX,
    MTE3_S = 0x30, MTE3_V, MTE3_MTE2, MTE3_MTE1 = 0x34,
    MTE1_V = 0x41, MTE1_MTE2, MTE1_MTE3, MTE1_M = 0x45, MTE1_FIX,
    M_S = 0x50, M_V, M_MTE2, M_MTE1 = 0x54, M_FIX = 0x56,
    FIX_S = 0x60, FIX_MTE2 = 0x62, FIX_MTE3, FIX_MTE1, FIX_M, FIX_FIX,
};
using TEventID = int8_t;

constexpr ascend_mock::Event PipesOf(HardEvent event) { return {uint8_t(uint8_t(event) >> 4), uint8_t(uint8_t(event) & 15)}; }

template <pipe_t pipe>
void PipeBarrier(ASCEND_SITE) { pipe_barrier(pipe, site); }

template <HardEvent event>
void SetFlag(int32_t id, ASCEND_SITE) { set_flag(pipe_t(PipesOf(event).from), pipe_t(PipesOf(event).to), id, site); }

template <HardEvent event>
void WaitFlag(int32_t id, ASCEND_SITE) { wait_flag(pipe_t(PipesOf(event).from), pipe_t(PipesOf(event).to), id, site); }

} // namespace AscendC

namespace ascend_mock {

// Makes one pipe wait for another, with a flag that is not reserved.
inline void Order(pipe_t from, pipe_t to, Site site)
{
    uint32_t id;
    ASCEND_CALL(peekFlag, Event{from, to}, &id);
    set_flag(from, to, id, site);
    wait_flag(from, to, id, site);
}

} // namespace ascend_mock
