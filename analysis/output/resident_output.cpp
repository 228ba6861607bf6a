#include "output/resident_output.h"

#include <algorithm>
#include <array>

#include "output/json_writer.h"
#include "views/resident/parts.h"

namespace memlog {
namespace {

constexpr std::array<std::string_view, 5> advice_names{"move", "trim", "arenas", "allocator", "huge_pages"};

void write_parts(JsonWriter& json, uint64_t rss_bytes, const ResidentParts& parts) {
  json.field("rss_bytes", rss_bytes);
  json.key("parts").object([&] {
    for (const ResidentPartKind& part : resident_parts) json.field(part.name, parts.*part.member);
  });
}

template <class Item, class Write>
void write_list(JsonWriter& json, std::string_view name, const std::vector<Item>& items, Write write) {
  json.key(name).array([&] {
    for (const Item& item : items) json.object([&] { write(item); });
  });
}

}  // namespace

bool knows_pinned(const Report& report) {
  return report.residency && std::ranges::any_of(report.residency->processes, &ResidentProcess::knows_blocks);
}

void write_json_fields(JsonWriter& json, const ResidentUsage& usage) {
  json.field("resident_bytes", usage.resident_bytes);
  json.field("untouched_bytes", usage.untouched_bytes);
  json.field("pinned_bytes", usage.pinned_bytes);
}

void write_json_fields(JsonWriter& json, const Residency& residency) {
  write_parts(json, residency.rss_bytes, residency.parts);
  write_list(json, "places", residency.places, [&](const ResidentPlace& place) {
    json.field("part", resident_parts[static_cast<size_t>(place.part)].name);
    json.field("name", place.name);
    json.field("bytes", place.size_bytes);
  });
  write_list(json, "resident_processes", residency.processes, [&](const ResidentProcess& process) {
    json.field("pid", process.pid);
    json.field("program", process.program);
    json.field("knows_blocks", process.knows_blocks);
    write_parts(json, process.rss_bytes, process.parts);
  });
  write_list(json, "advice", residency.advice, [&](const ResidentAdvice& advice) {
    json.field("kind", advice_names.at(static_cast<size_t>(advice.kind)));
    if (!advice.row.empty()) json.field("row", advice.row);
    json.field("bytes", advice.size_bytes);
    json.field("text", advice.text);
  });
  json.field("limits", residency.limits);
  json.field("swapped_bytes", residency.swapped_bytes);
  json.field("lazily_freed_bytes", residency.lazily_freed_bytes);
  json.field("huge_page_bytes", residency.huge_page_bytes);
  json.field("arenas", residency.arenas);
}

}  // namespace memlog
