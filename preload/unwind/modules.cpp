#include "unwind/modules.h"

#include <dlfcn.h>

#include <atomic>
#include <span>

#include "os/clock.h"
#include "os/loaded_modules.h"
#include "os/mappings.h"
#include "os/memory.h"
#include "os/system_call.h"

namespace memlog::unwind {
namespace {

using Segments = std::span<const ElfW(Phdr)>;

// The start of each module met so far; 0 is a free entry. The entries order nothing: a module can't
// be unloaded while a stack that passes through it is being walked.
constexpr size_t max_watched = 2048;
std::atomic<uintptr_t> watched[max_watched];
std::atomic<size_t> watched_count;

void watch(uintptr_t start) {
  for (size_t i = 0; i < max_watched; ++i) {
    uintptr_t held = watched[i].load(std::memory_order_relaxed);
    if (held == 0 && watched[i].compare_exchange_strong(held, start, std::memory_order_relaxed)) held = start;
    if (held != start) continue;
    size_t count = watched_count.load(std::memory_order_relaxed);
    while (count <= i && !watched_count.compare_exchange_weak(count, i + 1, std::memory_order_relaxed)) {
    }
    return;
  }
}

Segments segments_of(const dl_find_object& found) {
  if (found.dlfo_link_map == os::first_module()) {
    return {reinterpret_cast<const ElfW(Phdr)*>(os::auxiliary_value(AT_PHDR)), os::auxiliary_value(AT_PHNUM)};
  }
  const auto start = reinterpret_cast<uintptr_t>(found.dlfo_map_start);
  const auto* header = static_cast<const ElfW(Ehdr)*>(found.dlfo_map_start);
  if (!os::is_readable(start) || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > os::page_bytes()) return {};
  return {reinterpret_cast<const ElfW(Phdr)*>(start + header->e_phoff), header->e_phnum};
}

std::string_view build_id_in(const ElfW(Phdr) & segment, uintptr_t load_bias) {
  constexpr size_t longest_bytes = 64;
  const size_t alignment = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](uintptr_t value) { return (value + alignment - 1) & ~(alignment - 1); };
  const uintptr_t end = load_bias + segment.p_vaddr + segment.p_memsz;
  for (uintptr_t at = load_bias + segment.p_vaddr; at + sizeof(ElfW(Nhdr)) < end && os::is_readable(at);) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
    const uintptr_t content = aligned(at + sizeof *note + note->n_namesz);
    if (content + note->n_descsz > end) break;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
        note->n_descsz <= longest_bytes && std::memcmp(note + 1, "GNU", sizeof "GNU") == 0) {
      return {reinterpret_cast<const char*>(content), note->n_descsz};
    }
    at = aligned(content + note->n_descsz);
  }
  return {};
}

std::string_view build_id_of(const dl_find_object& found) {
  for (const ElfW(Phdr) & segment : segments_of(found)) {
    const std::string_view id =
        segment.p_type == PT_NOTE ? build_id_in(segment, found.dlfo_link_map->l_addr) : "";
    if (!id.empty()) return id;
  }
  return {};
}

bool find_mapped_file(uintptr_t address, os::Path& path) {
  const auto holds = [=](const os::Mapping& mapping) {
    return mapping.start <= address && address < mapping.end;
  };
  return os::find_mapping(path, holds).name.starts_with('/');
}

/// The loader's name for a module is empty for the executable, and may be relative to a folder since left.
void find_path(const link_map& module, uintptr_t pc, os::Path& path) {
  const std::string_view name = module.l_name;
  if (os::module_range_at(reinterpret_cast<void*>(os::auxiliary_value(AT_SYSINFO_EHDR))).contains(pc)) {
    path.clear() << "[vdso]";
    return;
  }
  // A program started as `ld.so ./program` has no AT_BASE, and the loader as its /proc/self/exe.
  if (name.empty() && os::auxiliary_value(AT_BASE) != 0) {
    path.filled(os::call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.data(), os::Path::capacity));
    if (!path.view().empty()) return;
  }
  // A descriptor's number means nothing outside the process.
  const bool is_descriptor = name.starts_with("/proc/") || name.starts_with("/dev/fd/");
  if ((name.starts_with('/') && !is_descriptor) || !find_mapped_file(pc, path)) {
    path.clear() << (name.empty() ? reinterpret_cast<const char*>(os::auxiliary_value(AT_EXECFN)) : name);
  }
}

}  // namespace

bool describe_module(uintptr_t pc, os::Path& path, format::Module& module, uint64_t& changed_ns) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(pc), &found) != 0) return false;
  module = {};
  module.load_bias = found.dlfo_link_map->l_addr;
  module.start = reinterpret_cast<uintptr_t>(found.dlfo_map_start);
  module.size_bytes = reinterpret_cast<uintptr_t>(found.dlfo_map_end) - module.start;
  watch(module.start);
  module.build_id = build_id_of(found);

  find_path(*found.dlfo_link_map, pc, path);
  struct stat status {};
  constexpr std::string_view deleted = " (deleted)";
  changed_ns = UINT64_MAX;
  if (os::stat(path.c_str(), status)) {
    changed_ns = os::to_ns(status.st_ctim);
    module.file_bytes = static_cast<uint64_t>(status.st_size);
    module.modified_ns = os::to_ns(status.st_mtim);
  } else if (path.view().ends_with(deleted)) {
    path.resize(path.view().size() - deleted.size());
  }
  module.path = path.view();
  return true;
}

void watch_module_at(uintptr_t pc) {
  if (const uintptr_t start = os::module_range_at(reinterpret_cast<void*>(pc)).start) watch(start);
}

bool is_in_segment(const dl_find_object& module, os::AddressRange range, uint32_t flag) {
  for (const ElfW(Phdr) & segment : segments_of(module)) {
    const uintptr_t offset = range.start - module.dlfo_link_map->l_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & flag) != 0 && offset < segment.p_filesz &&
        range.size_bytes <= segment.p_filesz - offset)
      return true;
  }
  return false;
}

bool is_in_loader(uintptr_t address) {
  return os::module_range_at(reinterpret_cast<void*>(_r_debug.r_ldbase)).contains(address);
}

uint64_t build_hash_at(uintptr_t pc) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(pc), &found) != 0) return 0;
  // Some builds give every file one fixed id, so where its unwind tables lie and where it ends count too.
  const std::string_view id = build_id_of(found);
  const auto offset_of = [&](void* address) {
    return reinterpret_cast<uintptr_t>(address) - found.dlfo_link_map->l_addr;
  };
  uint64_t hash = offset_of(found.dlfo_eh_frame) << 32 ^ offset_of(found.dlfo_map_end);
  for (const char byte : id) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x9e37'79b9'7f4a'7c15ULL;
  return id.size() >= 8 ? hash : 0;
}

bool any_module_was_unloaded() {
  const size_t count = watched_count.load(std::memory_order_relaxed);
  // A full table may have missed some.
  bool any = count == max_watched;
  for (size_t i = 0; i < count; ++i) {
    const uintptr_t start = watched[i].load(std::memory_order_relaxed);
    if (start == 0 || os::module_range_at(reinterpret_cast<void*>(start)).start == start) continue;
    watched[i].store(0, std::memory_order_relaxed);
    any = true;
  }
  return any;
}

}  // namespace memlog::unwind
