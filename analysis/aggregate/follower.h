// Reports on a log that is still being written, reading each of its events once.
#pragma once

#include <memory>

#include "memlog/analysis/report.h"
#include "workspace.h"

namespace memlog {

class Follower {
 public:
  /// Nothing else may read the workspace's logs between two calls of `refresh`. Throws Error.
  Follower(Workspace& workspace, const Query& query);
  ~Follower();

  /// Reads what has been written since the last call and reports on the whole. Two things differ from
  /// Analysis::report: a window that the run has not reached yet is a warning, and the peak of `other`,
  /// which can take a second pass, may fall short of the true one. Throws Error.
  Report refresh();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
