// What the build of an operator project generates for its kernel, and no header of CANN's has.
#pragma once

#include "kernel_operator.h"

namespace ascend_module {

__aicore__ inline AscendC::GlobalTensor<uint8_t> BytesAt(__gm__ uint8_t* address, uint64_t size)
{
    AscendC::GlobalTensor<uint8_t> bytes;
    bytes.SetGlobalBuffer(address, size);
    return bytes;
}

template <typename Data>
__aicore__ inline void ReadTiling(Data& data, const __gm__ uint8_t* address)
{
    for (uint32_t at = 0; at < sizeof(Data); ++at) {
        reinterpret_cast<uint8_t*>(&data)[at] = address[at];
    }
}

} // namespace ascend_module

// CANN's own ignores its argument, and reads what that build's entry point has stored.
namespace AscendC {
__aicore__ inline GM_ADDR UserWorkspaceOf(GM_ADDR workspace)
{
#ifdef ASCEND_MOCK_PARAMETERS
    ascend_mock::registers.workspace = reinterpret_cast<uint64_t>(workspace) + RESERVED_WORKSPACE;
#endif
    return workspace + RESERVED_WORKSPACE;
}
} // namespace AscendC
#define GetUserWorkspace UserWorkspaceOf

// A compiler names these two if the kernel needs them.
struct name_the_struct_with_Source_tiling_data;
#ifdef ASCEND_NO_TILING_KEY
#undef TILING_KEY_VAR
#define TILING_KEY_VAR ascend_module::give_the_key_with_Source_tiling_key
#endif

#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#endif
#ifndef TILING_KEY_LIST
namespace ascend_module {
template <uint64_t key, uint64_t... keys>
constexpr bool isAmong = ((key == keys) || ...);
}
#define TILING_KEY_LIST(...) (ascend_module::isAmong<TILING_KEY_VAR, __VA_ARGS__>)
#endif

#undef REGISTER_TILING_DEFAULT
#undef REGISTER_TILING_FOR_TILINGKEY
#undef REGISTER_NONE_TILING
#define REGISTER_TILING_DEFAULT(Data) using AscendRegisteredTiling [[maybe_unused]] = Data
#define REGISTER_TILING_FOR_TILINGKEY(condition, Data)
#define REGISTER_NONE_TILING
#ifndef ASCEND_TILING_DATA
#define ASCEND_TILING_DATA AscendRegisteredTiling
using AscendRegisteredTiling = name_the_struct_with_Source_tiling_data;
#endif

// The read of the last byte has the mock check the buffer's length, at the kernel's line.
#define ASCEND_TILING_AT(address, size) \
    (ascend_module::BytesAt((__gm__ uint8_t*)(address), size).GetValue((size) - 1), (__gm__ uint8_t*)(address))
#define ASCEND_READ_TILING(name, address) ascend_module::ReadTiling(name, ASCEND_TILING_AT(address, sizeof(name)));

#undef GET_TILING_DATA
#undef GET_TILING_DATA_WITH_STRUCT
#undef GET_TILING_DATA_MEMBER
#undef GET_TILING_DATA_PTR_WITH_STRUCT
#undef COPY_TILING_WITH_STRUCT
#undef COPY_TILING_WITH_ARRAY
#undef __tiling_data_ptr__
#define GET_TILING_DATA(name, address) \
    ASCEND_TILING_DATA name; \
    ASCEND_READ_TILING(name, address)
#define GET_TILING_DATA_WITH_STRUCT(Data, name, address) \
    Data name; \
    ASCEND_READ_TILING(name, address)
#define GET_TILING_DATA_MEMBER(Data, member, name, address) \
    decltype(Data::member) name; \
    ASCEND_READ_TILING(name, (__gm__ uint8_t*)(address) + __builtin_offsetof(Data, member))
#define __tiling_data_ptr__ __gm__
#define GET_TILING_DATA_PTR_WITH_STRUCT(Data, name, address) \
    __gm__ Data* name = (__gm__ Data*)ASCEND_TILING_AT(address, sizeof(Data));
#define COPY_TILING_WITH_STRUCT(Data, member, name) \
    Data name##Copy, *name = &name##Copy; \
    ASCEND_READ_TILING(name##Copy, &(member))
#define COPY_TILING_WITH_ARRAY(Element, count, member, name) \
    Element name##Copy[count], (*name)[count] = &name##Copy; \
    ASCEND_READ_TILING(name##Copy, &(member))

// The host side's definition of a struct. Each field lies at its own alignment there too.
#define BEGIN_TILING_DATA_DEF(Data) struct Data {
#define TILING_DATA_FIELD_DEF(Field, name) Field name;
#define TILING_DATA_FIELD_DEF_ARR(Field, count, name) Field name[count];
#define TILING_DATA_FIELD_DEF_STRUCT(Field, name) alignas(8) Field name;
#define END_TILING_DATA_DEF };
