#include "attach/pristine.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "os/memory.h"
#include "os/own_mappings.h"
#include "os/system_call.h"
#include "recorder/names.h"

// The linker defines it.
extern "C" [[gnu::visibility("hidden")]] ElfW(Ehdr) __ehdr_start;

namespace memlog::attach {
namespace {

struct Variables {
  std::span<char> initialized;
  std::span<char> zeroed;
};

char* saved;

Variables own_variables() {
  char* const base = reinterpret_cast<char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  uintptr_t constants_end = 0;
  ElfW(Phdr) data{};
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_GNU_RELRO) constants_end = segment.p_vaddr + segment.p_memsz;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) data = segment;
  }
  char* const border = base + data.p_vaddr + data.p_filesz;
  return {{base + std::max(data.p_vaddr, constants_end), border}, {border, data.p_memsz - data.p_filesz}};
}

/// Whole pages are given back, unless they are locked.
void clear(std::span<char> bytes) {
  const size_t lead_bytes =
      std::min(-reinterpret_cast<uintptr_t>(bytes.data()) % os::page_bytes(), bytes.size());
  const std::span<char> pages = bytes.subspan(lead_bytes);
  const bool is_dropped = os::call(SYS_madvise, pages.data(), pages.size(), MADV_DONTNEED) == 0;
  std::memset(bytes.data(), 0, is_dropped ? lead_bytes : bytes.size());
}

}  // namespace

bool save_variables() {
  const std::span<char> variables = own_variables().initialized;
  const os::OwnMapping* copy = os::OwnMapping::create(variables.size());
  if (copy == nullptr) return false;
  saved = copy->start();
  std::memcpy(saved, variables.data(), variables.size());
  return true;
}

void restore_variables() {
  const Variables variables = own_variables();
  std::memcpy(variables.initialized.data(), saved, variables.initialized.size());
  // The copies of the program's filters are about to go. The launcher has checked the calls that are left.
  os::guarded_call.store(nullptr, std::memory_order_relaxed);
  // The program may still hold a memlog_context. Its scope then reads as one without a name.
  const bool keeps_addresses = has_names();
  for (const os::OwnMapping& mapping : os::OwnMapping::all()) {
    if (mapping.size_bytes() == 0) continue;
    if (keeps_addresses && !mapping.is_of_file()) {
      clear({mapping.start(), mapping.size_bytes()});
    } else {
      os::call(SYS_munmap, mapping.start(), mapping.size_bytes());
    }
  }
  clear(variables.zeroed);
}

}  // namespace memlog::attach
