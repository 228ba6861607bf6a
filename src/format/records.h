// The general records. Each is its kind byte, a varint body length, then its fields in order.
// record_coding.h turns them into bytes and back. Readers skip kinds that they don't know and fields
// past those that they know, and take missing fields as zero, so both can be added within a version.
//
// A record has the stamp, the time and the thread that its stream has when it is written.
#pragma once

#include <cstdint>
#include <string_view>

namespace memlog::format {

/// Declares a record's kind byte and the order of its fields.
#define MEMLOG_RECORD(code, ...)          \
  static constexpr uint8_t kind = (code); \
  template <class Visitor>                \
  auto visit(Visitor&& visitor) {         \
    return visitor(__VA_ARGS__);          \
  }                                       \
  template <class Visitor>                \
  auto visit(Visitor&& visitor) const {   \
    return visitor(__VA_ARGS__);          \
  }

// Order and time.

/// A stamp from the CPU's counter lacks this many of its low bits, which keeps the steps short.
inline constexpr unsigned cpu_clock_shift = 4;

/// Advances the stream's stamp.
struct Stamp {
  uint64_t step;
  MEMLOG_RECORD(1, step)
};

/// Says whether the short records that follow end with a stamp step. Off as a chunk starts.
struct StampMode {
  uint64_t on;
  MEMLOG_RECORD(2, on)
};

/// A time mark: advances the stream's time. Also written just before any record that needs its exact time:
/// Process, Exit, Exec, ThreadEnd, Mark, Recording and CpuSample.
struct Time {
  uint64_t step_ns;
  MEMLOG_RECORD(3, step_ns)
};

/// The process's resident memory, less the tracer's own pages.
struct Rss {
  uint64_t size_bytes;
  uint64_t tracer_bytes = 0;
  uint64_t tracer_peak_bytes = 0;
  /// The kernel's high-water mark, with the tracer's pages. Read only at an exit or an exec.
  uint64_t kernel_peak_bytes = 0;
  MEMLOG_RECORD(4, size_bytes, tracer_bytes, tracer_peak_bytes, kernel_peak_bytes)
};

// Processes and threads.

/// Describes the chunk's process, once.
struct Process {
  uint64_t pid;
  uint64_t parent_pid;
  uint64_t forked;             ///< 1 if it began as a copy of its parent, and so inherited a heap.
  std::string_view allocator;  ///< glibc, jemalloc, tcmalloc, mimalloc, or the providing module's name.
  std::string_view command;    ///< The arguments, each followed by a zero byte, unless cut short.
  uint64_t pid_namespace =
      0;                   ///< Its inode, or 0 if unknown. Every pid that the process logs is of this one.
  uint64_t outer_pid = 0;  ///< What its parent calls it, if that is in another namespace.
  /// The peak that the kernel's account of it began with: that of its spawner or of its earlier programs.
  uint64_t inherited_peak_bytes = 0;
  uint64_t attached = 0;  ///< 1 if its program was running before tracing began, here or in an ancestor.
  MEMLOG_RECORD(5, pid, parent_pid, forked, allocator, command, pid_namespace, outer_pid,
                inherited_peak_bytes, attached)
};

/// The thread that writes from here on, or its new name. A stream passes to a new thread after its own has
/// died, and a thread writes to several streams when signal handlers interrupt the tracer.
struct Thread {
  uint64_t serial;
  uint64_t tid;
  std::string_view name;
  MEMLOG_RECORD(6, serial, tid, name)
};

/// The thread is ending. Its last destructors may still allocate and free.
struct ThreadEnd {
  MEMLOG_RECORD(7)
};

/// The process is exiting. Destructors and other threads may still allocate and free.
struct Exit {
  MEMLOG_RECORD(8)
};

/// Tracing ends here, and the process goes on. Calls that other threads have begun may still follow.
struct TracingEnded {
  MEMLOG_RECORD(56)
};

/// From here on the process's heap is mainly this allocator's, which is linked into one of its modules.
struct LinkedAllocator {
  std::string_view name;
  MEMLOG_RECORD(57, name)
};

/// `pid` is about to run another program. It is this process's own pid, or that of a vfork child.
struct Exec {
  uint64_t pid;
  std::string_view path;
  MEMLOG_RECORD(9, pid, path)
};

/// Takes back the latest Exec of `pid`.
struct ExecFailed {
  uint64_t pid;
  MEMLOG_RECORD(10, pid)
};

/// posix_spawn started a child, whose own Process record may come earlier or later, or never if the child
/// can't be traced.
struct Spawn {
  uint64_t pid;
  std::string_view path;
  MEMLOG_RECORD(11, pid, path)
};

/// This process has waited for a child that is over.
struct ChildEnded {
  uint64_t pid;
  uint64_t wait_status;
  uint64_t children_peak_bytes;  ///< The largest ru_maxrss of all the children that it has waited for.
  MEMLOG_RECORD(36, pid, wait_status, children_peak_bytes)
};

/// `system` or `popen` gives this command to a shell, whose pid isn't known.
struct Shell {
  uint64_t key;
  std::string_view command;
  MEMLOG_RECORD(37, key, command)
};

/// ChildEnded for the latest Shell of that key.
struct ShellEnded {
  uint64_t key;
  uint64_t wait_status;
  uint64_t children_peak_bytes;
  MEMLOG_RECORD(38, key, wait_status, children_peak_bytes)
};

/// Another process, by its serial, was found to have ended at some earlier time.
struct Gone {
  uint64_t process;
  MEMLOG_RECORD(39, process)
};

/// This signal will end the process when its parent ends. 0 takes that back.
struct DiesWithParent {
  uint64_t signal;
  MEMLOG_RECORD(40, signal)
};

/// Format version 1 has this instead of ChildEnded, and only for a child that a signal ended.
struct ChildKilled {
  uint64_t pid;
  MEMLOG_RECORD(32, pid)
};

enum class NoticeCode : uint8_t {
  heap_not_traced = 1,  ///< Another module comes before the tracer and takes the heap calls.
  tags_dropped = 2,     ///< There were too many distinct scopes or pool tags; counts are still whole.
  feature_missing = 3,  ///< A setting asked for something that this machine lacks.
};

/// Something that the report must tell its reader, as a sentence about this process.
struct Notice {
  uint64_t code;
  std::string_view text;
  MEMLOG_RECORD(12, code, text)
};

/// Recording paused (0) or resumed (1) in this process. Frees and unmaps are still logged during a pause,
/// once anything has been recorded. A process that starts paused writes this after its Process record.
struct Recording {
  uint64_t on;
  MEMLOG_RECORD(13, on)
};

// What the launcher sees from outside. It writes a stream whose process is `watcher_process`, and names
// processes by their serials.

inline constexpr uint32_t watcher_process = 0;

/// A reading, with the tracer's pages. From a process's first on, every reading that differs is logged.
struct WatchedRss {
  uint64_t process;
  uint64_t size_bytes;
  uint64_t kernel_peak_bytes;
  uint64_t tracer_bytes;  ///< This and the next are 0 if there is no news of them.
  uint64_t tracer_peak_bytes;
  MEMLOG_RECORD(41, process, size_bytes, kernel_peak_bytes, tracer_bytes, tracer_peak_bytes)
};

/// The process has just ended. It is written again if the status is learnt later.
struct WatchedEnd {
  uint64_t process;
  uint64_t has_status = 0;
  uint64_t wait_status = 0;
  uint64_t accounted_peak_bytes = 0;  ///< Its ru_maxrss, or 0.
  MEMLOG_RECORD(42, process, has_status, wait_status, accounted_peak_bytes)
};

/// The launcher is still watching (1), which it says each second, or has stopped (0).
struct Watching {
  uint64_t on;
  MEMLOG_RECORD(43, on)
};

/// This pid was seen to run more programs than the `traced_count` that had described themselves so far.
struct Untraced {
  uint64_t pid;
  uint64_t pid_namespace;
  uint64_t parent_pid;
  uint64_t traced_count;
  std::string_view name;  ///< The kernel's, of the last.
  MEMLOG_RECORD(52, pid, pid_namespace, parent_pid, traced_count, name)
};

/// A process's proportional set size. The readings of one round, of all the run's processes, add up.
struct WatchedPss {
  uint64_t process;
  uint64_t round;
  uint64_t size_bytes;
  MEMLOG_RECORD(55, process, round, size_bytes)
};

// Definitions. Each comes before its first use.

/// The code at [start, start + size_bytes), replacing any module of the stream that it overlaps.
struct Module {
  uint64_t start;
  uint64_t size_bytes;
  uint64_t load_bias;   ///< A run-time address less this is an address in the ELF file.
  uint64_t file_bytes;  ///< With modified_ns, tells a changed file where there is no build id.
  uint64_t modified_ns;
  std::string_view build_id;
  std::string_view path;
  uint64_t functions_key = 0;  ///< That of its Function records, if it has any.
  MEMLOG_RECORD(14, start, size_bytes, load_bias, file_bytes, modified_ns, build_id, path, functions_key)
};

/// A symbol of a module whose file may not last. It serves every process of the run, and may be repeated.
struct Function {
  uint64_t key;
  uint64_t address;  ///< As the ELF file numbers it.
  uint64_t size_bytes;
  uint64_t is_local;
  std::string_view name;
  MEMLOG_RECORD(62, key, address, size_bytes, is_local, name)
};

/// The stack ids that follow are those of this set, which all streams of the process share. In a set, ids
/// count up from 1 and are never defined twice; 0 is the empty stack. Equal stacks may have several ids.
/// A process starts a new set when it has forgotten the old one, and no stream goes back to an earlier set.
struct StackSet {
  uint64_t serial;
  uint64_t depth;  ///< Only this many innermost frames of a stack count, unless it is 0.
  MEMLOG_RECORD(33, serial, depth)
};

/// Defines a stack by how it differs from the chunk's previous one. A frame is a return address, so its call
/// is at the address less one. An exact address, as of an interrupted instruction, is stored plus one.
struct NextStack {
  /// The zigzag difference from the previous one's id, above a bit that is set if the stack is folded: it
  /// then stands for all stacks whose addresses have the same order of innermost places, and the same repeat.
  uint64_t id_step;
  uint64_t dropped_frames;  ///< The previous one's innermost frames that this doesn't have.
  uint64_t entry;           ///< The name of the allocation function that was called, or 0.
  /// The new frames, outermost first: zigzag varints, each the difference from the frame before (at first,
  /// 0).
  std::string_view frames;
  MEMLOG_RECORD(34, id_step, dropped_frames, entry, frames)
};

/// Format version 1 has this instead, and no StackSet: each stream's ids are its own.
struct Stack {
  uint64_t id;
  uint64_t shared_frames;  ///< Outermost frames taken from the chunk's previous Stack.
  std::string_view frames;
  MEMLOG_RECORD(15, id, shared_frames, frames)
};

/// A scope path (the parent's path, a slash, and the text), or with parent 0 a plain name.
/// Ids count up from 1 and are never defined twice.
struct Name {
  uint64_t id;
  uint64_t parent;
  std::string_view text;
  MEMLOG_RECORD(16, id, parent, text)
};

/// The scope of the allocations, maps and CPU samples that follow. 0, no scope, as a chunk starts.
struct Scope {
  uint64_t name;
  MEMLOG_RECORD(17, name)
};

// Memory events.

/// An allocation or a free that the short records can't hold.
struct WideAllocation {
  uint64_t address;
  uint64_t size_bytes;
  uint64_t stack;
  MEMLOG_RECORD(18, address, size_bytes, stack)
};

struct WideFree {
  uint64_t address;
  MEMLOG_RECORD(19, address)
};

/// The program mapped memory that no disk backs, in place of whatever those pages held.
struct Map {
  uint64_t address;
  uint64_t size_bytes;
  uint64_t stack;
  MEMLOG_RECORD(20, address, size_bytes, stack)
};

/// The pages that the range touches are gone. They need not have been anonymous, or mapped at all.
struct Unmap {
  uint64_t address;
  uint64_t size_bytes;
  MEMLOG_RECORD(21, address, size_bytes)
};

/// The first half of a successful mremap: an Unmap that the thread's next RemapTo refers to.
struct RemapFrom {
  uint64_t address;
  uint64_t size_bytes;
  MEMLOG_RECORD(22, address, size_bytes)
};

/// The second half: a Map if RemapFrom's address lay in anonymous memory, and otherwise an Unmap.
struct RemapTo {
  uint64_t address;
  uint64_t size_bytes;
  uint64_t stack;
  MEMLOG_RECORD(23, address, size_bytes, stack)
};

/// As Map, but the pages can't be touched (PROT_NONE), and so are no memory yet.
struct Reserve {
  uint64_t address;
  uint64_t size_bytes;
  MEMLOG_RECORD(44, address, size_bytes)
};

/// The pages that the range touches can now be read, written or run. Those that were reserved become memory.
struct Commit {
  uint64_t address;
  uint64_t size_bytes;
  uint64_t stack;
  MEMLOG_RECORD(45, address, size_bytes, stack)
};

/// They can no longer be touched. Those that were memory are reserved again.
struct Decommit {
  uint64_t address;
  uint64_t size_bytes;
  MEMLOG_RECORD(46, address, size_bytes)
};

/// The thread's next Map or Reserve shows a part of a shared memory object, which other mappings may show
/// too.
struct Share {
  uint64_t object;  ///< Tells apart the objects that exist at one time. Never 0.
  uint64_t offset;
  MEMLOG_RECORD(47, object, offset)
};

/// shmdt, which is given no size: an Unmap of the segment that was attached at the address.
struct Detach {
  uint64_t address;
  MEMLOG_RECORD(48, address)
};

struct PoolAllocation {
  uint64_t address;
  uint64_t size_bytes;
  uint64_t stack;
  uint64_t name;  ///< 0 if the caller gave no tag: the scope then applies.
  MEMLOG_RECORD(24, address, size_bytes, stack, name)
};

struct PoolFree {
  uint64_t address;
  MEMLOG_RECORD(25, address)
};

struct Mark {
  std::string_view text;
  MEMLOG_RECORD(26, text)
};

// Spans and CPU samples.

/// Written after Process when MEMLOG_SPANS or MEMLOG_CPU_HZ is set.
struct Profiling {
  std::string_view span_globs;  ///< The tracer has applied them to scopes, but can't to function names.
  uint64_t span_cost_ns;        ///< What logging one span was measured to cost.
  uint64_t counts_instructions;
  uint64_t cpu_hz;
  MEMLOG_RECORD(27, span_globs, span_cost_ns, counts_instructions, cpu_hz)
};

/// Span records advance the stream's time by `step_ns`, as Time does. `instructions` is the thread's
/// running count, or 0.
struct ScopeBegin {
  uint64_t step_ns;
  uint64_t name;  ///< The scope's path, since the scopes around it need not be spans.
  uint64_t instructions;
  MEMLOG_RECORD(28, step_ns, name, instructions)
};

struct FunctionBegin {
  uint64_t step_ns;
  uint64_t stack;  ///< One frame: the function's first instruction.
  uint64_t instructions;
  MEMLOG_RECORD(29, step_ns, stack, instructions)
};

/// Closes the thread's innermost open span.
struct SpanEnd {
  uint64_t step_ns;
  uint64_t instructions;
  MEMLOG_RECORD(30, step_ns, instructions)
};

struct CpuSample {
  uint64_t stack;
  uint64_t cpu_ns;  ///< The thread's CPU time since its previous sample.
  MEMLOG_RECORD(31, stack, cpu_ns)
};

/// Whether a record of this kind tells nothing that a report on an earlier window needs, and defines nothing
/// that a later chunk does. So it is with every short record.
constexpr bool is_routine(uint8_t kind) {
  switch (kind) {
    case Stamp::kind:
    case StampMode::kind:
    case Time::kind:
    case Rss::kind:
    case WatchedRss::kind:
    case WatchedPss::kind:
    case Watching::kind:
    case Scope::kind:
    case StackSet::kind:
    case WideAllocation::kind:
    case WideFree::kind:
    case Map::kind:
    case Unmap::kind:
    case RemapFrom::kind:
    case RemapTo::kind:
    case Reserve::kind:
    case Commit::kind:
    case Decommit::kind:
    case Share::kind:
    case Detach::kind:
    case PoolFree::kind: return true;
    default: return false;
  }
}

}  // namespace memlog::format
