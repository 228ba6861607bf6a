#include "output/wording.h"

#include <algorithm>

namespace memlog {
namespace {

std::string shell_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$`&|;<>()*?[]{}#") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

std::string command_line_of(const Process& process) {
  std::string line;
  for (const std::string& word : process.command) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

std::string title_of(const Report& report) {
  const std::string line = report.processes.empty() ? "" : command_line_of(report.processes.front());
  return line.empty() ? "Memory log" : line;
}

std::string memory_name(View view) {
  switch (view) {
    case View::mapped: return "mapped";
    case View::pools: return "pools";
    case View::leaks: return "never freed";
    default: return "heap";
  }
}

bool is_from_nit(const Report& report) {
  return std::ranges::find(report.processes, "nit", &Process::allocator) != report.processes.end();
}

bool is_estimated(const Report& report) {
  return report.sample_bytes != 0 && report.view != View::mapped && report.view != View::pools;
}

bool heap_is_unknown(const Report& report) { return report.heap_untraced && report.peak_heap_bytes == 0; }

}  // namespace memlog
