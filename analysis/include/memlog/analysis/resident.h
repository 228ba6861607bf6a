// What the resident view adds to a Report. docs/snapshots.md defines each figure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace memlog {

/// Of the blocks of a row or a stack.
struct ResidentUsage {
  uint64_t resident_bytes = 0;   ///< Their bytes on resident pages.
  uint64_t untouched_bytes = 0;  ///< The rest: never written, or swapped out.
  uint64_t pinned_bytes = 0;     ///< Their share of what no block covers on those pages.
};

enum class ResidentPart : uint8_t { live, pinned, free, mapped, stacks, files, other };

/// They sum to RSS.
struct ResidentParts {
  uint64_t live = 0;
  uint64_t pinned = 0;
  uint64_t free = 0;
  uint64_t mapped = 0;
  uint64_t stacks = 0;
  uint64_t files = 0;
  uint64_t other = 0;
};

/// Where some of a part lies: a file, or a kind of memory.
struct ResidentPlace {
  ResidentPart part = ResidentPart::other;
  std::string name;
  uint64_t size_bytes = 0;
};

/// A change to the program that would lower its RSS.
struct ResidentAdvice {
  enum class Kind : uint8_t { move, trim, arenas, allocator, huge_pages };

  Kind kind = Kind::move;
  std::string row;          ///< The one that it is about, if any.
  uint64_t size_bytes = 0;  ///< The most that it could save.
  std::string text;
};

struct ResidentProcess {
  uint32_t pid = 0;
  std::string program;
  uint64_t rss_bytes = 0;
  ResidentParts parts;
  bool knows_blocks = true;  ///< If not, its pinned and free memory can't be told from live, and is `other`.
};

/// The snapshots shown, summed over their processes. Filters on tags and threads choose only the rows.
struct Residency {
  uint64_t rss_bytes = 0;
  ResidentParts parts;
  std::vector<ResidentPlace> places;       ///< By part, and then largest first.
  std::vector<ResidentProcess> processes;  ///< Largest first.
  std::vector<ResidentAdvice> advice;      ///< The most promising first.
  std::vector<std::string> limits;         ///< Sentences on what can't be known of this run.
  uint64_t swapped_bytes = 0;              ///< No part of RSS.
  uint64_t lazily_freed_bytes = 0;         ///< Part of RSS until the kernel needs it: MADV_FREE.
  uint64_t huge_page_bytes = 0;            ///< Part of RSS, in transparent huge pages.
  uint64_t arenas = 0;                     ///< glibc's, in the process that has the most.
};

/// A process at its last reading of RSS in the window.
struct LastReading {
  uint64_t rss_bytes = 0;
  uint64_t heap_bytes = 0;
  uint64_t mapped_bytes = 0;
};

}  // namespace memlog
