// What the vendor's compiler adds to C++: its keywords, and the macros that name the chip and the core.
#pragma once

#if __NPU_ARCH__ == 1001
#define __CCE_AICORE__ 100
#define __DAV_C100__ 1
#elif __NPU_ARCH__ == 2002
#define __CCE_AICORE__ 200
#define __DAV_M200__ 1
#elif __NPU_ARCH__ == 3002
#define __CCE_AICORE__ 300
#define __DAV_M300__ 1
#elif __NPU_ARCH__ == 2201
#define __CCE_AICORE__ 220
#else
#define __CCE_AICORE__ 310
#define __DAV_C310__ 1
#endif

// The type of core that this build is for, if it is for one alone.
#if defined(ASCEND_MOCK_CORE) && __NPU_ARCH__ == 2201
#if ASCEND_MOCK_CORE == 0
#define __DAV_VEC__ 1
#define __DAV_C220_VEC__ 1
#else
#define __DAV_CUBE__ 1
#define __DAV_C220_CUBE__ 1
#endif
#elif defined(ASCEND_MOCK_CORE) && __NPU_ARCH__ == 3510
#if ASCEND_MOCK_CORE == 0
#define __DAV_VEC__ 1
#define __DAV_C310_VEC__ 1
#else
#define __DAV_CUBE__ 1
#define __DAV_C310_CUBE__ 1
#endif
#endif

// The scan for kernels reads these.
#ifndef ASCEND_MOCK_SCAN
#define __global__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#define KERNEL_TASK_TYPE(key, type)
#define KERNEL_TASK_TYPE_DEFAULT(type)
#endif

#ifdef ASCEND_GENERATED
// Device code is inlined whole, so GCC refuses recursion, as the vendor's compiler does.
#define __aicore__ __attribute__((always_inline))
#else
#define __aicore__
#endif
#define __schedmode__(mode)
#define __gm__
#define GM_ADDR uint8_t*

#ifndef ASCEND_GENERATED
#define __host__
#define __forceinline__ inline
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __kfc_workspace__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __check_sync_alias__
#define __sync_noalias__
#define ASCENDC_HOST_AICORE
#define ENABLE_DETERMINISTIC()

#include "operator_project.h"
#endif
