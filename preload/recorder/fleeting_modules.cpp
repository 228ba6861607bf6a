#include "recorder/fleeting_modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <new>

#include "os/mappings.h"
#include "os/memory.h"
#include "os/module_file.h"
#include "os/symbol_table.h"
#include "recorder/threads.h"

namespace memlog {
namespace {

/// A file that the run itself made has cost more to write than its names do.
constexpr size_t most_bytes_if_fleeting = size_t{32} << 20;
/// Any other plugin will probably stay, so its names must cost next to nothing.
constexpr size_t most_bytes_otherwise = size_t{256} << 10;
/// A program may make libraries for ever.
constexpr uint64_t most_bytes_of_process = uint64_t{128} << 20;
/// A module's first bytes hold its layout and its build id.
constexpr size_t head_bytes = 1024;

/// What was known of a module when its functions were logged.
struct Noted {
  static constexpr uintptr_t unused = 0;
  static constexpr uintptr_t being_filled = 1;

  std::atomic<uintptr_t> start;  ///< Its release store pairs with the acquire load in find_noted.
  uint64_t head_hash;
  uint64_t key;
  uint64_t file_bytes;
  uint64_t modified_ns;
};

constinit Noted noted[1024] = {};
// These order nothing: a thread that misses a change only repeats some work.
std::atomic<size_t> noted_count;
std::atomic<uint64_t> logged_keys[512];
std::atomic<uint64_t> files_found_in_place[256];
std::atomic<uint64_t> logged_bytes;

uint64_t stirred(uint64_t hash, uint64_t word) {
  return (std::rotl(hash, 29) ^ word) * 0x9e37'79b9'7f4a'7c15ULL;
}

template <class Word, size_t Count>
Word& place_of(Word (&table)[Count], uint64_t hash) {
  return table[(hash >> 32) % Count];
}

uint64_t head_hash_at(uintptr_t start) {
  uint64_t hash = 1;
  if (!os::is_readable(start)) return hash;
  for (const uint64_t word :
       std::span(reinterpret_cast<const uint64_t*>(start), head_bytes / sizeof(uint64_t)))
    hash = stirred(hash, word);
  return hash;
}

const Noted* find_noted(uintptr_t start) {
  for (const Noted& entry : std::span(noted, noted_count.load(std::memory_order_relaxed))) {
    if (entry.start.load(std::memory_order_acquire) == start && entry.head_hash == head_hash_at(start))
      return &entry;
  }
  return nullptr;
}

void note(const format::Module& module, uint64_t head_hash) {
  for (size_t i = 0; i < std::size(noted); ++i) {
    Noted& entry = noted[i];
    uintptr_t unused = Noted::unused;
    if (entry.start.load(std::memory_order_relaxed) != unused ||
        !entry.start.compare_exchange_strong(unused, Noted::being_filled, std::memory_order_acquire))
      continue;
    entry.head_hash = head_hash;
    entry.key = module.functions_key;
    entry.file_bytes = module.file_bytes;
    entry.modified_ns = module.modified_ns;
    entry.start.store(module.start, std::memory_order_release);
    size_t count = noted_count.load(std::memory_order_relaxed);
    while (count <= i && !noted_count.compare_exchange_weak(count, i + 1, std::memory_order_relaxed)) {
    }
    return;
  }
}

void forget_modules_that_lay_in(os::AddressRange range) {
  for (Noted& entry : std::span(noted, noted_count.load(std::memory_order_relaxed))) {
    const uintptr_t start = entry.start.load(std::memory_order_relaxed);
    if (start != Noted::being_filled && range.contains(start))
      entry.start.store(Noted::unused, std::memory_order_release);
  }
}

auto key_on_board(uint64_t key) { return log::shared(place_of(log::file.board().logged_functions, key)); }

bool is_logged(uint64_t key) {
  return place_of(logged_keys, key).load(std::memory_order_relaxed) == key ||
         key_on_board(key).load(std::memory_order_relaxed) == key;
}

void set_logged(uint64_t key) {
  place_of(logged_keys, key).store(key, std::memory_order_relaxed);
  key_on_board(key).store(key, std::memory_order_relaxed);
}

/// Names must leave a small log its room for events.
bool take_room(const os::Symbols& symbols, size_t most_bytes) {
  const uint64_t size_bytes = symbols.entries.size_bytes() + symbols.names.size();
  const uint64_t limit_bytes = std::min(most_bytes_of_process, log::file.run().max_bytes / 16);
  if (symbols.entries.empty() || size_bytes > most_bytes ||
      logged_bytes.load(std::memory_order_relaxed) + size_bytes > limit_bytes)
    return false;
  logged_bytes.fetch_add(size_bytes, std::memory_order_relaxed);
  return true;
}

/// `file` holds the symbols, unless it is null.
template <class Writer>
void write_functions(Writer& writer, uint64_t key, const os::Symbols& symbols, const os::ModuleFile* file) {
  writer.order();
  size_t count = 0;
  for (const ElfW(Sym) & symbol : symbols.entries) {
    if (file != nullptr && ++count % os::ModuleFile::symbols_per_part == 0) file->release_pages();
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
        symbol.st_name >= symbols.names.size())
      continue;
    const std::string_view name = &symbols.names[symbol.st_name];
    if (name.size() > format::max_text_bytes) continue;
    const bool is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    writer.write(format::Function{key, symbol.st_value, symbol.st_size, is_local ? 1U : 0U, name});
  }
}

/// All of its functions if they fit, and otherwise those that it exports. False if it wrote none.
template <class Writer>
bool write_file(Writer& writer, const link_map& map, const format::Module& module, size_t most_bytes) {
  const os::ModuleFile file(map);
  if (!os::is_readable(module.start) ||
      !file.starts_with({reinterpret_cast<const char*>(module.start), head_bytes}))
    return false;
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const os::Symbols symbols = file.symbols(type);
    if (!take_room(symbols, most_bytes)) continue;
    write_functions(writer, module.functions_key, symbols, &file);
    return true;
  }
  return false;
}

bool is_installed(std::string_view path) {
  return std::ranges::any_of(std::initializer_list<std::string_view>{"/lib/", "/lib64/", "/libexec/"},
                             [&](std::string_view folder) { return path.find(folder) != path.npos; });
}

/// A file's times are those of the kernel's last tick.
bool is_since_start(uint64_t time_ns) {
  constexpr uint64_t tick_ns = 10'000'000;
  return time_ns >= log::file.run().start_realtime_ns - tick_ns;
}

/// The kernel's word that the file which is mapped there has lost its name.
bool is_deleted(uintptr_t address) {
  void* memory = os::map_private(sizeof(os::Path));
  if (memory == nullptr) return false;
  const auto holds = [=](const os::Mapping& mapping) {
    return mapping.start <= address && address < mapping.end;
  };
  const bool result = os::find_mapping(*new (memory) os::Path, holds).name.ends_with(" (deleted)");
  os::unmap_private(memory, sizeof(os::Path));
  return result;
}

bool has_lost_its_file(const format::Module& module, uint64_t changed_ns) {
  // A process that was joined late may have loaded its modules long before the run's start.
  if (module.path == "[vdso]" || !(is_since_start(changed_ns) || process.is_attached)) return false;
  // Each thread asks, and reading the mappings of a process with many threads is slow.
  const uint64_t state = stirred(stirred(1, module.start), changed_ns);
  if (place_of(files_found_in_place, state).load(std::memory_order_relaxed) == state) return false;
  if (is_deleted(module.start)) return true;
  place_of(files_found_in_place, state).store(state, std::memory_order_relaxed);
  return false;
}

void log_functions_of_lost_file(format::Module& module, log::Writer& writer) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(module.start), &found) != 0) return;
  const link_map& map = *found.dlfo_link_map;
  const uint64_t head_hash = head_hash_at(module.start);
  // They are those of the file that took its place, if any has.
  module.file_bytes = module.modified_ns = 0;
  // Only a build id says that another process has the same module.
  const uint64_t uniqueness = module.build_id.empty() ? stirred(process.pid, os::now_ns()) : 0;
  module.functions_key = stirred(head_hash, uniqueness) | 1;
  if (!is_logged(module.functions_key)) {
    // The executable's file is still to be had in /proc, unless the loader was run as the program.
    const bool has_file = &map == os::first_module() && os::auxiliary_value(AT_BASE) != 0;
    if (!has_file || !write_file(writer, map, module, most_bytes_if_fleeting)) {
      const os::Symbols exports = os::SymbolTable(map).all();
      if (take_room(exports, most_bytes_if_fleeting))
        write_functions(writer, module.functions_key, exports, nullptr);
    }
    set_logged(module.functions_key);
  }
  note(module, head_hash);
}

}  // namespace

void log_functions_if_fleeting(const os::ModuleImage& image) {
  const link_map& map = image.module();
  const os::AddressRange range = image.range();
  format::Module module{};
  module.start = range.start & ~(os::page_bytes() - 1);
  forget_modules_that_lay_in({module.start, range.size_bytes});

  struct stat status {};
  if (!os::stat(map.l_name, status)) return;
  const bool is_fleeting = status.st_nlink == 0 || is_since_start(os::to_ns(status.st_ctim));
  if (!is_fleeting && is_installed(map.l_name)) return;

  module.file_bytes = static_cast<uint64_t>(status.st_size);
  module.modified_ns = os::to_ns(status.st_mtim);
  // A new file may have the last one's inode, size and time, so its content counts too.
  const uint64_t head_hash = head_hash_at(module.start);
  module.functions_key = head_hash;
  for (const uint64_t word :
       {uint64_t{status.st_dev}, uint64_t{status.st_ino}, module.file_bytes, module.modified_ns})
    module.functions_key = stirred(module.functions_key, word) | 1;
  if (!is_logged(module.functions_key)) {
    const HeldStream stream;
    if (!stream ||
        !write_file(*stream, map, module, is_fleeting ? most_bytes_if_fleeting : most_bytes_otherwise))
      return;
    set_logged(module.functions_key);
  }
  note(module, head_hash);
}

void add_logged_functions(format::Module& module, uint64_t changed_ns, log::Writer& writer) {
  if (const Noted* entry = find_noted(module.start)) {
    module.functions_key = entry->key;
    module.file_bytes = entry->file_bytes;
    module.modified_ns = entry->modified_ns;
  } else if (has_lost_its_file(module, changed_ns)) {
    log_functions_of_lost_file(module, writer);
  }
}

}  // namespace memlog
