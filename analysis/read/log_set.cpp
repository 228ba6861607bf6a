#include "read/log_set.h"

#include <algorithm>
#include <map>
#include <new>
#include <queue>
#include <thread>

#include "read/limits.h"
#include "read/log_files.h"
#include "read/read_ahead.h"

namespace memlog {
namespace {

using Sources = std::vector<std::unique_ptr<Source>>;

/// Below this, starting a thread costs more than it saves.
constexpr uint64_t read_ahead_from_bytes = uint64_t{128} << 10;

/// Where each log's time zero lies in the report. Runs keep the order and the overlap that they really had,
/// but time in which none was running is left out: runs on two days would be two specks on the timeline.
std::vector<uint64_t> time_offsets_ns(const Sources& sources) {
  std::map<uint64_t, std::vector<size_t>> logs_by_start;
  for (size_t i = 0; i < sources.size(); ++i) {
    const uint64_t start_ns = sources[i]->origin().start_realtime_ns;
    if (start_ns != 0) logs_by_start[start_ns].push_back(i);
  }
  std::vector<uint64_t> offsets_ns(sources.size());
  if (logs_by_start.size() < 2) return offsets_ns;

  uint64_t previous_start_ns = logs_by_start.begin()->first;
  uint64_t offset_ns = 0;
  uint64_t free_from_ns = 0;
  for (const auto& [start_ns, logs] : logs_by_start) {
    offset_ns += std::min(start_ns - previous_start_ns, free_from_ns - offset_ns);
    previous_start_ns = start_ns;
    for (const size_t i : logs) {
      offsets_ns[i] = offset_ns;
      // A log's last events may come up to an interval after its last time mark.
      const uint64_t end_ns = offset_ns + sources[i]->last_time_ns() + sources[i]->origin().interval_ns;
      free_from_ns = std::max(free_from_ns, std::min(end_ns, limits::max_time_ns));
    }
  }
  return offsets_ns;
}

std::optional<uint64_t> read_until(Source& source, uint64_t limit_ns, EventWriter& out) {
  try {
    return source.read_until(limit_ns, out);
  } catch (const limits::Exceeded& error) {
    fail_on(source.file().path(), error.what());
  } catch (const std::bad_alloc&) {
    fail_on(source.file().path(), "there is not enough memory to read it");
  }
}

void merge_by_time(const Sources& sources, const std::vector<uint64_t>& offsets_ns, EventWriter& out) {
  using Next = std::pair<uint64_t, size_t>;  // A time, and the log whose next event has it.
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  for (size_t i = 0; i < sources.size(); ++i) queue.emplace(offsets_ns[i], i);
  while (!queue.empty()) {
    const size_t i = queue.top().second;
    queue.pop();
    const uint64_t limit_ns = queue.empty() ? UINT64_MAX : queue.top().first - offsets_ns[i];
    out.set_time_offset(offsets_ns[i]);
    if (const auto next_ns = read_until(*sources[i], limit_ns, out))
      queue.emplace(*next_ns + offsets_ns[i], i);
  }
}

}  // namespace

struct LogSet::State {
  explicit State(const std::vector<std::filesystem::path>& paths) : files(paths) { survey(); }

  void survey() {
    outline = {};
    for (const auto& source : files.sources()) {
      outline.files.push_back(source->file().path());
      outline.interval = std::max(outline.interval, Duration(source->origin().interval_ns));
      outline.has_addresses &= source->origin().has_addresses;
      const uint64_t start_ns = source->origin().start_realtime_ns;
      const uint64_t earliest_ns = outline.origin.start_realtime_ns;
      if (start_ns != 0 && (earliest_ns == 0 || start_ns < earliest_ns)) outline.origin = source->origin();
      outline.size_bytes += source->file().size_bytes();
    }
    if (offsets_ns.size() != files.sources().size()) offsets_ns = time_offsets_ns(files.sources());
    for (size_t i = 0; i < offsets_ns.size(); ++i) {
      const std::optional<PastOutline> past = files.sources()[i]->origin().past;
      if (!past) continue;
      const Duration until = past->until + Duration(offsets_ns[i]);
      outline.past = {std::max(until, outline.past.value_or(PastOutline{}).until),
                      offsets_ns.size() == 1 ? past->step : Duration{}};
    }
  }

  PassSummary run(const EventSink& sink) {
    can_continue = false;
    const bool threaded =
        outline.size_bytes >= read_ahead_from_bytes && std::thread::hardware_concurrency() > 1;
    const auto total_bytes = static_cast<double>(std::max<uint64_t>(outline.size_bytes, 1));
    read_ahead(
        writer, catalog, threaded, [&] { merge_by_time(files.sources(), offsets_ns, writer); },
        [&](const Batch& batch) {
          if (batch.event_count == 0) return;
          has_snapshots |= catalog.latest_snapshot != nullptr;
          const double fraction_read = std::min(1.0, static_cast<double>(batch.bytes_read) / total_bytes);
          sink({batch.storage.data(), batch.event_count}, fraction_read);
          if (progress) progress(fraction_read);
        });
    can_continue = catalog_is_final = true;

    Findings findings;
    for (const auto& source : files.sources()) source->summarize(findings);
    for (const std::string& warning : files.warnings()) findings.warn(Findings::Severity::note, warning);
    summary = std::move(findings).summary();
    summary.duration = Duration(writer.time_ns());
    return summary;
  }

  LogFiles files;
  LogOutline outline;
  std::vector<uint64_t> offsets_ns;
  Catalog catalog;
  EventWriter writer;
  PassSummary summary;
  std::function<void(double)> progress;
  bool can_continue = false;
  bool catalog_is_final = false;
  bool has_snapshots = false;
};

LogSet::LogSet(const std::vector<std::filesystem::path>& paths) : state_(std::make_unique<State>(paths)) {}
LogSet::~LogSet() = default;

const LogOutline& LogSet::outline() const { return state_->outline; }
const Catalog& LogSet::catalog() const { return state_->catalog; }
const PassSummary& LogSet::summary() const { return state_->summary; }
bool LogSet::has_snapshots() const { return state_->has_snapshots; }

void LogSet::on_progress(std::function<void(double)> callback) { state_->progress = std::move(callback); }
void LogSet::skim_the_rest() { state_->writer.set_skimming(true); }

bool LogSet::is_outdated() {
  return std::ranges::any_of(state_->files.sources(),
                             [](const auto& source) { return source->is_outdated(); });
}

void LogSet::let_go() {
  for (const auto& source : state_->files.sources()) source->let_go();
}

PassSummary LogSet::read(const EventSink& sink) {
  State& state = *state_;
  state.writer.restart();
  state.writer.interner().set_repeating(state.catalog_is_final);
  for (const auto& source : state.files.sources()) source->rewind(state.writer);
  return state.run(sink);
}

PassSummary LogSet::read_more(const EventSink& sink) {
  State& state = *state_;
  if (!state.can_continue) return read(sink);
  state.can_continue = state.catalog_is_final = false;
  state.writer.interner().set_repeating(false);
  const Sources& sources = state.files.sources();
  const size_t known = sources.size();
  for (const auto& source : sources) source->extend();
  state.files.look_for_new_logs();
  for (size_t i = known; i < sources.size(); ++i) sources[i]->rewind(state.writer);
  state.survey();
  return state.run(sink);
}

}  // namespace memlog
