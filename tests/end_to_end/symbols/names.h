// Asks for the name of a block. Each test program's blocks have sizes that tell them apart.
#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {

inline constexpr char no_build_id[] = "-Wl,--build-id=none";

class Names : public testing::Test {
 protected:
  std::string shell(const std::string& script) {
    return run_ok({{"sh", "-ec", script}, scratch_.path()}).out;
  }
  void trace(const Arguments& arguments) { run_ok(traced(scratch_, arguments)); }

  void place(const std::string& file, const Path& name) {
    std::filesystem::create_directories((scratch_ / name).parent_path());
    std::filesystem::copy_file(file, scratch_ / name, std::filesystem::copy_options::overwrite_existing);
  }

  /// Makes a report, and returns the name of the row that holds just these bytes.
  std::string name_of(int64_t size_bytes, Arguments arguments = {}) {
    arguments.insert(arguments.end(), {"--format", "json", "--top", "0"});
    Command command = report_command(scratch_, arguments);
    command.environment.insert(settings_.begin(), settings_.end());
    const auto report = nlohmann::json::parse(run_ok(command).out);
    warnings_ = report["warnings"];
    for (const auto& row : report["rows"]) {
      if (row["peak_bytes"] == size_bytes) return row["name"];
    }
    return "no such row in " + report["rows"].dump();
  }

  std::string build_id_of(const std::string& file) {
    return shell("readelf -n " + file + R"( | awk '/Build ID/ { printf "%s", $3 }')");
  }

  const Scratch scratch_;
  Environment settings_;
  std::vector<std::string> warnings_;
};

}  // namespace memlog::test
