#include "launcher/attach/image.h"

#include <link.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace memlog::launcher {

Image::Image(pid_t process) : pid(process), tid(living_thread_of(pid)), memory(Memory::of(tid)) {
  using namespace std::chrono_literals;
  for (auto wait = 1ms; refresh(), !find_first_modules(); wait *= 2) {
    if (wait > 2s) throw Obstacle("it has not loaded glibc, the only C library that the tracer works with");
    std::this_thread::sleep_for(wait);
  }
}

void Image::refresh() {
  tid = living_thread_of(pid);
  mappings = mappings_of(tid);
  memory.require_alive();
  modules = find_modules(memory, mappings);
}

const LoadedModule* Image::module_at(uintptr_t address) const {
  const auto found =
      std::ranges::find_if(modules, [=](const auto& module) { return module.range.contains(address); });
  return found != modules.end() ? &*found : nullptr;
}

const LoadedModule* Image::tracer() const {
  const auto found = std::ranges::find_if(
      modules, [](const auto& module) { return module.name().find("libmemlog") != std::string::npos; });
  return found != modules.end() ? &*found : nullptr;
}

// Other namespaces have a C library too, so only the loader's list tells which is the program's. Its first
// entries never change.
bool Image::find_first_modules() {
  const auto found = std::ranges::find_if(modules, [&](const LoadedModule& module) {
    return module.name().starts_with("ld-") && RemoteSymbols(memory, module).has("_r_debug");
  });
  if (found == modules.end()) return false;
  loader = *found;
  first_modules.clear();
  const auto list = memory.read<r_debug>(RemoteSymbols(memory, loader).address("_r_debug"));
  for (uintptr_t next = address_of(list.r_map); next != 0 && first_modules.size() < modules.size();) {
    const auto entry = memory.read<link_map>(next);
    next = address_of(entry.l_next);
    const LoadedModule* module = module_at(address_of(entry.l_ld));
    if (module == nullptr) continue;
    first_modules.push_back(*module);
    if (!module->name().starts_with("libc.so") && !module->name().starts_with("libc-")) continue;
    c_library = RemoteSymbols(memory, *module);
    if (c_library.has("gnu_get_libc_version")) return true;
  }
  return false;
}

}  // namespace memlog::launcher
