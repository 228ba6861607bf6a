#include "views/holders/holders_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "views/holders/holdings.h"
#include "views/parts/filter.h"
#include "views/parts/row_details.h"
#include "views/parts/shown_names.h"
#include "views/parts/snapshot_list.h"
#include "views/parts/snapshots.h"
#include "views/parts/totals.h"

namespace memlog {
namespace {

using Role = SnapshotChoice::Role;

/// By process and number.
using Looks = std::map<std::pair<ProcessId, uint32_t>, Holdings>;

Usage usage_of(const Amount& amount) {
  return {.allocations = amount.blocks,
          .allocated_bytes = amount.bytes,
          .peak_bytes = amount.bytes,
          .bytes_at_peak = amount.bytes,
          .live_bytes = amount.bytes,
          .live_blocks = amount.blocks};
}

bool has_blocks(const Totals& totals, ProcessId id) {
  Process process;
  totals.describe_process(id, process);
  return process.peak_bytes != 0;
}

uint64_t retained_bytes_of(const Holdings& holdings) {
  uint64_t bytes = 0;
  for (const Holdings::Holder& holder : holdings.holders) bytes += holder.retained.bytes;
  return bytes;
}

void name_callers(std::vector<Held>& links, const ShownNames& names) {
  for (Held& link : links) {
    link.shown_name = names.of(link.name);
    name_callers(link.children, names);
  }
}

class HoldersBuilder {
 public:
  HoldersBuilder(const ViewContext& context, const Looks& looks, const RowIndex& labels, Report& report)
      : context_(context),
        looks_(looks),
        labels_(labels),
        report_(report),
        rows_(context),
        stacks_(context) {}

  void build(const Totals& totals) {
    Reachability reachability;
    bool has_any = false;
    for (size_t index = 0; index < context_.catalog.processes.size(); ++index) {
      const auto process = static_cast<ProcessId>(index);
      if (!context_.filter.keeps_process(process)) continue;
      if (const Holdings* shown = look_at(process, Role::shown)) {
        add_process(process, *shown, reachability);
        has_any = true;
      } else if (context_.catalog.processes[process].ended != Ending::exec && has_blocks(totals, process)) {
        ++reachability.unjudged_processes;
      }
    }
    if (!has_any) return;
    name_roots();
    list_holders();
    list_growth();
    reachability.reachable_bytes = report_.total.usage.live_bytes;
    reachability.reachable_blocks = report_.total.usage.live_blocks;
    report_.reachability = std::move(reachability);
  }

 private:
  /// A root, over all processes.
  struct Sum {
    std::string name;
    Amount retained;
    int64_t growth_bytes = 0;
    HolderGrowth::Change change;
    uint64_t shared_bytes = 0;
    std::vector<std::pair<const Holdings*, const Holdings::Holder*>> parts;
  };

  [[nodiscard]] const Holdings* look_at(ProcessId process, Role role) const {
    const SnapshotChoice::Known* known = context_.snapshots.choice().choose(process, role);
    const auto found = known != nullptr ? looks_.find({process, known->number}) : looks_.end();
    return found != looks_.end() ? &found->second : nullptr;
  }

  void add_process(ProcessId process, const Holdings& shown, Reachability& reachability) {
    reachability.is_least |= shown.lacks_blocks;
    reachability.unreached_bytes += shown.unreached.bytes;
    reachability.unreached_blocks += shown.unreached.blocks;
    for (const auto& [root, bytes] : shown.sharers) sums_[root].shared_bytes += bytes;
    const Holdings* first = look_at(process, Role::first);
    for_each_holder(shown, [&](Sum& sum, const Holdings::Holder& holder) {
      sum.retained += holder.retained;
      sum.parts.emplace_back(&shown, &holder);
      if (first != nullptr) sum.growth_bytes += static_cast<int64_t>(holder.retained.bytes);
    });
    if (first == nullptr) return;

    // By its exit a program has run its destructors, which hides what grew while it worked.
    const Role last_role = look_at(process, Role::before_exit) != nullptr ? Role::before_exit : Role::shown;
    const Holdings& last = *look_at(process, last_role);
    for_each_holder(*first, [&](Sum& sum, const Holdings::Holder& holder) {
      sum.growth_bytes -= static_cast<int64_t>(holder.retained.bytes);
      sum.change.before_bytes += holder.retained.bytes;
    });
    for_each_holder(last, [&](Sum& sum, const Holdings::Holder& holder) {
      sum.change.after_bytes += holder.retained.bytes;
    });

    const auto growth_bytes = static_cast<int64_t>(retained_bytes_of(last) - retained_bytes_of(*first));
    if (report_.holder_growth && growth_bytes <= most_growth_bytes_) return;
    most_growth_bytes_ = growth_bytes;
    const auto entry = [&](Role role) {
      return entry_of(*context_.snapshots.choice().choose(process, role),
                      context_.catalog.processes[process]);
    };
    report_.holder_growth = {entry(Role::first), entry(last_role), {}};
    report_.holder_growth->to.shown = last_role == Role::shown;
  }

  template <class Visit>
  void for_each_holder(const Holdings& holdings, Visit visit) {
    for (const Holdings::Holder& holder : holdings.holders) {
      if (holder.retained.blocks != 0) visit(sums_[holder.root], holder);
    }
  }

  /// Roots of one name get what tells them apart. `shared` keeps its name, even from a variable.
  void name_roots() {
    std::map<std::string_view, size_t> by_name;
    std::map<std::pair<std::string_view, std::string_view>, size_t> by_module;
    for (const auto& [root, sum] : sums_) {
      ++by_name[root.name];
      ++by_module[{root.name, root.module}];
    }
    for (auto& [root, sum] : sums_) {
      const bool is_global = root.kind == RootKind::global;
      if (is_global ? by_name[root.name] == 1 && root.name != "shared"
                    : by_name[root.name] == 1 || root.number == 0) {
        sum.name = root.name;
      } else if (!is_global) {
        sum.name = fmt::format("{} ({})", root.name, root.number);
      } else if (by_module[{root.name, root.module}] == 1) {
        sum.name = fmt::format("{} ({})", root.name, root.module);
      } else {
        sum.name = fmt::format("{} ({}+{:#x})", root.name, root.module, root.number);
      }
    }
  }

  void list_holders() {
    std::vector<Usage> usages;
    std::vector<const std::pair<const RootName, Sum>*> entries;
    int64_t growth_bytes = 0;
    for (const auto& entry : sums_) {
      const Sum& sum = entry.second;
      growth_bytes += sum.growth_bytes;
      const RowId row = rows_.row_named(sum.name);
      usages.resize(rows_.size());
      entries.resize(rows_.size(), &entry);
      Usage usage = usage_of(sum.retained);
      usage.growth_bytes = sum.growth_bytes;
      add_usage(usages[index_of(row)], usage);
      usages[index_of(row)].peak_bytes += usage.peak_bytes;
      if (context_.query.stacks_per_row != 0) add_stacks(row, sum);
    }
    const Ranking ranking = rank_rows(usages, rows_, context_.query);
    list_rows(ranking, usages, rows_, report_);
    report_.total.usage.peak_bytes = report_.total.usage.live_bytes;
    // A root that has let go of everything has no row.
    report_.total.usage.growth_bytes = growth_bytes;
    if (!ranking.folded.empty()) report_.rows.back().usage.peak_bytes = report_.rows.back().usage.live_bytes;

    for (size_t i = 0; i < ranking.shown.size(); ++i) {
      const auto& [root, sum] = *entries[index_of(ranking.shown[i])];
      report_.rows[i].holder = {root.kind, root.module, children_of(sum),
                                root.kind == RootKind::shared ? sharers() : std::vector<std::string>()};
    }
    for (size_t i = 0; i < ranking.folded.size(); ++i) {
      const RootName& root = entries[index_of(ranking.folded[i])]->first;
      report_.other_rows[i].holder = {root.kind, root.module, {}, {}};
    }
    if (context_.query.stacks_per_row == 0) return;
    const auto describe = [&](uint32_t index) {
      StackUsage stack;
      stack.usage = usage_of(stack_amounts_[index]);
      return stack;
    };
    stacks_.fill(ranking, rows_, describe, report_);
  }

  void add_stacks(RowId row, const Sum& sum) {
    for (const auto& [holdings, holder] : sum.parts) {
      for (const auto& [site, amount] : holder->sites) {
        const uint32_t index = stacks_.index_of_stack(row, site);
        if (index >= stack_amounts_.size()) stack_amounts_.resize(index + 1);
        stack_amounts_[index] += amount;
      }
    }
  }

  [[nodiscard]] std::vector<Held> children_of(const Sum& sum) const {
    Chains chains;
    const Chains::Link top = chains.start();
    ShownNames names;
    for (const auto& [holdings, holder] : sum.parts) {
      chains.absorb(top, holdings->chains, holder->chain);
      for (const auto& [site, amount] : holder->sites)
        names.add(context_.attributor, site, context_.query.by, amount.bytes);
    }
    std::vector<Held> children = chains.describe(top, labels_, rows_wanted(context_.query));
    name_callers(children, names);
    return children;
  }

  [[nodiscard]] std::vector<std::string> sharers() const {
    constexpr size_t most_named = 4;
    std::vector<const Sum*> sums;
    for (const auto& [root, sum] : sums_) {
      if (sum.shared_bytes != 0) sums.push_back(&sum);
    }
    std::ranges::stable_sort(sums, std::greater{}, &Sum::shared_bytes);
    std::vector<std::string> names(std::min(sums.size(), most_named));
    for (size_t i = 0; i < names.size(); ++i) names[i] = sums[i]->name;
    return names;
  }

  void list_growth() {
    if (!report_.holder_growth) return;
    std::vector<HolderGrowth::Change>& changes = report_.holder_growth->rows;
    for (const auto& [root, sum] : sums_) {
      if (sum.change.before_bytes != sum.change.after_bytes) changes.emplace_back(sum.change).name = sum.name;
    }
    std::ranges::stable_sort(changes, std::greater{}, [](const HolderGrowth::Change& change) {
      return static_cast<int64_t>(change.after_bytes - change.before_bytes);
    });
  }

  const ViewContext& context_;
  const Looks& looks_;
  const RowIndex& labels_;
  Report& report_;
  std::map<RootName, Sum> sums_;
  int64_t most_growth_bytes_ = 0;
  RowIndex rows_;
  RowStacks stacks_;
  std::vector<Amount> stack_amounts_;
};

class HoldersView final : public ViewBuilder {
 public:
  explicit HoldersView(const ViewContext& context) : context_(context), labels_(context) {
    context.snapshots.name_roots();
  }

  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override {
    bool is_wanted = false;
    for (const Role role : {Role::shown, Role::first, Role::before_exit})
      is_wanted |= context_.snapshots.choice().has_role(*snapshot, role);
    if (!is_wanted || !snapshot->has_all_words()) return;
    Holdings& holdings = looks_[{snapshot->process, snapshot->number}] =
        find_holdings(context_, *context_.snapshots.graph(*snapshot, heap), labels_);
    holdings.lacks_blocks = (snapshot->gaps & format::gap_unknown_blocks) != 0;
  }

  void fill(const LiveHeap& /*heap*/, Totals& totals, Report& report) override {
    totals.describe_steps(report);
    labels_.forget_names();
    HoldersBuilder(context_, looks_, labels_, report).build(totals);
    forget_unused();
  }

 private:
  /// A log that is followed brings ever more snapshots.
  void forget_unused() {
    std::erase_if(looks_, [&](const auto& look) {
      const auto [process, number] = look.first;
      const SnapshotChoice& choice = context_.snapshots.choice();
      const SnapshotChoice::Known* first = choice.choose(process, Role::first);
      const SnapshotChoice::Known* shown = choice.choose(process, Role::shown);
      const SnapshotChoice::Known* before_exit = choice.choose(process, Role::before_exit);
      return first != nullptr && number > first->number &&
             number < (before_exit ? before_exit : shown)->number;
    });
  }

  ViewContext context_;
  RowIndex labels_;
  Looks looks_;
};

}  // namespace

std::unique_ptr<ViewBuilder> make_holders_view(const ViewContext& context) {
  return std::make_unique<HoldersView>(context);
}

}  // namespace memlog
