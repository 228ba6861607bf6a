// Parts of the heap that the tracer knows of and can't see. A report with one is not complete.
#pragma once

#include <initializer_list>
#include <string_view>

namespace memlog {

class Stream;

/// Logs the reason, given in parts, unless it has been logged before.
void record_blind_spot(std::initializer_list<std::string_view> reason);

/// A forked child has its parent's.
void record_inherited_blind_spots(Stream& stream);

}  // namespace memlog
