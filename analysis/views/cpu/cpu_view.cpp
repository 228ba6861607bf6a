#include "views/cpu/cpu_view.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "attribute/wrappers.h"
#include "base/shown_name.h"
#include "memlog/analysis/error.h"
#include "views/parts/equal_stacks.h"
#include "views/parts/frame_table.h"
#include "views/parts/other_name.h"
#include "views/parts/row_index.h"
#include "views/parts/shown_names.h"

namespace memlog {
namespace {

struct Samples {
  uint64_t count = 0;
  Duration cpu_time{};

  void add(const Samples& more) {
    count += more.count;
    cpu_time += more.cpu_time;
  }
};

/// Samples with one origin have the same names. The thread is 0 unless rows are threads or processes.
using SampleOrigin = std::pair<SiteId, ThreadId>;

bool groups_by_thread(const Query& query) {
  return query.by == GroupBy::thread || query.by == GroupBy::process;
}

enum class CpuName : uint32_t {};

/// Turns the samples of each origin into rows.
class CpuTally {
 public:
  explicit CpuTally(const ViewContext& context)
      : catalog_(context.catalog),
        attributor_(context.attributor),
        query_(context.query),
        threads_(context) {}

  void add(SampleOrigin origin, const Samples& samples) {
    const Site& site = catalog_.sites[origin.first];
    Group group{
        .stack = equal_stacks_.first_like(site.stack), .samples = samples, .names = {running_name(origin)}};
    const bool has_given_tag = query_.by == GroupBy::tag && add_given_tags(site, group.names);
    const size_t own_names = group.names.size();
    if (!groups_by_thread(query_)) add_callers(site.stack, samples.count, group.names);

    // Under a scope or a rule, functions are no tags. They still count, in case other samples give them a
    // row.
    for (size_t i = 0; i < (has_given_tag ? own_names : group.names.size()); ++i) {
      counts_[group.names[i]].is_row = true;
    }
    group.running = group.names.front();
    std::ranges::sort(group.names);
    group.names.erase(std::unique(group.names.begin(), group.names.end()), group.names.end());

    counts_[group.running].running += samples.count;
    for (const CpuName name : group.names) counts_[name].waiting += samples.count;
    total_ += samples.count;
    groups_.push_back(std::move(group));
  }

  std::vector<CpuRow> rows(FrameTable& frames) const {
    std::vector<CpuRow> rows;
    constexpr size_t folded = SIZE_MAX;
    std::vector<size_t> row_of(counts_.size(), folded);
    for (const CpuName name : shown_names()) {
      row_of[index_of(name)] = rows.size();
      const Counts& counts = counts_[name];
      rows.push_back({counts.text, false, counts.running, counts.waiting, {}, shown_names_.of(counts.text)});
    }

    CpuRow other{.name = other_name(rows, &CpuRow::name), .is_other = true, .stacks = {}};
    std::vector<std::map<StackId, Samples>> stacks(rows.size() + 1);
    const auto is_folded = [&](CpuName name) {
      return counts_[name].is_row && row_of[index_of(name)] == folded;
    };
    for (const Group& group : groups_) {
      if (is_folded(group.running)) other.running += group.samples.count;
      if (std::ranges::any_of(group.names, is_folded)) other.waiting += group.samples.count;
      stacks[std::min(row_of[index_of(group.running)], rows.size())][group.stack].add(group.samples);
    }
    if (other.waiting > 0) rows.push_back(std::move(other));
    for (size_t row = 0; row < rows.size(); ++row) rows[row].stacks = heaviest(stacks[row], frames);
    return rows;
  }

 private:
  struct Counts {
    std::string text;
    uint64_t running = 0;
    uint64_t waiting = 0;
    bool is_row = false;
  };

  struct Group {
    StackId stack{};
    Samples samples;
    CpuName running{};
    std::vector<CpuName> names;  ///< Each name on the stack, once.
  };

  CpuName intern(const std::string& text) {
    const auto [entry, is_new] = names_.try_emplace(text);
    if (is_new) entry->second = counts_.add({.text = text});
    return entry->second;
  }

  CpuName running_name(SampleOrigin origin) {
    const auto [site, thread] = origin;
    if (groups_by_thread(query_)) return intern(threads_.name(threads_.row_of({.thread = thread})));
    if (query_.by == GroupBy::tag || query_.by == GroupBy::own)
      return intern(attributor_.label(site, query_.by));
    const StackId stack = catalog_.sites[site].stack;
    return stack == StackId::empty ? intern("?") : names_at(catalog_.stacks[stack].location).front();
  }

  /// The scopes around the sample (`parser` waits while `parser/lexer` runs) and the rules that match any of
  /// its frames. Says whether there are any.
  bool add_given_tags(const Site& site, std::vector<CpuName>& names) {
    const size_t names_before = names.size();
    const std::string& path = catalog_.names[site.tag];
    for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
      names.push_back(intern(path.substr(0, slash)));
    }
    for (const LocationId location : StackLocations(catalog_, site.stack)) {
      const std::string* tag = attributor_.ruled_tag(location);
      if (tag != nullptr) names.push_back(intern(*tag));
    }
    return site.tag != NameId::none || names.size() > names_before;
  }

  void add_callers(StackId stack, uint64_t samples, std::vector<CpuName>& names) {
    for (const LocationId location : StackLocations(catalog_, stack)) {
      const std::vector<CpuName>& more = names_at(location);
      names.insert(names.end(), more.begin(), more.end());
      if (!more.empty()) note_caller(more.back(), location, stack, samples);
    }
  }

  void note_caller(CpuName name, LocationId location, StackId stack, uint64_t samples) {
    const std::string& text = counts_[name].text;
    if (module_of_unnamed(text).empty()) return;
    shown_names_.add(names_.find(text)->first, attributor_.caller_of(location, stack), samples);
  }

  [[nodiscard]] bool may_be_row(const Frame& frame) const {
    if (query_.by == GroupBy::own) return frame.own;
    if (query_.by != GroupBy::tag) return true;
    return !frame.wrapper && !is_start_function(frame.function, is_c_runtime(frame.module));
  }

  /// Innermost first. Time spent in an allocation wrapper is the wrapper's own, so only tags skip them.
  const std::vector<CpuName>& names_at(LocationId location) {
    const auto [entry, is_new] = names_by_location_.try_emplace(location);
    if (!is_new) return entry->second;
    for (const Frame& frame : attributor_.frames_at(location)) {
      if (may_be_row(frame)) entry->second.push_back(intern(name_of(frame)));
    }
    return entry->second;
  }

  [[nodiscard]] std::string name_of(const Frame& frame) const {
    if (query_.by == GroupBy::module) return frame.module.empty() ? "?" : frame.module;
    // One row gives the tracer's overhead, and keeps its hooks from counting as the real malloc and free.
    if (frame.module.starts_with("libmemlog.so")) return "(memlog)";
    return query_.by == GroupBy::line ? attributor_.line_label(frame) : frame.function;
  }

  /// Most running first. Without Query::top: those that ran in the first nine tenths of the samples, and
  /// those that were on the stack in more than the other tenth.
  [[nodiscard]] std::vector<CpuName> shown_names() const {
    std::vector<CpuName> names;
    for (const auto& [text, name] : names_) {
      if (counts_[name].is_row) names.push_back(name);
    }
    std::ranges::sort(names, [this](CpuName a, CpuName b) {
      return std::tie(counts_[b].running, counts_[b].waiting, counts_[a].text) <
             std::tie(counts_[a].running, counts_[a].waiting, counts_[b].text);
    });
    if (query_.top) {
      if (*query_.top != 0 && *query_.top < names.size()) names.resize(*query_.top);
      return names;
    }
    std::vector<CpuName> shown;
    uint64_t remaining = total_;
    for (const CpuName name : names) {
      if (remaining * 10 > total_ || counts_[name].waiting * 10 > total_) shown.push_back(name);
      remaining -= counts_[name].running;
    }
    return shown;
  }

  std::vector<StackUsage> heaviest(const std::map<StackId, Samples>& stacks, FrameTable& frames) const {
    std::vector<std::pair<StackId, Samples>> ranked(stacks.begin(), stacks.end());
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second.count; });
    std::vector<StackUsage> usages(std::min(ranked.size(), query_.stacks_per_row));
    for (size_t i = 0; i < usages.size(); ++i) {
      frames.describe(ranked[i].first, usages[i]);
      usages[i].cpu_samples = ranked[i].second.count;
      usages[i].cpu_time = ranked[i].second.cpu_time;
    }
    return usages;
  }

  const Catalog& catalog_;
  Attributor& attributor_;
  const Query& query_;
  RowIndex threads_;  ///< Used only if rows are threads or processes.
  EqualStacks equal_stacks_{catalog_};
  Table<CpuName, Counts> counts_;
  std::unordered_map<std::string, CpuName> names_;
  std::unordered_map<LocationId, std::vector<CpuName>> names_by_location_;
  std::vector<Group> groups_;
  ShownNames shown_names_;
  uint64_t total_ = 0;
};

class CpuView final : public ViewBuilder {
 public:
  explicit CpuView(const ViewContext& context) : context_(context) {
    if (context.query.by == GroupBy::size || context.query.by == GroupBy::type) {
      throw Error(
          "CPU samples have no size or type: use --by tag, own, function, line, module, thread or process");
    }
  }

  void on_cpu_sample(ThreadId thread, SiteId site, Duration cpu_time) override {
    samples_[{site, groups_by_thread(context_.query) ? thread : ThreadId{}}].add({1, cpu_time});
  }

  void fill(const LiveHeap& /*heap*/, Totals& /*totals*/, Report& report) override {
    CpuTally tally(context_);
    Samples total;
    for (const auto& [origin, samples] : samples_) {
      tally.add(origin, samples);
      total.add(samples);
    }
    FrameTable frames(context_, report.frames);
    report.cpu = {.samples = total.count, .cpu_time = total.cpu_time, .rows = tally.rows(frames)};
    for (const ProcessInfo& process : context_.catalog.processes) {
      report.cpu.requested_hz = std::max(report.cpu.requested_hz, process.cpu_hz);
    }
  }

 private:
  ViewContext context_;
  std::map<SampleOrigin, Samples> samples_;
};

}  // namespace

std::unique_ptr<ViewBuilder> make_cpu_view(const ViewContext& context) {
  return std::make_unique<CpuView>(context);
}

}  // namespace memlog
