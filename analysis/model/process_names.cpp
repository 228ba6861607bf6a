#include "model/process_names.h"

#include <fmt/format.h>

#include <map>
#include <string_view>
#include <utility>

namespace memlog {
namespace {

std::vector<std::string> distinct_names(const std::vector<std::pair<std::string, uint32_t>>& names_and_ids) {
  std::map<std::string_view, size_t> uses;
  for (const auto& [name, id] : names_and_ids) ++uses[name];
  std::map<std::string, size_t> repeats;
  std::vector<std::string> names;
  for (const auto& [name, id] : names_and_ids) {
    std::string full = name.empty()      ? std::to_string(id)
                       : uses[name] == 1 ? name
                                         : fmt::format("{} ({})", name, id);
    // An exec keeps its ids, and the kernel reuses them.
    if (const size_t repeat = ++repeats[full]; repeat > 1) full += fmt::format(" #{}", repeat);
    names.push_back(std::move(full));
  }
  return names;
}

}  // namespace

std::string program_name(const ProcessInfo& process) {
  if (process.command.empty()) return {};
  const std::string& path = process.command.front();
  // A server's title, such as "nginx: master process /usr/sbin/nginx", is no path.
  if (path.substr(0, path.find('/')).find(' ') != std::string::npos) return path;
  return path.substr(path.rfind('/') + 1);
}

std::vector<std::string> distinct_process_names(const Catalog& catalog) {
  std::vector<std::pair<std::string, uint32_t>> named;
  for (const ProcessInfo& process : catalog.processes) named.emplace_back(program_name(process), process.pid);
  return distinct_names(named);
}

std::vector<std::string> distinct_thread_names(const Catalog& catalog) {
  std::vector<std::pair<std::string, uint32_t>> named;
  for (const ThreadInfo& thread : catalog.threads) named.emplace_back(thread.name, thread.tid);
  return distinct_names(named);
}

}  // namespace memlog
