#include "launcher/attach/load_tracer.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iterator>
#include <thread>

#include "launcher/attach/remote_call.h"

namespace memlog::launcher {
namespace {

using x86_64::Registers;

/// The process may have another root, no /proc, or no right to the tracer's file. So when the loader opens
/// the path, it gets a file in memory instead, which it maps and closes as it would any other.
class Substitution {
 public:
  Substitution(const Image& image, pid_t tid, const std::string& path, const std::string& contents)
      : image_(image), tid_(tid), path_(path), contents_(contents) {}

  bool on_system_call(Registers& registers, bool has_ended) {
    if (!has_ended) {
      if (registers.system_call != x86_64::openat_call ||
          image_.memory.read_up_to(registers.rsi, path_.size()) != path_)
        return false;
      asked_ = registers;
      registers.system_call = x86_64::memfd_create_call;
      registers.rdi = asked_->rsi + path_.rfind('/') + 1;
      registers.rsi = MFD_CLOEXEC;
      return true;
    }
    if (!asked_) return false;
    registers.rdi = asked_->rdi;
    registers.rsi = asked_->rsi;
    asked_.reset();
    try {
      if (registers.result() >= 0) fill(static_cast<int>(registers.result()));
    } catch (const Obstacle& obstacle) {
      obstacle_ = obstacle.what();  // The loader will refuse the empty file.
    }
    return true;
  }

  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  /// The magic number last: the loader would take half a file, and fault on the rest.
  void fill(int number) const {
    const Descriptor file = copy_descriptor(image_.pid, tid_, number);
    const size_t rest_bytes = contents_.size() - SELFMAG;
    if (pwrite(file.number(), &contents_[SELFMAG], rest_bytes, SELFMAG) != static_cast<ssize_t>(rest_bytes) ||
        pwrite(file.number(), contents_.data(), SELFMAG, 0) != SELFMAG)
      throw Obstacle(fmt::format("the tracer could not be copied to it: {}", std::strerror(errno)));
  }

  const Image& image_;
  pid_t tid_;
  const std::string& path_;
  const std::string& contents_;
  std::optional<Registers> asked_;
  std::string obstacle_;
};

/// A thread that waits for the loader's lock in dlopen can't be called back, and the lock's owner may be
/// waiting for one that our thread holds. dladdr takes the same lock, and can.
bool is_loader_free(Thread& thread, const Image& image) {
  const std::string room(sizeof(Dl_info), '\0');
  return call_in(thread, image,
                 {.function = image.c_library.address("dladdr"),
                  .data = room,
                  .data_is_second = true,
                  .gives_up_on_lock = true})
      .has_value();
}

/// Fetching it also keeps the program from finding an error that it didn't make.
std::string loaders_complaint(Thread& thread, const Image& image) {
  const uint64_t text = call_in(thread, image, {.function = image.c_library.address("dlerror")}).value_or(0);
  const std::string bytes = image.memory.read_up_to(text, 512);
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace

void load_tracer(Image& image, const Hazards& hazards, const std::filesystem::path& tracer) {
  std::ifstream file(tracer, std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  if (!contents.starts_with(ELFMAG)) throw Obstacle(fmt::format("{} can't be read", tracer.native()));
  const std::string path = tracer.native() + '\0';

  constexpr int most_tries = 200;
  for (int tries = 0; tries < most_tries; ++tries) {
    Threads threads(image.pid);
    Thread& thread = stop_at_safe_point(threads, image, hazards);
    if (!is_loader_free(thread, image)) {
      threads.release();
      std::this_thread::sleep_for(std::chrono::milliseconds(tries));
      continue;
    }
    Substitution substitution(image, thread.tid(), path, contents);
    const RemoteCall dlopen{.function = image.c_library.address("dlopen"),
                            .second = RTLD_NOW | RTLD_LOCAL,
                            .data = path,
                            .on_system_call = [&](Registers& registers, bool has_ended) {
                              return substitution.on_system_call(registers, has_ended);
                            }};
    if (call_in(thread, image, dlopen) != 0U) return;
    const std::string complaint = loaders_complaint(thread, image);
    if (!substitution.obstacle().empty()) throw Obstacle(substitution.obstacle());
    const bool lacks_room = complaint.find("static TLS") != std::string::npos;
    throw Obstacle(
        fmt::format("its loader refused the tracer: {}{}", complaint,
                    lacks_room ? ". Start it with GLIBC_TUNABLES=glibc.rtld.optional_static_tls=2048" : ""));
  }
  throw Obstacle("one of its threads keeps the loader's lock. Try again when it has loaded its libraries");
}

}  // namespace memlog::launcher
