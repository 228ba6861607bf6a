// Where a run's log goes, and how a descendant finds it again.
#pragma once

#include "format/board.h"
#include "os/text.h"

namespace memlog::log {

/// A log's first block. The analyzer reads only the header.
struct FirstBlock {
  format::FileHeader header;
  /// With %p, the absolute pattern from which each process makes its own path. Otherwise empty.
  char path_pattern[format::board_offset - sizeof(format::FileHeader)];
  format::Board board;
};
static_assert(sizeof(FirstBlock) == format::block_bytes);

/// Makes `setting` absolute, keeping %p and %h.
void make_pattern(std::string_view setting, os::Path& pattern);
bool is_per_process(std::string_view pattern);

/// Fills in %p and %h, and follows symbolic links, so that replacing the log never replaces a link.
/// A folder means the default name inside it.
void expand_pattern(std::string_view pattern, os::Path& path);

/// Puts a log that starts with `block` at `path`, in place of any finished one. If a run is still writing
/// there, `path` gains ".PID", or ".PID.N" if that is taken too. A log of this same run is opened instead.
/// Returns a descriptor that holds the run's lock, or a negative errno: ENODEV if the path names something
/// other than a regular file.
int create_log(os::Path& path, const FirstBlock& block);

/// Opens an existing log, and takes the run's lock.
int open_log(const char* path);

/// The log of the run that started this process, whose first block it reads, or -1. The descriptor is
/// inherited, so that the environment stays the program's and dropped privileges don't matter.
int find_inherited_log(FirstBlock& block);

/// A failed write of the whole of `size_bytes`, as a negative errno, or 0. It never raises SIGXFSZ.
long write_at(int descriptor, const void* bytes, size_t size_bytes, uint64_t offset);

/// The room left on the file's disk; UINT64_MAX if the file system doesn't say.
uint64_t free_disk_bytes(int descriptor);

}  // namespace memlog::log
