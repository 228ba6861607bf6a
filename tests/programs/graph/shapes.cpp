// Builds a heap whose losses and holders are known. Each argument names a function below, to be run in turn,
// or after an @ a snapshot to be taken. build: -pthread
#include <malloc.h>
#include <memlog.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>

#define APART extern "C" __attribute__((noinline))

struct Shape {
  virtual ~Shape() = default;
  Shape* next = nullptr;
};
struct Circle : Shape {
  char room[84] = {};
};
struct Square : Shape {
  char room[184] = {};
};

void* volatile g_list;
void* volatile g_left;
void* volatile g_right;
void* volatile g_inside;
void* volatile g_slack;
void* volatile g_growing;
Shape* volatile g_shapes;
volatile uintptr_t g_encoded;
thread_local void* volatile t_local;

static void* linked(void* block, void* next) {
  *static_cast<void* volatile*>(block) = next;
  return block;
}
/// A block whose first word points at `next`. As a macro, it leaves the tag to its caller.
#define LINK_TO(next, size) linked(calloc(1, size), next)

APART void* make_leaf() { return LINK_TO(nullptr, 3000); }
APART void lose_parent() { LINK_TO(make_leaf(), 100); }
APART void lose_single() { LINK_TO(nullptr, 40); }
APART void lose_self() {
  void* block = LINK_TO(nullptr, 56);
  *static_cast<void* volatile*>(block) = block;
}
APART void lose_cycle() {
  Shape* volatile circle = new Circle;
  Shape* volatile square = new Square;
  circle->next = square;
  square->next = circle;
  asm volatile("" : : "r"(circle) : "memory");  // Or the compiler would leave both blocks unwritten.
}

APART void* make_item() { return LINK_TO(nullptr, 1000); }
/// Ten nodes of 32 bytes, each with an item.
APART void keep_list() {
  for (int i = 0; i < 10; ++i) {
    g_list = LINK_TO(g_list, 32);
    static_cast<void* volatile*>(g_list)[1] = make_item();
  }
}
APART void* make_common() { return LINK_TO(nullptr, 5000); }
APART void keep_twice() {
  void* common = make_common();
  g_left = LINK_TO(common, 16);
  g_right = LINK_TO(common, 24);
}
APART void keep_by_interior() { g_inside = static_cast<char*>(LINK_TO(nullptr, 600)) + 300; }
APART void keep_in_slack() {
  auto* block = static_cast<void* volatile*>(malloc(9));
  block[malloc_usable_size(const_cast<void**>(block)) / sizeof(void*) - 1] = LINK_TO(nullptr, 700);
  g_slack = const_cast<void**>(block);
}
APART void keep_locally() { t_local = LINK_TO(nullptr, 800); }
APART void keep_in_mapping() {
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *static_cast<void* volatile*>(page) = LINK_TO(nullptr, 900);
}
APART void keep_shapes() {
  for (int i = 0; i < 5; ++i) {
    Shape* shape = i < 2 ? static_cast<Shape*>(new Circle) : new Square;
    shape->next = g_shapes;
    g_shapes = shape;
  }
}
APART void free_shapes() {
  while (Shape* shape = g_shapes) {
    g_shapes = shape->next;
    delete shape;
  }
}
APART void grow() { g_growing = LINK_TO(g_growing, 10000); }
/// After a fork or during a pause, the log lacks g_list's first node.
APART void hang_from_list() { static_cast<void* volatile*>(g_list)[2] = LINK_TO(nullptr, 1100); }
APART void encode() { g_encoded = ~reinterpret_cast<uintptr_t>(LINK_TO(nullptr, 1200)); }
APART void free_encoded() { free(reinterpret_cast<void*>(~g_encoded)); }
APART void lose_long_list() {
  void* list = nullptr;
  for (int i = 0; i < 1000000; ++i) list = LINK_TO(list, 16);
}

static pthread_barrier_t g_started;
APART void* hold_on_stack(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "sitter");
  void* volatile held[] = {LINK_TO(nullptr, 1300), g_list};
  pthread_barrier_wait(&g_started);
  while (held[0] != nullptr) pause();
  return nullptr;
}
APART void start_thread() {
  pthread_t thread;
  pthread_barrier_init(&g_started, nullptr, 2);
  pthread_create(&thread, nullptr, hold_on_stack, nullptr);
  pthread_barrier_wait(&g_started);
}

/// The child goes on, and the parent only waits.
APART void split() {
  if (fork() == 0) return;
  wait(nullptr);
  exit(0);
}
APART void die() { raise(SIGKILL); }
APART void pause_recording() { memlog_pause(); }
APART void resume_recording() { memlog_resume(); }
APART void wait_a_little() { usleep(300000); }

/// Leftovers on the stack would keep lost blocks reachable.
APART void scrub() {
  volatile char room[1 << 14];
  for (volatile char& byte : room) byte = 0;
}

int main(int count, char** words) {
#define STEP(name) \
  { #name, name }
  constexpr struct {
    const char* name;
    void (*run)();
  } steps[] = {STEP(lose_parent),
               STEP(lose_single),
               STEP(lose_self),
               STEP(lose_cycle),
               STEP(keep_list),
               STEP(keep_twice),
               STEP(keep_by_interior),
               STEP(keep_in_slack),
               STEP(keep_locally),
               STEP(keep_in_mapping),
               STEP(keep_shapes),
               STEP(free_shapes),
               STEP(grow),
               STEP(hang_from_list),
               STEP(encode),
               STEP(free_encoded),
               STEP(lose_long_list),
               STEP(start_thread),
               STEP(split),
               STEP(die),
               STEP(pause_recording),
               STEP(resume_recording),
               STEP(wait_a_little)};
  for (int i = 1; i < count; ++i) {
    if (words[i][0] == '@') {
      memlog_snapshot(words[i] + 1);
      continue;
    }
    const auto* step = steps;
    while (step != std::end(steps) && strcmp(step->name, words[i]) != 0) ++step;
    if (step == std::end(steps)) return 64;
    step->run();
    scrub();
  }
}
