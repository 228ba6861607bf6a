#include "hooks/preload_variable.h"

#include "log/settings.h"
#include "os/loaded_modules.h"
#include "os/system_call.h"
#include "os/text.h"

namespace memlog {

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

}  // namespace memlog
