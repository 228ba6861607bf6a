#include "launcher/attach/patches.h"

#include <algorithm>
#include <cstddef>

namespace memlog::launcher {
namespace {

using patching::Patch;

Patch patch_of(uintptr_t address, std::string_view original, std::string_view patched) {
  Patch patch{address, patched.size(), {}, {}};
  original.copy(reinterpret_cast<char*>(patch.original), sizeof patch.original);
  patched.copy(reinterpret_cast<char*>(patch.patched), sizeof patch.patched);
  return patch;
}

std::string_view original_of(const Patch& patch) {
  return bytes_of(patch.original).substr(0, patch.size_bytes);
}
std::string_view patched_of(const Patch& patch) {
  return bytes_of(patch.patched).substr(0, patch.size_bytes);
}

bool holds(const Memory& memory, uintptr_t address, std::string_view bytes) {
  return memory.read_up_to(address, bytes.size()) == bytes;
}

std::string jump_anywhere(uintptr_t from, uintptr_t to) {
  using namespace std::string_literals;
  return jump(from, to).value_or("\xff\x25\0\0\0\0"s + std::string(bytes_of(to)));  // jmp *0(%rip)
}

void pad(std::string& code, size_t alignment) {
  constexpr char breakpoint = '\xcc';
  code.resize((code.size() + alignment - 1) / alignment * alignment, breakpoint);
}

}  // namespace

Patches::Patches(const Memory& memory, const RemoteTracer& tracer, const ModulePlan& plan, uintptr_t area)
    : memory_(memory), tracer_(tracer), mappers_(plan.mappers) {
  for (const ModulePlan::Word& word : plan.words) {
    const std::string original = memory.read_up_to(word.address, sizeof word.value);
    if (original.size() == sizeof word.value)
      words_.push_back(patch_of(word.address, original, bytes_of(word.value)));
  }
  const patching::AreaHeader header{plan.functions.size() + words_.size()};
  std::string contents(sizeof header + header.patch_count * sizeof(Patch), '\0');
  for (const ModulePlan::Function& function : plan.functions) add_function(plan, function, area, contents);
  if (contents.size() > patching::Area::size_bytes) throw Obstacle("it has too many places to patch");

  std::string list(bytes_of(header));
  for (const auto* patches : {&jumps_, &words_}) {
    for (const Patch& patch : *patches) list += bytes_of(patch);
  }
  memory.write(area, contents.replace(0, list.size(), list));
}

void Patches::add_function(const ModulePlan& plan, const ModulePlan::Function& function, uintptr_t start,
                           std::string& code) {
  const uintptr_t address = function.prologue.address();
  pad(code, 32);
  const uintptr_t real = reals_[address] = start + code.size();
  Prologue::Moved moved = function.prologue.move_to(real);
  code += moved.code;
  places_.merge(moved.places);

  pad(code, 32);
  const uintptr_t entry = start + code.size();
  if (function.description != 0) {
    code += bytes_of(patching::Entry{real, function.description, plan.own_code, plan.tracer_code});
    code += bytes_of(entry);
    code.append(8, '\0');
  }
  const uintptr_t stub = start + code.size();
  if (function.is_preserving) {
    code += "\xff\x35\xea\xff\xff\xff";  // push -22(%rip)
  } else if (function.description != 0) {
    code += "\xf2\x0f\x10\x05\xe8\xff\xff\xff";  // movsd -24(%rip), %xmm0
  }
  code += jump_anywhere(start + code.size(), function.hook);

  const std::optional<std::string> to_stub = jump(address, stub);
  if (!to_stub) throw Obstacle("its module is too large to jump across");
  jumps_.push_back(patch_of(address, function.prologue.replaced(), *to_stub));
}

void Patches::redirect_tracer() const {
  const patching::Control control = tracer_.control();
  uintptr_t place = address_of(control.real_pointers);
  for (const uintptr_t function :
       memory_.read_array<uintptr_t>(place, control.real_pointer_bytes / sizeof place)) {
    if (const auto real = reals_.find(function); real != reals_.end())
      memory_.write(place, bytes_of(real->second));
    place += sizeof place;
  }
  const size_t count = std::min(control.mapper_count, std::size(control.mappers));
  std::string added;
  for (size_t i = 0; i < mappers_.size() && count + i < std::size(control.mappers); ++i)
    added += bytes_of(mappers_[i]);
  memory_.write(tracer_.control_address() + offsetof(patching::Control, mappers) + count * sizeof(Range),
                added);
  memory_.write(tracer_.control_address() + offsetof(patching::Control, mapper_count),
                bytes_of(uint64_t{count + added.size() / sizeof(Range)}));
}

/// It may be in the middle of what a jump is about to cover, or in a signal handler that will return there.
void Patches::move_out(Thread& thread) const {
  x86_64::Registers registers = thread.registers();
  for (const auto& [slot, position] : interrupted_positions(memory_, registers)) {
    if (const auto place = places_.find(position); place != places_.end())
      memory_.write(slot, bytes_of(place->second));
  }
  if (const auto place = places_.find(registers.rip); place != places_.end()) {
    registers.rip = place->second;
    thread.set_registers(registers);
  }
}

void Patches::apply(Threads& stopped) const {
  const auto is_unchanged = [&](const Patch& patch) {
    return holds(memory_, patch.address, original_of(patch));
  };
  if (!std::ranges::all_of(jumps_, is_unchanged)) return;
  for (Thread& thread : stopped.all()) move_out(thread);
  for (const Patch& patch : jumps_) memory_.write(patch.address, patched_of(patch));
  for (const Patch& patch : words_) {
    if (is_unchanged(patch)) memory_.write(patch.address, patched_of(patch));
  }
}

void undo_patches(const Memory& memory, const patching::Control& control) {
  for (const patching::Area& area : control.areas) {
    if (area.module == 0 || area.start == 0) continue;
    const auto header = memory.read<patching::AreaHeader>(area.start);
    for (const Patch& patch : memory.read_array<Patch>(area.start + sizeof header, header.patch_count)) {
      // Otherwise it was never made, or its module has gone.
      if (holds(memory, patch.address, patched_of(patch))) memory.write(patch.address, original_of(patch));
    }
  }
}

}  // namespace memlog::launcher
