// A snapshot's account of which pages are resident.
#pragma once

namespace memlog {

class Stream;

/// Writes Residency records. It must run in the process itself: a forked copy lacks the pages of files, and
/// shares all the others. It touches none of the program's pages, and other threads may be running.
void record_residency(Stream& stream);

}  // namespace memlog
