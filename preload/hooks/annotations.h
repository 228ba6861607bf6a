// The tracer's side of memlog.h.
#pragma once

#include <memlog.h>

namespace memlog {

extern const memlog_tracer_ annotation_functions;

}  // namespace memlog
