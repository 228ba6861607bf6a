#include "recorder/residency.h"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "format/residency.h"
#include "format/snapshot.h"
#include "os/memory.h"
#include "os/own_mappings.h"
#include "os/system_call.h"
#include "os/text.h"
#include "recorder/stream.h"

// The linker's marks of the two ends of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace memlog {
namespace {

namespace entry = format::residency;

constexpr size_t pages_per_batch = 4096;
constexpr size_t most_name_bytes = 255;
/// A terabyte takes about a tenth of a second to search, however little of it is resident.
constexpr uint64_t most_searched_bytes = uint64_t{4} << 40;

/// Too large for a small thread's stack.
struct Buffers {
  char lines[8192];
  os::Text<most_name_bytes> name;
  uint8_t entries[2048];
  uint8_t in_core[pages_per_batch];
  uint64_t page_flags[pages_per_batch];
};

/// How glibc's heap_info starts. Such a heap lies at a multiple of its greatest size.
struct HeapHeader {
  static constexpr uint64_t alignment = 64 << 20;

  uint64_t arena;
  uint64_t previous;
  uint64_t size_bytes;
  uint64_t usable_bytes;
};

class ResidencyWriter {
 public:
  ResidencyWriter(Stream& stream, Buffers& buffers) : stream_(stream), buffers_(buffers) {}

  void write() {
    // /proc/self is the first thread's, which shows no memory once that thread has left.
    const int smaps = os::open("/proc/thread-self/smaps", O_RDONLY);
    if (smaps < 0) return;
    pagemap_ = os::open("/proc/thread-self/pagemap", O_RDONLY);
    // Writing these very records maps new parts of the log and unmaps old ones.
    put_own_memory();
    const bool is_whole = read_lines(smaps);
    put_mapping();
    put_own_memory();
    if (is_whole) put(entry::End{unsure_bytes_});
    flush();
    if (pagemap_ >= 0) os::close(pagemap_);
    os::close(smaps);
  }

 private:
  template <class Entry>
  void put(const Entry& next) {
    const size_t body_bytes = format::body_bytes(next);
    if (used_bytes_ + format::record_bytes(body_bytes) > sizeof buffers_.entries) flush();
    uint8_t* out = buffers_.entries + used_bytes_;
    *out = Entry::kind;
    used_bytes_ = static_cast<size_t>(format::put_body(out + 1, next, body_bytes) - buffers_.entries);
  }

  void flush() {
    stream_.write(
        format::Residency{{reinterpret_cast<const char*>(buffers_.entries), std::exchange(used_bytes_, 0)}});
  }

  void put_own_memory() {
    const auto image = reinterpret_cast<uintptr_t>(__ehdr_start);
    put(entry::Own{image, reinterpret_cast<uintptr_t>(_end) - image});
    for (const os::OwnMapping& mapping : os::OwnMapping::all()) {
      if (mapping.size_bytes() != 0)
        put(entry::Own{reinterpret_cast<uintptr_t>(mapping.start()), mapping.size_bytes()});
    }
  }

  /// Returns whether it reached the end.
  bool read_lines(int smaps) {
    char* const lines = buffers_.lines;
    bool is_cut = false;
    for (std::string_view rest(lines, lines);;) {
      // A path has no limit here, and the start of such a line says all that matters.
      if (rest.size() == sizeof buffers_.lines) {
        if (!std::exchange(is_cut, true)) take_line(rest);
        rest.remove_prefix(rest.size());
      }
      std::memmove(lines, rest.data(), rest.size());
      const long size = os::call(SYS_read, smaps, lines + rest.size(), sizeof buffers_.lines - rest.size());
      if (size <= 0) return size == 0;
      rest = {lines, rest.size() + static_cast<size_t>(size)};
      for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
        if (!std::exchange(is_cut, false)) take_line({rest.data(), end});
        rest.remove_prefix(end + 1);
      }
    }
  }

  static void skip_spaces(std::string_view& text) {
    while (text.starts_with(' ')) text.remove_prefix(1);
  }

  void take_line(std::string_view line) {
    // A figure's name starts with a capital, and an address has none.
    if (line.empty() || line[0] < 'A' || line[0] > 'Z') return take_heading(line);
    const auto add = [&](std::string_view label, uint64_t& sum_bytes) {
      if (!line.starts_with(label)) return;
      line.remove_prefix(label.size());
      skip_spaces(line);
      sum_bytes += os::take_number(line) * 1024;
    };
    add("Rss:", mapping_.resident_bytes);
    add("Shared_Clean:", shared_bytes_);
    add("Shared_Dirty:", shared_bytes_);
    add("Swap:", mapping_.swapped_bytes);
    add("LazyFree:", mapping_.lazily_freed_bytes);
    add("AnonHugePages:", mapping_.huge_page_bytes);
    add("Shared_Hugetlb:", mapping_.hugetlb_bytes);
    add("Private_Hugetlb:", mapping_.hugetlb_bytes);
  }

  void take_heading(std::string_view line) {
    put_mapping();
    mapping_ = {.start = os::take_number(line, 16)};
    mapping_.size_bytes = os::take_number(line, 16) - mapping_.start;
    shared_bytes_ = taken_shared_bytes_ = 0;
    if (line.size() < 4) return;
    const bool is_shared = line[3] == 's';
    const bool is_writable = line[1] == 'w';
    if (is_shared) mapping_.flags |= entry::Mapping::is_shared;
    if (line.starts_with("---")) mapping_.flags |= entry::Mapping::is_reserved;
    // The permissions, the offset, the device and the inode.
    for (int field = 0; field < 4; ++field) {
      line.remove_prefix(std::min(line.find(' '), line.size()));
      skip_spaces(line);
    }
    // A path's end says more than its start.
    const bool is_file = line.starts_with('/');
    buffers_.name.clear();
    if (line.size() > most_name_bytes) {
      buffers_.name << "/...";
      line.remove_prefix(line.size() - (most_name_bytes - 4));
    }
    buffers_.name << line;
    if (!is_shared && (is_writable || !is_file)) mapping_.flags |= entry::Mapping::lists_pages;
  }

  void put_mapping() {
    if (mapping_.size_bytes == 0) return;
    if (mapping_.resident_bytes != 0) mapping_.name = buffers_.name.view();
    put(mapping_);
    if (mapping_.resident_bytes != 0 && (mapping_.flags & entry::Mapping::lists_pages) != 0) put_runs();
  }

  void put_runs() {
    left_bytes_ = mapping_.resident_bytes;
    listed_end_ = run_start_ = run_end_ = mapping_.start;
    const uint64_t end = mapping_.start + mapping_.size_bytes;
    for (uint64_t start = mapping_.start; start < end && searched_bytes_ < most_searched_bytes;) {
      const uint64_t size_bytes = std::min<uint64_t>(end - start, pages_per_batch * page_bytes_);
      take_batch(start, size_bytes / page_bytes_);
      start += size_bytes;
      searched_bytes_ += size_bytes;
    }
    put_run();
  }

  /// mincore is quick over holes, and open to a process that has dropped its privileges. But it also counts
  /// the page of zeros, and pages on their way to swap, which pagemap tells apart.
  void take_batch(uint64_t start, size_t pages) {
    constexpr uint64_t is_present = uint64_t{1} << 63;
    constexpr uint64_t is_exclusive = uint64_t{1} << 56;

    if (os::call(SYS_mincore, start, pages * page_bytes_, buffers_.in_core) != 0) return;
    uint64_t any = 0;
    for (size_t page = 0; page < pages; page += sizeof any) {
      uint64_t eight = 0;
      __builtin_memcpy(&eight, buffers_.in_core + page, sizeof eight);
      any |= eight;
    }
    if (any == 0) return;
    const size_t flag_bytes = pages * sizeof(uint64_t);
    const bool has_flags = os::call(SYS_pread64, pagemap_, buffers_.page_flags, flag_bytes,
                                    start / page_bytes_ * sizeof(uint64_t)) == static_cast<long>(flag_bytes);
    for (size_t page = 0; page < pages; ++page) {
      const uint64_t flags = has_flags ? buffers_.page_flags[page] : is_present | is_exclusive;
      if ((buffers_.in_core[page] & 1) == 0 || (flags & is_present) == 0) continue;
      // The page of zeros looks like one that is shared with a fork, and smaps has said how many those are.
      if ((flags & is_exclusive) == 0 && !takes_shared_page()) continue;
      if (left_bytes_ == 0) {
        if (!has_flags) unsure_bytes_ += page_bytes_;
        continue;
      }
      left_bytes_ -= page_bytes_;
      take_page(start + page * page_bytes_);
    }
  }

  bool takes_shared_page() {
    taken_shared_bytes_ += page_bytes_;
    if (taken_shared_bytes_ <= shared_bytes_) return true;
    if (taken_shared_bytes_ <= 2 * shared_bytes_) unsure_bytes_ += page_bytes_;
    return false;
  }

  void take_page(uint64_t address) {
    if (address != run_end_) {
      put_run();
      run_start_ = address;
    }
    run_end_ = address + page_bytes_;
    if (address % HeapHeader::alignment == 0) put_arena_heap(address);
  }

  void put_run() {
    if (run_start_ == run_end_) return;
    put(entry::Run{(run_start_ - listed_end_) / page_bytes_, (run_end_ - run_start_) / page_bytes_});
    listed_end_ = run_end_;
  }

  void put_arena_heap(uint64_t address) {
    // Through the kernel, since another thread may unmap it.
    HeapHeader header{};
    const iovec into{&header, sizeof header};
    const iovec from{reinterpret_cast<void*>(address), sizeof header};
    os::call(SYS_process_vm_readv, os::thread_id(), &into, 1, &from, 1, 0);
    // An arena comes straight after the header of its first heap.
    const uint64_t arena_offset = header.arena % HeapHeader::alignment;
    if (arena_offset < sizeof header || arena_offset > 4 * sizeof header ||
        header.previous % HeapHeader::alignment != 0 || header.size_bytes == 0 ||
        header.size_bytes > header.usable_bytes || header.usable_bytes > HeapHeader::alignment)
      return;
    put(entry::ArenaHeap{address, header.usable_bytes, header.previous});
  }

  Stream& stream_;
  Buffers& buffers_;
  const uint64_t page_bytes_ = os::page_bytes();
  int pagemap_ = -1;
  size_t used_bytes_ = 0;
  uint64_t searched_bytes_ = 0;
  uint64_t unsure_bytes_ = 0;

  // Of the mapping that is being read.
  entry::Mapping mapping_;
  uint64_t shared_bytes_ = 0;
  uint64_t taken_shared_bytes_ = 0;
  uint64_t left_bytes_ = 0;
  uint64_t listed_end_ = 0;
  uint64_t run_start_ = 0;
  uint64_t run_end_ = 0;
};

}  // namespace

void record_residency(Stream& stream) {
  void* memory = os::map_private(sizeof(Buffers));
  if (memory == nullptr) return;
  {
    // No signal handler may find the descriptors' numbers taken.
    const os::SignalsBlocked blocked;
    ResidencyWriter(stream, *new (memory) Buffers).write();
  }
  os::unmap_private(memory, sizeof(Buffers));
}

}  // namespace memlog
