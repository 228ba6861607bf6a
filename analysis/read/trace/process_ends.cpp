// How and when processes end. Only an orderly exit is logged by the process itself. The rest is told by its
// parent, by the launcher, or by a later process, each of which may speak first, or not at all.
#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "read/trace/process_tracker.h"

namespace memlog {
namespace {

using Death = TrackedProcess::Death;

/// The shell's own record of its command line may be cut shorter than its parent's.
bool runs(const TrackedProcess& shell, std::string_view command) {
  constexpr size_t compared_bytes = format::max_text_bytes / 2;
  return std::string_view(shell.info.command.back()).substr(0, compared_bytes) ==
         command.substr(0, compared_bytes);
}

/// Its true end, and the status of that, come after all that the log has of this program.
bool goes_on_untraced(const ProcessInfo& info) {
  return info.ended == Ending::exec || info.ended == Ending::detached;
}

}  // namespace

void ProcessTracker::end_if_over(Process& process) {
  if (process.unread_streams > 0) return;
  if (process.serial == format::watcher_process && !index_.is_live()) stop_watching();
  if (process.has_started) out_.directory().last_to_finish = &process;
  write_ends(process);
}

// A process never ends before its last record, so whatever was wrongly inferred of it does little harm.
void ProcessTracker::write_ends(Process& process) {
  for (std::vector<Process*> left{&process}; !left.empty();) {
    Process& next = *left.back();
    left.pop_back();
    if (!next.has_started || next.unread_streams > 0) continue;
    const bool is_told = next.death != Death::untold;
    if (!is_told && (next.info.ended == Ending::unknown || !next.log->is_gone(next.serial))) continue;
    if (!std::exchange(next.has_ended, true))
      out_.push({.thread = next.first_thread, .kind = EventKind::process_end});
    if (!is_told && goes_on_untraced(next.info)) continue;

    for (Process* first : std::exchange(next.family.dependents, {})) {
      Process& dependent = first->latest();
      if (dependent.death == Death::witnessed || (!dependent.family.dies_with_parent && next.info.pid != 1))
        continue;
      dependent.death = is_told ? next.death : Death::witnessed;
      left.push_back(&dependent);
    }
  }
}

void ProcessTracker::note_death(Process& process, Death death) {
  process.death = std::max(process.death, death);
  write_ends(process);
}

void ProcessTracker::set_status(Process& process, uint64_t wait_status) {
  ProcessInfo& info = process.info;
  if (goes_on_untraced(info) || info.has_exit_status || info.signal != 0) return;
  const int status = static_cast<uint16_t>(wait_status);
  info.has_exit_status = WIFEXITED(status);
  info.exit_status = static_cast<uint8_t>(WIFEXITED(status) ? WEXITSTATUS(status) : 0);
  info.signal = static_cast<uint8_t>(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  set_ending(process, info.has_exit_status ? Ending::exit : info.ended);
}

void ProcessTracker::note_wait(Process& parent, Process* child, uint64_t wait_status,
                               uint64_t children_peak_bytes) {
  // The kernel keeps only the largest of all children's peaks, so it is this child's if it has just risen.
  uint64_t& earlier_bytes = parent.residence.foreign_peak_bytes;
  const bool has_risen = children_peak_bytes > earlier_bytes;
  earlier_bytes = std::max(earlier_bytes, children_peak_bytes);
  if (child == nullptr) return;
  child->was_waited_for = true;
  if (child->info.parent_pid == parent.info.pid && parent.family.unaccounted_children > 0)
    --parent.family.unaccounted_children;
  set_status(*child, wait_status);
  if (has_risen) take_accounted_peak(*child, children_peak_bytes);
  note_death(*child, Death::witnessed);
}

void ProcessTracker::apply(Process& process, const format::Exit& /*record*/) {
  process.has_exited = true;
  process.execs.clear();
  set_ending(process, Ending::exit);
}

void ProcessTracker::apply(Process& process, const format::TracingEnded& /*record*/) {
  if (process.info.ended == Ending::unknown) set_ending(process, Ending::detached);
}

void ProcessTracker::apply(Process& process, const format::ChildKilled& record) {
  // These logs name no namespaces, so the number may be another process's.
  Process* child = with_pid(process, record.pid);
  if (child != nullptr && child->info.parent_pid == process.info.pid) note_death(*child, Death::witnessed);
}

void ProcessTracker::apply(Process& process, const format::ChildEnded& record) {
  Process* child = with_pid(process, record.pid);
  // It need not have begun as this one's child, as orphans are adopted. But the number alone proves nothing.
  const bool is_sure = child != nullptr && !child->was_waited_for &&
                       (child->info.parent_pid == process.info.pid ||
                        (child->info.pid_namespace != 0 && process.info.pid_namespace != 0));
  if (!is_sure) {
    ProcessDirectory::Pids& outer = out_.directory().by_outer_pid;
    const auto found = outer.find({index_.header().run_id, static_cast<uint32_t>(record.pid)});
    child = found != outer.end() ? &found->second.back()->latest() : nullptr;
    if (found != outer.end()) outer.erase(found);
  }
  note_wait(process, child, record.wait_status, record.children_peak_bytes);
}

void ProcessTracker::apply(Process& process, const format::Shell& record) {
  process.shell_commands[record.key] = record.command;
}

void ProcessTracker::apply(Process& process, const format::ShellEnded& record) {
  const auto command = process.shell_commands.extract(record.key);
  std::vector<Process*>& shells = process.family.shells;
  std::erase_if(shells, [](Process* shell) { return shell->latest().was_waited_for; });
  // Of shells with one command, any that has nothing more to say will do.
  const auto shell = std::ranges::find_if(shells, [&](Process* candidate) {
    return command && runs(*candidate, command.mapped()) && candidate->latest().unread_streams == 0;
  });
  note_wait(process, shell != shells.end() ? &(*shell)->latest() : nullptr, record.wait_status,
            record.children_peak_bytes);
}

void ProcessTracker::apply(Process& /*process*/, const format::Gone& record) {
  if (Process* gone = with_serial(record.process)) note_death(gone->latest(), Death::found_later);
}

void ProcessTracker::apply(Process& process, const format::DiesWithParent& record) {
  process.family.dies_with_parent = record.signal != 0;
  Process* parent = with_pid(process, process.info.parent_pid);
  if (record.signal != 0 && parent != nullptr && !parent->has_ended)
    parent->family.dependents.push_back(&process);
}

void ProcessTracker::apply(Process& /*process*/, const format::WatchedEnd& record) {
  Process* first = with_serial(record.process);
  if (first == nullptr) return;
  Process& ended = first->latest();
  if (!ended.has_ended) out_.advance_time(watcher_time_ns_);
  if (record.has_status != 0) set_status(ended, record.wait_status);
  if (!ended.has_ended) take_accounted_peak(ended, record.accounted_peak_bytes);
  note_death(ended, Death::witnessed);
}

void ProcessTracker::summarize_end(const Process& process, Findings& findings) const {
  if (process.info.signal != 0) return findings.add_killed(process.info);
  if (process.info.ended != Ending::unknown || process.was_given_up) return;
  findings.add_unknown_end(process.info);
  if (process.death != Death::witnessed && out_.directory().last_to_finish != &process)
    findings.set_late_end();
}

}  // namespace memlog
