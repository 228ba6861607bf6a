// Fetches files by build id from the servers in DEBUGINFOD_URLS. Without that variable it does nothing.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace memlog {

class Debuginfod {
 public:
  enum class Kind : uint8_t { debug_file, binary };

  Debuginfod();
  ~Debuginfod();

  /// The file's place in the cache, or empty. That a server doesn't have it is none of the `problems`.
  std::filesystem::path fetch(Kind kind, std::string_view build_id, std::vector<std::string>& problems);

  /// Where libdebuginfod keeps what it has fetched, for any program.
  static std::filesystem::path cache();

 private:
  struct Client;
  std::unique_ptr<Client> client_;
  std::chrono::steady_clock::duration time_lost_{};
};

/// Empty if it is unset.
std::string environment_variable(const char* name);

}  // namespace memlog
