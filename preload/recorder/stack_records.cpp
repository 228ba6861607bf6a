#include "recorder/stack_records.h"

#include "format/scripts.h"
#include "os/system_call.h"
#include "python/interpreter.h"
#include "recorder/fleeting_modules.h"
#include "recorder/process.h"
#include "unwind/modules.h"

namespace memlog {

void StackRecords::write(uint32_t id, CallPath& path, bool is_folded, uint32_t entry) {
  // Frames beyond the depth may be kept, but not written: they may be out of date, and their modules gone.
  const uint32_t cut = path.cut_count();
  const uint32_t unchanged = std::min(path.take_unchanged(), previous_end_);
  bool shares = may_share_ && previous_begin_ <= cut && unchanged >= cut && unchanged > previous_begin_;
  // V8's interpreter is generated code too, though it lies in a module.
  bool has_generated_code =
      perf_map_bytes_ == UINT64_MAX && unwind::has_left_tables.load(std::memory_order_relaxed);
  for (uint32_t place = shares ? unchanged : cut; place < path.size(); ++place) {
    if (path[place] < format::script_frame_bit && !announce_module_at(path[place] - 1))
      has_generated_code = true;
  }
  if (has_generated_code && settings.records_scripts) announce_perf_map();

  format::NextStack record = shares ? encoded(path, unchanged, path[unchanged - 1]) : encoded(path, cut, 0);
  writer_.reserve(format::small_record_room_bytes<format::NextStack> + record.frames.size());
  if (std::exchange(previous_chunk_, writer_.chunk_count()) != writer_.chunk_count()) {
    previous_begin_ = previous_end_ = previous_id_ = 0;
    shares = false;
    record = encoded(path, cut, 0);
  }
  record.id_step = format::zigzag(uint64_t{id} - previous_id_) << 1 | (is_folded ? 1 : 0);
  record.dropped_frames = previous_end_ - (shares ? unchanged : previous_begin_);
  record.entry = entry;
  writer_.write(record);
  if (!shares) previous_begin_ = cut;
  previous_end_ = path.size();
  previous_id_ = id;
  may_share_ = true;
  // The whole stack may have needed a larger chunk yet.
  previous_chunk_ = writer_.chunk_count();
}

format::NextStack StackRecords::encoded(const CallPath& path, uint32_t first, uintptr_t before) {
  uint8_t* out = encoded_frames_;
  for (uint32_t place = first; place < path.size(); ++place)
    out = format::put_varint(out, format::zigzag(path[place] - std::exchange(before, path[place])));
  return {
      0, 0, 0, {reinterpret_cast<const char*>(encoded_frames_), static_cast<size_t>(out - encoded_frames_)}};
}

/// False outside any module.
bool StackRecords::announce_module_at(uintptr_t pc) {
  const size_t count = std::min(announced_count_, max_announced);
  if (count != 0 && announced_[latest_announced_].contains(pc)) return true;
  for (size_t i = 0; i < count; ++i) {
    if (!announced_[i].contains(pc)) continue;
    latest_announced_ = i;
    return true;
  }
  format::Module module{};
  uint64_t changed_ns = 0;
  if (!unwind::describe_module(pc, module_path_, module, changed_ns)) return false;
  add_logged_functions(module, changed_ns, writer_);
  writer_.write(module);
  latest_announced_ = announced_count_++ % max_announced;
  announced_[latest_announced_] = {module.start, module.size_bytes};
  if (python::Problem problem; settings.records_scripts && !python::look_for_interpreter(pc, problem))
    writer_.write(format::Notice{static_cast<uint64_t>(format::NoticeCode::feature_missing), problem.view()});
  return true;
}

void StackRecords::announce_perf_map() {
  module_path_.clear() << "/tmp/perf-" << uint64_t{process.pid} << ".map";
  struct stat status {};
  const uint64_t size_bytes =
      os::stat(module_path_.c_str(), status) ? static_cast<uint64_t>(status.st_size) : 0;
  if (std::exchange(perf_map_bytes_, size_bytes) != size_bytes)
    writer_.write(format::PerfMapSize{size_bytes});
}

void StackRecords::forget_code() {
  may_share_ = false;
  announced_count_ = latest_announced_ = 0;
}

}  // namespace memlog
