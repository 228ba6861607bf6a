// MEMLOG_SPANS: each thread's open spans, of scopes and of instrumented functions.
#pragma once

#include "recorder/threads.h"

namespace memlog {

/// Writes the Profiling record, having measured what a span costs.
void record_profiling_settings(Stream& stream);

inline bool wants_spans() { return !settings.span_globs.view().empty(); }

void begin_scope_span(const Name& name);
/// Ends spans until `count` are left.
void end_spans_above(uint32_t count);

/// Begins the spans of `scope` and of the scopes around it, but for those that `open` lies in too.
void begin_spans_of_path(const Name* scope, const Name* open);
/// Ends the first span past `count` of a scope that `scope` doesn't lie in, and all inside that one.
void end_spans_outside_path(const Name* scope, uint32_t count);

/// `caller` is the instrumented function, and `call_site` its return address.
void begin_function_span(const void* function, const void* call_site, unwind::Caller caller);
void end_function_span(const void* function, const void* call_site, unwind::Caller caller);

/// As the thread ends. The analyzer closes its spans at the ThreadEnd record.
void release_spans();

}  // namespace memlog
