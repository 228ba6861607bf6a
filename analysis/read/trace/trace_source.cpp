#include "read/trace/trace_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "read/banner.h"
#include "read/limits.h"
#include "read/trace/checkpoint.h"
#include "read/trace/stream_merge.h"

namespace memlog {
namespace {

using Severity = Findings::Severity;

struct LossCause {
  format::Loss bit;
  const char* text;
};

constexpr LossCause loss_causes[] = {
    {format::loss_size_guard, "the log reached its size limit (raise MEMLOG_MAX_SIZE, or set MEMLOG_SAMPLE)"},
    {format::loss_disk_full, "the disk was full"},
    {format::loss_file_size_limit, "the log reached the file size limit (ulimit -f)"},
    {format::loss_file_unreachable, "the program closed the log, and it could not be opened again"},
    {format::loss_no_memory, "the tracer ran out of memory or address space"},
    {format::loss_file_removed, "the log was deleted, replaced or truncated"},
    {format::loss_write_failed, "writing to the log failed"},
    {format::loss_nested_too_deep, "signal handlers interrupted the tracer too many times over"},
    {format::loss_sandboxed, "a process entered a sandbox that forbids what the tracer needs"},
};

std::string causes_of(uint32_t losses) {
  std::string causes;
  for (const LossCause& cause : loss_causes) {
    if ((losses & cause.bit) != 0) causes.append(causes.empty() ? "" : ", and ").append(cause.text);
  }
  return causes.empty() ? "the tracer could not record them" : causes;
}

class TraceSource final : public Source {
 public:
  explicit TraceSource(InputFile input) : Source(std::move(input)), index_(file()) {}

  [[nodiscard]] Origin origin() const override {
    const format::FileHeader& header = index_.header();
    Origin origin{header.run_id, header.creator_pid, header.start_realtime_ns};
    if (header.interval_ns != 0) origin.interval_ns = std::min(header.interval_ns, limits::max_time_ns);
    if (index_.checkpoint() != nullptr) origin.past = index_.checkpoint()->origin().past();
    return origin;
  }

  [[nodiscard]] uint64_t last_time_ns() const override { return index_.last_time_ns(); }

  void rewind(EventWriter& out) override {
    merge_.emplace(file(), index_, out, perf_maps_).take_in_streams();
  }

  void extend() override {
    if (!index_.is_live() || !merge_) return;
    index_.refresh();
    merge_->take_in_streams();
  }

  [[nodiscard]] bool is_outdated() override { return index_.is_outdated(); }
  void let_go() override { index_.let_go(); }

  std::optional<uint64_t> read_until(uint64_t limit_ns, EventWriter& /*out*/) override {
    return merge_ ? merge_->read_until(limit_ns) : std::nullopt;
  }

  void summarize(Findings& findings) const override {
    if (!merge_) return;
    if (index_.is_live()) findings.set_still_running();
    summarize_losses(merge_->pass(), findings);
    merge_->pass().processes.summarize(findings);
    for (const auto& [serial, scripts] : merge_->pass().scripts) scripts.summarize(findings);
  }

 private:
  /// The launcher passes its log as a descriptor, whose path would mean nothing to the reader.
  [[nodiscard]] std::filesystem::path name() const {
    const std::filesystem::path& path = file().path();
    std::error_code error;
    const auto target = path.native().starts_with("/proc/self/fd/") ? read_symlink(path, error) : path;
    return target.is_absolute() ? target : path;
  }

  void summarize_losses(const TracePass& pass, Findings& findings) const {
    const auto warn = [&](Severity severity, const std::string& text) {
      findings.warn(severity, name().string() + " " + text);
    };
    const format::FileHeader& header = index_.header();
    if (header.losses != 0) {
      warn(Severity::lost_events,
           fmt::format("is incomplete: events were lost from {:.3f} s on, because {}",
                       static_cast<double>(header.first_loss_ns) / 1e9, causes_of(header.losses)));
    }
    if (index_.has_lost_checkpoint())
      warn(Severity::lost_events, "has a damaged checkpoint: all that --keep had folded is lost");
    if (const Checkpoint* checkpoint = index_.checkpoint();
        checkpoint != nullptr && checkpoint->head().omitted_notes != 0) {
      warn(Severity::note, fmt::format("had no room for {} of the marks and pauses that --keep has folded",
                                       checkpoint->head().omitted_notes));
    }
    const bool is_cut_off = index_.is_cut_off();
    if (is_cut_off) {
      warn(Severity::lost_events,
           fmt::format("is cut off after {} bytes; the report covers what is whole", index_.size_bytes()));
    } else if (!index_.has_header()) {
      warn(Severity::lost_events, "has a damaged header; if the run was sampled, the figures are too low");
    }
    const Damage damage = with_index_damage(pass.damage, is_cut_off);
    if (damage.chunks > 0) {
      warn(Severity::lost_events,
           fmt::format(
               "is damaged{}: the events of {} {} lost",
               damage.first_offset == UINT64_MAX ? "" : fmt::format(" at byte {}", damage.first_offset),
               damage.chunks, damage.chunks == 1 ? "chunk are" : "chunks are"));
    }
    if (damage.oversized_pool_objects > 0) {
      warn(Severity::lost_events, fmt::format("has {} pool objects of more than 256 TiB, which are left out",
                                              damage.oversized_pool_objects));
    }
    if (index_.is_live() || header.losses != 0 || is_cut_off || damage.chunks > 0) return;
    if (pass.processes.count() == 0) {
      warn(Severity::lost_events, "holds no process: it was killed as tracing began, or the log was wiped");
    } else if (pass.processes.count() < header.process_count) {
      warn(Severity::incomplete,
           fmt::format(
               "lacks {} of its {} processes: they were killed as tracing began, or their chunks were wiped",
               header.process_count - pass.processes.count(), header.process_count));
    }
  }

  /// Adds the chunks whose loss left no gap in a stream: last ones, and only ones.
  [[nodiscard]] Damage with_index_damage(Damage damage, bool is_cut_off) const {
    if (!index_.is_live() && !is_cut_off) {
      damage.chunks +=
          static_cast<uint64_t>(std::ranges::count_if(index_.streams(), &StreamChunks::is_continued));
    }
    if (const auto offset = index_.first_stray_offset()) damage.add(*offset, damage.chunks == 0 ? 1 : 0);
    return damage;
  }

  ChunkIndex index_;
  PerfMaps perf_maps_{file(), index_};
  std::optional<StreamMerge> merge_;
};

}  // namespace

bool is_trace_log(std::string_view start) { return could_have_banner(start, format::banner_prefix); }

std::unique_ptr<Source> open_trace_log(InputFile file) {
  return std::make_unique<TraceSource>(std::move(file));
}

}  // namespace memlog
