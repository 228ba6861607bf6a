// One line of /proc/self/status.
#pragma once

#include "os/text.h"

namespace memlog::os {

using StatusValue = Text<127>;

/// What follows "NAME:" and its blanks. Empty if there is no such line.
StatusValue own_status(std::string_view name);

}  // namespace memlog::os
