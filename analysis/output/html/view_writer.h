// Writes one Report as the page reads it. page/data.js gives the shape of each part.
#pragma once

#include "memlog/analysis/report.h"
#include "output/html/string_table.h"
#include "output/html/weighing.h"
#include "output/html/weighted_stack.h"
#include "output/json_writer.h"

namespace memlog::html {

/// How much of a view the page keeps. What is cut stays in every sum.
struct Detail {
  size_t rows = 0;
  size_t timeline_changes = 0;  ///< Over all rows.
  size_t tree_nodes = 0;        ///< For the flame graph, and as many again for the listed stacks.
  size_t spans = 0;
};

/// Each function writes members of the object that `json` has open.
class ViewWriter {
 public:
  ViewWriter(JsonWriter& json, StringTable& strings, const Report& report, const Detail& detail)
      : json_(json), strings_(strings), report_(report), detail_(detail) {}

  /// Whatever its view.
  void write();

 private:
  /// The names of the first few Weights.
  using WeightNames = std::span<const std::string_view>;

  void write_memory();
  void write_spans();
  void write_cpu();
  void write_churn();
  // These are in snapshot_writer.cpp.
  void write_snapshots();
  void write_reachability();
  void write_holders();
  void write_resident();
  void write_residency(const Residency& residency);

  /// Rows that have no figures but their weights, and their stacks.
  void write_weighed_rows(const Weighing& weighing);
  void write_certainty();
  void write_series(std::span<const uint64_t> series);
  void write_rows(std::span<const Row> rows);
  void write_marks();
  void write_pauses();
  // These are in stack_writer.cpp.
  void write_row_stacks(const Weighing& weighing);
  void write_sample_stacks();
  void write_flame(std::span<const WeightedStack> stacks, WeightNames weights);
  void write_stacks(std::span<const WeightedStack> stacks, size_t row_count, WeightNames weights);

  JsonWriter& json_;
  StringTable& strings_;
  const Report& report_;
  const Detail& detail_;
};

}  // namespace memlog::html
