// Reads a baseline: a JSON report or a log, told apart by content.
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <tuple>

#include "base/names.h"
#include "base/shown_name.h"
#include "base/text_decoder.h"
#include "base/units.h"
#include "compare/snapshot.h"
#include "memlog/analysis/error.h"
#include "query/inquiry.h"
#include "text/quantities.h"
#include "views/table.h"

namespace memlog {
namespace {

using Json = nlohmann::json;

constexpr size_t max_json_bytes = size_t{256} << 20;
constexpr int max_json_depth = 64;
constexpr size_t block_bytes = size_t{64} << 10;

bool append_block(std::istream& in, std::string& text) {
  const size_t size = text.size();
  text.resize(size + block_bytes);
  in.read(text.data() + size, block_bytes);
  text.resize(size + static_cast<size_t>(in.gcount()));
  return text.size() > size;
}

/// The file's text if it is JSON. Anything else, a folder too, is for the log reader to judge.
std::optional<std::string> json_text_of(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return std::nullopt;
  std::ifstream in(path, std::ios::binary);
  if (!in) throw Error(fmt::format("{}: cannot read the baseline: {}", path.string(), std::strerror(errno)));
  std::string text;
  append_block(in, text);
  const std::string start(text::trimmed(decoded_text(text)));
  if (start.find_first_of("{[/") != 0) return std::nullopt;
  bool too_large = std::filesystem::is_regular_file(path, ignored) && file_size(path) > max_json_bytes;
  while (!too_large && append_block(in, text)) too_large = text.size() > max_json_bytes;
  if (too_large) {
    throw Error(fmt::format("{}: a JSON baseline may have at most {}; write it with a smaller --top",
                            path.string(), format_bytes(max_json_bytes)));
  }
  return decoded_text(text);
}

/// Only the fields that schema 1 first had are required.
class JsonBaseline {
 public:
  explicit JsonBaseline(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] Snapshot parse(const std::string& text, const Query& query) const {
    // Each level costs a hundred times the byte that opens it. The check is a pass of its own that keeps
    // nothing, because with a callback the parser takes quadratic time over the arrays that it keeps.
    const auto check_depth = [&](int depth, Json::parse_event_t event, const Json&) {
      const bool opens =
          event == Json::parse_event_t::object_start || event == Json::parse_event_t::array_start;
      if (opens && depth >= max_json_depth) fail(fmt::format("it nests more than {} deep", max_json_depth));
      return false;
    };
    try {
      std::ignore = Json::parse(text, check_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
      return read(Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true), query);
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      fail(message.substr(message.find("] ") + 2, 200));
    }
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw Error(fmt::format("{}: not a JSON report of memlog-report: {}", path_, problem));
  }

  [[nodiscard]] const Json& member(const Json& object, const std::string& name,
                                   std::string_view owner) const {
    if (!object.contains(name)) fail(fmt::format("{} has no \"{}\"", owner, name));
    return object[name];
  }

  [[nodiscard]] const Json& array(const Json& report, const std::string& name) const {
    const Json& value = member(report, name, "it");
    if (!value.is_array()) fail(fmt::format("\"{}\" is not an array", name));
    return value;
  }

  [[nodiscard]] Figures figures(const Json& object, std::string_view owner) const {
    Figures result;
    for (const Measure& measure : measures) {
      const Json& value = member(object, std::string(measure.field), owner);
      if (!value.is_number() || value.get<double>() < 0 || value.get<double>() >= 0x1p63) {
        fail(fmt::format("\"{}\" of {} is not a number from 0 to 2^63", measure.field, owner));
      }
      result.*measure.member = value.get<uint64_t>();
    }
    return result;
  }

  [[nodiscard]] Snapshot::Entry entry(const Json& object, const std::string& name) const {
    const std::string owner = name.empty() ? "the total" : fmt::format("the row \"{}\"", name);
    return {name, figures(object, owner),
            object.contains("error") ? figures(object["error"], owner) : Figures{}};
  }

  [[nodiscard]] Snapshot::Entry row(const Json& object) const {
    Snapshot::Entry row = entry(object, member(object, "name", "a row").get<std::string>());
    if (const std::string caller = object.value("named_caller", ""); !caller.empty())
      row.shown_name = fmt::format("{}{}{}", caller, caller_separator, row.name);
    return row;
  }

  /// The first release didn't say.
  [[nodiscard]] TagEdition tag_edition(const Json& report) const {
    const Json edition = report.value("tag_edition", Json(TagEdition::first));
    for (const TagEdition known : {TagEdition::first, TagEdition::second}) {
      if (edition == Json(known)) return known;
    }
    throw Error(
        fmt::format("{}: its tag_edition is {}, which this memlog-report doesn't know; upgrade memlog", path_,
                    edition.dump().substr(0, 20)));
  }

  template <class Enum>
  [[nodiscard]] Enum choice(const Json& report, const char* name, std::span<const std::string_view> names,
                            Enum absent) const {
    if (!report.contains(name)) return absent;
    const auto found = std::ranges::find_if(names, [&](std::string_view known) {
      return text::equal_ignoring_case(known, text::trimmed(report[name].get_ref<const std::string&>()));
    });
    if (found == names.end()) fail(fmt::format("its \"{}\" is unknown", name));
    return static_cast<Enum>(found - names.begin());
  }

  void read_rows(const Json& report, Snapshot& snapshot) const {
    const Json& rows = array(report, "rows");
    // A tag may be called `other` too, so a report that describes itself marks the sum.
    const bool sum_is_marked = report.contains("view");
    for (const Json& object : rows) {
      Snapshot::Entry next = row(object);
      if (object.value("other", !sum_is_marked && &object == &rows.back() && next.name == "other")) {
        snapshot.unlisted = std::move(next);
      } else {
        snapshot.rows.push_back(std::move(next));
      }
    }
    if (!report.contains("other_rows")) return;
    for (const Json& object : array(report, "other_rows")) {
      snapshot.rows.push_back(row(object));
      snapshot.unlisted.reset();
    }
  }

  static void read_certainty(const Json& json, Snapshot& snapshot) {
    const auto count = [&](const char* name, uint64_t absent) {
      return json.contains(name) && json[name].is_number() ? json[name].get<uint64_t>() : absent;
    };
    Report report;
    report.view = snapshot.view;
    report.complete = snapshot.complete;
    report.still_running = json.value("still_running", false);
    for (const Json& process : json.value("processes", Json::array())) {
      if (process.contains("ended") && process["ended"] == std::string(name_of(Ending::unknown)))
        report.processes.emplace_back();
    }
    report.lost_events = snapshot.lost_events;
    report.heap_untraced = snapshot.heap_untraced;
    report.sample_bytes = count("sample_bytes", 0);
    report.peak_heap_bytes = count("peak_heap_bytes", snapshot.total.figures.peak_bytes);
    report.was_paused = json.value("was_paused", json.contains("pauses") && !json["pauses"].empty());
    report.frees_unrecorded = json.value("frees_unrecorded", false);
    snapshot.certainty = certainty_of(report);
    snapshot.sample_bytes = snapshot.certainty.is_estimate ? report.sample_bytes : 0;
  }

  [[nodiscard]] Snapshot read(const Json& report, const Query& query) const {
    const Json& schema = member(report, "schema", "it");
    if (schema != json_schema) {
      throw Error(fmt::format("{}: its schema is {}, and this memlog-report reads schema {}", path_,
                              schema.dump(), json_schema));
    }
    Snapshot snapshot;
    snapshot.view = choice(report, "view", view_names(), query.view);
    snapshot.by = choice(report, "by", group_names, query.by);
    if (!shows_memory(snapshot.view)) return snapshot;
    snapshot.tag_edition = tag_edition(report);
    snapshot.selection = report.value("selection", selection_of(query));
    snapshot.complete = report.value("complete", true);
    snapshot.lost_events = report.value("lost_events", !snapshot.complete);
    snapshot.heap_untraced = report.value("heap_untraced", false);
    if (report.contains("modules")) {
      for (const Json& module : array(report, "modules")) {
        snapshot.modules.push_back({module.value("name", ""), module.value("build_id", "")});
      }
    }
    snapshot.total = entry(member(report, "total", "it"), "");
    snapshot.has_reachability = report.contains("reachability");
    snapshot.unreachable_bytes = report["total"].value("unreachable_bytes", uint64_t{0});
    read_certainty(report, snapshot);
    read_rows(report, snapshot);
    return snapshot;
  }

  std::string path_;
};

}  // namespace

Snapshot read_baseline(const std::filesystem::path& path, const Query& query, bool wants_stacks) {
  Snapshot snapshot;
  if (const auto text = json_text_of(path)) {
    snapshot = JsonBaseline(path).parse(*text, query);
  } else {
    Query figures_only = query;
    figures_only.top = wants_stacks ? 0 : 1;
    figures_only.stacks_per_row = wants_stacks ? Query::all_stacks : 0;
    figures_only.interval.reset();
    LogSet logs({path});
    Symbolizer symbolizer(logs.catalog(), query.sysroot);
    snapshot =
        snapshot_of(answer(logs, symbolizer,
                           {.query = figures_only, .most_replayed_events = 0, .needs_timelines = false}),
                    query, wants_stacks);
    snapshot.files = logs.outline().files;
  }
  snapshot.source = path;
  return snapshot;
}

}  // namespace memlog
