#include "output/formats.h"

#include <algorithm>
#include <array>

#include "output/html/questions.h"
#include "text/glob.h"
#include "text/quantities.h"

namespace memlog {
namespace {

using Transcriber = Format::Transcriber;

std::vector<Question> ask_for_report(const Query& query) { return {{query}}; }

std::vector<Question> ask_for_json(const Query& query) { return {{.query = query, .wants_findings = true}}; }

std::vector<Question> ask_for_timelines(const Query& query) {
  return {{.query = query, .most_replayed_events = 0}};
}

std::vector<Question> ask_for_names(const Query& query) {
  return {{.query = query, .most_replayed_events = 0, .needs_timelines = false}};
}

std::vector<Question> ask_for_stacks(const Query& query) {
  std::vector<Question> questions = ask_for_timelines(query);
  questions.front().query.stacks_per_row = Query::all_stacks;
  return questions;
}

/// A profile is cut down by the tool that reads it, and a stack in `other` would have lost its tag.
std::vector<Question> ask_for_every_stack(const Query& query) {
  std::vector<Question> questions = ask_for_stacks(query);
  questions.front().query.top = 0;
  return questions;
}

/// The catalog comes first in a packed log, and is whole only after a pass.
std::vector<Question> ask_for_catalog(const Query& query) {
  return {{.query = query, .most_replayed_events = 0, .needs_timelines = false, .needs_whole_catalog = true}};
}

// A file has the format of the last row that matches it, so `*.trace.json` comes after `*.json`.
constexpr std::array table{
    Format{"text", "*.txt, *.text, *.out", ask_for_text, write_text},
    Format{"json", "*.json", ask_for_json, write_json},
    Format{"csv", "*.csv", ask_for_timelines, write_csv},
    Format{"svg", "*.svg", ask_for_report, write_svg},
    Format{"html", "*.html, *.htm", html::ask_of_run, write_html, false, html::ask_of_processes},
    Format{"markdown", "*.md, *.markdown", ask_for_markdown, write_markdown},
    Format{"junit", "*.xml", ask_for_text, write_junit},
    Format{"chrome", "*.trace.json, trace.json, *.chrome.json, *.chrome, *.trace", ask_for_chrome,
           Transcriber{transcribe_chrome, View::spans}},
    Format{"pprof", "*.pb.gz, *.pprof, *.pprof.gz, *.prof", ask_for_every_stack, write_pprof, true},
    Format{"folded", "*.folded, *.collapsed", ask_for_every_stack, write_folded},
    Format{"massif", "*.massif, massif.out, massif.out.*", ask_for_stacks, write_massif},
    Format{"nit", "*.nit", ask_for_names, Transcriber{transcribe_nit}},
    Format{"memplot", "*.memplot.csv, *.memplot", ask_for_memplot, Transcriber{transcribe_memplot}},
    Format{"heapsnapshot", "*.heapsnapshot", ask_for_heapsnapshot,
           Transcriber{transcribe_heapsnapshot, View::holders}},
    Format{"packed", "*.packed, *.memlog", ask_for_catalog, pack, true},
};

}  // namespace

std::span<const Format> formats() { return table; }

const Format& format_named(std::string_view name) { return *std::ranges::find(table, name, &Format::name); }

const Format* format_of_file(const std::filesystem::path& path) {
  std::string name = path.filename().string();
  std::ranges::transform(name, name.begin(), text::to_lower);
  const Format* found = nullptr;
  for (const Format& format : table) {
    if (text::any_glob_matches(format.file_names, name)) found = &format;
  }
  return found;
}

}  // namespace memlog
