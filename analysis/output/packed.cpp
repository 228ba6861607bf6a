// --format packed: the whole log, small, and with the symbols that its reports need.
#include <algorithm>

#include "output/formats.h"
#include "output/packed_data.h"
#include "read/packed/block_encoder.h"
#include "read/packed/preface.h"
#include "replay/live_heap.h"
#include "replay/snapshot_parts.h"
#include "symbols/embedding.h"

namespace memlog {
namespace {

/// Gives the encoder each event, and each free as a live heap matches it. A block's birth is its epoch.
class Packer final : private Listener {
 public:
  Packer(const Catalog& catalog, packed::BlockEncoder& encoder)
      : catalog_(catalog), heap_(catalog), encoder_(encoder) {}

  void add(std::span<const Event> events) {
    while (!events.empty()) {
      const auto run = static_cast<size_t>(std::ranges::find_if_not(events, has_block) - events.begin());
      heap_.feed(events.first(run), *this);
      if (run == events.size()) return;
      add_other(events[run]);
      events = events.subspan(run + 1);
    }
  }

 private:
  static bool has_block(const Event& event) {
    return event.kind == EventKind::allocate || event.kind == EventKind::free ||
           event.kind == EventKind::pool_allocate || event.kind == EventKind::pool_free;
  }

  void add_snapshot(const Event& event) {
    const HeapSnapshot& snapshot = *catalog_.latest_snapshot;
    std::vector<packed::PlacedBlock> blocks;
    for_each_block(snapshot, heap_, [&](uint64_t address, const Block& block) {
      blocks.push_back({address, {{block.size_bytes, block.site}, block.thread, block.birth}});
    });
    encoder_.add_snapshot(event, snapshot, std::move(blocks));
  }

  void add_other(const Event& event) {
    if (event.kind == EventKind::snapshot) return add_snapshot(event);
    encoder_.add(event);
    heap_.set_birth(encoder_.epoch());
    if (event.kind == EventKind::process_end) heap_.feed({&event, 1}, *this);
  }

  void on_changes(MemoryKind kind, BlockChanges changes) override {
    const bool in_pool = kind == MemoryKind::pools;
    for (const BlockChange& change : changes) {
      const packed::Shape shape{change.size_bytes, change.site};
      if (change.is_free()) {
        encoder_.add_free(change.by, in_pool,
                          {shape, change.thread, change.birth, change.was_latest,
                           change.action == BlockChange::Action::overwrite});
      } else {
        encoder_.add_allocation(change.by, in_pool, shape);
      }
    }
  }

  void on_stray_free(MemoryKind kind, ThreadId thread, StrayFree /*cause*/) override {
    encoder_.add_unknown_free(thread, kind == MemoryKind::pools);
  }

  const Catalog& catalog_;
  LiveHeap heap_;
  packed::BlockEncoder& encoder_;
};

}  // namespace

void pack(LogSet& logs, const Symbolizer& symbolizer, std::ostream& out) {
  const PassSummary summary = logs.summary();
  const Catalog& catalog = logs.catalog();
  const LogOutline& outline = logs.outline();

  packed::PackedOrigin origin{
      outline.origin.run_id, outline.origin.creator_pid, outline.origin.start_realtime_ns,
      static_cast<uint64_t>(outline.interval.count()), static_cast<uint64_t>(summary.duration.count())};
  origin.set_past(outline.past);
  packed::write_start(out, origin);
  packed::Compressor compressor(out);
  EmbeddedSymbols symbols = symbols_to_embed(catalog, symbolizer);
  embed_data_symbols(logs, symbolizer, symbols);
  compressor.write(packed::encode_preface(summary, catalog, symbols));
  packed::BlockEncoder encoder(compressor);
  Packer packer(catalog, encoder);
  logs.read([&](std::span<const Event> events, double /*fraction_read*/) { packer.add(events); });
  encoder.finish();
  compressor.finish();
}

}  // namespace memlog
