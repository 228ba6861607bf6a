// Decodes on a second thread while the caller's thread takes the batches.
#pragma once

#include <functional>

#include "read/event_writer.h"

namespace memlog {

/// Runs `produce`, which writes to `writer`, and calls `consume` with each batch once its changes are in
/// `catalog`. An exception from either ends both and is passed on. Without `threaded`, or if no thread can
/// be had, all happens on the caller's thread.
void read_ahead(EventWriter& writer, Catalog& catalog, bool threaded, const std::function<void()>& produce,
                const std::function<void(const Batch&)>& consume);

}  // namespace memlog
