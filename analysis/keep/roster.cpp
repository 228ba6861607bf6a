#include "keep/roster.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "model/process_names.h"

namespace memlog::keep {
namespace {

constexpr size_t fewest_latest = 16;
constexpr size_t most_latest = 1000;
constexpr size_t largest_count = 8;
/// What a process takes besides its memory.
constexpr size_t entries_of_process = 16;
constexpr size_t most_ended_threads = 256;
/// Programs may have ever new names.
constexpr size_t most_kinds = 256;

std::vector<bool> choose_merged(const Catalog& catalog, const LiveHeap& heap, const Handover& reader,
                                const std::vector<Roster::Weight>& weights, size_t most_entries) {
  std::vector<bool> is_merged(catalog.processes.size());
  std::vector<ProcessId> ended;
  // The first process is the run's own.
  for (size_t index = 1; index < is_merged.size(); ++index) {
    const auto process = static_cast<ProcessId>(index);
    is_merged[index] = catalog.processes[process].merged_count != 0;
    if (!is_merged[index] && weights[index].has_left && reader.is_over(process, *heap.history(process).end))
      ended.push_back(process);
  }

  std::ranges::stable_sort(ended, std::greater{},
                           [&](ProcessId process) { return heap.history(process).end; });
  size_t kept = 0;
  for (size_t entries = 0; kept < std::min(ended.size(), most_latest); ++kept) {
    entries += entries_of_process + weights[index_of(ended[kept])].entries;
    if (entries > most_entries && kept >= fewest_latest) break;
  }
  const std::span rest = std::span(ended).subspan(kept);
  std::ranges::stable_sort(rest, std::greater{},
                           [&](ProcessId process) { return weights[index_of(process)].peak_bytes; });
  for (const ProcessId process : rest.subspan(std::min(largest_count, rest.size())))
    is_merged[index_of(process)] = true;
  // A pid that is listed must not count among the merged too.
  for (size_t index = 0; index < is_merged.size(); ++index) {
    const ProcessId latest = reader.latest_of(static_cast<ProcessId>(index));
    if (!is_merged[index] && catalog.processes[latest].merged_count == 0) is_merged[index_of(latest)] = false;
  }
  return is_merged;
}

}  // namespace

Roster::Roster(const Catalog& catalog, const LiveHeap& heap, const Handover& reader,
               const std::vector<Weight>& weights, size_t most_entries) {
  number_processes(catalog, choose_merged(catalog, heap, reader, weights, most_entries));
  number_threads(catalog, reader);
}

void Roster::number_processes(const Catalog& catalog, const std::vector<bool>& is_merged) {
  using Kind = std::tuple<std::string, std::string, bool, bool, Ending, uint8_t, bool, uint8_t>;
  std::map<Kind, ProcessId> firsts;
  for (size_t index = 0; index < catalog.processes.size(); ++index) {
    const auto id = static_cast<ProcessId>(index);
    ProcessInfo info = catalog.processes[id];
    if (!is_merged[index]) {
      first_likes_.push_back(id);
      numbers_.processes.push_back(processes_.add(std::move(info)));
      continue;
    }
    Kind kind{program_name(info), info.allocator, info.forked,          info.attached,
              info.ended,         info.signal,    info.has_exit_status, info.exit_status};
    if (firsts.size() >= most_kinds && info.merged_count == 0 && !firsts.contains(kind))
      std::get<0>(kind) = "other programs";
    const ProcessId first = first_likes_.emplace_back(firsts.try_emplace(kind, id).first->second);
    const uint64_t count = std::max<uint64_t>(std::exchange(info.merged_count, 0), 1);
    info.command = {std::get<0>(kind)};
    info.pid = 0;
    numbers_.processes.push_back(first == id ? processes_.add(info) : numbers_.processes[index_of(first)]);
    ProcessInfo& all = processes_[numbers_.processes.back()];
    all.merged_count += count;
    if (all.parent_pid != info.parent_pid) all.parent_pid = 0;
  }
}

void Roster::number_threads(const Catalog& catalog, const Handover& reader) {
  std::vector<bool> is_apart(catalog.threads.size());
  size_t ended_count = 0;
  for (size_t index = is_apart.size(); index-- > 0;) {
    const auto id = static_cast<ThreadId>(index);
    const ThreadInfo& thread = catalog.threads[id];
    is_apart[index] = !is_merged(thread.process) &&
                      (reader.uses(id) || (thread.tid != 0 && ended_count++ < most_ended_threads));
  }

  any_threads_.resize(catalog.processes.size());
  std::vector<std::optional<ThreadId>> stand_ins(processes_.size());
  for (size_t index = 0; index < is_apart.size(); ++index) {
    ThreadInfo thread = catalog.threads[static_cast<ThreadId>(index)];
    any_threads_[index_of(thread.process)] = static_cast<ThreadId>(index);
    thread.process = numbers_.processes[index_of(thread.process)];
    std::optional<ThreadId>& stand_in = stand_ins[index_of(thread.process)];
    if (!is_apart[index] && !stand_in) stand_in = threads_.add({thread.process, 0, "ended threads"});
    numbers_.threads.push_back(is_apart[index] ? threads_.add(std::move(thread)) : *stand_in);
  }
}

}  // namespace memlog::keep
