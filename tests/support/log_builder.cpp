#include "support/log_builder.h"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace memlog::test {
namespace {

// The Stamp and Time records that may go before any other.
constexpr size_t preamble_room_bytes = 2 * format::record_bytes(format::max_varint_bytes);
// A stack's frames depend on its chunk, so room is made before its size is known.
constexpr size_t stack_room_bytes(size_t frames) { return (frames + 4) * format::max_varint_bytes; }

template <class Header>
std::string padded(const Header& header, std::string_view rest, size_t size_bytes) {
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes.append(rest).resize(size_bytes);
  return bytes;
}

}  // namespace

ThreadLog::ThreadLog(LogBuilder& log, uint32_t process) : log_(log) {
  next_.magic = format::chunk_magic;
  next_.stream = ++log.header_.stream_count;
  next_.thread = ++log.header_.thread_count;
  next_.process = process;
  next_.stamp = ++log.stamp_;
}

ThreadLog& ThreadLog::start_chunk() {
  if (chunk_ != SIZE_MAX) log_.chunks_[chunk_].header.continued = 1;
  chunk_ = log_.chunks_.size();
  next_.size_bytes = log_.style_.chunk_bytes;
  log_.chunks_.push_back({next_, {}});
  ++next_.sequence;
  coder_ = {};
  previous_frames_.clear();
  if (log_.style_.stamps_every_event) append(encoded(format::StampMode{1}));
  if (scope_ != 0) append(encoded(format::Scope{scope_}));
  return *this;
}

void ThreadLog::append(std::string_view bytes) { log_.chunks_[chunk_].records += bytes; }

void ThreadLog::begin_record(size_t size_bytes) {
  const auto needed_bytes = [&] {
    return sizeof(format::ChunkHeader) + log_.chunks_[chunk_].records.size() + preamble_room_bytes +
           size_bytes;
  };
  if (chunk_ == SIZE_MAX || needed_bytes() > log_.chunks_[chunk_].header.size_bytes) {
    start_chunk();
    uint32_t& chunk_bytes = log_.chunks_[chunk_].header.size_bytes;
    while (needed_bytes() > chunk_bytes) chunk_bytes += format::block_bytes;
  }
  if (log_.last_writer_ != this) {
    log_.last_writer_ = this;
    append(encoded(format::Stamp{++log_.stamp_ - next_.stamp}));
    next_.stamp = log_.stamp_;
  }
  if (next_.time_ns < log_.time_ns_) {
    append(encoded(format::Time{log_.time_ns_ - next_.time_ns}));
    next_.time_ns = log_.time_ns_;
  }
}

ThreadLog& ThreadLog::raw(std::string_view bytes) {
  begin_record(bytes.size());
  append(bytes);
  log_.chunks_[chunk_].is_routine &= bytes.empty() || format::is_routine(static_cast<uint8_t>(bytes[0]));
  return *this;
}

void ThreadLog::put_short(uint8_t* start, uint8_t* end) {
  if (log_.style_.stamps_every_event) {
    end = format::put_varint(end, ++log_.stamp_ - next_.stamp);
    next_.stamp = log_.stamp_;
  }
  append({reinterpret_cast<const char*>(start), static_cast<size_t>(end - start)});
}

ThreadLog& ThreadLog::allocate(uint64_t address, uint64_t size_bytes, uint32_t stack) {
  if (!format::fits_short_allocation(address, size_bytes, stack)) {
    return record(format::WideAllocation{address, size_bytes, stack});
  }
  uint8_t bytes[format::short_record_room_bytes];
  if (log_.style_.stamps_every_event && next_.time_ns == log_.time_ns_) log_.last_writer_ = this;
  begin_record(sizeof bytes);
  uint8_t* end = bytes + 1;
  bytes[0] = coder_.put_allocation(end, address, static_cast<uint32_t>(size_bytes), stack);
  put_short(bytes, end);
  return *this;
}

ThreadLog& ThreadLog::free(uint64_t address) {
  if (!format::fits_short_free(address)) return record(format::WideFree{address});
  uint8_t bytes[format::short_record_room_bytes];
  if (log_.style_.stamps_every_event && next_.time_ns == log_.time_ns_) log_.last_writer_ = this;
  begin_record(sizeof bytes);
  uint8_t* end = bytes + 1;
  bytes[0] = coder_.put_free(end, address);
  put_short(bytes, end);
  return *this;
}

ThreadLog& ThreadLog::scope(std::string_view path) {
  uint32_t id = 0;
  while (!path.empty()) {
    const size_t slash = std::min(path.find('/'), path.size());
    id = name(path.substr(0, slash), id);
    path.remove_prefix(std::min(slash + 1, path.size()));
  }
  scope_ = id;
  return record(format::Scope{id});
}

uint32_t ThreadLog::name(std::string_view text, uint32_t parent) {
  record(format::Name{++name_count_, parent, text});
  return name_count_;
}

uint32_t ThreadLog::stack(const std::vector<uint64_t>& frames) {
  begin_record(stack_room_bytes(frames.size()));
  const std::vector<uint64_t> outermost_first(frames.rbegin(), frames.rend());
  const auto shared = static_cast<size_t>(std::ranges::mismatch(outermost_first, previous_frames_).in1 -
                                          outermost_first.begin());
  std::string steps;
  for (size_t i = shared; i < outermost_first.size(); ++i) {
    uint8_t step[format::max_varint_bytes];
    const uint64_t before = i == 0 ? 0 : outermost_first[i - 1];
    steps.append(step, format::put_varint(step, format::zigzag(outermost_first[i] - before)));
  }
  append(encoded(format::Stack{++stack_count_, shared, steps}));
  previous_frames_ = outermost_first;
  return stack_count_;
}

ThreadLog& ThreadLog::start_thread(uint32_t tid, std::string_view name) {
  ThreadLog& thread = log_.threads_.emplace_back(log_, next_.process);
  return thread.record(format::Thread{thread.next_.thread, tid, name});
}

LogBuilder::LogBuilder(LogStyle style) : style_(style) {
  static uint64_t runs = 0;
  std::ranges::copy(format::banner, header_.banner);
  header_.version = format::version;
  header_.machine = EM_X86_64;
  header_.page_bytes = 4096;
  header_.run_id = ++runs;
  header_.start_realtime_ns = 1'700'000'000'000'000'000;
  header_.interval_ns = 10'000'000;
  header_.stack_depth = 128;
  header_.follows_children = 1;
}

LogBuilder::~LogBuilder() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

ThreadLog& LogBuilder::start_process(const ProcessSpec& spec) {
  if (header_.creator_pid == 0) header_.creator_pid = spec.pid;
  std::string command;
  for (const std::string& argument : spec.command) command.append(argument).push_back('\0');
  const std::string name =
      spec.command.empty() ? "" : std::filesystem::path(spec.command.front()).filename().string();
  ThreadLog& thread = threads_.emplace_back(*this, ++header_.process_count);
  thread.record(format::Process{spec.pid, spec.parent_pid, spec.forked ? 1U : 0U, spec.allocator, command});
  return thread.record(format::Thread{header_.thread_count, spec.pid, name});
}

std::string LogBuilder::bytes() const {
  std::string chunks;
  for (const Chunk& chunk : chunks_) {
    format::ChunkHeader header = chunk.header;
    header.checksum = header.expected_checksum();
    if (header.continued != 0 && chunk.is_routine && style_.marks_routine_chunks)
      header.continued = format::routine_chunk;
    if (header.continued != 0 || style_.seals_last_chunks) {
      header.seal = {static_cast<uint32_t>(chunk.records.size()),
                     format::checksum_of(chunk.records.data(), chunk.records.size())};
    }
    chunks += padded(header, chunk.records, header.size_bytes);
  }
  format::FileHeader header = header_;
  header.checksum = header.expected_checksum();
  header.claimed_bytes = format::block_bytes + chunks.size();
  return padded(header, {}, format::block_bytes) + chunks;
}

void LogBuilder::write(const std::filesystem::path& path) const {
  std::ofstream out(path, std::ios::binary);
  if (!(out << bytes()).flush()) throw std::runtime_error("can't write " + path.string());
}

std::filesystem::path LogBuilder::file() {
  if (folder_.empty()) {
    std::string pattern = std::filesystem::temp_directory_path() / "memlog-log-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("can't create " + pattern);
    folder_ = pattern;
  }
  write(folder_ / "memory.log");
  return folder_ / "memory.log";
}

}  // namespace memlog::test
