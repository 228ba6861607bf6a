// Copies into the log the function names of modules whose files may be gone by the time of the report:
// libraries that a program unpacks and deletes, memfds, plugins, and files that an upgrade has replaced.
#pragma once

#include "log/writer.h"
#include "os/module_image.h"
#include "os/text.h"

namespace memlog {

/// For a module that the loader has just mapped, and whose file is therefore still there.
void log_functions_if_fleeting(const os::ModuleImage& image);

/// Completes a module's record. If its file has gone unforeseen, this logs the functions that it exports.
/// `changed_ns` is the ctime of the file that is now at its path, or UINT64_MAX if there is none.
void add_logged_functions(format::Module& module, uint64_t changed_ns, log::Writer& writer);

}  // namespace memlog
