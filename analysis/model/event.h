// One thing that happened, in the same form whatever kind of log it came from.
#pragma once

#include <cstdint>

#include "model/catalog.h"

namespace memlog {

/// Each kind lists the fields that it uses besides `thread`. An event's time is that of the latest `time`
/// event; kinds that need an exact time come straight after one.
enum class EventKind : uint8_t {
  allocate,         ///< address, value: size, site
  free,             ///< address
  allocate_by_tag,  ///< value: size, site. Nit's logs have no addresses.
  free_by_tag,      ///< value: size, site
  map,              ///< address, value: size, site. Replaces what those pages held.
  unmap,            ///< address, value: size. The pages need not be known.
  remap_from,       ///< address, value: size. An unmap, which the thread's next remap_to refers to.
  remap_to,         ///< As map if remap_from's address lay in a known mapping, and otherwise as unmap.
  pool_allocate,    ///< address, value: size, site
  pool_free,        ///< address
  time,             ///< value: nanoseconds since the start, never decreasing. Its thread means nothing.
  rss,              ///< value: the process's resident bytes
  mark,             ///< site: its tag is the mark's name
  pause,            ///< of the whole process
  resume,           ///< of the whole process
  process_start,    ///< Before the process's other events.
  process_end,      ///< After all its other events, if it is known to be over.
  thread_end,       ///< The thread's last destructors may still follow.
  span_begin,       ///< site: a tag for a scope, a one-frame stack for a function. value: instructions
  span_end,         ///< Closes the thread's innermost span. value: instructions
  cpu_sample,       ///< site, value: the CPU nanoseconds that it stands for
  /// value: the most that the process has had resident, which it reached within the last `address`
  /// nanoseconds. Alone of all events it may follow process_end, since a parent learns it by waiting.
  rss_peak,
  rss_watch,  ///< value: 1 if every change of the process's RSS is an event from here on, 0 if no longer
  reserve,    ///< address, value: size. As map, but the pages can't be touched, and so are no memory yet.
  commit,     ///< address, value: size, site. The reserved pages of the range can now be touched.
  decommit,   ///< address, value: size. The known pages of the range are only reserved again.
  /// address: a shared memory object's number, value: an offset. The thread's next map or reserve shows that
  /// part of the object, whose pages count once however often the process maps them.
  share,
  detach,        ///< address. An unmap of the System V segment that was attached there.
  snapshot,      ///< Catalog::latest_snapshot has it. A batch has at most one.
  pss,           ///< address: the round of readings, value: the process's proportional set size
  past_numbers,  ///< address, value: two more of the numbers that the next `past` takes
  past,          ///< address: a PastKind, value, site. One fact of a folded past: see model/past.h.
};

struct Event {
  uint64_t address = 0;
  uint64_t value = 0;
  SiteId site = SiteId::unknown;
  ThreadId thread{};
  EventKind kind = EventKind::time;
};

}  // namespace memlog
