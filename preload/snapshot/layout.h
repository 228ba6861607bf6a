// Divides the process's memory into a snapshot's regions.
#pragma once

#include <link.h>

#include "format/snapshot.h"
#include "snapshot/libc_threads.h"
#include "snapshot/stopping.h"

namespace memlog::snapshot {

/// One of the kernel's mappings.
struct Area {
  uintptr_t start = 0;
  uintptr_t end = 0;
  format::RegionKind kind = format::RegionKind::mapping;  ///< Of the parts that nothing else claims.
  uint32_t name_start = 0;
  uint16_t name_bytes = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_executable = false;
  bool is_shared = false;
  bool is_anonymous = false;
  bool is_in_module = false;
  bool may_hold_pointers = false;
};

struct Region {
  uintptr_t start = 0;
  uintptr_t end = 0;
  format::RegionKind kind = format::RegionKind::mapping;
  const HaltedThread* thread = nullptr;
  const Area* area = nullptr;
};

/// What is known of the process from its start.
struct Origins {
  bool has_glibcs_allocator = false;
  /// The loader keeps its records of the modules up to this one in memory that it has mapped itself.
  const link_map* last_first_module = nullptr;
};

class Layout {
 public:
  /// Other threads must be stopped. False without /proc, or memory.
  bool read(const Stop& stop, const Origins& origins);

  // All three ascend.
  [[nodiscard]] std::span<const Area> areas() const { return {areas_.begin(), areas_.size()}; }
  [[nodiscard]] std::span<const Region> regions() const { return {regions_.begin(), regions_.size()}; }
  /// An address in each module.
  [[nodiscard]] std::span<const uintptr_t> modules() const { return {modules_.begin(), modules_.size()}; }

  [[nodiscard]] const Area* area_at(uintptr_t address) const;
  [[nodiscard]] std::string_view name_of(const Region& region) const;

  /// Whether one of the program's threads is held in this way. An emulator has threads of its own.
  [[nodiscard]] bool has_thread(const Stop& stop, HaltedThread::Hold hold) const;

 private:
  void read_areas(const char* path);
  void find_modules();
  void claim(uintptr_t start, uintptr_t end, format::RegionKind kind, const HaltedThread* thread = nullptr);
  void claim_thread(const LibcThread& libc_thread, const Stop& stop);
  void claim_glibcs_heaps();
  void find_loaders_areas(const link_map* last_module);
  void divide();

  os::OwnList<Area> areas_;
  os::OwnList<char> names_;
  os::OwnList<uintptr_t> modules_;
  os::OwnList<LibcThread> libc_threads_;
  os::OwnList<Region> claims_;  ///< They may nest, and the innermost wins.
  os::OwnList<Region> regions_;
  os::AddressRange first_stack_;
  bool knows_threads_ = false;
  os::Path line_;
};

}  // namespace memlog::snapshot
