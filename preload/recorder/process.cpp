#include "recorder/process.h"

#include "log/time_zero.h"
#include "os/loaded_modules.h"
#include "os/memory.h"
#include "os/namespaces.h"
#include "os/system_call.h"
#include "python/interpreter.h"
#include "recorder/blind_spots.h"
#include "recorder/cpu_samples.h"
#include "recorder/endings.h"
#include "recorder/rss.h"
#include "recorder/spans.h"
#include "recorder/threads.h"
#include "unwind/frame_index.h"
#include "unwind/frame_rule.h"
#include "unwind/modules.h"

namespace memlog {

constinit Process process;
constinit Settings settings;

namespace {

// Copied at the start: servers overwrite their arguments.
constinit os::Text<format::max_text_bytes> command;
constinit os::Text<255> allocator_name;
constinit os::Text<511> heap_obstacle;

std::atomic<uint32_t> generation_count;  // Outlasts a fork, so that a child never repeats a generation.
std::atomic<bool> is_started;            // A thread that sees a stop late only records a little more.
std::atomic<bool> is_paused;

/// Frees stay on through a pause, or a block recorded before it would look leaked.
void open_gate() {
  const Takes takes = log::file.run().sample_bytes != 0 ? Takes::sampled : Takes::all;
  gate.frees.store(takes, std::memory_order_relaxed);
  gate.allocations.store(takes, std::memory_order_relaxed);
}

void record_start(bool forked) {
  const HeldStream stream;
  if (!stream) return;
  stream->mark_exact_time();
  stream->write(format::Process{.pid = process.pid,
                                .parent_pid = process.parent_pid,
                                .forked = forked ? 1U : 0U,
                                .allocator = allocator_name.view(),
                                .command = command.view(),
                                .pid_namespace = process.pid_namespace,
                                .outer_pid = process.parent_pid == 0 ? os::outer_process_id() : 0,
                                .inherited_peak_bytes = forked ? 0 : accounted_peak_bytes(),
                                .attached = process.is_attached ? 1U : 0U});
  if (!heap_obstacle.view().empty())
    stream->notice(format::NoticeCode::heap_not_traced, heap_obstacle.view());
  record_inherited_blind_spots(*stream);
  if (is_paused.load(std::memory_order_relaxed)) stream->write(format::Recording{0});
  if (!settings.span_globs.view().empty() || settings.cpu_hz != 0) record_profiling_settings(*stream);
  call_roll(*stream);
  stream->record_rss();
}

void record_last_rss(Stream& stream) {
  if (const format::Rss rss = read_last_rss(); rss.size_bytes != 0) stream.write(rss);
}

void begin_process(bool forked) {
  process.pid = os::process_id();
  process.parent_pid = static_cast<uint32_t>(os::call(SYS_getppid));
  // A child that has lost /proc is still in the namespace of a parent that it can see.
  if (const uint32_t found = os::pid_namespace(); found != 0 || (forked && process.parent_pid == 0))
    process.pid_namespace = found;
  follow_clock();
  process.serial = log::shared(log::file.header().process_count).fetch_add(1, std::memory_order_relaxed) + 1;
  ++process.lineage;
  os::on_own_memory_change = publish_footprint;
  next_generation();
  record_start(forked);
  start_cpu_timer();
}

void restart_after_fork() {
  const os::SignalsBlocked blocked;
  if (fork_page.is_starting.exchange(true, std::memory_order_relaxed)) {
    while (fork_page.generation.load(std::memory_order_acquire) == 0) os::call(SYS_sched_yield);
    return;
  }
  os::open_bus();
  os::forget_shared_pages();
  abandon_parents_streams();
  // With their parent's countdown, all children would sample the same first allocations, or none.
  this_thread.bytes_until_sample = 0;
  if (log::file.follow_fork()) {
    begin_process(true);
    if (process.on_fork != nullptr) process.on_fork();
    return;
  }
  process.serial = 0;
  process.stop();
}

}  // namespace

void next_generation() {
  fork_page.generation.store(generation_count.fetch_add(1, std::memory_order_relaxed) + 1,
                             std::memory_order_release);
}

void start_recording(const Allocator& allocator) {
  command.clear();
  for (char** argument = os::initial_arguments(); *argument != nullptr && !command.is_full(); ++argument) {
    command << os::bounded(*argument, format::max_text_bytes) << std::string_view("\0", 1);
  }
  allocator_name.clear() << allocator.name;
  heap_obstacle.clear();
  if (!allocator.obstacle.empty()) {
    heap_obstacle << "its heap can't be traced: " << allocator.obstacle << allocator.obstacle_module;
    os::say({os::file_name_of(command.c_str()), ": ", heap_obstacle.view()});
  }
  is_started.store(true, std::memory_order_relaxed);
  if (!allocator.is_sanitizer) {
    is_paused.store(settings.starts_paused, std::memory_order_relaxed);
    process.has_missed_blocks.store(settings.starts_paused, std::memory_order_relaxed);
    if (!settings.starts_paused) open_gate();
  }
  begin_process(false);
}

void stop_recording() {
  is_started.store(false, std::memory_order_relaxed);
  gate.allocations.store(Takes::none, std::memory_order_relaxed);
  gate.frees.store(Takes::none, std::memory_order_relaxed);
  next_generation();
}

bool is_tracing() {
  if (!is_started.load(std::memory_order_relaxed)) return false;
  if (fork_page.generation.load(std::memory_order_acquire) == 0) restart_after_fork();
  return is_started.load(std::memory_order_relaxed);
}

bool is_vfork_child() {
  is_tracing();
  return process.serial != 0 && process.pid != os::process_id();
}

void check_for_unloaded_modules() {
  if (!is_tracing() || !unwind::any_module_was_unloaded()) return;
  unwind::rule_cache.forget_all();
  unwind::forget_unloaded_indexes();
  python::forget_unloaded_interpreter();
  stack_ids.start_set();
  next_generation();
}

void set_paused(bool paused) {
  const HeldStream stream;
  if (!stream || is_paused.exchange(paused, std::memory_order_relaxed) == paused) return;
  process.has_missed_blocks.store(true, std::memory_order_relaxed);
  if (paused) gate.allocations.store(Takes::none, std::memory_order_relaxed);
  stream->mark_exact_time();
  stream->write(format::Recording{paused ? 0U : 1U});
  if (!paused) open_gate();
}

void toggle_pause() { set_paused(!is_paused.load(std::memory_order_relaxed)); }

void record_linked_allocator(std::string_view name) {
  const HeldStream stream;
  allocator_name.clear() << name;
  if (stream) stream->write_in_order(format::LinkedAllocator{name});
}

void record_exit() {
  if (!is_tracing() || is_vfork_child()) return;
  const HeldStream stream;
  if (!stream) return;
  stream->mark_exact_time();
  stream->record_thread_name();
  record_last_rss(*stream);
  stream->write(format::Exit{});
  stream->seal();
  log::file.check_still_there();
}

void record_exec(std::string_view path) {
  const bool is_child = is_tracing() && is_vfork_child();
  const HeldStream stream;
  if (!stream || (is_child && log::file.run().follows_children == 0)) return;
  stream->mark_exact_time();
  if (!is_child) record_last_rss(*stream);
  stream->write(format::Exec{os::process_id(), path});
  if (!is_child) stream->seal();
}

void record_failed_exec() {
  if (const HeldStream stream; stream) stream->write_in_order(format::ExecFailed{os::process_id()});
}

void follow_clock() { process.start_monotonic_ns = log::time_zero_ns(log::file.run()); }

void record_spawn(uint32_t pid, std::string_view path) {
  const HeldStream stream;
  if (stream && log::file.run().follows_children != 0) stream->write_in_order(format::Spawn{pid, path});
}

}  // namespace memlog
