// CANN's runtime, its run-time compiler, and the descriptions of operators' arguments.
// The vendor's runtime header is used if it is on the include path.
#pragma once

#include <cstddef>
#include <cstdint>

#define ASCEND_CALL(result, name, parameters, arguments) extern "C" result name parameters;

#if __has_include(<acl/acl.h>) && !defined(ASCEND_WITHOUT_CANN_HEADERS)
#include <acl/acl.h>
#else
#include "table/runtime_types.inc"
#include "table/runtime.inc"
#endif

typedef void* aclrtcProg;
#include "table/compiler.inc"
#include "table/operand_types.inc"
#include "table/operands.inc"

#undef ASCEND_CALL
