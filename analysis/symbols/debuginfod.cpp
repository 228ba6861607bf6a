#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace memlog {

namespace fs = std::filesystem;

/// Loaded on first use, as libdw loads it: linking it would add curl and TLS to every start.
struct Debuginfod::Client {
  Client() {
    if (library != nullptr) handle = function<void*()>("debuginfod_begin")();
  }
  ~Client() {
    if (handle != nullptr) function<void(void*)>("debuginfod_end")(handle);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library, name));
  }

  void* library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  void* handle = nullptr;
};

Debuginfod::Debuginfod() = default;
Debuginfod::~Debuginfod() = default;

fs::path Debuginfod::fetch(Kind kind, std::string_view build_id, std::vector<std::string>& problems) {
  // A server that doesn't answer would otherwise cost its timeout for each module.
  constexpr std::chrono::seconds patience{10};
  const bool has_servers =
      environment_variable("DEBUGINFOD_URLS").find_first_not_of(' ') != std::string::npos;
  if (!has_servers || build_id.empty() || time_lost_ > patience) return {};
  if (!client_) client_ = std::make_unique<Client>();
  if (client_->handle == nullptr) {
    problems.emplace_back("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 can't be loaded: install it");
    return {};
  }

  const auto start = std::chrono::steady_clock::now();
  char* path = nullptr;
  const int result = client_->function<int(void*, const char*, int, char**)>(
      kind == Kind::binary ? "debuginfod_find_executable" : "debuginfod_find_debuginfo")(
      client_->handle, build_id.data(), static_cast<int>(build_id.size()), &path);
  if (result >= 0) {
    close(result);
    return std::unique_ptr<char, void (*)(void*)>(path, std::free).get();
  }
  if (result == -ENOENT) return {};
  time_lost_ += std::chrono::steady_clock::now() - start;
  // The URLs are left out, since they may hold a password.
  problems.push_back(
      fmt::format("fetching from DEBUGINFOD_URLS failed ({}), so names or lines may be missing",
                  std::generic_category().message(-result)));
  return {};
}

fs::path Debuginfod::cache() {
  if (fs::path cache = environment_variable("DEBUGINFOD_CACHE_PATH"); !cache.empty()) return cache;
  const fs::path caches = environment_variable("XDG_CACHE_HOME");
  return (caches.empty() ? fs::path(environment_variable("HOME")) / ".cache" : caches) / "debuginfod_client";
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace memlog
