#include "workspace.h"

namespace memlog {

Workspace::Workspace(const std::vector<std::filesystem::path>& paths)
    : logs_(paths), symbolizer_(logs_.catalog()) {}

PassSummary Workspace::read(const EventSink& sink) {
  return logs_.read([&](std::span<const Event> events, double fraction_read) {
    sink(events, fraction_read);
    if (progress_) progress_(fraction_read);
  });
}

}  // namespace memlog
