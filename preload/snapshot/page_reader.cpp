#include "snapshot/page_reader.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include "log/placement.h"
#include "os/system_call.h"

namespace memlog::snapshot {
namespace {

// Of an entry in /proc/PID/pagemap.
constexpr uint64_t is_present = uint64_t{1} << 63;
constexpr uint64_t is_swapped = uint64_t{1} << 62;
constexpr uint64_t is_file_or_shared = uint64_t{1} << 61;
constexpr uint64_t is_exclusive = uint64_t{1} << 56;

/// Negative in a process that has changed its user, and where an emulator's addresses are not the kernel's.
int open_page_map(uintptr_t page_bytes) {
  const int map = os::open("/proc/thread-self/pagemap", O_RDONLY);
  if (map < 0) return map;
  uint64_t entry = 0;
  os::call(SYS_pread64, map, &entry, sizeof entry,
           reinterpret_cast<uintptr_t>(&entry) / page_bytes * sizeof entry);
  if ((entry & is_present) != 0) return map;
  os::close(map);
  return -1;
}

/// It takes swapped pages for untouched, and the usual filters of services kill for it.
bool can_trust_mincore() {
  struct sysinfo system {};
  return os::call(SYS_prctl, PR_GET_SECCOMP) <= 0 && os::call(SYS_sysinfo, &system) == 0 &&
         system.freeswap == system.totalswap;
}

}  // namespace

// The kernel copies the pages into a file that is mapped here. So a page that is cut off its file, locked by
// a protection key, or unmapped by a thread that has woken, is an error and not a fault.
PageReader::PageReader(bool only_changed)
    : page_bytes_(os::page_bytes()),
      only_changed_(only_changed),
      page_map_(open_page_map(page_bytes_)),
      copy_file_(static_cast<int>(os::call(SYS_memfd_create, "memlog", MFD_CLOEXEC))) {
  if (page_map_ < 0) trusts_mincore_ = can_trust_mincore();
  if (copy_file_ < 0 || log::write_at(copy_file_, "", 1, copy_bytes - 1) != 0) return;
  const long mapped = os::call(SYS_mmap, 0, copy_bytes, PROT_READ, MAP_SHARED, copy_file_, 0);
  if (mapped > 0) copied_ = reinterpret_cast<const uintptr_t*>(mapped);
}

PageReader::~PageReader() {
  if (copied_ != nullptr) os::call(SYS_munmap, copied_, copy_bytes);
  if (copy_file_ >= 0) os::close(copy_file_);
  if (page_map_ >= 0) os::close(page_map_);
}

void PageReader::look_up(const Region& region, uintptr_t first_page) {
  known_region_ = &region;
  first_known_page_ = first_page;
  known_pages_ = std::min(most_pages, (region.end - 1) / page_bytes_ + 1 - first_page);
  uint64_t entries[most_pages];
  const size_t size_bytes = known_pages_ * sizeof *entries;
  if (page_map_ >= 0 && os::call(SYS_pread64, page_map_, entries, size_bytes, first_page * sizeof *entries) ==
                            static_cast<long>(size_bytes)) {
    // A private page that is still its file's has never been written.
    const bool is_private = !region.area->is_shared;
    const uint64_t wanted = is_present | (is_private && only_changed_ ? is_exclusive : 0);
    const uint64_t relevant = wanted | (is_private ? is_file_or_shared : 0);
    for (size_t i = 0; i < known_pages_; ++i)
      wanted_[i] = (entries[i] & relevant) == wanted || (entries[i] & is_swapped) != 0 ? 1 : 0;
  } else if (!trusts_mincore_ ||
             os::call(SYS_mincore, first_page * page_bytes_, known_pages_ * page_bytes_, wanted_) != 0) {
    std::fill_n(wanted_, known_pages_, 1);
  }
}

inline bool PageReader::is_wanted(const Region& region, uintptr_t page) {
  if (&region != known_region_ || page - first_known_page_ >= known_pages_) look_up(region, page);
  return (wanted_[page - first_known_page_] & 1) != 0;
}

/// It may stop at a page's end, and is empty if the first page can't be read.
arch::Words PageReader::copy(uintptr_t start, uintptr_t end) {
  if (copied_ == nullptr) {
    end = std::min(end, (start / page_bytes_ + 1) * page_bytes_);
    return {reinterpret_cast<const uintptr_t*>(start),
            os::is_readable(start) ? (end - start) / sizeof start : 0};
  }
  // The kernel drops what it has copied to a page of the file if it then faults, so the two pages' ends
  // agree.
  const uintptr_t offset = start % page_bytes_;
  const long size_bytes = os::call(SYS_pwrite64, copy_file_, start, end - start, offset);
  return {copied_ + offset / sizeof start, static_cast<size_t>(std::max(size_bytes, 0L)) / sizeof start};
}

arch::Words PageReader::next(const Region& region, uintptr_t& place) {
  for (uintptr_t page = place / page_bytes_; place < region.end; place = ++page * page_bytes_) {
    if (!is_wanted(region, page)) continue;
    uintptr_t end = (page + 1) * page_bytes_;
    while (end < region.end && end - page * page_bytes_ < copy_bytes && is_wanted(region, end / page_bytes_))
      end += page_bytes_;
    if (const arch::Words words = copy(place, std::min(end, region.end)); !words.empty()) return words;
  }
  return {};
}

}  // namespace memlog::snapshot
