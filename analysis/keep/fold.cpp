#include "keep/fold.h"

#include <algorithm>

#include "keep/digest.h"
#include "memlog/analysis/error.h"
#include "read/limits.h"
#include "read/read_ahead.h"
#include "symbols/embedding.h"

namespace memlog::keep {
namespace {

using Sink = std::function<void(std::span<const Event>)>;

/// An entry takes about four bytes, and there are two lots of them.
constexpr uint64_t keep_bytes_per_entry = 64;
constexpr uint64_t fewest_entries = 4096;
/// More would slow every report.
constexpr uint64_t most_entries = 500'000;

/// Where a fold stops: soon after it has begun chunks of this size in all, and at this time.
struct Limit {
  uint64_t size_bytes;
  uint64_t time_ns = UINT64_MAX;

  bool operator==(const Limit&) const = default;
};

/// One pass, on this thread alone: the program should have the other cores.
class Reading {
 public:
  explicit Reading(const InputFile& log)
      : index_(log, ChunkIndex::Role::keeper),
        perf_maps_(log, index_),
        merge_(log, index_, out_, perf_maps_) {
    if (index_.has_lost_checkpoint()) fail_on(log.path(), "its checkpoint is damaged");
    if (!index_.has_header()) fail_on(log.path(), "it was truncated or overwritten");
    merge_.take_in_streams();
  }

  void read(Limit limit, const Sink& sink) {
    merge_.stop_after(limit.size_bytes);
    read_ahead(
        out_, catalog_, false, [&] { merge_.read_until(limit.time_ns); },
        [&](const Batch& batch) {
          sink({batch.storage.data(), batch.event_count});
        });
  }
  /// Only fills the catalog.
  void skim() {
    out_.set_skimming(true);
    read({UINT64_MAX}, [](std::span<const Event> /*events*/) {});
  }

  [[nodiscard]] const ChunkIndex& index() const { return index_; }
  StreamMerge& merge() { return merge_; }
  Catalog& catalog() { return catalog_; }

 private:
  ChunkIndex index_;
  Catalog catalog_;
  EventWriter out_;
  PerfMaps perf_maps_;
  StreamMerge merge_;
};

/// Without each stream's first, which the last fold may have begun.
uint64_t unread_bytes_of(const ChunkIndex& index) {
  uint64_t size_bytes = 0;
  for (const StreamChunks& stream : index.streams()) {
    for (const ChunkPlace& chunk : stream.chunks) size_bytes += chunk.size_bytes;
    if (index.start_of(stream.process, stream.serial) != nullptr)
      size_bytes -= stream.chunks.front().size_bytes;
  }
  return size_bytes;
}

/// A realloc logs its free after the call, with a stamp from before. While its thread is held up in between,
/// another's use of the address looks like a missing free, which a fold would make final.
std::optional<Duration> first_doubtful_time(const Digest& digest, const ChunkIndex& index,
                                            const InputFile& log) {
  constexpr Duration longest_delay = std::chrono::seconds(2);
  const std::span<const Duration> times = digest.overwrite_times();
  if (times.empty()) return std::nullopt;
  const auto recent = std::ranges::upper_bound(times, Duration(index.last_time_ns()) - longest_delay);
  return recent != times.end() && log.has_writer() ? std::optional(*recent) : std::nullopt;
}

/// If something is in the way, it gives nothing, and lowers the limit if that can avoid it.
std::optional<std::string> try_fold(const InputFile& log, const FoldPlan& plan, std::optional<Limit>& limit) {
  Reading reading(log);
  const ChunkIndex& index = reading.index();
  Catalog& catalog = reading.catalog();
  const uint64_t unread_bytes = unread_bytes_of(index);
  if (!limit) limit = {unread_bytes - std::min(unread_bytes, plan.detail_bytes)};

  packed::PackedOrigin origin = index.checkpoint() ? index.checkpoint()->origin() : packed::PackedOrigin{};
  const Duration interval(std::clamp<uint64_t>(index.header().interval_ns, 1, limits::max_time_ns));
  Symbolizer symbolizer(catalog);
  Attributor attributor(catalog, symbolizer, {});
  Digest digest(catalog, attributor,
                {interval, std::max(interval, Duration(origin.past_step_ns)),
                 std::clamp(plan.keep_bytes / keep_bytes_per_entry, fewest_entries, most_entries)});
  reading.read(*limit, [&](std::span<const Event> events) { digest.feed(events); });

  if (const std::optional<Duration> doubtful = first_doubtful_time(digest, index, log)) {
    if (const auto time_ns = static_cast<uint64_t>(doubtful->count()); time_ns > origin.past_until_ns)
      limit->time_ns = time_ns - 1;
    return std::nullopt;
  }
  Handover handover(reading.merge());
  if (const std::optional<uint64_t> before_bytes = handover.open_snapshot()) {
    limit->size_bytes = std::min(limit->size_bytes, *before_bytes);
    return std::nullopt;
  }
  const Roster roster = digest.close(handover);
  CheckpointWriter writer(roster.numbers(), catalog.embedded.functions);
  digest.write(roster, [&](const Event& event) { writer.add(event); });
  CheckpointHead head = handover.head();
  head.omitted_notes += digest.omitted_notes();
  handover.save(writer.state(), roster.numbers(), roster.processes());
  if (!digest.is_empty()) origin.set_past(PastOutline{digest.now(), digest.step()});

  if (plan.names_all) reading.skim();
  EmbeddedSymbols symbols = with_new_symbols(catalog, symbolizer);
  for (size_t place = 0; place < catalog.modules.size(); ++place) {
    const auto module = static_cast<ModuleId>(place);
    if (!plan.replaced.contains(catalog.modules[module].path) || symbols.data.contains(module)) continue;
    const std::span<const DataSymbol> variables = symbolizer.data_symbols(module);
    symbols.data[module].assign(variables.begin(), variables.end());
  }
  catalog.processes = roster.processes();
  catalog.threads = roster.threads();
  return std::move(writer).finish(origin, std::move(head), std::move(catalog), symbols);
}

template <class Work>
auto naming_faults(const InputFile& log, Work work) {
  try {
    return work();
  } catch (const limits::Exceeded& limit) {
    fail_on(log.path(), limit.what());
  }
}

}  // namespace

std::optional<std::string> fold(const InputFile& log, const FoldPlan& plan) {
  return naming_faults(log, [&]() -> std::optional<std::string> {
    // Several processes may be taking snapshots at once.
    constexpr int most_tries = 8;
    std::optional<Limit> limit;
    for (int tries = 0; tries < most_tries; ++tries) {
      const std::optional<Limit> tried = limit;
      if (std::optional<std::string> checkpoint = try_fold(log, plan, limit)) return checkpoint;
      if (limit == tried) break;
    }
    return std::nullopt;
  });
}

std::vector<ModuleInUse> modules_in(const InputFile& log) {
  return naming_faults(log, [&] {
    Reading reading(log);
    reading.skim();
    const Catalog& catalog = reading.catalog();
    std::vector<ModuleInUse> modules;
    for (const Module& module : catalog.modules) modules.push_back({module});
    for (size_t index = 0; index < catalog.locations.size(); ++index) {
      const auto location = static_cast<LocationId>(index);
      if (!catalog.embedded.locations.contains(location))
        modules[index_of(catalog.locations[location].module)].has_unnamed_frames = true;
    }
    return modules;
  });
}

}  // namespace memlog::keep
