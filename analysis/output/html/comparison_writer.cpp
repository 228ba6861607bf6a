#include "output/html/comparison_writer.h"

#include <algorithm>

#include "base/shown_name.h"
#include "output/html/columns.h"

namespace memlog::html {
namespace {

constexpr size_t max_listed_changes = 2000;

void write_changes(JsonWriter& json, StringTable& strings, const Comparison& comparison,
                   const Measure& measure, const std::vector<const Change*>& changes) {
  json.object([&] {
    const Columns column(json, changes);
    column("name", [&](const Change* change) { return strings.index_of(shown_name_of(*change)); });
    column("presence", [&](const Change* change) {
      return strings.index_of(std::string(comparison.presence_of(*change)));
    });
    column("is_unlisted", [](const Change* change) { return change->presence == Presence::unlisted; });
    column("before", [&](const Change* change) { return change->before.*measure.member; });
    column("after", [&](const Change* change) { return change->after.*measure.member; });
    column("error", [&](const Change* change) { return change->error.*measure.member; });
    column("is_change", [&](const Change* change) { return comparison.is_change(*change, measure); });
  });
}

}  // namespace

void write_comparison(JsonWriter& json, StringTable& strings, const Comparison& comparison) {
  std::vector<const Change*> changes = comparison.sure_changes();
  json.field("baseline", printable(comparison.baseline));
  json.key("notes").array([&] {
    for (const std::string& caveat : comparison.caveats()) json.value(caveat);
    for (const std::string& warning : comparison.warnings) json.value(printable(warning));
  });
  json.field("changed_rows", changes.size());
  json.field("unsure_rows", comparison.rows.size() - changes.size());
  json.field("unchanged_rows", comparison.unchanged_rows);
  for (const auto& [name, certainty] :
       {std::pair("before", comparison.before), std::pair("after", comparison.after)}) {
    json.key(name).object([&, run = certainty] {
      json.field("is_estimate", run.is_estimate);
      json.field("zero", run.zero());
    });
  }
  json.field("no_change", comparison.no_change());
  json.field("has_gaps", comparison.before.has_gaps || comparison.after.has_gaps);
  changes.resize(std::min(changes.size(), max_listed_changes));
  json.field("listed_rows", changes.size());
  json.key("measures").array([&] {
    for (const Measure& measure : measures) {
      if (!comparison.knows(measure)) continue;
      std::vector<const Change*> rows = changes;
      std::erase_if(rows, [&](const Change* change) { return !comparison.is_change(*change, measure); });
      json.object([&] {
        json.field("field", measure.field);
        json.field("label", comparison.label_of(measure));
        json.field("is_bytes", measure.is_bytes);
        write_changes(json.key("total"), strings, comparison, measure, {&comparison.total});
        write_changes(json.key("rows"), strings, comparison, measure, rows);
      });
    }
  });
}

}  // namespace memlog::html
