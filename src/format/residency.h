// Which pages a process had resident. A snapshot's Residency records, joined, are a list of these entries,
// each coded as a general record is. Readers skip the kinds and the fields that they don't know.
#pragma once

#include <cstdint>
#include <string_view>

#include "format/records.h"

namespace memlog::format::residency {

/// One of the kernel's mappings, with its figures from smaps. They come in the order of their addresses.
struct Mapping {
  static constexpr uint64_t is_reserved = 1;  ///< Neither to be read, written nor run.
  static constexpr uint64_t is_shared = 2;
  static constexpr uint64_t lists_pages = 4;  ///< Runs follow, which hold at most resident_bytes.

  uint64_t start = 0;
  uint64_t size_bytes = 0;
  uint64_t flags = 0;
  uint64_t resident_bytes = 0;
  std::string_view name{};  ///< A path, something like [heap], or empty. Also empty if nothing is resident.
  uint64_t swapped_bytes = 0;
  uint64_t lazily_freed_bytes = 0;
  uint64_t huge_page_bytes = 0;
  uint64_t hugetlb_bytes = 0;  ///< The kernel leaves these out of RSS.
  MEMLOG_RECORD(1, start, size_bytes, flags, resident_bytes, name, swapped_bytes, lazily_freed_bytes,
                huge_page_bytes, hugetlb_bytes)
};

/// Resident pages of the latest Mapping.
struct Run {
  uint64_t gap_pages;  ///< Since the end of its previous run, or since its start.
  uint64_t pages;
  MEMLOG_RECORD(2, gap_pages, pages)
};

/// The tracer's memory, which the kernel may have merged with the program's mappings. It may repeat.
struct Own {
  uint64_t start;
  uint64_t size_bytes;
  MEMLOG_RECORD(3, start, size_bytes)
};

/// One of the heaps that make up glibc's arenas, other than the main one.
struct ArenaHeap {
  uint64_t start;
  uint64_t size_bytes;
  uint64_t previous;  ///< The start of the one that its arena had filled before it, or 0.
  MEMLOG_RECORD(4, start, size_bytes, previous)
};

/// Comes last, if every mapping was read.
struct End {
  /// Pages that may be the kernel's page of zeros, which is no part of RSS, could not be told from the rest.
  /// So many bytes may be listed in the wrong place.
  uint64_t unsure_bytes;
  MEMLOG_RECORD(5, unsure_bytes)
};

}  // namespace memlog::format::residency
