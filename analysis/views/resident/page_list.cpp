#include "views/resident/page_list.h"

#include <algorithm>
#include <utility>

#include "format/record_coding.h"

namespace memlog {
namespace {

namespace entry = format::residency;

/// Past all of a program's addresses, and low enough that no sum of sizes overflows.
constexpr uint64_t address_limit = uint64_t{1} << 57;

bool is_span(uint64_t start, uint64_t size_bytes) {
  return start < address_limit && size_bytes <= address_limit - start;
}

class Decoder {
 public:
  explicit Decoder(uint64_t page_bytes) : page_bytes_(page_bytes) {}

  std::optional<PageList> decode(const uint8_t* at, const uint8_t* end) {
    while (at < end && !has_ended_) {
      const uint8_t kind = *at++;
      uint64_t body_bytes = 0;
      at = format::get_varint(at, end, body_bytes);
      if (at == nullptr || body_bytes > static_cast<uint64_t>(end - at)) return std::nullopt;
      const auto takes = [&]<class Entry>(Entry next) {
        return kind != Entry::kind || (format::get_body(at, at + body_bytes, next) && take(next));
      };
      if (!takes(entry::Mapping{}) || !takes(entry::Run{}) || !takes(entry::Own{}) ||
          !takes(entry::ArenaHeap{}) || !takes(entry::End{}))
        return std::nullopt;
      at += body_bytes;
    }
    if (!has_ended_) return std::nullopt;
    list_.resident = AddressSet(std::move(runs_));
    list_.own = AddressSet(std::move(own_));
    return std::move(list_);
  }

 private:
  bool take(const entry::Mapping& mapping) {
    // [vsyscall] lies among the kernel's addresses. A mapping that changed while the list was read may come
    // twice.
    is_skipping_ = !is_span(mapping.start, mapping.size_bytes) ||
                   (!list_.mappings.empty() && mapping.start < list_.mappings.back().span().end);
    if (is_skipping_) return true;
    list_.mappings.push_back({mapping});
    run_end_ = mapping.start;
    return std::max({mapping.resident_bytes, mapping.swapped_bytes, mapping.lazily_freed_bytes,
                     mapping.huge_page_bytes, mapping.hugetlb_bytes}) <= mapping.size_bytes;
  }

  bool take(const entry::Run& run) {
    if (is_skipping_) return true;
    PageList::Mapping& mapping = list_.mappings.back();
    const uint64_t left_pages = (mapping.span().end - run_end_) / page_bytes_;
    if (!mapping.has_runs() || run.gap_pages > left_pages || run.pages > left_pages - run.gap_pages)
      return false;
    const uint64_t start = run_end_ + run.gap_pages * page_bytes_;
    run_end_ = start + run.pages * page_bytes_;
    runs_.push_back({start, run_end_});
    mapping.listed_bytes += run_end_ - start;
    return mapping.listed_bytes <= mapping.resident_bytes;
  }

  bool take(const entry::Own& own) {
    own_.push_back(span_of(own.start, own.size_bytes, page_bytes_));
    return is_span(own.start, own.size_bytes);
  }

  bool take(const entry::ArenaHeap& heap) {
    list_.arena_heaps.push_back(heap);
    return is_span(heap.start, heap.size_bytes);
  }

  bool take(const entry::End& end) {
    list_.unsure_bytes = end.unsure_bytes;
    return has_ended_ = true;
  }

  uint64_t page_bytes_;
  PageList list_;
  std::vector<AddressSpan> runs_;
  std::vector<AddressSpan> own_;
  uint64_t run_end_ = 0;
  bool is_skipping_ = true;
  bool has_ended_ = false;
};

}  // namespace

std::optional<PageList> decode_page_list(std::string_view coded, uint64_t page_bytes) {
  const auto* start = reinterpret_cast<const uint8_t*>(coded.data());
  return Decoder(page_bytes).decode(start, start + coded.size());
}

}  // namespace memlog
