// JUnit's XML, as CI servers read it: a test case for each budget.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/escape.h"
#include "base/units.h"
#include "output/output.h"

namespace memlog {
namespace {

std::string xml_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += xml_text(line) + '\n';
  return text;
}

/// Servers keep a test's history by its name, so that has no folder, argument or limit in it.
std::string suite_name(const Report& report) {
  if (report.processes.empty() || report.processes.front().command.empty()) return "memlog";
  return "memlog." + std::filesystem::path(report.processes.front().command.front()).filename().string();
}

void write_case(const Verdict& verdict, const std::string& suite, std::ostream& out) {
  out << fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"0\">\n", suite, verdict.flag);
  if (!verdict.refusal.empty()) {
    out << fmt::format("      <error type=\"not judged\" message=\"{}\"/>\n", xml_text(verdict.refusal));
  } else {
    if (!verdict.breaches.empty()) {
      out << fmt::format("      <failure type=\"broken\" message=\"{}\">{}</failure>\n",
                         xml_text(verdict.breaches.front()), xml_lines(verdict.breaches));
    }
    out << fmt::format("      <system-out>limit {}; {}</system-out>\n", xml_text(verdict.limit),
                       xml_text(verdict.judged));
  }
  out << "    </testcase>\n";
}

}  // namespace

void write_junit(const OutputJob& job, std::ostream& out) {
  const std::string suite = xml_text(suite_name(job.report));
  const auto count = [&](Verdict::Outcome outcome) {
    return std::ranges::count(job.verdicts, outcome, &Verdict::outcome);
  };
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";
  out << fmt::format(
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3f}\">\n",
      suite, std::max<size_t>(job.verdicts.size(), 1), count(Verdict::Outcome::broken),
      count(Verdict::Outcome::not_judged), job.verdicts.empty() ? 1 : 0,
      to_milliseconds(job.report.duration) / 1000);
  for (const Verdict& verdict : job.verdicts) write_case(verdict, suite, out);
  // Some servers refuse a suite without a case, and a pass would claim what wasn't checked.
  if (job.verdicts.empty()) {
    out << fmt::format(
        "    <testcase classname=\"{}\" name=\"budgets\" time=\"0\">\n"
        "      <skipped message=\"no budget was given\"/>\n"
        "    </testcase>\n",
        suite);
  }
  out << "    <system-out>" << xml_lines(plain_text_lines(job)) << "</system-out>\n";
  out << "  </testsuite>\n</testsuites>\n";
}

}  // namespace memlog
