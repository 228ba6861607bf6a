#include "views/table.h"

#include <algorithm>
#include <array>

#include "views/cpu/cpu_view.h"
#include "views/holders/holders_view.h"
#include "views/leaks/leaks_view.h"
#include "views/memory/memory_view.h"
#include "views/resident/resident_view.h"
#include "views/spans/spans_view.h"

namespace memlog {
namespace {

constexpr auto table = std::to_array<ViewKind>({
    {.view = View::heap, .name = "heap", .make_builder = make_memory_view, .hears_blocks = true},
    {.view = View::mapped,
     .name = "mapped",
     .make_builder = make_memory_view,
     .memory_name = "mapped",
     .unit = "mapping",
     .kind = MemoryKind::mapped,
     .hears_blocks = true},
    {.view = View::pools,
     .name = "pools",
     .make_builder = make_memory_view,
     .memory_name = "pools",
     .unit = "object",
     .kind = MemoryKind::pools,
     .hears_blocks = true},
    {.view = View::leaks,
     .name = "leaks",
     .make_builder = make_leaks_view,
     .memory_name = "never freed",
     .needs_survivors = true},
    {.view = View::spans,
     .name = "spans",
     .make_builder = make_spans_view,
     .shows_memory = false,
     .hears_blocks = true,
     .hears_profile = true,
     .applies_tags = true},
    {.view = View::cpu,
     .name = "cpu",
     .make_builder = make_cpu_view,
     .shows_memory = false,
     .hears_profile = true},
    {.view = View::holders,
     .name = "holders",
     .make_builder = make_holders_view,
     .memory_name = "retained",
     .shows_snapshot = true},
    {.view = View::resident, .name = "resident", .make_builder = make_resident_view, .shows_snapshot = true},
    {.view = View::churn,
     .name = "churn",
     .make_builder = make_memory_view,
     .hears_blocks = true,
     .hears_churn = true},
});
static_assert(std::ranges::all_of(table,
                                  [](const ViewKind& row) { return &row == &table[index_of(row.view)]; }));

}  // namespace

std::span<const ViewKind> view_kinds() { return table; }

const std::vector<std::string_view>& view_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all(table.size());
    std::ranges::transform(table, all.begin(), &ViewKind::name);
    return all;
  }();
  return names;
}

const ViewKind& kind_of(View view) { return table.at(index_of(view)); }

}  // namespace memlog
