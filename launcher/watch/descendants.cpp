#include "launcher/watch/descendants.h"

#include <algorithm>
#include <utility>

namespace memlog::launcher {

void Descendants::look() {
  if (command_ == 0) return;
  const std::vector<pid_t> listed = pids_in_proc();
  std::erase_if(processes_, [&](const auto& entry) {
    if (std::ranges::binary_search(listed, entry.first)) return false;
    if (entry.second.code_end != 0) gone_.push_back(entry.second.description);
    if (entry.first == command_) command_ = -1;  // Its pid may be used again.
    return true;
  });
  for (const pid_t pid : listed) {
    // A busy machine's older processes would take long to read.
    if (!has_looked_ && pid < command_) processes_.try_emplace(pid);
    const auto known = processes_.find(pid);
    if (known == processes_.end()) {
      meet(pid);
    } else if (known->second.is_descendant) {
      note_program(pid, known->second, state_of(pid));
    }
  }
  has_looked_ = true;
}

const Descendants::Process& Descendants::meet(pid_t pid_in_proc) {
  const auto [entry, is_new] = processes_.try_emplace(pid_in_proc);
  Process& process = entry->second;
  if (!is_new) return process;
  const ProcessState state = state_of(pid_in_proc);
  if (pid_in_proc != command_) {
    if (state.parent == 0) return process;
    const Process& parent = meet(state.parent);
    if (!parent.is_descendant) return process;
    process.description.parent = parent.description.pid.pid;
  }
  process.description.pid = own_pid_of(pid_in_proc);
  process.is_descendant = process.description.pid.pid != 0;
  if (process.is_descendant) note_program(pid_in_proc, process, state);
  return process;
}

void Descendants::note_program(pid_t pid_in_proc, Process& process, const ProcessState& state) {
  if (!state.has_run_exec || state.code_end == 0) return;
  Counts& counts = counts_[process.description.pid.pid];
  if (state.code_end != process.code_end &&
      (state.code_end != ProcessState::hidden || process.code_end == 0)) {
    if (std::exchange(process.code_end, state.code_end) != ProcessState::hidden) ++counts.seen;
    process.description.name = state.name;
    process.may_lack_tracer = true;
  }
  // Traced programs may have come and gone unseen. One that has yet to load the tracer is none of those.
  process.may_lack_tracer = process.may_lack_tracer && lacks_tracer(pid_in_proc);
  if (process.may_lack_tracer) counts.seen = std::max(counts.seen, counts.traced + 1);
}

std::vector<Descendants::Untraced> Descendants::take_untraced() {
  std::vector<Untraced> untraced;
  for (Untraced& process : std::exchange(gone_, {})) {
    Counts& counts = counts_[process.pid.pid];
    if (counts.seen <= counts.traced) continue;
    process.traced_count = counts.seen = counts.traced;
    untraced.push_back(std::move(process));
  }
  return untraced;
}

void Descendants::finish() {
  for (const auto& [pid, process] : std::exchange(processes_, {})) {
    if (process.code_end != 0) gone_.push_back(process.description);
  }
}

}  // namespace memlog::launcher
