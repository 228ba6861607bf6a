#include "python/interpreter.h"

#include <dlfcn.h>
#include <pthread.h>

#include "os/memory.h"
#include "os/symbol_table.h"

namespace memlog::python {
namespace {

struct Tables {
  KnownPages pages;
  Deaths deaths;
};

constinit Interpreter the_interpreter;
uint64_t* hooked_slot;
/// The start of the module that has, or is about to have, the_interpreter. Whoever sets it may fill that.
std::atomic<uintptr_t> claimed_module;
std::atomic<uintptr_t> refused_module;  // The latest. It orders nothing.

/// Stands in for the code type's tp_dealloc. Nothing in a code object tells it from an earlier one at its
/// address, short of comparing its line table at every allocation.
void on_code_death(void* code) {
  if (the_interpreter.deaths != nullptr) the_interpreter.deaths->add(reinterpret_cast<uintptr_t>(code));
  the_interpreter.free_code(code);
}

class Exports {
 public:
  explicit Exports(const link_map& module) : table_(module) {}

  [[nodiscard]] bool has(std::string_view name) const { return table_.find(name) != nullptr; }

  [[nodiscard]] void* (*function(std::string_view name) const)() {
    const os::SymbolTable::Symbol* symbol = table_.find(name);
    return symbol != nullptr ? reinterpret_cast<void* (*)()>(table_.address_of(*symbol)) : nullptr;
  }

  /// An executable that refers to a library's variable has a copy, which the library then uses too.
  [[nodiscard]] std::span<uint64_t> variable(std::string_view name) const {
    const os::SymbolTable executable(*os::first_module());
    const bool is_copied =
        executable.find(name) != nullptr && executable.find("PyEval_EvalFrameEx") == nullptr;
    const os::SymbolTable& table = is_copied ? executable : table_;
    const os::SymbolTable::Symbol* symbol = table.find(name);
    if (symbol == nullptr) return {};
    return {static_cast<uint64_t*>(table.address_of(*symbol)), symbol->st_size / sizeof(uint64_t)};
  }

  /// The major and the minor, a byte each, or 0 before 3.10. Py_Version came with 3.11, Py_NewRef with 3.10.
  [[nodiscard]] unsigned version() const {
    const std::span<uint64_t> stated = variable("Py_Version");
    return !stated.empty() ? static_cast<unsigned>(stated[0] >> 16) : has("Py_NewRef") ? 0x030a : 0;
  }

 private:
  os::SymbolTable table_;
};

std::optional<Layout> layout_of(const Exports& exports) {
  if (exports.version() >= 0x030d) return published_layout(exports.variable("_PyRuntime"));
  // A build with Py_TRACE_REFS has a longer header on every object.
  if (exports.version() < 0x0300 || exports.has("_Py_ForgetReference")) return std::nullopt;
  return fixed_layout(exports.version() % 256);
}

/// Whether it is all there, and the code type is laid out as expected.
bool describe(const Exports& exports, Interpreter& python) {
  const std::optional<Layout> layout = layout_of(exports);
  if (!layout) return false;
  const std::span<uint64_t> runtime = exports.variable("_PyRuntime");
  const std::span<uint64_t> type = exports.variable("PyCode_Type");
  const size_t name_word = layout->header_bytes / 8 + 1;
  const size_t dealloc_word = name_word + 3;
  python.own_state = exports.function("PyGILState_GetThisThreadState");
  if (python.own_state == nullptr || runtime.size() <= layout->finalizing / 8 ||
      type.size() <= dealloc_word || !Objects(nullptr).can_read(type[name_word], sizeof "code") ||
      std::memcmp(reinterpret_cast<const void*>(type[name_word]), "code", sizeof "code") != 0)
    return false;

  python.layout = *layout;
  python.newest_interpreter = exports.function("PyInterpreterState_Head");
  python.main_interpreter = exports.function("PyInterpreterState_Main");
  const bool shares_state =
      layout->thread.id != 0 && python.newest_interpreter != nullptr && python.main_interpreter != nullptr;
  python.running_state = shares_state ? exports.function("_PyThreadState_UncheckedGet") : nullptr;
  python.finalizing = &runtime[layout->finalizing / 8];
  python.code_type = reinterpret_cast<uintptr_t>(type.data());
  // From 3.15 the state is a thread-local, for which the loader allocates if the module came by dlopen.
  python.loader = exports.version() >= 0x030f
                      ? os::module_range_at(reinterpret_cast<void*>(_r_debug.r_ldbase))
                      : os::AddressRange{};
  if (python.pages == nullptr) {
    void* memory = os::map_private(sizeof(Tables));
    if (memory == nullptr) return false;
    auto* tables = static_cast<Tables*>(memory);
    python.pages = &tables->pages;
    python.deaths = &tables->deaths;
  }
  // A copy in the executable outlasts its library, and may have been changed already.
  if (const auto hook = reinterpret_cast<uint64_t>(&on_code_death); type[dealloc_word] != hook) {
    python.free_code = reinterpret_cast<void (*)(void*)>(type[dealloc_word]);
    hooked_slot = &type[dealloc_word];
    __atomic_store_n(&type[dealloc_word], hook, __ATOMIC_RELEASE);
  }
  return true;
}

}  // namespace

/// Before 3.12, a thread that has entered a second interpreter still has its first state as its own.
uintptr_t Interpreter::state_in_use(uintptr_t own) const {
  const auto running = reinterpret_cast<uintptr_t>(running_state());
  // Another thread's state may be freed at any time, so it is looked at only where there is a reason.
  if (running == own || running == 0 || newest_interpreter() == main_interpreter()) [[likely]]
    return own;
  return Objects(pages).pointer_at(running + layout.thread.id) == pthread_self() ? running : own;
}

bool look_for_interpreter(uintptr_t pc, Problem& problem) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(pc), &found) != 0) return true;
  const Exports exports(*found.dlfo_link_map);
  if (!exports.has("PyEval_EvalFrameEx") && !exports.has("_PyEval_EvalFrameDefault")) return true;

  const os::AddressRange module = os::module_range_at(reinterpret_cast<void*>(pc));
  uintptr_t claimed = 0;
  if (claimed_module.compare_exchange_strong(claimed, module.start)) {
    the_interpreter.module = module;
    if (describe(exports, the_interpreter)) {
      found_interpreter.store(&the_interpreter, std::memory_order_release);
      return true;
    }
    claimed_module.store(0);
  }
  if (claimed == module.start ||
      refused_module.exchange(module.start, std::memory_order_relaxed) == module.start)
    return true;
  const unsigned version = exports.version();
  problem << "its stacks have only native frames for ";
  if (claimed != 0) {
    problem << "its second copy of Python";
  } else if (version == 0) {
    problem << "Python: this version is older than 3.10";
  } else {
    problem << "Python " << uint64_t{version / 256} << "." << uint64_t{version % 256}
            << ": memlog doesn't know the layout of this version or build";
  }
  return false;
}

void release_interpreter(void (*reset_variables)()) {
  const auto free_code = the_interpreter.free_code;
  if (hooked_slot != nullptr && os::is_readable(reinterpret_cast<uintptr_t>(hooked_slot)) &&
      *hooked_slot == reinterpret_cast<uint64_t>(&on_code_death))
    *hooked_slot = reinterpret_cast<uint64_t>(free_code);
  reset_variables();
  // A thread may have read the slot, and be about to call.
  the_interpreter.free_code = free_code;
}

void forget_unloaded_interpreter() {
  const Interpreter* python = interpreter();
  if (python == nullptr || python->is_loaded()) return;
  found_interpreter.store(nullptr, std::memory_order_relaxed);
  python->pages->remove(0, SIZE_MAX);
  python->deaths->add_everywhere();
  claimed_module.store(0);
}

}  // namespace memlog::python
