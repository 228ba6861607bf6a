#include "output/html/comparison_writer.h"

#include <algorithm>

#include <fmt/format.h>
#include <span>
#include "base/shown_name.h"
#include "output/change_wording.h"
#include "output/html/columns.h"

namespace memlog::html {
namespace {

constexpr size_t max_listed_changes = 2000;
constexpr size_t max_changes_with_stacks = 200;
constexpr std::ptrdiff_t max_frames = 24;

void write_changes(JsonWriter& json, StringTable& strings, const Comparison& comparison,
                   const Measure& measure, const std::vector<const Change*>& changes) {
  json.object([&] {
    const Columns column(json, changes);
    column("name", [&](const Change* change) { return strings.index_of(shown_name_of(*change)); });
    column("presence",
           [&](const Change* change) { return strings.index_of(origin_of(comparison, *change)); });
    column("is_unlisted", [](const Change* change) { return change->presence == Presence::unlisted; });
    column("before", [&](const Change* change) { return change->before.*measure.member; });
    column("after", [&](const Change* change) { return change->after.*measure.member; });
    column("error", [&](const Change* change) { return change->error.*measure.member; });
    column("is_change", [&](const Change* change) { return comparison.is_change(*change, measure); });
  });
}

void write_stack(JsonWriter& json, StringTable& strings, const StackChange& stack) {
  for (const auto& [name, figures] : {std::pair("before", stack.before), std::pair("after", stack.after)}) {
    json.key(name).object([&, side = figures] {
      for (const Measure& measure : measures) json.field(measure.field, side.*measure.member);
    });
  }
  const auto first = std::ranges::find(stack.frames, false, &Frame::wrapper);
  const std::span frames(first, first + std::min(stack.frames.end() - first, max_frames));
  json.key("frames").object([&] {
    const Columns column(json, frames);
    column("function", [&](const Frame& frame) { return strings.index_of(frame.function); });
    column("place", [&](const Frame& frame) {
      return strings.index_of(frame.line == 0 ? frame.module : fmt::format("{}:{}", frame.file, frame.line));
    });
  });
}

}  // namespace

void write_comparison(JsonWriter& json, StringTable& strings, const Comparison& comparison,
                      const std::vector<Verdict>& verdicts) {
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
  json.field("renamed", comparison.renamed.empty() ? "" : printable(renamed_text(comparison)));
  json.field("knows_stacks", comparison.knows_stacks);
  json.key("details").array([&] {
    for (const Change* change : std::span(changes).first(std::min(changes.size(), max_changes_with_stacks))) {
      json.object([&] {
        json.field("name", strings.index_of(shown_name_of(*change)));
        json.field("broke_budget", std::ranges::any_of(verdicts, [&](const Verdict& verdict) {
                     return std::ranges::count(verdict.rows, change->name) != 0;
                   }));
        json.key("stacks").array([&] {
          for (const StackChange& stack : change->stacks)
            json.object([&] { write_stack(json, strings, stack); });
        });
      });
    }
  });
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
