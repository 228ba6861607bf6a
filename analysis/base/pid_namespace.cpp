#include "base/pid_namespace.h"

#include <cstdlib>

namespace memlog {

uint32_t pid_namespace_of(const std::filesystem::path& process) {
  std::error_code error;
  const std::string link = read_symlink(process / "ns/pid", error);  // "pid:[4026531836]"
  return static_cast<uint32_t>(std::strtoull(link.c_str() + (link.find('[') + 1), nullptr, 10));
}

}  // namespace memlog
