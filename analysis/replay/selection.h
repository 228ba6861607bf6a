// A query applied to a workspace: what its filters keep, and which row each block belongs to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "attribute/attributor.h"
#include "replay/listener.h"
#include "workspace.h"

namespace memlog {

/// The last part of the command's first word. Empty if the log has no command.
std::string program_name(const ProcessInfo& process);

class Selection {
 public:
  /// Reads the query's rules and suppressions. Throws Error.
  Selection(Workspace& workspace, Query query);
  ~Selection();

  [[nodiscard]] Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const Catalog& catalog() const { return workspace_.catalog(); }
  [[nodiscard]] const Query& query() const { return query_; }
  [[nodiscard]] Attributor& attributor() { return attributor_; }

  bool keeps_process(ProcessId process);
  /// Applies the process filter too.
  bool keeps_thread(ThreadId thread);
  /// `source` is the view of what happened there: heap, mapped, pools or cpu.
  bool keeps_site(SiteId site, View source);

  /// A thread's name is final only after a pass. If a new name has changed what the thread filter keeps,
  /// this says so, once, and the pass must be repeated.
  bool revise_threads();

  /// The row under any Query::by but `size`.
  RowId row_of(SiteId site, ThreadId thread);
  RowId row_of_size(uint64_t size_bytes);
  [[nodiscard]] size_t row_count() const;
  /// Equal to the name in the query's Report, once any pass over the logs has ended.
  [[nodiscard]] std::string row_name(RowId row) const;
  /// The order of rows whose figures tie.
  [[nodiscard]] bool row_precedes(RowId a, RowId b) const;

  /// Filters that have matched nothing, and the attributor's and the symbolizer's warnings.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct State;
  Workspace& workspace_;
  Query query_;
  Attributor attributor_;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
