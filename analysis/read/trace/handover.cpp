#include "read/trace/handover.h"

#include <algorithm>
#include <chrono>

namespace memlog {
namespace {

using namespace std::chrono_literals;

/// A parent may log the start or the end of its child this much later than the child itself.
constexpr Duration longest_delay = 2s;

template <class Archive>
void carry_set(Archive& archive, std::shared_ptr<DefinedStacks>& set,
               const std::vector<std::shared_ptr<DefinedStacks>>& sets) {
  if constexpr (Archive::loads) {
    set = archive.entry_of(sets);
  } else {
    archive.number(std::ranges::lower_bound(sets, set) - sets.begin());
  }
}

}  // namespace

Handover::Handover(StreamMerge& merge) : merge_(merge) {
  for (auto& [serial, process] : merge.pass_.processes.processes_) {
    if (process.id) processes_[*process.id] = &process;
    if (is_retired(process)) retired_.insert(serial);
  }
  // A thread that lives has a stream, and is the last to have written to it.
  std::map<uint32_t, std::map<uint64_t, ThreadId>> in_use;
  for (const auto& reader : merge.readers_) {
    if (!reader || retired_.contains(reader->process_.serial)) continue;
    const auto thread = reader->process_.threads.find(reader->thread_serial_);
    if (thread == reader->process_.threads.end()) continue;
    in_use[reader->process_.serial].insert(*thread);
    threads_.insert(thread->second);
  }
  for (auto& [serial, process] : merge.pass_.processes.processes_) process.threads = in_use[serial];
}

bool Handover::is_retired(const TrackedProcess& process) const {
  // Its last chunks are about to be given to others, so what may be wrongly inferred of an end won't do.
  const bool has_status = process.info.has_exit_status || process.info.signal != 0;
  const bool is_replaced = process.successor != nullptr && process.info.pid_namespace != 0;
  return process.serial != format::watcher_process && process.unread_streams == 0 &&
         (process.is_retired || has_status || is_replaced ||
          merge_.pass_.index.is_surely_gone(process.serial));
}

bool Handover::is_over(ProcessId process, Duration end) const {
  TrackedProcess& tracked = *processes_.at(process);
  return retired_.contains(tracked.serial) &&
         (tracked.latest().was_waited_for || end + longest_delay < Duration(merge_.pass_.out.time_ns()));
}

std::optional<uint64_t> Handover::open_snapshot() const {
  std::optional<uint64_t> limit_bytes;
  for (const auto& reader : merge_.readers_) {
    // That of a process that was killed in the middle would stay open for ever.
    if (reader && reader->snapshot_ && !retired_.contains(reader->process_.serial))
      limit_bytes = std::min(limit_bytes.value_or(UINT64_MAX), reader->begun_bytes_at_snapshot_);
  }
  return limit_bytes;
}

CheckpointHead Handover::head() const {
  const ChunkIndex& index = merge_.pass_.index;
  CheckpointHead head;
  if (index.checkpoint()) head = index.checkpoint()->head();
  std::set<std::pair<uint32_t, uint32_t>> in_file;
  for (const auto& [offset, chunk] : index.folded_chunks()) in_file.emplace(chunk.process, chunk.stream);
  std::erase_if(head.streams, [&](const StreamStart& start) {
    return !start.is_retired || !in_file.contains({start.process, start.stream});
  });

  for (size_t place = 0; place < merge_.readers_.size(); ++place) {
    const StreamReader* reader = merge_.readers_[place].get();
    if (reader == nullptr) continue;
    const StreamChunks& stream = reader->stream_;
    const bool is_retired = retired_.contains(stream.process);
    head.streams.push_back({stream.process, stream.serial, stream.chunks[reader->chunk_number_].sequence,
                            is_retired, reader->process_.info.pid, reader->process_.info.pid_namespace});
    head.retired_streams += is_retired ? 1 : 0;
  }
  return head;
}

void Handover::save(Saver& out, const Renumbering& numbers, const Table<ProcessId, ProcessInfo>& processes) {
  ProcessTracker& tracker = merge_.pass_.processes;
  for (const uint32_t serial : retired_) tracker.process(serial).is_retired = true;
  forget_old_children();
  const std::set<uint32_t> dropped = merge_processes(numbers, processes);
  save_processes(out, tracker, dropped);
  carry_scripts(out, merge_.pass_, retired_, dropped);
  merge_.pass_.perf_maps.read_copies();
  carry_perf_maps(out, merge_.pass_.perf_maps, retired_);
  carry_streams(out, merge_, retired_);
}

void Handover::resume(StreamMerge& merge, Loader& in) {
  load_processes(in, merge.pass_.processes);
  carry_scripts(in, merge.pass_, {}, {});
  carry_perf_maps(in, merge.pass_.perf_maps, {});
  carry_streams(in, merge, {});
}

template <class Archive, class Value, class CarryValue>
void Handover::carry_table(Archive& archive, DefinitionTable<Value>& table, CarryValue carry_value) {
  carry_list(archive, table.dense_, carry_value);
  carry_map(archive, table.sparse_, carry_value);
  if (table.dense_.empty()) packed::malformed();
}

template <class Archive>
void Handover::carry_definitions(Archive& archive, Definitions& definitions, const Sets& sets) {
  carry_set(archive, definitions.defined_, sets);
  carry_table(archive, definitions.names_, [&](NameId& name) { carry(archive, name); });
  carry_map(archive, definitions.modules_, [&](Definitions::Mapping& mapping) {
    carry(archive, mapping.end, mapping.load_bias, mapping.module);
  });
  // The steps' stacks are found again.
  carry_list(archive, definitions.path_, [&](Definitions::Step& step) { carry(archive, step.frame); });
  carry(archive, definitions.previous_id_, definitions.perf_map_bytes_);
}

template <class Archive>
void Handover::carry_scripts(Archive& archive, TracePass& pass, const std::set<uint32_t>& retired,
                             const std::set<uint32_t>& dropped) {
  std::vector<uint32_t> serials;
  for (const auto& [serial, scripts] : pass.scripts) {
    if (!dropped.contains(serial)) serials.push_back(serial);
  }
  carry_list(archive, serials, [&](uint32_t& serial) {
    carry(archive, serial);
    ScriptFrames& scripts = pass.scripts_of(serial);
    if (retired.contains(serial)) {
      scripts.defined_.clear();
      std::erase_if(scripts.module_names_,
                    [&](const auto& entry) { return !scripts.cut_in_.contains(entry.first); });
    }
    carry(archive, scripts.defined_, scripts.module_names_, scripts.cut_in_, scripts.runtime_,
          scripts.runtime_module_, scripts.has_generated_code_, scripts.has_named_code_,
          scripts.has_java_interpreter_);
    for (const ModuleId module : scripts.cut_in_) scripts.module_names_.try_emplace(module);
  });
}

template <class Archive>
void Handover::carry_perf_maps(Archive& archive, PerfMaps& maps, const std::set<uint32_t>& gone) {
  std::vector<uint32_t> serials;
  for (const auto& [serial, map] : maps.copies_) {
    if (!gone.contains(serial)) serials.push_back(serial);
  }
  carry_list(archive, serials, [&](uint32_t& serial) {
    carry(archive, serial);
    // An earlier pass has loaded it, and its names must stay where they are.
    PerfMap ignored;
    PerfMap& map = Archive::loads && maps.copies_.contains(serial) ? ignored : maps.copies_[serial];
    carry_map(archive, map.entries_,
              [&](PerfMap::Entry& entry) { carry(archive, entry.size_bytes, entry.offset, entry.name); });
    carry(archive, map.largest_bytes_, map.size_bytes_, map.line_offset_, map.line_);
  });
}

template <class Archive>
void Handover::carry_reader(Archive& archive, StreamReader& reader, const Sets& sets) {
  reader.release_chunk();
  carry_definitions(archive, reader.definitions_, sets);
  carry(archive, reader.next_sequence_, reader.position_, reader.is_abandoned_, reader.coder_.address,
        reader.coder_.size_bytes, reader.coder_.stack, reader.stamp_, reader.awaited_stamp_, reader.time_ns_,
        reader.thread_serial_, reader.scope_, reader.is_stamped_, reader.is_ready_, reader.was_ever_ready_);
  if (reader.is_ready_) carry(archive, reader.thread_);
  carry(archive, reader.ahead_next_, reader.ahead_count_);
  if (reader.ahead_next_ > reader.ahead_count_ || reader.ahead_count_ > StreamReader::ahead_room)
    packed::malformed();
  for (size_t i = reader.ahead_next_; i < reader.ahead_count_; ++i) {
    Event& event = reader.ahead_[i];
    carry(archive, reader.ahead_stamps_[i], event.address, event.value, event.site, event.thread, event.kind);
    if (event.kind != EventKind::allocate && event.kind != EventKind::free) packed::malformed();
  }
}

template <class Archive>
void Handover::carry_streams(Archive& archive, StreamMerge& merge, const std::set<uint32_t>& retired) {
  TracePass& pass = merge.pass_;
  carry(archive, pass.damage.chunks, pass.damage.first_offset, pass.damage.oversized_pool_objects);

  std::vector<StreamReader*> readers;
  std::map<uint32_t, std::shared_ptr<DefinedStacks>> latest_sets;
  Sets sets;
  for (const auto& reader : merge.readers_) {
    if (!reader || retired.contains(reader->process_.serial)) continue;
    readers.push_back(reader.get());
    sets.push_back(reader->definitions_.defined_);
    if (const auto& latest = reader->definitions_.latest_of_process_)
      sets.push_back(latest_sets[reader->process_.serial] = latest);
  }
  std::ranges::sort(sets);
  sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
  carry_list(archive, sets, [&](std::shared_ptr<DefinedStacks>& set) {
    if (!set) set = std::make_shared<DefinedStacks>();
    carry(archive, set->set.serial, set->set.depth);
    if (set->set.depth > format::max_stack_frames) packed::malformed();
    carry_table(archive, set->stacks,
                [&](DefinedStacks::Stack& stack) { carry(archive, stack.id, stack.entry); });
  });
  carry_map(archive, latest_sets,
            [&](std::shared_ptr<DefinedStacks>& set) { carry_set(archive, set, sets); });
  if constexpr (Archive::loads) pass.latest_stacks = std::move(latest_sets);

  merge.readers_.resize(pass.index.streams().size());
  carry_list(archive, readers, [&](StreamReader*& reader) {
    StreamChunks lost;
    if constexpr (!Archive::loads) {
      const StreamChunks& stream = reader->stream_;
      lost = {.process = stream.process,
              .serial = stream.serial,
              .chunks = {stream.chunks[reader->chunk_number_]}};
    }
    lost.chunks.resize(1);
    carry(archive, lost.process, lost.serial, lost.chunks[0].sequence);
    if constexpr (Archive::loads) {
      const std::optional<size_t> place = pass.index.place_of(lost.process, lost.serial);
      auto made = std::make_unique<StreamReader>(place ? pass.index.streams()[*place] : lost, pass);
      carry_reader(archive, *made, sets);
      if (!place) return pass.damage.add(UINT64_MAX);
      made->check_resumed_chunk(lost.chunks[0].sequence);
      merge.readers_[*place] = std::move(made);
    } else {
      carry_reader(archive, *reader, sets);
    }
  });
}

}  // namespace memlog
