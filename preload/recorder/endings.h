// What a process can tell of the ends of others. One that is killed, or leaves by a raw system call, can't
// log its own: its blocks would stay on the timeline, and add up with its successors' to a peak that never
// was.
#pragma once

#include <cstdint>
#include <string_view>

namespace memlog {

class Stream;

/// For a process that is starting: notes on the log's board that it is there, and logs the ends of those that
/// started shortly before it and have gone without a word.
void call_roll(Stream& stream);

/// The most that the kernel's account of this process holds so far, of itself or of its children.
uint64_t accounted_peak_bytes();

void record_child_end(uint32_t pid, int wait_status);

/// The C library keeps to itself the pid of the shell that `system` and `popen` start, so `key` names it.
void record_shell(const void* key, std::string_view command);
void record_shell_end(const void* key, int wait_status);

/// `signal` is to be sent when the parent ends, or is 0.
void record_parent_death_signal(int signal);

}  // namespace memlog
