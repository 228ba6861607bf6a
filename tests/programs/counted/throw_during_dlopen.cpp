// Threads throw, and allocate inside dl_iterate_phdr, while main loads and
// unloads a plugin that throws too: loader, unwinder and tracer locks all meet.
// build: -pthread -ldl
// plugin: yes
// expect: allocs=12300 frees=12300 exit=0
#include <dlfcn.h>
#include <link.h>
#include <atomic>
#include <thread>

struct error {
  void* block;
};

static void throw_and_catch(std::size_t size) {
  try {
    throw error{operator new(size)};
  } catch (const error& caught) {
    operator delete(caught.block);
  }
}

constexpr std::size_t marker = 7777;

#ifdef PLUGIN
[[gnu::constructor]] static void load() { throw_and_catch(marker); }
#else
static std::atomic<bool> done;

static int visit(dl_phdr_info*, std::size_t, void* size) {
  operator delete(operator new(*static_cast<std::size_t*>(size)));
  return 1;
}

static void work() {
  for (long i = 0; i < 3000 || (!done && i < 100000); i++) {
    std::size_t size = i < 3000 ? marker : 100;
    throw_and_catch(size);
    dl_iterate_phdr(visit, &size);
  }
}

int main(int argc, char** argv) {
  std::thread first(work), second(work);
  int loads = 0;
  for (; argc > 1 && loads < 300; loads++) {
    void* plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin || dlclose(plugin)) break;
  }
  done = true;
  first.join();
  second.join();
  return loads == 300 ? 0 : 1;
}
#endif
