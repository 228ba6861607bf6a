// The question that a report answers.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace memlog {

/// Time since the start of the run.
using Duration = std::chrono::nanoseconds;

enum class View : uint8_t { heap, mapped, pools, leaks, spans, cpu, holders, resident, churn };
enum class GroupBy : uint8_t { tag, function, line, type, module, thread, process, size, own };
enum class SortBy : uint8_t { peak, at_peak, allocated, count, live, growth, temporary, churn };

/// Which functions count as wrappers, and how names are spelled. A baseline's rows are those of its edition.
enum class TagEdition : uint8_t { first = 1, second = 2 };

/// A time, or the name of a mark. Unless a mark has that name, it may also be `peak`, a share of the run such
/// as `50%`, or a time before its end such as `-10s`.
using Moment = std::variant<Duration, std::string>;

struct Query {
  View view = View::heap;
  GroupBy by = GroupBy::tag;
  SortBy sort = SortBy::peak;
  /// Rows kept; the rest are summed in a last row, `other`. 0 keeps all. Unset, it is 10, except that the
  /// cpu view folds away its last tenth and the spans view keeps all.
  std::optional<size_t> top;

  std::optional<Moment> from;
  std::optional<Moment> to;
  /// The timeline's step. Unset, it is the log's own, widened so that there are at most 1,000 steps.
  std::optional<Duration> interval;

  /// Each filter keeps what matches any of its entries, and an empty one keeps everything.
  std::vector<std::string> tags;       ///< Globs.
  std::vector<std::string> processes;  ///< Process ids, or globs on the command.
  std::vector<std::string> threads;    ///< Thread ids, or globs on the name.

  std::vector<std::filesystem::path> rule_files;
  std::vector<std::string> rule_lines;
  std::vector<std::filesystem::path> suppression_files;

  /// How many of its heaviest stacks each row lists.
  size_t stacks_per_row = 0;
  static constexpr size_t all_stacks = SIZE_MAX;

  /// The snapshot shown: the one nearest to a time, or the last of a name. Unset, it is each process's last.
  std::optional<Moment> at{};

  /// Where the traced machine's files are. If empty, MEMLOG_SYSROOT says.
  std::filesystem::path sysroot{};

  /// For a report by tag that a person will read: it is by own instead, if most of the peak is in tags
  /// outside the user's code. Report::by tells which.
  bool may_lead_with_own = false;
  TagEdition tag_edition = TagEdition::second;

  /// Only the blocks that were allocated from this moment on.
  std::optional<Moment> since{};
};

}  // namespace memlog
