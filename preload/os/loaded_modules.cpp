#include "os/loaded_modules.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "os/symbol_table.h"

#if !__GLIBC_PREREQ(2, 35)
#error "memlog's tracer needs glibc 2.35 or later, for _dl_find_object"
#endif

// The loader points it at the argument count, which the arguments and the environment follow.
extern "C" [[gnu::visibility("default")]] void* __libc_stack_end;

namespace memlog::os {
namespace {

const link_map* module_at(const void* address) {
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

/// What a program built against this C library asks for. Empty if `name` is not the C library's.
std::string_view usual_version_of(std::string_view name) {
  const link_map* library = c_library();
  if (library == nullptr) return {};
  const SymbolTable table(*library);
  const SymbolTable::Symbol* symbol = table.find(name);
  return symbol != nullptr ? table.version_of(*symbol) : std::string_view();
}

}  // namespace

const link_map* own_module() { return module_at(reinterpret_cast<void*>(&own_module)); }

// An executable's stub may stand for a function's address, but never for that of the library's own text.
const link_map* c_library() { return module_at(gnu_get_libc_version()); }

const link_map* first_module() { return _r_debug.r_map; }

Definition find_definition(std::string_view name, const link_map* from, std::string_view version) {
  if (version.empty()) version = usual_version_of(name);
  for (const link_map* module = from; module != nullptr; module = module->l_next) {
    const SymbolTable table(*module);
    if (const SymbolTable::Symbol* symbol = table.find(name, version))
      return {table.address_of(*symbol), module};
  }
  return {};
}

void* find_late_definition(std::string_view name, uintptr_t user) {
  struct Search {
    std::string_view name;
    const link_map* user;
    void* address;
  } search{name, module_at(reinterpret_cast<void*>(user)), nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info*, size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        wanted.address = find_definition(wanted.name, wanted.user).address;
        if (wanted.address == nullptr)
          wanted.address = find_definition(wanted.name, own_module()->l_next).address;
        return 1;
      },
      &search);
  return search.address;
}

AddressRange module_range_at(const void* address) {
  dl_find_object found;
  if (_dl_find_object(const_cast<void*>(address), &found) != 0) return {};
  const auto start = reinterpret_cast<uintptr_t>(found.dlfo_map_start);
  return {start, reinterpret_cast<uintptr_t>(found.dlfo_map_end) - start};
}

uintptr_t auxiliary_value(unsigned long type) {
  const int saved_errno = errno;
  const uintptr_t value = getauxval(type);
  errno = saved_errno;
  return value;
}

char** initial_arguments() { return static_cast<char**>(__libc_stack_end) + 1; }

char** environment() {
  if (environ != nullptr) return environ;
  return initial_arguments() + *static_cast<const long*>(__libc_stack_end) + 1;
}

}  // namespace memlog::os
