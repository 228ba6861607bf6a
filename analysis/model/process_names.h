// What processes and threads are called in a report.
#pragma once

#include <string>
#include <vector>

#include "model/catalog.h"

namespace memlog {

/// The last part of the command's first word. Empty if the log has no command.
std::string program_name(const ProcessInfo& process);

/// By id. A name stands alone where it can, so that it means the same in another run; otherwise it gets its
/// id.
std::vector<std::string> distinct_process_names(const Catalog& catalog);
std::vector<std::string> distinct_thread_names(const Catalog& catalog);

}  // namespace memlog
