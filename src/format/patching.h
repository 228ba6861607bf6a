// What the launcher and the tracer agree on, to send a function's first instruction to a hook. It is no part
// of a log: the launcher reads and writes these structures in the traced process's memory.
#pragma once

#include <linux/filter.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace memlog::format::patching {

/// Raised with any change to this file. A tracer is never unloaded, so a newer launcher may meet it.
inline constexpr uint64_t version = 1;

inline constexpr char control_symbol[] = "memlog_control";
inline constexpr char step_symbol[] = "memlog_take_step";
/// A secret number, a colon, and the name of the abstract socket on which the launcher hears requests. That
/// name begins with its pid.
inline constexpr char launcher_variable[] = "MEMLOG_LAUNCHER";

struct Range {
  uintptr_t start = 0;
  uintptr_t size_bytes = 0;

  [[nodiscard]] bool contains(uintptr_t address) const { return address - start < size_bytes; }
};

/// An allocator's function has its arguments in six registers. Its stub adds the address of its Entry as a
/// floating-point argument, which no such function has.
using Hook = uintptr_t(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, double);

enum class HookKind : uint8_t {
  general,  ///< For any function.
  // These five are only for allocators that are built on no other.
  allocate,
  allocate_and_clear,
  allocate_zeroed,
  resize,
  release,
  slow_path,  ///< Counts nothing. Only a patched function should ever reach it.
  /// As `general`, but it changes no register, and its stub pushes the Entry's address. A compiler that sees
  /// all of a small allocator keeps values in those that it leaves alone, and doesn't align the stack for it.
  preserving,
  count,
};

/// One that the tracer knows how to count.
struct Function {
  char name[32];  ///< For the log.
  char symbol[40];
  HookKind hook;
};

/// A patched function.
struct Entry {
  uintptr_t real;      ///< Its first instructions, moved, and then a jump to the rest.
  uintptr_t function;  ///< The address of its Function.
  /// Calls from here are made to serve others. It is how the C library's allocator frees a thread's cache.
  Range own_code;
  Range tracer_code;  ///< The same, where a preloaded hook may have counted the call.
};

/// Memory within a 32-bit jump of a module. The tracer maps it, and only the launcher writes to it.
struct Area {
  static constexpr size_t size_bytes = 64 << 10;

  uintptr_t module;  ///< The address of its dynamic section. 0 for a free place.
  uintptr_t start;   ///< 0 if the module could not be patched.
};

/// One change to the program. An area lists them, so that any launcher can undo them.
struct Patch {
  uintptr_t address;
  uint64_t size_bytes;
  uint8_t original[8];
  uint8_t patched[8];
};

/// The patches come next, and then the code.
struct AreaHeader {
  uint64_t patch_count;
};

/// What an attachment starts from.
struct Orders {
  char variables[16384];  ///< Each NAME=VALUE is followed by a zero byte, and the last by two.
  char allocator[64];
  char blind_spots[4][200];
  uintptr_t first_thread_pointer;
  uint32_t pid_namespace;  ///< It may have no /proc to find that in.
  uint32_t thread_count;
  uint32_t tids[16384];       ///< As the process knows them.
  uint32_t filter_sizes[64];  ///< In instructions, up to the first 0.
  sock_filter filters[32768];
};

enum class Step : uint64_t {
  prepare,   ///< Takes a session's number. Fills in `orders`, `launchers_socket` and `thread_locals`.
  map_area,  ///< Takes a module, and returns its area's start, or 0.
  start,     ///< The log's descriptor must be waiting in the socket.
  stop,
  /// Puts the tracer back as it was loaded. The patches must be gone, and all threads stopped outside it.
  reset,
};

struct Control {
  uint64_t version;
  const void* first_function;
  size_t function_count;
  size_t function_stride_bytes;
  Hook* hooks[static_cast<size_t>(HookKind::count)];
  /// Words that point to the functions that the exported hooks stand in for.
  const void* real_pointers;
  size_t real_pointer_bytes;
  const void* annotations;  ///< What memlog.h looks for.

  uint64_t is_preloaded = 0;
  uint64_t session = 0;               ///< Not 0 from `prepare` to `reset`, in forked children too.
  int64_t descriptor_table_size = 0;  ///< The launcher fills it in before `prepare`.
  uintptr_t free_place = 0;  ///< The same before `map_area`: each try of its own would stop the thread twice.
  Orders* orders = nullptr;
  int64_t launchers_socket = -1;
  int64_t thread_locals = 0;  ///< Where the tracer's are, from a thread's pointer.
  /// A thread that a snapshot has interrupted may sleep here for the rest of its call. It then needs nothing
  /// of the tracer's but the word at `waiter`, from its pointer.
  uintptr_t waiting_pc = 0;
  int64_t waiter = 0;
  Area areas[32] = {};
  /// Allocators' functions that ask the kernel for memory, which they may do outside any patched call.
  uint64_t mapper_count = 0;
  Range mappers[32] = {};
};

/// The tracer has met a module whose allocator no hook sees. Descriptors come with it: one for the answer,
/// and the process's memory, unless it may not open that.
struct Request {
  uint64_t secret;  ///< 0 on the socket of an attachment.
  uintptr_t control;
  Area area;
  uint64_t wants_snapshots;
  uint64_t may_be_running;  ///< Other threads may be in the module's code.
};

struct Answer {
  char allocator[64];
  char obstacle[160];  ///< Empty if the module is patched.
};

/// Text that is in every build of an allocator, whatever its prefix, and outlasts stripping.
struct Sign {
  std::string_view text;
  std::string_view allocator;
};
inline constexpr Sign allocator_messages[] = {
    {"<jemalloc>: Malformed conf string", "jemalloc"},
    {"mimalloc: warning: ", "mimalloc"},
    {"TCMALLOC_TRANSFER_NUM_OBJ", "tcmalloc"},
};

}  // namespace memlog::format::patching
