#include "log/log_file.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <utility>

#include "format/spare_room.h"
#include "log/time_zero.h"
#include "os/clock.h"
#include "os/memory.h"
#include "os/namespaces.h"
#include "os/system_call.h"

namespace memlog::log {
namespace {

using format::Loss;

/// Never written, so it takes no memory. A write that the process's end interrupts stops at one of its pages,
/// and must leave whole blocks, or the log would look cut off.
alignas(format::block_bytes) uint8_t zeros[format::max_chunk_bytes / 2];

uint64_t hash_of(std::string_view text) { return format::checksum_of(text.data(), text.size()); }

/// Half of the room that the file's disk has now.
uint64_t default_guard_bytes(int file) {
  return std::max<uint64_t>(free_disk_bytes(file) / 2, format::block_bytes);
}

Loss loss_for(long result) {
  if (result == -ENOSPC || result == -EDQUOT) return format::loss_disk_full;
  return result == -EFBIG ? format::loss_file_size_limit : format::loss_write_failed;
}

std::string_view cause_of(Loss loss, bool guards_disk) {
  switch (loss) {
    case format::loss_size_guard:
      return guards_disk ? "it would leave the disk too little room (MEMLOG_MAX_SIZE sets another limit)"
                         : "it reached MEMLOG_MAX_SIZE";
    case format::loss_disk_full: return "the disk is full";
    case format::loss_file_size_limit: return "it reached the file size limit (RLIMIT_FSIZE)";
    case format::loss_file_unreachable:
      return "the program closed its descriptor and it can't be opened again";
    case format::loss_no_memory: return "the tracer is out of memory or address space";
    case format::loss_file_removed: return "it was deleted, replaced or truncated";
    case format::loss_write_failed: return "writing failed";
    case format::loss_nested_too_deep: return "signal handlers left the tracer unfinished too often";
    case format::loss_sandboxed: return "the program's sandbox forbids what the tracer needs";
  }
  return "";
}

void say_not_created(const os::Path& path, int result) {
  struct stat status {};
  const bool is_null_device =
      os::stat(path.c_str(), status) && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
  if (is_null_device) return;
  const std::string_view cause = result == -ENODEV  ? "it is not a regular file"
                                 : result == -EFBIG ? "the file size limit (RLIMIT_FSIZE) is too small"
                                                    : os::error_text(result);
  os::say({"can't write the log ", path.view(), ": ", cause, "; the program runs untraced"});
}

}  // namespace

constinit LogFile file;

bool LogFile::open(char** environment, Settings& settings, format::StampSource stamp_source, int given) {
  read_settings(environment, settings, Complaints::kept);
  guards_disk_ = settings.max_bytes == 0;
  if (given >= 0) {
    describe_run(settings, stamp_source);
    return start_run_in(given);
  }
  const int inherited = find_inherited_log(block_);
  const bool names_another_file =
      !settings.file.view().empty() && hash_of(settings.file.view()) != run().file_setting_hash;
  if (inherited < 0 || names_another_file) {
    if (inherited >= 0) os::close(inherited);
    // Only the first process of a run complains, however many inherit the bad value.
    read_settings(environment, settings, Complaints::said);
    describe_run(settings, stamp_source);
    return start_run(settings);
  }

  if (run().follows_children == 0 && !is_creator()) {
    descriptor_.adopt(inherited);
    return false;
  }
  os::Text<31> link;
  link << "/proc/self/fd/" << static_cast<uint64_t>(inherited);
  path_.filled(os::call(SYS_readlinkat, AT_FDCWD, link.c_str(), path_.data(), os::Path::capacity));
  pattern_ << os::bounded(block_.path_pattern, sizeof block_.path_pattern - 1);
  return attach(inherited) && move_to_own_file();
}

bool LogFile::is_creator() const {
  if (run().creator_pid != os::process_id()) return false;
  const uint64_t ours = os::pid_namespace();
  const uint64_t creators = block_.board.creator_pid_namespace;
  return ours == creators || ours == 0 || creators == 0;
}

bool LogFile::follow_fork() {
  descriptor_.forget_uses();
  return run().follows_children != 0 && !has_failed() && move_to_own_file();
}

void LogFile::describe_run(const Settings& settings, format::StampSource stamp_source) {
  block_ = {};
  format::FileHeader& header = block_.header;
  std::memcpy(header.banner, format::banner, sizeof format::banner);
  header.version = format::version;
  header.machine = arch::elf_machine;
  header.page_bytes = static_cast<uint32_t>(os::page_bytes());
  header.stamp_source = os::cpu_clock_is_shared() ? stamp_source : format::StampSource::shared_counter;
  set_time_zero(header);
  header.run_id = header.start_realtime_ns ^ uint64_t { os::process_id() } << 40;
  header.interval_ns = settings.interval_ns;
  header.sample_bytes = settings.sample_bytes;
  header.max_bytes = settings.max_bytes;
  header.file_setting_hash = hash_of(settings.file.view());
  header.stack_depth = settings.depth;
  header.follows_children = settings.follows_children ? 1 : 0;
}

/// It has no path here: the process may have no right to the launcher's, or another root.
bool LogFile::start_run_in(int given) {
  uint64_t& max_bytes = block_.header.max_bytes;
  if (max_bytes == 0) max_bytes = default_guard_bytes(given);
  finish_header();
  if (write_at(given, &block_, sizeof block_, 0) == 0) return attach(given);
  os::close(given);
  return false;
}

bool LogFile::start_run(const Settings& settings) {
  make_pattern(settings.file.view(), pattern_);
  if (is_per_process(pattern_.view()) && pattern_.view().size() < sizeof block_.path_pattern) {
    std::memcpy(block_.path_pattern, pattern_.c_str(), pattern_.view().size());
  }
  const int descriptor = create();
  if (descriptor >= 0) return attach(descriptor);
  say_not_created(path_, descriptor);
  tell_descendants_of_failure();
  return false;
}

/// They inherit a stand-in for the log that says not to trace them, so they don't each complain again.
void LogFile::tell_descendants_of_failure() {
  const auto stand_in = static_cast<int>(os::call(SYS_memfd_create, "memlog", 0));
  if (stand_in < 0) return;
  block_.header.follows_children = 0;
  block_.header.creator_pid = 0;
  block_.header.checksum = block_.header.expected_checksum();
  write_at(stand_in, &block_, sizeof block_, 0);
  descriptor_.adopt(stand_in);
}

/// With %p. A process that can't make its own file, having dropped its privileges, shares its parent's.
bool LogFile::move_to_own_file() {
  if (block_.path_pattern[0] == '\0' || run().creator_pid == os::process_id()) return true;
  const int descriptor = create();
  return descriptor < 0 || attach(descriptor);
}

int LogFile::create() {
  format::FileHeader& header = block_.header;
  expand_pattern(pattern_.view(), path_);
  if (header.max_bytes == 0) {
    const size_t path_size = path_.view().size();
    const size_t name_start = path_.view().rfind('/') + 1;
    const char first_letter = std::exchange(path_.data()[name_start], '\0');
    const int folder = os::open(name_start > 0 ? path_.c_str() : ".", O_PATH);
    if (name_start < path_size) path_.data()[name_start] = first_letter;
    header.max_bytes = default_guard_bytes(folder);
    if (folder >= 0) os::close(folder);
  }
  finish_header();
  return create_log(path_, block_);
}

void LogFile::finish_header() {
  format::FileHeader& header = block_.header;
  header.creator_pid = os::process_id();
  header.checksum = header.expected_checksum();
  constexpr size_t fixed_bytes = offsetof(format::FileHeader, claimed_bytes);
  std::memset(reinterpret_cast<char*>(&header) + fixed_bytes, 0, sizeof header - fixed_bytes);
  header.claimed_bytes = format::block_bytes;
  std::memset(&block_.board, 0, sizeof block_.board);
  block_.board.creator_pid_namespace = os::pid_namespace();
}

bool LogFile::attach(int descriptor) {
  void* mapped = os::map_shared(descriptor, 0, format::block_bytes);
  if (mapped == nullptr) {
    os::say({"can't map the log ", path_.view(), "; this process runs untraced"});
    os::close(descriptor);
    return false;
  }
  // The parent's header stays mapped: a signal handler may have forked while the tracer was using it.
  header_ = static_cast<format::FileHeader*>(mapped);
  descriptor_.adopt(descriptor);
  return true;
}

int LogFile::descriptor(bool remember) {
  const int held = descriptor_.get();
  return held >= 0 || header_ == nullptr || path_.view().empty()
             ? held
             : descriptor_.adopt_again(open_log(path_.c_str()), remember);
}

bool LogFile::is_intact(int descriptor) const {
  struct stat status {};
  return os::stat(descriptor, status) && status.st_nlink > 0 && status.st_size >= format::block_bytes &&
         header_->run_id == run().run_id;
}

/// Other logs and other programs fill the disk too, so the default guard looks at it as the log grows.
bool LogFile::leaves_disk_room(int descriptor, size_t size_bytes) const {
  constexpr uint64_t most_kept_bytes = 1ULL << 30;
  return !guards_disk_ ||
         free_disk_bytes(descriptor) >= std::min(most_kept_bytes, run().max_bytes / 2) + size_bytes;
}

std::span<uint8_t> LogFile::claim(size_t needed_bytes, size_t wanted_bytes) {
  const auto failure = [this](Loss loss, long result = 0) {
    lose(loss, result);
    return std::span<uint8_t>();
  };
  if (has_failed()) return {};
  const os::HiddenDescriptor::Use use(descriptor_);
  const int held = descriptor();
  if (held == -ENOENT || held == -ESTALE) return failure(format::loss_file_removed);
  if (held < 0) return failure(format::loss_file_unreachable, held);
  if (!is_intact(held)) return failure(format::loss_file_removed);
  if (!leaves_disk_room(held, wanted_bytes)) return failure(format::loss_size_guard);

  const auto [offset, end] =
      format::claim_room(*header_, board(), run().max_bytes, needed_bytes, wanted_bytes);
  if (end == 0) return failure(format::loss_size_guard);

  // Writing reserves the disk's blocks, so that a store can't fail, and is cheaper than faulting pages in.
  const long result = write_at(held, zeros, end - offset, offset);
  if (result != 0)
    return failure(loss_for(result), loss_for(result) == format::loss_write_failed ? result : 0);
  auto* bytes = static_cast<uint8_t*>(os::map_shared(held, offset, end - offset));
  if (bytes == nullptr) return failure(format::loss_no_memory);
  return {bytes, end - offset};
}

void LogFile::check_still_there() {
  const int held = descriptor_.get();
  if (held >= 0 && !is_intact(held)) lose(format::loss_file_removed);
}

void LogFile::lose(Loss loss, long result) {
  if (has_failed_.exchange(true, std::memory_order_relaxed)) return;
  if (on_loss != nullptr) on_loss();
  // The header may go at any moment, even while this runs in the handler for another page.
  os::open_bus();
  // If the file now holds something else, it is not ours to mark.
  if (header_->run_id == run().run_id) {
    uint64_t never = 0;
    const uint64_t zero_ns = time_zero_ns(run());
    shared(header_->first_loss_ns).compare_exchange_strong(never, os::now_ns() - zero_ns);
    if ((shared(header_->losses).fetch_or(loss) & loss) != 0) return;
  }
  os::say({"recording to ", path_.view(), " stopped: ", cause_of(loss, guards_disk_), result != 0 ? ": " : "",
           result != 0 ? os::error_text(result) : "", "; the log is incomplete"});
}

}  // namespace memlog::log
