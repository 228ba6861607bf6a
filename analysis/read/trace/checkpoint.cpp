#include "read/trace/checkpoint.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "read/limits.h"
#include "read/trace/chunk.h"

namespace memlog {
namespace {

constexpr auto no_more_events = static_cast<EventKind>(UINT8_MAX);

template <class Archive>
void carry_head(Archive& archive, CheckpointHead& head) {
  carry(archive, head.retired_streams, head.omitted_notes);
  carry_list(archive, head.streams, [&](StreamStart& start) {
    carry(archive, start.process, start.stream, start.sequence, start.is_retired, start.pid,
          start.pid_namespace);
  });
}

template <class Archive>
void carry_functions(Archive& archive, LoggedFunctions& logged) {
  carry_map(archive, logged, [&](std::vector<LoggedFunction>& functions) {
    carry_list(archive, functions, [&](LoggedFunction& function) {
      auto& [address, size_bytes, is_local, name] = function;
      carry(archive, address, size_bytes, is_local, name);
    });
  });
}

CheckpointHead read_head(packed::Decompressor& in) {
  const packed::Preface none;
  Loader loader(in, none);
  CheckpointHead head;
  carry_head(loader, head);
  return head;
}

InputFile contents_of(const InputFile& log, format::CheckpointName name) {
  std::map<uint32_t, ChunkPlace> places;
  const uint64_t size_bytes = log.size_bytes();
  for (uint64_t offset = format::block_bytes; offset < size_bytes && places.size() < name.chunk_count;) {
    format::ChunkHeader header{};
    if (log.read_at(offset, &header, sizeof header) != sizeof header || !is_valid(header)) {
      offset = next_block_with_data(log, offset);
      continue;
    }
    if (header.process == format::checkpoint_process && header.stream == name.stream)
      places[header.sequence] = {offset, header.size_bytes, header.sequence};
    // A chunk that has been folded may give way to others while we look, but never to one of this checkpoint.
    offset += header.size_bytes;
  }

  InputFile contents = InputFile::in_memory(log.path());
  Chunk chunk;
  for (uint32_t sequence = 0; sequence < name.chunk_count; ++sequence) {
    if (!places.contains(sequence)) packed::malformed();
    chunk.load(log, places[sequence]);
    if (chunk.is_cut_off() || chunk.has_broken_seal()) packed::malformed();
    contents.append({reinterpret_cast<const char*>(chunk.begin()), chunk.header().seal.record_bytes});
  }
  return contents;
}

bool has_block(EventKind kind) { return kind == EventKind::allocate || kind == EventKind::pool_allocate; }

bool may_be_in_past(EventKind kind) {
  using enum EventKind;
  constexpr std::array kinds{allocate,      pool_allocate, rss,        mark,      pause,        resume,
                             process_start, process_end,   span_begin, rss_watch, past_numbers, past};
  return std::ranges::find(kinds, kind) != kinds.end();
}

}  // namespace

Checkpoint::Checkpoint(const InputFile& log, format::CheckpointName name)
    : contents_(contents_of(log, name)) {
  packed::Decompressor in(contents_);
  origin_ = in.origin();
  head_ = read_head(in);
}

CheckpointReader::CheckpointReader(const Checkpoint& checkpoint, EventWriter& out)
    : out_(out), in_(checkpoint.contents()) {
  read_head(in_);
  preface_ = packed::read_preface(in_, out.interner(), &checkpoint);
  has_started_.resize(preface_.processes.size());
  LoggedFunctions logged;
  carry_functions(loader_, logged);
  for (auto& [key, functions] : logged) {
    for (LoggedFunction& function : functions) out.interner().embed(key, std::move(function));
  }
  out.count_read(checkpoint.contents().size_bytes());
}

std::optional<uint64_t> CheckpointReader::read_until(uint64_t limit_ns) {
  out_.advance_time(time_ns_);
  while (true) {
    Event event;
    carry(loader_, event.kind);
    if (event.kind == no_more_events) return std::nullopt;
    carry(loader_, event.value);
    if (event.kind == EventKind::time) {
      if (event.value > limits::max_time_ns - time_ns_) throw limits::too_late();
      if ((time_ns_ += event.value) > limit_ns) return time_ns_;
      out_.advance_time(time_ns_);
      continue;
    }
    if (!may_be_in_past(event.kind)) packed::malformed();
    const packed::Preface::Thread& thread = loader_.entry_of(preface_.threads);
    event.thread = thread.id;
    // The later stages rely on each process starting once, before its other events.
    if (has_started_[thread.process] == (event.kind == EventKind::process_start)) packed::malformed();
    has_started_[thread.process] = true;
    carry(loader_, event.site, event.address);
    if (has_block(event.kind)) event.address = address_ += format::unzigzag(event.address);
    if ((has_block(event.kind) || event.kind == EventKind::rss) && event.value > limits::max_size_bytes)
      throw limits::too_large();
    out_.push(event);
  }
}

CheckpointWriter::CheckpointWriter(const Renumbering& numbers, LoggedFunctions functions) : saver_(&numbers) {
  carry_functions(saver_, functions);
}

void CheckpointWriter::add(const Event& event) {
  saver_.number(event.kind);
  if (event.kind == EventKind::time) return saver_.number(event.value - std::exchange(time_ns_, event.value));
  saver_.number(event.value);
  saver_.number(event.thread);
  saver_.number(event.site);
  saver_.number(has_block(event.kind) ? format::zigzag(event.address - std::exchange(address_, event.address))
                                      : event.address);
}

Saver& CheckpointWriter::state() {
  saver_.number(no_more_events);
  return saver_;
}

std::string CheckpointWriter::finish(const packed::PackedOrigin& origin, CheckpointHead head, Catalog catalog,
                                     const EmbeddedSymbols& symbols) && {
  // A program may mark each request with a new name. Those that nothing refers to become one with the empty
  // name when the checkpoint is read, and so do their sites.
  std::vector<bool> is_used(catalog.names.size());
  for (const NameId name : saver_.names()) is_used[index_of(name)] = true;
  for (size_t index = 0; index < catalog.sites.size(); ++index) {
    const Site& site = catalog.sites[static_cast<SiteId>(index)];
    if (saver_.has(static_cast<SiteId>(index)))
      is_used[index_of(site.tag)] = is_used[index_of(site.entry)] = true;
  }
  for (size_t index = 0; index < is_used.size(); ++index) {
    if (!is_used[index]) catalog.names[static_cast<NameId>(index)].clear();
  }

  std::ostringstream out;
  packed::write_start(out, origin);
  packed::Compressor compressor(out, packed::Compressor::Aim::speed);
  Saver head_saver;
  carry_head(head_saver, head);
  compressor.write(head_saver.bytes());
  compressor.write(packed::encode_preface({}, catalog, symbols));
  compressor.write(saver_.bytes());
  compressor.finish();
  return std::move(out).str();
}

}  // namespace memlog
