// What each general record means to its stream.
#include <type_traits>

#include "format/record_coding.h"
#include "read/limits.h"
#include "read/trace/stream_reader.h"

namespace memlog {
namespace {

using namespace format;

template <class Record, class... Kinds>
constexpr bool is_one_of = (std::is_same_v<Record, Kinds> || ...);

/// Records that write no event of their own process, and so may come before their process is announced or
/// their thread named.
template <class Record>
constexpr bool is_silent =
    is_one_of<Record, Gone, WatchedRss, WatchedPss, WatchedEnd, Watching, Untraced, Stamp, StampMode, Time,
              format::Process, format::Thread, Profiling, Notice, format::Module, ScriptFrame, PerfMapSize,
              Function, Name, StackSet, NextStack, Stack, Scope>;

void check_text(uint64_t /*number*/, size_t /*limit_bytes*/) {}
void check_text(std::string_view text, size_t limit_bytes) {
  if (text.size() <= limit_bytes) return;
  throw limits::Exceeded("a name or path is longer than the limit of " + std::to_string(limit_bytes) +
                         " bytes");
}

template <class Record>
void check_limits(const Record& record, uint64_t time_ns) {
  if constexpr (!is_one_of<Record, NextStack, Stack, SnapshotWords>) {
    constexpr size_t limit_bytes =
        is_one_of<Record, Name, format::Mark, SnapshotBegin> ? max_name_bytes : max_text_bytes;
    record.visit([](const auto&... fields) { (check_text(fields, limit_bytes), ...); });
  }
  if constexpr (is_one_of<Record, WideAllocation, Map, RemapTo, Commit, Rss>) {
    if (record.size_bytes > limits::max_size_bytes) throw limits::too_large();
  }
  if constexpr (requires { record.step_ns; }) {
    if (record.step_ns > limits::max_time_ns - time_ns) {
      throw limits::too_late();
    }
  }
}

}  // namespace

void StreamReader::write(EventKind kind, uint64_t address, uint64_t value, SiteId site) {
  pass_.out.push({address, value, site, thread_, kind});
}

/// The records that are about the process.
template <class Record>
void StreamReader::apply(const Record& record) {
  pass_.processes.apply(process_, record);
}

template <>
void StreamReader::apply(const Stamp& record) {
  stamp_ += record.step;
}
template <>
void StreamReader::apply(const StampMode& record) {
  is_stamped_ = record.on != 0;
}
template <>
void StreamReader::apply(const Time& /*record*/) {}
template <>
void StreamReader::apply(const Rss& record) {
  pass_.processes.apply(process_, thread_, record);
}
template <>
void StreamReader::apply(const format::Thread& record) {
  thread_serial_ = record.serial;
  is_ready_ = false;
  const ThreadId thread = pass_.processes.thread(process_, record.serial);
  pass_.out.interner().describe(
      thread, {pass_.processes.id_of(process_), static_cast<uint32_t>(record.tid), std::string(record.name)});
}
template <>
void StreamReader::apply(const ThreadEnd& /*record*/) {
  write(EventKind::thread_end);
}
template <>
void StreamReader::apply(const Recording& record) {
  write(record.on != 0 ? EventKind::resume : EventKind::pause);
}
template <>
void StreamReader::apply(const Scope& record) {
  scope_ = definitions_.name(record.name);
}
template <>
void StreamReader::apply(const WideAllocation& record) {
  write(EventKind::allocate, record.address, record.size_bytes, definitions_.site(record.stack, scope_));
}
template <>
void StreamReader::apply(const WideFree& record) {
  write(EventKind::free, record.address);
}
template <>
void StreamReader::apply(const Map& record) {
  write(EventKind::map, record.address, record.size_bytes, definitions_.site(record.stack, scope_));
}
template <>
void StreamReader::apply(const Unmap& record) {
  write(EventKind::unmap, record.address, std::min(record.size_bytes, limits::max_size_bytes));
}
template <>
void StreamReader::apply(const RemapFrom& record) {
  write(EventKind::remap_from, record.address, std::min(record.size_bytes, limits::max_size_bytes));
}
template <>
void StreamReader::apply(const RemapTo& record) {
  write(EventKind::remap_to, record.address, record.size_bytes, definitions_.site(record.stack, scope_));
}
template <>
void StreamReader::apply(const Reserve& record) {
  write(EventKind::reserve, record.address, std::min(record.size_bytes, limits::max_size_bytes));
}
template <>
void StreamReader::apply(const Commit& record) {
  write(EventKind::commit, record.address, record.size_bytes, definitions_.site(record.stack, scope_));
}
template <>
void StreamReader::apply(const Decommit& record) {
  write(EventKind::decommit, record.address, std::min(record.size_bytes, limits::max_size_bytes));
}
template <>
void StreamReader::apply(const Share& record) {
  write(EventKind::share, record.object, record.offset);
}
template <>
void StreamReader::apply(const Detach& record) {
  write(EventKind::detach, record.address);
}
template <>
void StreamReader::apply(const PoolAllocation& record) {
  // The size is whatever the program passed, and its mistake shouldn't cost the whole log.
  if (record.size_bytes > limits::max_size_bytes) {
    ++pass_.damage.oversized_pool_objects;
    return;
  }
  const NameId tag = record.name == 0 ? scope_ : definitions_.name(record.name);
  write(EventKind::pool_allocate, record.address, record.size_bytes, definitions_.site(record.stack, tag));
}
template <>
void StreamReader::apply(const PoolFree& record) {
  write(EventKind::pool_free, record.address);
}
template <>
void StreamReader::apply(const format::Mark& record) {
  write(EventKind::mark, 0, 0, definitions_.site(0, pass_.out.interner().name(record.text)));
}
template <>
void StreamReader::apply(const ScopeBegin& record) {
  write(EventKind::span_begin, 0, record.instructions, definitions_.site(0, definitions_.name(record.name)));
}
template <>
void StreamReader::apply(const FunctionBegin& record) {
  write(EventKind::span_begin, 0, record.instructions, definitions_.site(record.stack, NameId::none));
}
template <>
void StreamReader::apply(const SpanEnd& record) {
  write(EventKind::span_end, 0, record.instructions);
}
template <>
void StreamReader::apply(const CpuSample& record) {
  write(EventKind::cpu_sample, 0, std::min(record.cpu_ns, limits::max_time_ns),
        definitions_.site(record.stack, scope_));
}

template <class Part>
void StreamReader::add_to_snapshot(const Part& part) {
  if (snapshot_ && !snapshot_->add(part)) cut_snapshot_off();
}
template <>
void StreamReader::apply(const SnapshotBegin& record) {
  cut_snapshot_off();
  begun_bytes_at_snapshot_ = pass_.begun_bytes;
  snapshot_.emplace(pass_.processes.id_of(process_), Duration(pass_.out.time_ns()), record);
}
template <>
void StreamReader::apply(const SnapshotRegion& record) {
  add_to_snapshot(record);
}
template <>
void StreamReader::apply(const SnapshotWords& record) {
  add_to_snapshot(record);
}
template <>
void StreamReader::apply(const format::Residency& record) {
  add_to_snapshot(record);
}
template <>
void StreamReader::apply(const SnapshotEnd& record) {
  if (snapshot_ && !process_.has_ended) pass_.out.push_snapshot(thread_, snapshot_->finish(record));
  snapshot_.reset();
}

template <class Record>
StreamReader::Outcome StreamReader::take(RecordBody body) {
  Record record;
  if (!get_body(body.begin, body.end, record)) return Outcome::malformed;
  check_limits(record, time_ns_);
  // A process is announced once it is fully described, but before time moves on from its start.
  const bool announces = is_one_of<Record, Time> && process_.is_described && !process_.has_started;
  if ((announces || !is_silent<Record>)&&!is_ready_ && !get_ready()) return Outcome::too_late;
  if constexpr (requires { record.step_ns; }) {
    if (!reach_time(time_ns_ + record.step_ns)) return Outcome::too_late;
  }
  if (is_one_of<Record, SnapshotBegin> && pass_.begun_bytes >= pass_.byte_limit) return Outcome::too_late;
  if constexpr (is_one_of<Record, format::Module>) {
    if (snapshot_) {
      const ModuleId id = pass_.out.interner().module(
          {std::string(record.path), std::string(record.build_id), record.file_bytes, record.modified_ns});
      add_to_snapshot(
          HeapSnapshot::LoadedModule{record.start, record.start + record.size_bytes, record.load_bias, id});
      return Outcome::done;
    }
  }
  if constexpr (requires { definitions_.define(record); }) {
    if (!definitions_.define(record)) return Outcome::malformed;
  } else {
    apply(record);
  }
  return Outcome::done;
}

StreamReader::Outcome StreamReader::dispatch(uint8_t kind, RecordBody body) {
  const auto take_among = [&]<class... Records>(Records... /*kinds*/) {
    Outcome outcome = Outcome::done;  // Kinds from a later release are skipped.
    (void)((kind == Records::kind && (outcome = take<Records>(body), true)) || ...);
    return outcome;
  };
  return take_among(NextStack{}, StackSet{}, Stamp{}, StampMode{}, Time{}, Rss{}, format::Process{},
                    format::Thread{}, ThreadEnd{}, Exit{}, Exec{}, ExecFailed{}, Spawn{}, ChildKilled{},
                    ChildEnded{}, Shell{}, ShellEnded{}, Gone{}, DiesWithParent{}, WatchedRss{}, WatchedPss{},
                    WatchedEnd{}, Watching{}, Untraced{}, Notice{}, Recording{}, format::Module{},
                    ScriptFrame{}, PerfMapSize{}, Function{}, Stack{}, Name{}, Scope{}, WideAllocation{},
                    WideFree{}, Map{}, Unmap{}, RemapFrom{}, RemapTo{}, Reserve{}, Commit{}, Decommit{},
                    Share{}, Detach{}, PoolAllocation{}, PoolFree{}, format::Mark{}, Profiling{},
                    ScopeBegin{}, FunctionBegin{}, SpanEnd{}, CpuSample{}, SnapshotBegin{}, SnapshotRegion{},
                    SnapshotWords{}, format::Residency{}, SnapshotEnd{}, TracingEnded{}, LinkedAllocator{});
}

bool StreamReader::read_general() {
  const RecordBody body = body_of(at_, end_);
  Outcome outcome = Outcome::malformed;
  try {
    if (body.end != nullptr) outcome = dispatch(*at_, body);
  } catch (const limits::Exceeded&) {
    // Where no checksum vouches for the record, damage is the likelier cause.
    if (chunk_.is_sealed(at_)) throw;
  }
  if (outcome == Outcome::done) at_ = body.end;
  if (outcome == Outcome::malformed) abandon_chunk();
  return outcome != Outcome::too_late;
}

}  // namespace memlog
