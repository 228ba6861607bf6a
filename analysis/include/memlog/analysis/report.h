// The answer to a Query, as plain data. docs/reference.md defines each figure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memlog/analysis/query.h"
#include "memlog/analysis/resident.h"

namespace memlog {

/// One function on a stack. An inlined call is a frame of its own.
struct Frame {
  std::string function;  ///< Without parameters; `module+0xSTART` if it has no symbol.
  std::string file;      ///< Empty without debug information.
  uint32_t line = 0;
  std::string module;   ///< The file's name, without its folder.
  uint64_t offset = 0;  ///< The call's address in the module's file.
  bool inlined = false;
  bool wrapper = false;  ///< An allocation wrapper, which never becomes a tag.
  bool folded = false;   ///< The call recurs further out, and those repeats are left out.
  bool own = false;      ///< In the user's own code.
  /// Empty for native code. `python`, `javascript`, `java`, `dotnet`, or `generated` for the rest of a perf
  /// map.
  std::string language{};
};

/// Blocks to which a snapshot has no chain of pointers from any root.
struct Unreachable {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  uint64_t direct_bytes = 0;  ///< No other lost block points to them.
  uint64_t direct_blocks = 0;
  uint64_t cycle_bytes = 0;  ///< They lie on a cycle of two blocks or more.
};

/// Allocation that a program could spare itself.
struct ChurnUsage {
  uint64_t short_lived = 0;   ///< Blocks freed within their thread's next 100 allocations.
  uint64_t growth_steps = 0;  ///< Blocks that took the place of a smaller one from the same stack.
  uint64_t copied_bytes = 0;  ///< The sizes of the blocks that they replaced.
  uint64_t grown_bytes = 0;   ///< The largest size that a step reached.
};

struct Usage {
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t allocated_bytes = 0;
  uint64_t freed_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t bytes_at_peak = 0;  ///< The share of the total's peak.
  uint64_t live_bytes = 0;
  uint64_t live_blocks = 0;
  int64_t growth_bytes = 0;
  uint64_t temporary = 0;
  uint64_t start_bytes = 0;   ///< Where its timeline starts: not 0 only in a window.
  Unreachable unreachable{};  ///< In the leaks view, if Report::reachability is set.
  ResidentUsage resident{};   ///< In the resident view.
  ChurnUsage churn{};         ///< In the churn view, if Report::knows_churn.
  /// Only in a report for people: what it gained while it grew steadily, even if that was freed at the end.
  uint64_t steady_growth_bytes = 0;
};

/// One standard error of each figure that sampling makes an estimate.
struct SamplingError {
  double allocations = 0;
  double allocated_bytes = 0;
  double peak_bytes = 0;
  double live_bytes = 0;
};

struct StackUsage {
  std::vector<uint32_t> frames;  ///< Indexes into Report::frames, innermost first.
  Usage usage;
  uint64_t cpu_samples = 0;
  Duration cpu_time{};                 ///< What those samples cover.
  std::optional<Duration> oldest_age;  ///< In the leaks view.
  bool folded = false;                 ///< It sums stacks that differ only in the repeats of folded frames.
  bool peak_is_least = false;          ///< As for a Row.
  /// Only for the page, and only of the larger stacks: as in a Row.
  std::vector<uint64_t> timeline{};
  std::vector<uint64_t> event_timeline{};
  std::vector<uint64_t> at_marks{};
};

/// What the leaks view adds to a row.
struct LeakDetail {
  Duration oldest_age{};
  Duration mean_age{};
  bool grows_steadily = false;
};

/// A link of a chain from a root: the blocks of one name that only the links before it keep alive.
struct Held {
  std::string name;  ///< As a row's, by Query::by.
  std::string type;  ///< Only in a report for people, and only if it is known.
  bool is_other = false;
  uint64_t retained_bytes = 0;  ///< With the children's.
  uint64_t retained_blocks = 0;
  std::vector<Held> children;  ///< Largest first.
  std::string shown_name{};    ///< As in a Row.
};

enum class RootKind : uint8_t {
  global,
  module_data,  ///< A module's data that no symbol covers.
  stack,        ///< With the thread's registers.
  thread_locals,
  mapping,
  unknown_blocks,  ///< Those that the log lacks: from before a fork or an attach, or from a pause.
  shared,          ///< No root, but what several reach.
};

/// What the holders view adds to a row, whose live bytes and blocks are those that it retains.
struct HolderDetail {
  RootKind kind = RootKind::global;
  std::string module;                  ///< Of a global, as in Frame::module.
  std::vector<Held> children;          ///< Largest first.
  std::vector<std::string> shared_by;  ///< For `shared`: some of the roots that reach most of it.
};

struct Row {
  std::string name;
  bool is_other = false;  ///< The sum of the rows past Query::top, whatever its name.
  Usage usage;
  std::vector<uint64_t> timeline;        ///< Live bytes at the end of each step.
  std::vector<uint64_t> event_timeline;  ///< See Report::events_per_step.
  std::vector<StackUsage> stacks;        ///< Heaviest first, by Query::sort.
  std::optional<SamplingError> error;
  std::optional<LeakDetail> leak;
  /// For a function without a symbol: the nearest named caller of over half of its allocated bytes, if any.
  std::string named_caller;
  /// usage.peak_bytes is the least that its peak can be: for `other` in a report for people of a long run,
  /// and for a row whose peak may lie before Report::detail_from and is no tag's, stack's or process's.
  bool peak_is_least = false;
  std::optional<HolderDetail> holder{};
  /// For a function without a symbol, what to show a person: `sqlite3BtreeInsert › +0xb77d0`. Otherwise
  /// empty.
  std::string shown_name{};
  /// Only for the page: live bytes at each of Report::marks, unless those are very many.
  std::vector<uint64_t> at_marks{};
};

struct Total : Row {
  Duration peak_time{};
  std::vector<uint64_t> step_peaks;        ///< The most live bytes within each step, spikes included.
  std::vector<uint64_t> event_step_peaks;  ///< The same for event_timeline.
  uint64_t unmatched_frees = 0;
  uint64_t inherited_frees = 0;
};

/// `detached`: tracing ended, and the process went on.
enum class Ending : uint8_t { unknown, exit, exec, detached };

struct Thread {
  uint32_t tid = 0;
  std::string name;
};

/// One program image: a process that execs appears once for each program that it runs.
struct Process {
  uint32_t pid = 0;
  uint32_t parent = 0;
  std::vector<std::string> command;
  std::string allocator;
  Ending ended = Ending::unknown;
  bool forked = false;
  Duration start{};
  Duration end{};
  std::vector<Thread> threads;
  uint64_t allocations = 0;
  uint64_t peak_bytes = 0;
  uint32_t pid_namespace = 0;      ///< The inode of the one that `pid` and `parent` belong to; 0 if unknown.
  std::optional<int> exit_status;  ///< If its parent or the launcher saw it.
  std::optional<int> signal;       ///< If they saw a signal end it.
  uint64_t peak_rss_bytes = 0;     ///< In the window; 0 without a reading.
  bool attached = false;           ///< Tracing began after its start, so its older blocks are unknown.
  std::optional<LastReading> last_reading{};
  bool peak_is_least = false;  ///< As for a Row.
  uint64_t merged_count = 0;   ///< If not 0, it sums this many that ended before Report::detail_from.
};

struct Stretch {
  Duration from{};
  Duration to{};
};

struct Mark {
  std::string name;
  Duration time{};
  uint32_t pid = 0;
  uint64_t events = 0;  ///< How many of Report::events came before it.
};

struct Pause {
  Duration from{};
  Duration to{};
  uint32_t pid = 0;
  uint64_t events = 0;  ///< How many of Report::events came before it.
};

/// A file of code that the run loaded.
struct ModuleBuild {
  std::string name;      ///< As in Frame::module.
  std::string build_id;  ///< In hexadecimal; empty if it has none.
};

/// The blocks of more than half of `up_to_bytes`, a power of two.
struct SizeClass {
  uint64_t up_to_bytes = 0;
  uint64_t allocations = 0;
  uint64_t allocated_bytes = 0;
};

/// A node of the call tree. Report::spans lists them depth first, parents before children.
struct SpanRow {
  std::string path;
  std::string name;  ///< The path's last part.
  uint32_t depth = 0;
  uint64_t calls = 0;
  uint64_t unfinished_calls = 0;  ///< Still open when the log ends.
  Duration total{};
  Duration self{};
  uint64_t allocations = 0;  ///< Inclusive, as are frees, allocated_bytes and instructions.
  uint64_t frees = 0;
  uint64_t allocated_bytes = 0;
  uint64_t self_allocations = 0;
  uint64_t self_allocated_bytes = 0;
  std::optional<uint64_t> instructions;
};

struct CpuRow {
  std::string name;
  bool is_other = false;
  uint64_t running = 0;
  uint64_t waiting = 0;
  std::vector<StackUsage> stacks;  ///< The stacks in which it was running.
  std::string shown_name{};        ///< As in a Row.
};

struct CpuProfile {
  uint64_t samples = 0;
  uint32_t requested_hz = 0;
  Duration cpu_time{};  ///< What the samples cover.
  std::vector<CpuRow> rows;

  [[nodiscard]] double achieved_hz() const {
    return cpu_time.count() > 0 ? static_cast<double>(samples) * 1e9 / static_cast<double>(cpu_time.count())
                                : 0;
  }
};

/// A snapshot of one process.
struct SnapshotEntry {
  std::string name;
  uint32_t number = 0;  ///< Among its process's, from 1.
  uint32_t pid = 0;
  Duration time{};
  bool at_exit = false;
  bool shown = false;  ///< The one of its process that the report's figures are of.
};

/// The lost blocks of one type and line on cycles.
struct CycleMember {
  std::string type;  ///< Empty if it isn't known.
  std::string tag;
  std::string line;  ///< As GroupBy::line spells it.
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  std::string shown_tag{};  ///< As a Row's shown_name.
};

/// All the cycles of lost blocks that have the same kinds of member.
struct LostCycle {
  std::vector<CycleMember> members;  ///< Largest first.
  uint64_t cycles = 0;
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

/// What the snapshots shown say of the heap as a whole, after the filters.
struct Reachability {
  /// Processes that have blocks, and no snapshot that can tell which of them are lost.
  uint32_t unjudged_processes = 0;
  /// Memory that the log doesn't know may hold blocks, so more may be lost than is said.
  bool is_least = false;
  uint64_t reachable_bytes = 0;
  uint64_t reachable_blocks = 0;
  /// Before suppressions, and with those that were freed later.
  uint64_t unreached_bytes = 0;
  uint64_t unreached_blocks = 0;
  /// In the leaks view: no pointer to them was found, and yet the program freed them later.
  uint64_t freed_later_bytes = 0;
  uint64_t freed_later_blocks = 0;
  std::vector<LostCycle> cycles;  ///< In the leaks view, largest first.
};

/// How the holders changed between two snapshots.
struct HolderGrowth {
  struct Change {
    std::string name;
    uint64_t before_bytes = 0;
    uint64_t after_bytes = 0;
  };

  SnapshotEntry from;  ///< With several processes, these two are of the one that grew most.
  SnapshotEntry to;
  std::vector<Change> rows;  ///< Those that changed, by growth.
};

/// A problem that the report points out unasked.
struct Finding {
  enum class Kind : uint8_t { growing, unreachable, retained, fragmentation, churn };

  Kind kind = Kind::growing;
  std::string row;  ///< In the view that shows more. Empty if it is of the whole program.
  uint64_t bytes = 0;
  std::string text;    ///< Whole sentences, with the line in them.
  std::string file{};  ///< With `line`, where to look. Empty if that isn't known.
  uint32_t line = 0;
  View view = View::heap;            ///< The one that shows more.
  std::optional<Stretch> stretch{};  ///< When it grew.
  bool needs_snapshot = false;  ///< That view has nothing to show of this log, so the program must run again.
};

struct Report {
  View view = View::heap;
  GroupBy by = GroupBy::tag;
  SortBy sort = SortBy::peak;

  bool complete = true;
  bool lost_events = false;  ///< Stronger than incomplete: a killed process alone loses nothing.
  bool still_running = false;
  bool heap_untraced = false;  ///< Some process's heap calls never reached the tracer.
  std::vector<std::string> warnings;
  uint64_t sample_bytes = 0;  ///< Not 0 when the heap's figures are estimates.

  Duration duration{};  ///< Of the whole run.
  Duration from{};      ///< The window, which the timelines cover.
  Duration to{};
  Duration interval{};
  /// A run too short for 20 steps also has timelines along its events, this many to a step. Otherwise 0.
  uint64_t events_per_step = 0;
  uint64_t events = 0;  ///< How many events those timelines cover.

  std::vector<Process> processes;
  std::vector<Mark> marks;
  std::vector<Pause> pauses;

  Total total;
  std::vector<Row> rows;
  std::vector<Row> other_rows;  ///< The rows summed in `other`, without timelines or stacks.
  std::vector<Frame> frames;
  std::vector<ModuleBuild> modules;
  std::vector<SizeClass> sizes;
  uint64_t suppressed_blocks = 0;  ///< In the leaks view.
  uint64_t suppressed_bytes = 0;

  // The other kinds of memory, whatever the view.
  uint64_t peak_heap_bytes = 0;
  uint64_t peak_mapped_bytes = 0;
  uint64_t peak_rss_bytes = 0;
  std::vector<uint64_t> rss_timeline;
  bool has_pools = false;
  bool has_spans = false;
  bool has_cpu_samples = false;

  std::vector<SpanRow> spans;  ///< In the spans view.
  Duration span_cost{};
  CpuProfile cpu;  ///< In the cpu view.

  /// Where, in the window, some process's RSS was not read. There rss_timeline only repeats the last reading.
  std::vector<Stretch> rss_unknown;
  bool peak_rss_is_partial = false;  ///< The peak may have come while RSS was not read.
  bool filter_unmatched = false;     ///< A tag, process or thread filter matched nothing.

  bool frees_unrecorded = false;  ///< A Nit log has allocations and, from its start to its end, no free.
  bool was_paused = false;        ///< A process paused before the window's end, in the window or not.

  std::vector<SnapshotEntry> snapshots{};  ///< Of the processes listed, in any view, by time.
  /// In the leaks and holders views, if some snapshot can tell.
  std::optional<Reachability> reachability{};
  std::optional<HolderGrowth> holder_growth{};
  /// In a view that reads snapshots: sentences on which answers can't be had, and why.
  std::vector<std::string> snapshot_notes{};
  std::optional<Residency> residency{};  ///< In the resident view, if there is a snapshot.

  /// As peak_rss_bytes, but a page that processes share counts once. Only the launcher reads it.
  std::optional<uint64_t> peak_pss_bytes{};
  /// Of the processes that lasted to the window's end, if it is known.
  std::optional<uint64_t> end_rss_bytes{};

  /// If Query::may_lead_with_own made the report by own: the share of the peak in tags outside that code.
  std::optional<double> outside_share{};

  /// From here on the logs have every event. It is 0 unless `memlog --keep` has folded the earlier ones.
  Duration detail_from{};
  bool leaves_out_past = false;  ///< The question needs every event, so it covers only those.

  std::vector<Finding> findings{};  ///< In the heap view: at most three, the most important first.
  bool knows_churn = false;         ///< In the churn view, unless the log is sampled or is Nit's.
};

}  // namespace memlog
