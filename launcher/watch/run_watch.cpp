#include "launcher/watch/run_watch.h"

#include <sys/epoll.h>

#include <algorithm>

#include "launcher/watch/perf_map_copy.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;

/// Each kind of work gets at most one part in this many of one core's time.
constexpr int shares = 40;

template <class Key>
void listen(const Descriptor& events, int operation, int descriptor, uint32_t wanted, Key key) {
  epoll_event event{.events = wanted, .data = {.u64 = static_cast<uint64_t>(key)}};
  epoll_ctl(events.number(), operation, descriptor, &event);
}

}  // namespace

RunWatch::Clock::duration RunWatch::cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

template <class Work>
void RunWatch::Pace::allow(Work work) {
  const Clock::time_point start = Clock::now();
  if (start < next_) return;
  const std::chrono::nanoseconds spent = cpu_time();
  work();
  // Work that is put off piles up, so without a limit each wait could be longer than the last.
  next_ = start + std::clamp<Clock::duration>(shares * (cpu_time() - spent), least_wait_, 500ms);
}

RunWatch::RunWatch(const RunLogs& logs, pid_t command)
    : places_(logs),
      command_(command),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      descendants_(
          finder_.find({finder_.own_namespace(), command}).value_or(ProcessHandle(0, 0)).pid_in_proc()) {
  if (!events_.is_open()) throw std::system_error(errno, std::generic_category());
}

void RunWatch::run_until_readable(int descriptor) {
  listen(events_, EPOLL_CTL_ADD, descriptor, EPOLLIN, Key::stop);
  for (Clock::time_point next_tick = Clock::now() + period_; !hear_ends(next_tick - Clock::now());) {
    if (Clock::now() < next_tick) continue;
    tick();
    next_tick = std::max(next_tick + period_, Clock::now() + period_ / 2);
  }
}

void RunWatch::tick() {
  if (logs_.empty() || places_.is_per_process()) log_search_.allow([&] { find_logs(); });
  if (logs_.empty()) period_ = std::min<Clock::duration>(2 * period_, 100ms);
  process_search_.allow([&] { find_processes(); });
  if (!logs_.empty() && logs_[0]->file->header().follows_children != 0)
    descendant_search_.allow([&] { descendants_.look(); });
  read_in_turn(idle_, period_ / shares);
  read_in_turn(busy_, period_ / shares);
  read_pss(period_ / shares);

  if (logs_.empty() || Clock::now() < next_heartbeat_) return;
  next_heartbeat_ = Clock::now() + 1s;
  logs_.erase(
      std::remove_if(logs_.begin() + 1, logs_.end(),
                     [](const auto& log) { return log->by_pid.empty() && !log->file->awaits_arrivals(); }),
      logs_.end());
  for (const auto& log : logs_) {
    if (!log->by_pid.empty()) log->file->stream().write(format::Watching{1});
  }
}

void RunWatch::find_logs() {
  const auto take = [&](const std::string& path) {
    std::unique_ptr<WatchedLog> file = WatchedLog::open(path, run_id_);
    if (file == nullptr) return;
    paths_.insert(path);
    logs_.push_back(std::make_unique<Log>(Log{std::move(file)}));
  };
  if (logs_.empty()) {
    const std::optional<RunLogs::First> first = places_.find_first(command_);
    if (!first) return;
    run_id_ = first->run_id;
    take(first->path);
    if (logs_.empty()) return;
    period_ = std::clamp<Clock::duration>(std::chrono::nanoseconds(logs_[0]->file->header().interval_ns), 1ms,
                                          100ms);
  }
  if (!places_.is_per_process()) return;
  for (const std::string& path : places_.candidates()) {
    if (!paths_.contains(path)) take(path);
  }
}

void RunWatch::find_processes() {
  std::vector<std::pair<Log*, Arrival>> arrivals;
  for (const auto& log : logs_) {
    for (const Arrival& arrival : log->file->take_arrivals()) arrivals.emplace_back(log.get(), arrival);
  }
  finder_.forget();
  for (const auto& [log, arrival] : arrivals) add(*log, arrival);
  for (const auto& log : logs_) take_footprints(*log);
  log_untraced();
}

void RunWatch::log_untraced() {
  for (const Descendants::Untraced& program : descendants_.take_untraced()) {
    logs_.front()->file->stream().write(
        format::Untraced{static_cast<uint64_t>(program.pid.pid), program.pid.pid_namespace,
                         static_cast<uint64_t>(program.parent), program.traced_count, program.name});
  }
}

void RunWatch::take_footprints(Log& log) {
  for (const format::Footprint note : log.file->take_footprints()) {
    const auto owner = log.by_noted_serial.find(note.serial);
    if (owner != log.by_noted_serial.end()) processes_.at(owner->second).footprint = note;
  }
}

void RunWatch::add(Log& log, const Arrival& arrival) {
  if (!arrival.forked) descendants_.note_traced_program(arrival.pid.pid);
  std::optional<ProcessHandle> handle = finder_.find(arrival.pid);
  if (const auto earlier = log.by_pid.find(arrival.pid); earlier != log.by_pid.end()) {
    // After an exec, only the handle that we have can still tell how a process that is gone by now ended.
    ProcessHandle& held = processes_.at(earlier->second).handle;
    if (!arrival.forked && (!handle || handle->is_gone())) handle = std::move(held);
    remove(earlier->second);
  }
  if (!handle) return;
  const auto key = static_cast<Key>(++key_count_);
  Process& process = processes_.emplace(key, Process{&log, arrival, std::move(*handle)}).first->second;
  log.by_pid[arrival.pid] = log.by_noted_serial[arrival.serial & format::noted_serial_mask] = key;
  if (arrival.pid.pid_namespace != finder_.own_namespace())
    process.own_tmp = open_own_tmp(process.handle.pid_in_proc());
  busy_.push_front(key);
  if (is_command(process)) return;
  if (process.handle.descriptor() >= 0) {
    listen(events_, EPOLL_CTL_DEL, process.handle.descriptor(), 0, key);
    listen(events_, EPOLL_CTL_ADD, process.handle.descriptor(), EPOLLIN | EPOLLONESHOT, key);
  } else if (process.handle.is_gone()) {
    log.file->stream().write(format::Gone{arrival.serial});
    remove(key);
  }
}

void RunWatch::remove(Key key) {
  const auto entry = processes_.find(key);
  Process& process = entry->second;
  keep_perf_map(process);
  process.log->by_pid.erase(process.arrival.pid);
  process.log->by_noted_serial.erase(process.arrival.serial & format::noted_serial_mask);
  processes_.erase(entry);
}

void RunWatch::keep_perf_map(Process& process) {
  WatchedLog& log = *process.log->file;
  // One that was attached to may have written its map long before the run.
  copy_perf_map(process.own_tmp, process.arrival.pid.pid, process.arrival.serial,
                process.arrival.attached ? 0 : log.header().start_realtime_ns, log.stream());
}

void RunWatch::read_in_turn(std::deque<Key>& queue, Clock::duration budget) {
  // So many are read whatever it takes, or a busy machine would starve a small run.
  constexpr size_t fewest = 8;
  const Clock::time_point deadline = Clock::now() + budget;
  for (size_t left = queue.size(), done = 0; left > 0 && (done < fewest || Clock::now() < deadline); --left) {
    const Key key = queue.front();
    queue.pop_front();
    const auto entry = processes_.find(key);
    if (entry == processes_.end() || entry->second.has_ended) continue;
    ++done;
    Process& process = entry->second;
    if (process.handle.descriptor() < 0 && !is_command(process) && process.handle.is_gone()) {
      note_end(key, true);
    } else {
      (read_rss(process) ? busy_ : idle_).push_back(key);
    }
  }
}

bool RunWatch::read_rss(Process& process) {
  // The tracer's share is looked at on both sides of the reading, and the larger counts.
  take_footprints(*process.log);
  const std::optional<format::Footprint> before = process.footprint;
  const std::optional<Residence> residence = process.handle.residence();
  if (!residence || (residence == process.logged && !before)) return false;
  take_footprints(*process.log);
  format::Footprint note = std::exchange(process.footprint, std::nullopt).value_or(format::Footprint{});
  if (before && before->units > note.units) process.footprint = std::exchange(note, *before);
  process.logged = residence;
  process.log->file->stream().write(format::WatchedRss{
      process.arrival.serial, residence->size_bytes, residence->peak_bytes,
      note.units * format::Footprint::unit_bytes, note.peak_units * format::Footprint::unit_bytes});
  return true;
}

bool RunWatch::hear_ends(Clock::duration patience) {
  constexpr int batch = 64;
  std::array<epoll_event, batch> ready{};
  auto patience_ms = std::max<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(patience).count(), 0);
  bool is_to_stop = false;
  for (int count = batch; count == batch;) {
    count =
        epoll_wait(events_.number(), ready.data(), batch, static_cast<int>(std::exchange(patience_ms, 0)));
    for (const epoll_event& event : std::span(ready.data(), static_cast<size_t>(std::max(count, 0)))) {
      const auto key = static_cast<Key>(event.data.u64);
      is_to_stop |= key == Key::stop;
      note_end(key, (event.events & EPOLLHUP) != 0);
    }
  }
  return is_to_stop;
}

void RunWatch::note_end(Key key, bool was_waited_for) {
  const auto entry = processes_.find(key);
  if (entry == processes_.end()) return;
  Process& process = entry->second;
  const std::optional<int> status = process.handle.wait_status();
  if (!std::exchange(process.has_ended, true) || status) {
    process.log->file->stream().write(format::WatchedEnd{process.arrival.serial, status ? 1U : 0U,
                                                         static_cast<uint16_t>(status.value_or(0))});
  }
  if (status || was_waited_for || !process.handle.will_tell_status()) return remove(key);
  // A zombie stays readable, so from now on only the hang-up is heard.
  listen(events_, EPOLL_CTL_MOD, process.handle.descriptor(), EPOLLONESHOT, key);
}

bool RunWatch::is_command(const Process& process) const {
  return process.arrival.pid == NamespacedPid{finder_.own_namespace(), command_};
}

void RunWatch::finish(const std::optional<Ended>& command) {
  if (logs_.empty()) find_logs();
  if (logs_.empty()) return;
  descendants_.finish();
  find_processes();
  hear_ends(0ms);
  Log& first = *logs_.front();
  if (const auto key = first.by_pid.find({finder_.own_namespace(), command_});
      command && key != first.by_pid.end()) {
    first.file->stream().write(format::WatchedEnd{processes_.at(key->second).arrival.serial, 1,
                                                  static_cast<uint16_t>(command->wait_status),
                                                  command->peak_rss_bytes});
  }
  for (auto& [key, process] : processes_) keep_perf_map(process);
  for (const auto& log : logs_) {
    if (!log->file->stream().is_empty()) log->file->stream().write(format::Watching{0});
  }
  processes_.clear();
  logs_.clear();
}

}  // namespace memlog::launcher
