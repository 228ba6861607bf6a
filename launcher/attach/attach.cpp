#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <ctime>
#include <list>
#include <random>

#include "launcher/attach/attachment.h"
#include "launcher/attach/load_tracer.h"
#include "launcher/attach/obstacles.h"
#include "launcher/attach/patches.h"
#include "launcher/attach/seccomp.h"
#include "launcher/attach/survey.h"
#include "launcher/attach/tracer_steps.h"
#include "launcher/watch/processes.h"

namespace memlog::launcher {
namespace {

using patching::Orders;
using patching::Step;

/// The clock of /proc/PID/stat.
uint64_t ticks_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<uint64_t>(now.tv_sec * sysconf(_SC_CLK_TCK));
}

/// Fills in the fields that it is given. The rest are zero, and their pages stay untouched.
class OrdersWriter {
 public:
  OrdersWriter(const Memory& memory, const Orders* orders) : memory_(memory), start_(address_of(orders)) {}

  void write_settings(const std::map<std::string, std::string>& settings) const {
    std::string variables;
    for (const auto& [name, value] : settings) variables += fmt::format("{}={}{}", name, value, '\0');
    if (variables.size() >= sizeof Orders::variables) throw Obstacle("the settings are too long");
    memory_.write(start_ + offsetof(Orders, variables), variables);
  }

  void write_findings(const Survey::Plans& plans) const {
    memory_.write(start_ + offsetof(Orders, allocator),
                  plans.allocator.substr(0, sizeof Orders::allocator - 1));
    constexpr size_t spot_bytes = sizeof Orders::blind_spots[0];
    for (size_t i = 0; i < plans.blind_spots.size() && (i + 1) * spot_bytes <= sizeof Orders::blind_spots;
         ++i)
      memory_.write(start_ + offsetof(Orders, blind_spots) + i * spot_bytes,
                    plans.blind_spots[i].substr(0, spot_bytes - 1));
  }

  void write_filters(const std::vector<std::string>& filters) const {
    std::string sizes;
    std::string instructions;
    for (const std::string& filter : filters) {
      sizes += bytes_of(static_cast<uint32_t>(filter.size() / sizeof(sock_filter)));
      instructions += filter;
    }
    if (sizes.size() >= sizeof Orders::filter_sizes || instructions.size() > sizeof Orders::filters)
      throw Obstacle("it has too many seccomp filters");
    memory_.write(start_ + offsetof(Orders, filter_sizes), sizes);
    memory_.write(start_ + offsetof(Orders, filters), instructions);
  }

  void write_namespace(uint32_t pid_namespace) const {
    memory_.write(start_ + offsetof(Orders, pid_namespace), bytes_of(pid_namespace));
  }

  void write_threads(uintptr_t first_thread_pointer, const std::vector<uint32_t>& tids) const {
    const auto count = static_cast<uint32_t>(std::min(tids.size(), sizeof Orders::tids / sizeof(uint32_t)));
    memory_.write(start_ + offsetof(Orders, first_thread_pointer), bytes_of(first_thread_pointer));
    memory_.write(start_ + offsetof(Orders, thread_count), bytes_of(count));
    memory_.write(start_ + offsetof(Orders, tids),
                  {reinterpret_cast<const char*>(tids.data()), count * sizeof(uint32_t)});
  }

 private:
  const Memory& memory_;
  uintptr_t start_;
};

void send_log(const Descriptor& socket, int log) {
  char byte = 0;
  iovec body{&byte, sizeof byte};
  alignas(cmsghdr) char passed[CMSG_SPACE(sizeof log)] = {};
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  message.msg_control = passed;
  message.msg_controllen = sizeof passed;
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof log);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &log, sizeof log);
  if (sendmsg(socket.number(), &message, MSG_NOSIGNAL) < 0)
    throw Obstacle(fmt::format("the log could not be handed to it: {}", std::strerror(errno)));
}

uintptr_t first_thread_pointer_of(pid_t pid) {
  Threads threads(pid);
  const Thread* first = threads.stop(pid);
  return first != nullptr ? first->registers().thread_pointer : 0;
}

std::vector<uint32_t> own_tids_of(pid_t pid) {
  std::vector<uint32_t> tids;
  for (const pid_t tid : threads_of(pid)) {
    if (const int64_t own = TaskStatus(tid).number("NSpid"); own != 0)
      tids.push_back(static_cast<uint32_t>(own));
  }
  return tids;
}

/// The nearest that an area fits in, or 0. Above the executable is where its heap grows.
uintptr_t free_place_near(const LoadedModule& module, const Image& image) {
  constexpr size_t needed_bytes = patching::Area::size_bytes;
  const bool is_executable = module.dynamic == image.first_modules.front().dynamic;
  const auto distance = [&](uintptr_t place) {
    return std::min(place - module.dynamic, module.dynamic - place);
  };
  uintptr_t best = 0;
  uintptr_t gap_start = needed_bytes;
  for (const Mapping& mapping : image.mappings) {
    const bool is_below = mapping.range.start <= module.dynamic;
    const uintptr_t place = is_below ? mapping.range.start - needed_bytes : gap_start;
    if (mapping.range.start >= gap_start + needed_bytes && (is_below || !is_executable) &&
        distance(place) < distance(best))
      best = place;
    gap_start = mapping.end();
  }
  return best;
}

/// Whether the setting is given, and turns something on.
bool is_on(const AttachRequest& request, const std::string& name) {
  const auto setting = request.settings.find(name);
  return setting != request.settings.end() && !setting->second.empty() && setting->second != "0" &&
         setting->second != "off";
}

/// Clears up after an earlier launcher that was killed.
void require_idle_tracer(const Image& image) {
  if (image.tracer() == nullptr) return;
  const patching::Control control = RemoteTracer(image.memory, *image.tracer()).control();
  if (control.is_preloaded != 0)
    throw Obstacle(
        "it was started with the tracer, which records nothing and can't be started again. Restart it");
  if (control.session != 0) detach(image.pid);
}

}  // namespace

Descriptor attach(const AttachRequest& request, Session& session) {
  require_attachable(request.pid);
  Image image(request.pid);
  require_attachable(image);
  const std::vector<std::string> filters = require_harmless_filters(request.pid);
  require_idle_tracer(image);
  const Wanted wanted{.spans = is_on(request, "MEMLOG_SPANS"),
                      .cpu_samples = is_on(request, "MEMLOG_CPU_HZ"),
                      .snapshots = is_on(request, "MEMLOG_SNAPSHOT")};
  const Survey survey(image, wanted);
  const Hazards hazards = survey.hazards();
  if (image.tracer() == nullptr) {
    load_tracer(image, hazards, request.tracer);
    image.refresh();
  }
  if (image.tracer() == nullptr) throw Obstacle("the tracer did not appear in it");
  const RemoteTracer tracer(image.memory, *image.tracer());
  const Survey::Plans plans = survey.plan(tracer);
  const uintptr_t first_thread_pointer = first_thread_pointer_of(request.pid);
  const std::vector<uint32_t> tids = wanted.cpu_samples ? own_tids_of(request.pid) : std::vector<uint32_t>();

  image.mappings = mappings_of(image.tid);
  // Only now is the process kept waiting: one thread for the steps, and then all for the patches.
  Threads threads(request.pid);
  Thread& thread = stop_at_safe_point(threads, image, hazards);
  if (tracer.control().session != 0) throw Obstacle("another memlog is attaching to it");
  std::random_device random;
  session = {uint64_t{random()} << 32 | random() | 1, tracer.control_address(), ticks_since_boot()};
  const TracerSteps steps(thread, image, tracer);
  image.memory.write(tracer.control_address() + offsetof(patching::Control, descriptor_table_size),
                     bytes_of(TaskStatus(thread.tid()).number("FDSize")));
  steps.require(Step::prepare, session.number);
  const patching::Control control = tracer.control();
  Descriptor socket = copy_descriptor(request.pid, thread.tid(), static_cast<int>(control.launchers_socket));
  const int on = 1;
  setsockopt(socket.number(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  send_log(socket, request.log);
  const OrdersWriter orders(image.memory, control.orders);
  orders.write_settings(request.settings);
  orders.write_findings(plans);
  orders.write_filters(filters);
  orders.write_namespace(own_pid_of(request.pid).pid_namespace);
  orders.write_threads(first_thread_pointer, tids);

  std::list<Patches> all_patches;
  for (const ModulePlan& plan : plans.modules) {
    image.memory.write(tracer.control_address() + offsetof(patching::Control, free_place),
                       bytes_of(free_place_near(plan.module, image)));
    const auto area = static_cast<uintptr_t>(steps.take(Step::map_area, plan.module.dynamic));
    if (area == 0) throw Obstacle(fmt::format("it may map no code near {}", plan.module.name()));
    image.mappings.insert(std::ranges::upper_bound(image.mappings, area, {}, &Mapping::end),
                          Mapping{{area, patching::Area::size_bytes}, "r-xp", 0, 0, ""});
    all_patches.emplace_back(image.memory, tracer, plan, area).redirect_tracer();
  }
  steps.require(Step::start);
  threads.stop_all();
  for (const Patches& patches : all_patches) patches.apply(threads);
  return socket;
}

}  // namespace memlog::launcher
