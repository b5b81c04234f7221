// The aclnn operators that the mock has. It takes the place of the vendor's aclnnop/ headers.
#pragma once

#include "cann.h"

#define ASCEND_CALL(result, name, parameters, arguments) extern "C" result name parameters;
#define ASCEND_RUN(name) \
    extern "C" aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);
#include "table/operators.inc"
#undef ASCEND_CALL
#undef ASCEND_RUN
