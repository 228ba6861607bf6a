#include "hooks/preload_variable.h"

#include <algorithm>
#include <span>

#include "log/settings.h"
#include "os/loaded_modules.h"
#include "os/system_call.h"
#include "os/text.h"

namespace memlog {
namespace {

constexpr std::string_view preload_start = "LD_PRELOAD=";

}  // namespace

void make_preload_absolute() {
  static constinit os::Text<8191> variable;
  constexpr std::string_view name = "LD_PRELOAD";
  const std::string_view own_path = os::own_module()->l_name;
  char** entry = find_variable(os::environment(), name);
  if (entry == nullptr || own_path.starts_with('/')) return;
  const std::string_view old_text = *entry;
  size_t at = old_text.find(own_path, name.size());
  while (at != std::string_view::npos &&
         std::string_view("=: ").find(old_text[at - 1]) == std::string_view::npos) {
    at = old_text.find(own_path, at + 1);
  }
  if (at == std::string_view::npos || old_text.size() > os::Path::capacity) return;

  variable << std::string_view(old_text.data(), at);
  const long folder_bytes = os::call(SYS_getcwd, variable.data() + at, os::Path::capacity) - 1;
  // The loader splits the list at spaces and colons.
  if (folder_bytes <= 0 ||
      std::string_view(variable.data() + at).find_first_of(": ") != std::string_view::npos)
    return;
  variable.resize(at + static_cast<size_t>(folder_bytes)) << "/" << old_text.data() + at;
  *entry = variable.data();
}

size_t environment_copy_bytes(char* const* environment) {
  size_t size_bytes = sizeof(char*);
  for (char* const* entry = environment; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    size_bytes += sizeof(char*) + (text.starts_with(preload_start) ? text.size() + 1 : 0);
  }
  return size_bytes;
}

char* const* copy_without_tracer(char* const* environment, void* room) {
  size_t count = 0;
  while (environment[count] != nullptr) ++count;
  const std::span copy(static_cast<char**>(room), count);
  char* end = reinterpret_cast<char*>(std::copy_n(environment, count + 1, copy.data()));
  const std::string_view own_name = os::file_name_of(os::own_module()->l_name);
  for (char*& entry : copy) {
    std::string_view rest = entry;
    if (!rest.starts_with(preload_start)) continue;
    entry = end;
    end = std::ranges::copy(preload_start, end).out;
    for (rest.remove_prefix(preload_start.size()); !rest.empty();) {
      const std::string_view path(rest.data(), std::min(rest.find_first_of(": "), rest.size()));
      const std::string_view with_separator(rest.data(), std::min(path.size() + 1, rest.size()));
      if (os::file_name_of(path) != own_name) end = std::ranges::copy(with_separator, end).out;
      rest.remove_prefix(with_separator.size());
    }
    *end++ = '\0';
  }
  return copy.data();
}

}  // namespace memlog
