// What a view is: a listener that hears a pass and then fills in its part of a Report.
#pragma once

#include <memory>

#include "attribute/attributor.h"
#include "replay/listener.h"
#include "views/question.h"

namespace memlog {

class Filter;
class LiveHeap;
class Snapshots;
class Totals;

/// What a view is handed. It all outlives the view and its sequel.
struct ViewContext {
  const Question& question;
  const Query& query;
  MemoryKind kind;  ///< Of the blocks that the view hears.
  const Catalog& catalog;
  Symbolizer& symbolizer;
  Attributor& attributor;
  Filter& filter;
  Duration log_interval;  ///< Between the logs' time marks.
  bool allows_sequel;     ///< Not while a log is followed.
  Snapshots& snapshots;
  Duration least_step{};      ///< Timelines go by multiples of this, as the window takes in a folded past.
  bool has_addresses = true;  ///< A packed log doesn't tell apart equal blocks of one moment.
};

/// Hears a later pass, for what can't be known until the first has ended.
class Sequel : public virtual Listener {
 public:
  /// A pass that only sequels hear ends when they all say so, or else with the window.
  [[nodiscard]] virtual bool has_heard_enough() const { return false; }
  /// Throws Error.
  virtual void finish() = 0;
};

class ViewBuilder : public virtual Listener {
 public:
  /// Before the first event. `totals` hears the same blocks as the view, each time just before it.
  virtual void start(const Totals& /*totals*/) {}

  /// Describes what has been heard so far, once the window has opened. The report's times and processes are
  /// already set. While a log is followed, more events and
  /// further calls come after this one. Throws Error.
  virtual void fill(const LiveHeap& heap, Totals& totals, Report& report) = 0;

  /// After the last `fill`: what completes the report, or null if it is complete.
  virtual std::unique_ptr<Sequel> sequel(Report& /*report*/) { return nullptr; }
};

}  // namespace memlog
