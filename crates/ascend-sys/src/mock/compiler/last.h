// What changes the meaning of C++, and so follows all other headers.
#pragma once

#ifdef ASCEND_GENERATED
#define float ascend_mock::Float
#else
#include "builtins.h"
#endif

// Written from the names that the chip lacks.
#include "ascend_chip.h"

// Every loop counts its turns.
#define for(...) for (__VA_ARGS__) if (!ascend_mock::Turn()) {} else
#define while(...) while (ascend_mock::Turn() && (__VA_ARGS__))

#ifdef ASCEND_GENERATED
// The vendor's compiler refuses these in a kernel, and the host's would not.
#pragma GCC poison double std virtual typeid dynamic_cast new malloc
#endif
