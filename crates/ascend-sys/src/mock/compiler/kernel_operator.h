// Ascend C for the mock device: each call goes to the core's C table, which checks and runs it.
#pragma once

#include "keywords.h"
#include "core_table.h"
#include "arguments.h"
// Written from the core's lists of element types and instructions.
#include "ascend_lists.h"

#include "tensors.h"
#include "flags.h"
#include "pipe.h"
#include "debug.h"
#include "issue.h"
#include "copies.h"
#include "vector_unit.h"
#include "convert.h"
#include "rearrange.h"
#include "sorting.h"
#include "cube_unit.h"
#include "cube_results.h"
#include "cross_core.h"

#ifndef ASCEND_GENERATED
#include "helpers.h"
#include "global_memory.h"
#include "c_api.h"
#include "cube_loads.h"
#include "counters.h"
#include "library.h"
#endif

#include "last.h"
