// What a checkpoint keeps of the processes. Its preface has their descriptions.
#include <algorithm>
#include <utility>

#include "read/trace/handover.h"

namespace memlog {
namespace {

/// A child that hasn't described itself by then is untraced. Of those only the first few are named.
constexpr uint64_t longest_start_ns = 10'000'000'000;
constexpr size_t most_named = 16;
constexpr size_t most_sighted = 256;

}  // namespace

void Handover::forget_old_children() {
  ProcessTracker& tracker = merge_.pass_.processes;
  std::set<uint32_t> traced;
  for (const auto& [serial, process] : tracker.processes_)
    traced.insert({process.info.pid, process.outer_pid});
  size_t old_count = 0;
  std::set<uint32_t> counted;
  std::erase_if(tracker.child_programs_, [&](const auto& entry) {
    const auto& [pid, child] = entry;
    if (traced.contains(pid) || child.time_ns + longest_start_ns > merge_.pass_.out.time_ns()) return false;
    counted.insert(pid);
    if (++old_count <= most_named) return false;
    tracker.unnamed_untraced_ += merge_.pass_.index.header().follows_children;
    std::erase_if(tracker.sighted_,
                  [&](const Findings::Sighted& program) { return program.pid == entry.first; });
    return true;
  });

  size_t left = tracker.sighted_.size();
  std::erase_if(tracker.sighted_, [&](const Findings::Sighted& program) {
    if (left-- <= most_sighted || traced.contains(program.pid)) return false;
    tracker.unnamed_untraced_ += counted.contains(program.pid) ? 0 : 1;
    return true;
  });
}

std::set<uint32_t> Handover::merge_processes(const Renumbering& numbers,
                                             const Table<ProcessId, ProcessInfo>& processes) {
  ProcessTracker& tracker = merge_.pass_.processes;
  std::set<uint32_t> dropped;
  std::map<ProcessId, TrackedProcess*> kept;
  for (const auto& [id, process] : processes_) {
    const ProcessId number = numbers.processes[index_of(id)];
    if (processes[number].merged_count == 0) continue;
    // What was said of its pid is settled.
    const uint32_t pid = process->info.pid;
    for (const uint32_t known_as : {pid, process->outer_pid}) tracker.child_programs_.erase(known_as);
    for (auto program = tracker.sighted_.begin(); program != tracker.sighted_.end();) {
      const bool is_traced = program->pid == pid && !process->info.forked && program->traced_count-- == 0;
      program = is_traced ? tracker.sighted_.erase(program) : program + 1;
    }
    tracker.watched_.erase(process->serial);
    process->is_described = false;  // Nothing finds it by its serial now.

    TrackedProcess& all = *kept.try_emplace(number, process).first->second;
    if (&all == process) continue;
    dropped.insert(process->serial);
    all.death = std::min(all.death, process->death);
    if (!process->execs.empty() && !std::exchange(all.execs, process->execs).empty())
      ++tracker.unnamed_untraced_;
    for (auto notice = tracker.notices_.lower_bound({process->serial, {}});
         notice != tracker.notices_.end() && notice->first.first == process->serial;
         notice = tracker.notices_.erase(notice))
      tracker.notices_.try_emplace({all.serial, notice->first.second}, notice->second);
  }
  tracker.dropped_count_ += dropped.size();
  return dropped;
}

template <class Archive>
void Handover::carry_processes(Archive& archive, ProcessTracker& tracker, const std::set<uint32_t>& dropped) {
  // One that has been merged leaves its place to the program that it ran next.
  const auto carry_link = [&](TrackedProcess*& link) {
    TrackedProcess* target = link;
    while (target != nullptr && !target->is_described) target = target->successor;
    std::optional<uint32_t> serial = target != nullptr ? std::optional(target->serial) : std::nullopt;
    carry(archive, serial);
    if constexpr (Archive::loads) link = serial ? &tracker.process(*serial) : nullptr;
  };
  const auto carry_links = [&](std::vector<TrackedProcess*>& links) {
    std::vector<TrackedProcess*> known = links;
    std::erase_if(known, [](TrackedProcess* link) { return !link->latest().is_described; });
    carry_list(archive, known, carry_link);
    std::erase(known, nullptr);
    if constexpr (Archive::loads) links = std::move(known);
  };

  std::vector<uint32_t> serials;
  for (const auto& [serial, process] : tracker.processes_) {
    if (!dropped.contains(serial)) serials.push_back(serial);
  }
  carry_list(archive, serials, [&](uint32_t& serial) {
    carry(archive, serial);
    TrackedProcess& process = tracker.process(serial);
    carry(archive, process.id, process.outer_pid, process.threads, process.is_described, process.has_started,
          process.has_exited, process.was_given_up, process.execs, process.death, process.was_waited_for,
          process.has_ended, process.is_retired, process.shell_commands);
    if (process.has_started) carry(archive, process.first_thread);
    carry_link(process.successor);
    // A chain of programs must have an end.
    if (process.successor != nullptr && process.successor->serial <= serial) packed::malformed();
    carry_links(process.family.dependents);
    carry_links(process.family.shells);
    carry(archive, process.family.unaccounted_children, process.family.dies_with_parent);
    TrackedProcess::Residence& rss = process.residence;
    carry(archive, rss.tracer_bytes, rss.tracer_peak_bytes, rss.most_bytes, rss.most_since_ns,
          rss.foreign_peak_bytes, rss.has_last_peak, rss.is_watched);
  });

  ProcessDirectory& directory = tracker.out_.directory();
  for (ProcessDirectory::Pids* all : {&directory.by_pid, &directory.by_outer_pid}) {
    // When loading, the directory may have other logs' processes.
    ProcessDirectory::Pids own;
    for (const auto& [key, links] : *all) {
      for (TrackedProcess* link : links) {
        if (link->log == &tracker.index_ && link->is_described) own[key].push_back(link);
      }
    }
    carry_map(archive, own, carry_links);
    for (const auto& [key, links] : own) {
      if (Archive::loads && !links.empty()) (*all)[key].insert((*all)[key].end(), links.begin(), links.end());
    }
  }

  TrackedProcess* last = nullptr;
  if (const TrackedProcess* known = directory.last_to_finish;
      known != nullptr && known->log == &tracker.index_)
    last = &tracker.process(known->serial);
  carry_link(last);
  if (Archive::loads && last != nullptr) directory.last_to_finish = last;

  carry_map(archive, tracker.child_programs_, [&](ProcessTracker::ChildProgram& child) {
    carry(archive, child.pid_namespace, child.path, child.time_ns);
  });
  carry_list(archive, tracker.sighted_, [&](Findings::Sighted& program) {
    carry(archive, program.run_id, program.pid, program.traced_count, program.name);
  });
  carry(archive, tracker.notices_, tracker.watched_, tracker.watcher_time_ns_, tracker.watched_until_ns_,
        tracker.dropped_count_, tracker.unnamed_untraced_);
}

void Handover::save_processes(Saver& out, ProcessTracker& tracker, const std::set<uint32_t>& dropped) {
  carry_processes(out, tracker, dropped);
}

void Handover::load_processes(Loader& in, ProcessTracker& tracker) {
  carry_processes(in, tracker, {});
  std::map<ProcessId, const ProcessInfo*> infos;
  for (const auto& [id, info] : in.preface().processes) infos[id] = &info;
  for (auto& [serial, process] : tracker.processes_) {
    if (process.id) process.info = *infos.at(*process.id);
  }
  for (const auto& [key, code] : tracker.notices_) tracker.process(key.first);
}

}  // namespace memlog
