// One offline page: page/page.html, with the bundles that .make/page.mk builds and the report's data in it.
#include <string_view>

#include "output/html/page_data.h"
#include "output/output.h"

namespace memlog {
namespace {

// Defines page_html, main_css and main_js.
#include "page_template.inc"

consteval std::string_view page_between(std::string_view after, std::string_view before) {
  const std::string_view rest = page_html.substr(page_html.find(after) + after.size());
  return before.empty() ? rest : rest.substr(0, rest.find(before));
}

}  // namespace

void write_html(const OutputJob& job, std::ostream& out) {
  out << page_between("", "@styles@") << main_css << page_between("@styles@", "@data@");
  html::write_page_data(job, out);
  out << page_between("@data@", "@scripts@") << main_js << page_between("@scripts@", "");
}

}  // namespace memlog
