// Symbol lookup in the loader's list of modules. dlsym would allocate, take the loader's lock and change
// what dlerror returns.
#pragma once

#include <link.h>

#include <string_view>

namespace memlog::os {

struct Definition {
  void* address = nullptr;
  const link_map* module = nullptr;
};

/// The executable, which heads the list.
const link_map* first_module();
const link_map* own_module();
const link_map* c_library();

/// The first definition in `from` or a later module. For start-up, when no other thread can unload one.
/// Without a `version`, one of the C library's names has the version that programs are linked against today.
Definition find_definition(std::string_view name, const link_map* from, std::string_view version = {});

/// The same among the modules after the tracer, at any time: it holds the loader's list still.
/// Plugins may each have their own, so it first looks from the module that holds `user`, if that is not 0.
void* find_late_definition(std::string_view name, uintptr_t user);

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t size_bytes = 0;

  [[nodiscard]] bool contains(uintptr_t address) const { return address - start < size_bytes; }
};

/// What the module at `address` covers, or nothing.
AddressRange module_range_at(const void* address);

/// getauxval, without its effect on errno.
uintptr_t auxiliary_value(unsigned long type);

/// The arguments and the environment, even before the C library has set `environ`.
char** initial_arguments();
char** environment();

}  // namespace memlog::os
