#include "read/trace/process_tracker.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "read/limits.h"

namespace memlog {
namespace {

std::vector<std::string> arguments_in(std::string_view command) {
  std::vector<std::string> arguments;
  while (!command.empty()) {
    const size_t size = std::min(command.find('\0'), command.size());
    arguments.emplace_back(command.substr(0, size));
    command.remove_prefix(std::min(size + 1, command.size()));
  }
  return arguments;
}

}  // namespace

ProcessTracker::Process& ProcessTracker::process(uint32_t serial) {
  Process& process = processes_[serial];
  process.serial = serial;
  return process;
}

// Ids are handed out on first use, so that the catalog lists processes in the order in which they began.
ProcessId ProcessTracker::id_of(Process& process) {
  if (process.id) return *process.id;
  const format::FileHeader& header = index_.header();
  if (std::has_single_bit(header.page_bytes)) process.info.page_bytes = header.page_bytes;
  process.info.sample_bytes = std::min(header.sample_bytes, limits::max_size_bytes);
  process.id = out_.interner().process(&index_, process.serial);
  out_.interner().describe(*process.id, process.info);
  return *process.id;
}

ThreadId ProcessTracker::thread(Process& process, uint64_t serial) {
  return out_.interner().thread(id_of(process), serial);
}

void ProcessTracker::start(Process& process, ThreadId thread) {
  if (std::exchange(process.has_started, true)) return;
  process.first_thread = thread;
  out_.push({.thread = thread, .kind = EventKind::process_start});
}

void ProcessTracker::end_if_over(Process& process) {
  if (!process.has_started || process.has_ended || process.unread_streams > 0) return;
  if (!process.is_dead && (process.info.ended == Ending::unknown || !index_.is_gone(process.serial))) return;
  process.has_ended = true;
  out_.push({.thread = process.first_thread, .kind = EventKind::process_end});
}

void ProcessTracker::set_ending(Process& process, Ending ending) {
  process.info.ended = ending;
  out_.interner().describe(id_of(process), process.info);
}

void ProcessTracker::apply(Process& process, const format::Process& record) {
  if (std::exchange(process.is_described, true)) return;
  ProcessInfo& info = process.info;
  info.pid = static_cast<uint32_t>(record.pid);
  info.parent_pid = static_cast<uint32_t>(record.parent_pid);
  info.forked = record.forked != 0;
  info.allocator = record.allocator;
  info.command = arguments_in(record.command);
  out_.interner().describe(id_of(process), info);

  Process* earlier = std::exchange(latest_by_pid_[info.pid], &process);
  if (earlier == nullptr) return;
  earlier->is_dead = true;
  if (!info.forked) {
    earlier->execs.clear();
    if (earlier->info.ended == Ending::unknown) set_ending(*earlier, Ending::exec);
  }
  end_if_over(*earlier);
}

void ProcessTracker::apply(Process& process, const format::Profiling& record) {
  ProcessInfo& info = process.info;
  info.span_globs = record.span_globs;
  info.span_cost = Duration(std::min(record.span_cost_ns, limits::max_time_ns));
  info.counts_instructions = record.counts_instructions != 0;
  info.cpu_hz = static_cast<uint32_t>(record.cpu_hz);
  out_.interner().describe(id_of(process), info);
}

void ProcessTracker::apply(Process& process, const format::Exit& /*record*/) {
  process.has_exited = true;
  process.execs.clear();
  set_ending(process, Ending::exit);
}

void ProcessTracker::apply(Process& process, const format::Exec& record) {
  if (record.pid != process.info.pid) return apply(process, format::Spawn{record.pid, record.path});
  process.execs.emplace_back(record.path);
  set_ending(process, Ending::exec);
}

void ProcessTracker::apply(Process& process, const format::ExecFailed& record) {
  if (record.pid != process.info.pid) {
    const auto [first, last] = child_programs_.equal_range(static_cast<uint32_t>(record.pid));
    if (first != last) child_programs_.erase(std::prev(last));
    return;
  }
  if (!process.execs.empty()) process.execs.pop_back();
  if (process.execs.empty()) set_ending(process, process.has_exited ? Ending::exit : Ending::unknown);
}

void ProcessTracker::apply(Process& /*process*/, const format::Spawn& record) {
  child_programs_.emplace(static_cast<uint32_t>(record.pid), record.path);
}

void ProcessTracker::apply(Process& process, const format::ChildKilled& record) {
  const auto child = latest_by_pid_.find(static_cast<uint32_t>(record.pid));
  // Across pid namespaces the number may be another process's.
  if (child == latest_by_pid_.end() || child->second->info.parent_pid != process.info.pid) return;
  child->second->is_dead = true;
  end_if_over(*child->second);
}

void ProcessTracker::apply(Process& process, const format::Notice& record) {
  notices_.try_emplace({process.serial, std::string(record.text)}, record.code);
}

void ProcessTracker::summarize(Findings& findings) const {
  const format::FileHeader& header = index_.header();
  for (const auto& [serial, process] : processes_) {
    if (!process.has_started) continue;
    findings.add_traced(header.run_id, process.info.pid);
    if (process.info.ended == Ending::unknown) findings.add_unknown_end(process.info);
    if (!process.execs.empty()) findings.add_untraced(process.info.pid, process.execs.back());
  }
  if (header.follows_children != 0) {
    for (const auto& [pid, path] : child_programs_) findings.add_started(header.run_id, pid, path);
  }
  for (const auto& [key, code] : notices_) {
    // A heap that wasn't traced reads as an empty one, on which no budget may pass.
    const bool is_loss = code == static_cast<uint64_t>(format::NoticeCode::heap_not_traced);
    if (is_loss) findings.set_heap_untraced();
    findings.warn_of_process(is_loss ? Findings::Severity::lost_events : Findings::Severity::note, key.second,
                             processes_.at(key.first).info);
  }
}

}  // namespace memlog
