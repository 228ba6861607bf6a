#include "read/packed/snapshot_coding.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "format/record_coding.h"
#include "read/limits.h"
#include "read/snapshot_builder.h"

namespace memlog::packed {
namespace {

/// The trace's own records serve, each as the length of its fields and then those.
template <class Record>
void put(std::string& out, const Record& record) {
  const size_t body_bytes = format::body_bytes(record);
  const size_t start = out.size();
  out.resize(start + format::varint_bytes(body_bytes) + body_bytes);
  format::put_body(reinterpret_cast<uint8_t*>(out.data() + start), record, body_bytes);
}

/// Its texts lie in `bytes`.
template <class Record>
Record get(Decompressor& in, std::string& bytes) {
  const uint64_t size_bytes = in.varint();
  if (size_bytes > limits::max_packed_text_bytes) malformed();
  in.read(bytes, size_bytes);
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  Record record;
  if (!format::get_body(start, start + bytes.size(), record)) malformed();
  return record;
}

template <class Record>
void get_all(Decompressor& in, SnapshotBuilder& builder) {
  std::string bytes;
  for (uint64_t count = in.varint(); count > 0; --count) {
    if (!builder.add(get<Record>(in, bytes))) malformed();
  }
}

auto key_of(const Alike& alike) {
  return std::tuple(alike.owner, alike.shape.site, alike.shape.size_bytes, alike.epoch);
}

/// Keeps the text in hand small, however large the snapshot.
void spill(Compressor& out, std::string& text) {
  constexpr size_t most_bytes = size_t{1} << 20;
  if (text.size() < most_bytes) return;
  out.write(text);
  text.clear();
}

void put_blocks(Compressor& out, std::string& text, std::vector<PlacedBlock> blocks) {
  std::ranges::sort(blocks, {},
                    [](const PlacedBlock& block) { return std::pair(key_of(block.alike), block.address); });
  uint64_t address = 0;
  for (auto first = blocks.begin(); first != blocks.end();) {
    const Alike alike = first->alike;
    const auto end = std::find_if(
        first, blocks.end(), [&](const PlacedBlock& block) { return key_of(block.alike) != key_of(alike); });
    for (const uint64_t field :
         {static_cast<uint64_t>(end - first), uint64_t{index_of(alike.owner)},
          uint64_t{index_of(alike.shape.site)}, alike.shape.size_bytes, uint64_t{alike.epoch}})
      append_varint(text, field);
    for (; first != end; ++first) {
      append_varint(text, format::zigzag(first->address - std::exchange(address, first->address)));
      spill(out, text);
    }
  }
  append_varint(text, 0);
}

std::vector<uint64_t> get_slot_addresses(Decompressor& in, const SlotFinder& find_slot) {
  std::vector<uint64_t> addresses(1);
  uint64_t address = 0;
  while (const uint64_t count = in.varint()) {
    Alike alike;
    alike.owner = static_cast<ThreadId>(in.varint());
    alike.shape.site = static_cast<SiteId>(in.varint());
    alike.shape.size_bytes = in.varint();
    alike.epoch = static_cast<uint32_t>(in.varint());
    for (uint64_t i = 0; i < count; ++i) {
      address += format::unzigzag(in.varint());
      if (!find_slot) continue;
      const uint32_t slot = find_slot(alike, i == 0);
      if (slot >= addresses.size()) addresses.resize(size_t{slot} + 1);
      addresses[slot] = address;
    }
  }
  return addresses;
}

}  // namespace

void write_snapshot(Compressor& out, const HeapSnapshot& snapshot, std::vector<PlacedBlock> blocks) {
  std::string text;
  put(text, format::SnapshotBegin{static_cast<uint64_t>(snapshot.cause), snapshot.gaps, snapshot.name,
                                  snapshot.number});
  append_varint(text, snapshot.modules.size());
  for (const HeapSnapshot::LoadedModule& module : snapshot.modules) {
    for (const uint64_t field : {module.start, module.end, module.load_bias, uint64_t{index_of(module.id)}})
      append_varint(text, field);
  }
  append_varint(text, snapshot.regions.size());
  for (const HeapSnapshot::Region& region : snapshot.regions) {
    put(text, format::SnapshotRegion{region.start, region.end - region.start,
                                     static_cast<uint64_t>(region.kind), region.tid, region.name});
  }
  append_varint(text, snapshot.words.size());
  for (const HeapSnapshot::Words& run : snapshot.words) {
    put(text, format::SnapshotWords{run.base_place,
                                    {run.coded.data(), run.coded.size() - format::WordCoder::room_bytes}});
    spill(out, text);
  }
  constexpr size_t piece_bytes = size_t{1} << 20;
  append_varint(text, (snapshot.residency.size() + piece_bytes - 1) / piece_bytes);
  for (size_t start = 0; start < snapshot.residency.size(); start += piece_bytes)
    put(text, format::Residency{std::string_view(snapshot.residency).substr(start, piece_bytes)});
  put(text, format::SnapshotEnd{snapshot.regions.size() + snapshot.words.size(), 0,
                                static_cast<uint64_t>(snapshot.stood_still.count())});
  put_blocks(out, text, std::move(blocks));
  out.write(text);
}

std::shared_ptr<HeapSnapshot> read_snapshot(Decompressor& in, const Preface& preface, ProcessId process,
                                            Duration time, const SlotFinder& find_slot) {
  std::string bytes;
  SnapshotBuilder builder(process, time, get<format::SnapshotBegin>(in, bytes));
  for (uint64_t count = in.varint(); count > 0; --count) {
    HeapSnapshot::LoadedModule module{in.varint(), in.varint(), in.varint()};
    const uint64_t id = in.varint();
    if (id >= preface.modules.size()) malformed();
    module.id = preface.modules[id];
    if (!builder.add(module)) malformed();
  }
  get_all<format::SnapshotRegion>(in, builder);
  get_all<format::SnapshotWords>(in, builder);
  get_all<format::Residency>(in, builder);
  std::shared_ptr<HeapSnapshot> snapshot = builder.finish(get<format::SnapshotEnd>(in, bytes));
  snapshot->slot_addresses = get_slot_addresses(in, find_slot);
  return snapshot;
}

}  // namespace memlog::packed
