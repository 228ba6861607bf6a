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

bool may_share_namespace(const TrackedProcess& a, const TrackedProcess& b) {
  return a.info.pid_namespace == b.info.pid_namespace || a.info.pid_namespace == 0 ||
         b.info.pid_namespace == 0;
}

}  // namespace

ProcessTracker::Process& ProcessTracker::process(uint32_t serial) {
  Process& process = processes_[serial];
  process.log = &index_;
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
  const auto known = process.threads.find(serial);
  if (known != process.threads.end()) return known->second;
  // A checkpoint's threads have taken the low numbers.
  return process.threads[serial] = out_.interner().thread(id_of(process), ~serial);
}

void ProcessTracker::start(Process& process, ThreadId thread) {
  if (std::exchange(process.has_started, true)) return;
  process.first_thread = thread;
  process.residence.most_since_ns = out_.time_ns();
  out_.push({.thread = thread, .kind = EventKind::process_start});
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
  info.pid_namespace = static_cast<uint32_t>(record.pid_namespace);
  info.forked = record.forked != 0;
  info.attached = record.attached != 0;
  info.allocator = record.allocator;
  info.command = arguments_in(record.command);
  out_.interner().describe(id_of(process), info);

  process.outer_pid = static_cast<uint32_t>(record.outer_pid);
  process.residence.foreign_peak_bytes = record.inherited_peak_bytes;
  enter_in_directory(process);
}

ProcessTracker::Process* ProcessTracker::with_serial(uint64_t serial) {
  const auto found = processes_.find(static_cast<uint32_t>(serial));
  return found != processes_.end() && found->second.is_described ? &found->second : nullptr;
}

ProcessTracker::Process* ProcessTracker::with_pid(const Process& asker, uint64_t pid) {
  const ProcessDirectory::Pids& pids = out_.directory().by_pid;
  const auto entry = pids.find({index_.header().run_id, static_cast<uint32_t>(pid)});
  if (entry == pids.end()) return nullptr;
  Process* found = nullptr;
  for (Process* other : entry->second) {
    // A log may have been given twice, and then each copy has its own.
    if (may_share_namespace(*other, asker) &&
        (found == nullptr || other->log == &index_ || found->log != &index_))
      found = other;
  }
  return found;
}

void ProcessTracker::enter_in_directory(Process& process) {
  ProcessDirectory& directory = out_.directory();
  const uint64_t run_id = index_.header().run_id;
  std::vector<Process*>& same_pid = directory.by_pid[{run_id, process.info.pid}];
  Process* earlier = with_pid(process, process.info.pid);
  if (earlier != nullptr && earlier->log != &index_) earlier = nullptr;
  std::erase(same_pid, earlier);
  same_pid.push_back(&process);
  if (process.outer_pid != 0) directory.by_outer_pid[{run_id, process.outer_pid}] = {&process};

  const bool is_exec = earlier != nullptr && !process.info.forked && earlier->info.ended != Ending::exit &&
                       !earlier->was_waited_for &&
                       (earlier->death == Process::Death::untold || earlier->info.ended == Ending::exec);
  if (is_exec) return succeed(*earlier, process);
  if (earlier != nullptr) note_death(*earlier, Process::Death::found_later);
  join_family(process);
}

void ProcessTracker::succeed(Process& earlier, Process& later) {
  earlier.execs.clear();
  earlier.successor = &later;
  later.family = std::exchange(earlier.family, {});
  set_ending(earlier, Ending::exec);
  note_death(earlier, Process::Death::witnessed);
}

void ProcessTracker::join_family(Process& process) {
  const ProcessInfo& info = process.info;
  Process* parent = with_pid(process, info.parent_pid);
  if (parent != nullptr) ++parent->family.unaccounted_children;
  if (parent != nullptr && !info.forked && info.command.size() >= 3 && info.command[1] == "-c")
    parent->family.shells.push_back(&process);
  // The kernel ends a namespace's processes with its first.
  Process* first = info.pid != 1 && info.pid_namespace != 0 ? with_pid(process, 1) : nullptr;
  if (first != nullptr && first->info.pid_namespace == info.pid_namespace &&
      first->death == Process::Death::untold)
    first->family.dependents.push_back(&process);
}

void ProcessTracker::apply(Process& process, const format::Profiling& record) {
  ProcessInfo& info = process.info;
  info.span_globs = record.span_globs;
  info.span_cost = Duration(std::min(record.span_cost_ns, limits::max_time_ns));
  info.counts_instructions = record.counts_instructions != 0;
  info.cpu_hz = static_cast<uint32_t>(record.cpu_hz);
  out_.interner().describe(id_of(process), info);
}

void ProcessTracker::apply(Process& process, const format::LinkedAllocator& record) {
  process.info.allocator = record.name;
  out_.interner().describe(id_of(process), process.info);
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
  process.residence.has_last_peak = false;
  if (!process.execs.empty()) process.execs.pop_back();
  if (process.execs.empty()) set_ending(process, process.has_exited ? Ending::exit : Ending::unknown);
}

void ProcessTracker::apply(Process& process, const format::Spawn& record) {
  child_programs_.emplace(static_cast<uint32_t>(record.pid),
                          ChildProgram{process.info.pid_namespace, std::string(record.path), out_.time_ns()});
}

void ProcessTracker::apply(Process& /*process*/, const format::Untraced& record) {
  sighted_.push_back({index_.header().run_id, static_cast<uint32_t>(record.pid), record.traced_count,
                      std::string(record.name)});
  Process asker;
  asker.info.pid_namespace = static_cast<uint32_t>(record.pid_namespace);
  // The kernel's account of a process goes on through an exec, and takes in its children's.
  for (const uint64_t pid : {record.pid, record.parent_pid}) {
    if (Process* affected = with_pid(asker, pid)) ++affected->family.unaccounted_children;
  }
}

void ProcessTracker::apply(Process& process, const format::Notice& record) {
  process.was_given_up |= record.code == static_cast<uint64_t>(format::NoticeCode::heap_not_traced);
  notices_.try_emplace({process.serial, std::string(record.text)}, record.code);
}

void ProcessTracker::summarize(Findings& findings) const {
  const format::FileHeader& header = index_.header();
  for (const auto& [serial, process] : processes_) {
    if (!process.has_started) continue;
    // One that has entered a namespace was started from another, under either of its pids.
    const bool has_entered = process.info.parent_pid == 0 && !process.info.forked;
    findings.add_traced(header.run_id, process.info.pid, has_entered ? 0 : process.info.pid_namespace);
    if (process.outer_pid != 0) findings.add_traced(header.run_id, process.outer_pid, 0);
    if (!process.info.forked) findings.add_program(header.run_id, process.info.pid);
    summarize_end(process, findings);
    if (!process.execs.empty()) findings.add_untraced(process.info.pid, process.execs.back());
  }
  if (header.follows_children != 0) {
    for (const auto& [pid, child] : child_programs_)
      findings.add_started(header.run_id, pid, child.pid_namespace, child.path);
  }
  for (const Findings::Sighted& program : sighted_) findings.add_sighted(program);
  findings.add_untraced_count(unnamed_untraced_);
  for (const auto& [key, code] : notices_) {
    // A heap that wasn't traced reads as an empty one, on which no budget may pass.
    const bool is_loss = code == static_cast<uint64_t>(format::NoticeCode::heap_not_traced);
    if (is_loss) findings.set_heap_untraced();
    findings.warn_of_process(is_loss ? Findings::Severity::lost_events : Findings::Severity::note, key.second,
                             processes_.at(key.first).info);
  }
}

}  // namespace memlog
