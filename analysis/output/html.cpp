// One offline page: the template that .make/page.mk builds from page/, with the report's data in it.
#include <string_view>

#include "output/html/page_data.h"
#include "output/output.h"

namespace memlog {
namespace {

// Defines page_before_data and page_after_data.
#include "page_template.inc"

}  // namespace

void write_html(const OutputJob& job, std::ostream& out) {
  out << page_before_data;
  html::write_page_data(job, out);
  out << page_after_data;
}

}  // namespace memlog
