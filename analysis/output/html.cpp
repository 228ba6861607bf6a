// One offline page: page/page.html, with the bundles that .make/page.mk builds and the report's data in it.
#include <string_view>

#include "output/html/page_data.h"
#include "output/output.h"

namespace memlog {
namespace {

// Defines page_html, main_css and main_js.
#include "page_template.inc"

}  // namespace

void write_html(const OutputJob& job, std::ostream& out) {
  std::string_view rest = page_html;
  const auto write_up_to = [&](std::string_view placeholder) {
    const size_t at = rest.find(placeholder);
    out << rest.substr(0, at);
    rest.remove_prefix(at + placeholder.size());
  };
  write_up_to("@styles@");
  out << main_css;
  write_up_to("@data@");
  html::write_page_data(job, out);
  write_up_to("@scripts@");
  out << main_js << rest;
}

}  // namespace memlog
