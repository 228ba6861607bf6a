// Each function allocates through the standard library in its own way, and frees everything.
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#define SEPARATE __attribute__((noinline))

struct Vertex {
  char bytes[24];
};
struct Mesh {
  char bytes[1001];
};
struct Texture {
  char bytes[2002];
};

template <class T>
void use(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

namespace core {
template <class T>
SEPARATE std::vector<T> make_many() {
  return std::vector<T>(100);
}
}  // namespace core

namespace {
struct Secret {
  char bytes[7];
};

inline __attribute__((always_inline)) void keep_secrets() { use(std::vector<Secret>(1000)); }

SEPARATE void count_words() {
  std::map<std::string, int> counts;
  for (int i = 0; i < 50; ++i) ++counts[std::to_string(i)];
  use(counts);
}
}  // namespace

struct Scene {
  SEPARATE void operator()() const {
    use(std::make_unique<Mesh>());
    use(std::make_shared<Texture>());
  }
};

SEPARATE std::string make_title() { return std::string(5000, 'x'); }

SEPARATE void fill_tables() {
  std::list<double> queue(30);
  std::unordered_map<int, long> squares;
  for (int i = 0; i < 40; ++i) squares[i] = long{i} * i;
  use(queue);
  use(squares);
}

int main() {
  use(core::make_many<Vertex>());
  keep_secrets();
  count_words();
  Scene()();
  use(make_title());
  fill_tables();
  std::thread([] { use(std::vector<short>(3000)); }).join();
}
