// What the analyzer throws.
#pragma once

#include <stdexcept>

namespace memlog {

/// Unreadable input or a query that makes no sense. The message names the file and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace memlog
