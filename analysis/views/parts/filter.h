// What a query's filters on processes, threads, tags and births keep.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "attribute/attributor.h"
#include "replay/block.h"
#include "views/parts/birth.h"

namespace memlog {

class Filter {
 public:
  Filter(const Catalog& catalog, Attributor& attributor, const Query& query);

  [[nodiscard]] bool keeps_whole_processes() const {
    return threads_.is_empty() && sample_tags_.is_empty() && !has_since_;
  }
  [[nodiscard]] bool keeps_everything() const { return processes_.is_empty() && keeps_whole_processes(); }
  bool keeps_process(ProcessId process) {
    return processes_.keeps(index_of(process),
                            [&](const std::string& entry) { return matches(entry, process); });
  }
  /// Applies the process filter too.
  bool keeps_thread(ThreadId thread) {
    return keeps_process(catalog_.threads[thread].process) &&
           threads_.keeps(index_of(thread), [&](const std::string& entry) { return matches(entry, thread); });
  }
  bool keeps(MemoryKind kind, const Block& block) {
    return keeps_thread(block.thread) && keeps_site(block_tags_[index_of(kind)], block.site) &&
           (!has_since_ || block.birth != birth::before_since);
  }
  bool keeps_sample(ThreadId thread, SiteId site) {
    return keeps_thread(thread) && keeps_site(sample_tags_, site);
  }

  /// A thread's name is final only after a pass. If a new name has changed what is kept, this says so, once,
  /// and the pass must be repeated.
  bool revise();

  /// One for each entry that has matched nothing in the view.
  [[nodiscard]] std::vector<std::string> warnings(View view) const;

 private:
  /// One of the three filters, which remembers its verdicts and which of its entries have been of use.
  class Entries {
   public:
    explicit Entries(const std::vector<std::string>& entries) : entries_(entries), matched_(entries.size()) {}

    [[nodiscard]] bool is_empty() const { return entries_.empty(); }
    [[nodiscard]] size_t size() const { return entries_.size(); }
    [[nodiscard]] const std::string& text(size_t entry) const { return entries_[entry]; }
    [[nodiscard]] bool has_matched(size_t entry) const { return matched_[entry]; }

    /// `matches(entry)` says whether an entry matches the thing with this index.
    template <class Matches>
    bool keeps(size_t index, const Matches& matches) {
      if (entries_.empty()) return true;
      if (index < verdicts_.size() && verdicts_[index]) return *verdicts_[index];
      return judge(index, matches);
    }

    /// Asks `keeps` afresh about the first `count` indexes, and says whether any verdict has changed.
    bool revise(size_t count, const std::function<bool(size_t index)>& keeps);

   private:
    bool judge(size_t index, const std::function<bool(const std::string& entry)>& matches);

    std::vector<std::string> entries_;
    std::vector<bool> matched_;
    std::vector<std::optional<bool>> verdicts_;
  };

  bool keeps_site(Entries& tags, SiteId site) {
    return tags.keeps(index_of(site), [&](const std::string& entry) { return matches(entry, site); });
  }
  [[nodiscard]] bool matches(const std::string& entry, ProcessId id) const;
  [[nodiscard]] bool matches(const std::string& entry, ThreadId id) const;
  [[nodiscard]] bool matches(const std::string& entry, SiteId site) const;
  [[nodiscard]] const Entries& tags_of(View view) const;

  const Catalog& catalog_;
  Attributor& attributor_;
  bool matches_own_;  ///< Rows are by own, so the tag filter takes their names too.
  bool has_since_;
  Entries processes_;
  Entries threads_;
  std::array<Entries, memory_kinds.size()> block_tags_;
  Entries sample_tags_;
};

}  // namespace memlog
