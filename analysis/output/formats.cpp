#include "output/formats.h"

#include <algorithm>
#include <array>

#include "output/html/page_data.h"
#include "text/glob.h"
#include "text/quantities.h"

namespace memlog {
namespace {

void ask_for_stacks(Query& query) { query.stacks_per_row = Query::all_stacks; }

/// A profile is cut down by the tool that reads it, and a stack in `other` would have lost its tag.
void ask_for_every_stack(Query& query) {
  ask_for_stacks(query);
  query.top = 0;
}

// A file has the format of the last row that matches it, so `*.trace.json` comes after `*.json`.
constexpr std::array table{
    Format{"text", "*.txt, *.text, *.out", write_text},
    Format{"json", "*.json", write_json},
    Format{"csv", "*.csv", write_csv},
    Format{"svg", "*.svg", write_svg},
    Format{"html", "*.html, *.htm", write_html, false, html::ask_for_page},
    Format{"chrome", "*.trace.json, trace.json, *.chrome.json, *.chrome, *.trace", write_chrome},
    Format{"pprof", "*.pb.gz, *.pprof, *.pprof.gz, *.prof", write_pprof, true, ask_for_every_stack},
    Format{"folded", "*.folded, *.collapsed", write_folded, false, ask_for_every_stack},
    Format{"massif", "*.massif, massif.out, massif.out.*", write_massif, false, ask_for_stacks},
    Format{"nit", "*.nit", write_nit},
    Format{"memplot", "*.memplot.csv, *.memplot", write_memplot},
    Format{"packed", "*.packed, *.memlog", write_packed, true},
};

}  // namespace

std::span<const Format> formats() { return table; }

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
