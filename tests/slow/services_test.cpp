// Attaching to real servers under load, and real programs that have an allocator linked in.
#include <atomic>
#include <fstream>
#include <future>

#include "end_to_end/launcher/attach_test.h"
#include "support/conda.h"

namespace memlog::test {
namespace {

int64_t number_after(const std::string& text, const std::string& label) {
  const size_t found = text.find(label);
  if (found == std::string::npos) throw std::runtime_error("no \"" + label + "\" in:\n" + text);
  return std::stoll(text.substr(found + label.size(), 30));
}

std::vector<pid_t> children_of(pid_t pid) {
  const std::string id = std::to_string(pid);
  std::ifstream list("/proc/" + id + "/task/" + id + "/children");
  return {std::istream_iterator<pid_t>(list), {}};
}

class Services : public LauncherTest {
 protected:
  /// Attaches to each in turn, while `load` is repeated. That throws if a request fails.
  void visit_under_load(const std::vector<pid_t>& pids, const std::function<void()>& load) const {
    std::atomic<bool> is_over = false;
    std::future<void> loading = std::async(std::launch::async, [&] {
      while (!is_over) load();
    });
    const std::shared_ptr<void> ending(nullptr, [&](void* /*unused*/) { is_over = true; });
    int64_t allocations = 0;
    for (int i = 0; i < attachment_count(8); ++i) {
      for (const pid_t pid : pids) {
        visit(pid, "30ms");
        const Summary summary = summarize(scratch, {"--by", "size"});
        expect_whole(summary);
        EXPECT_EQ(summary.processes.at(0).ended, "detached");
        allocations += summary.total.allocations;
      }
    }
    is_over = true;
    loading.get();
    EXPECT_GT(allocations, 0);
  }

  [[nodiscard]] std::string ask_redis(const Arguments& request) const {
    return run({.arguments = Arguments{"redis-cli", "-s", socket} + request}).out;
  }
  [[nodiscard]] Arguments redis_flags() const {
    return {"--port", "0", "--unixsocket", socket, "--save", ""};
  }
  /// Redis counts rounded sizes, and we count those requested. They are close for values of this size.
  void load_redis(const std::string& tests, int requests) const {
    const Outcome outcome =
        run_ok({.arguments = {"redis-benchmark", "-s", socket, "-t", tests, "-n", std::to_string(requests),
                              "-r", "1000000", "-d", "200", "-P", "20", "-c", "4", "-q"}});
    EXPECT_EQ(outcome.err, "");
  }

  const std::string socket = scratch / "socket";
};

TEST_F(Services, redis_fails_no_request) {
  Background server({.arguments = Arguments{"redis-server"} + redis_flags(), .folder = scratch.path()});
  server.wait_until([&] { return ask_redis({"ping"}) == "PONG\n"; });
  int64_t request_count = 0;
  visit_under_load({server.pid()}, [&] {
    load_redis("lpush,lpop,incr", 20'000);
    request_count += 20'000;
    EXPECT_EQ(ask_redis({"flushall", "async"}), "OK\n");
  });
  const std::string info = ask_redis({"info", "everything"});
  EXPECT_EQ(number_after(info, "cmdstat_incr:calls="), request_count);
  EXPECT_EQ(number_after(info, "total_error_replies:"), 0);
  EXPECT_EQ(summarize(scratch).processes.at(0).allocator, "jemalloc");
  EXPECT_EQ(server.stop(SIGTERM).status, 0);
}

TEST_F(Services, nginx_fails_no_request) {
  scratch.write("nginx.conf", R"(
      daemon off; worker_processes 1; pid nginx.pid; error_log stderr;
      events {}
      http {
        access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp;
        server { listen unix:)" + socket +
                                  R"(; return 200 "+"; }
      })");
  Background server({.arguments = {"nginx", "-e", "stderr", "-p", scratch.path(), "-c", "nginx.conf"},
                     .folder = scratch.path()});
  server.wait_until([&] { return !children_of(server.pid()).empty(); });
  const std::vector<pid_t> workers = children_of(server.pid());
  visit_under_load({workers[0], server.pid()}, [&] {
    const Outcome answers = run_ok({.arguments = {"curl", "-qsS", "--noproxy", "*", "--unix-socket", socket,
                                                  "http://localhost/[1-2000]"}});
    EXPECT_EQ(answers.out, std::string(2000, '+'));
  });
  EXPECT_EQ(children_of(server.pid()), workers);
  const Outcome outcome = server.stop(SIGQUIT);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Services, postgresql_fails_no_transaction) {
  const Path programs = std::filesystem::directory_iterator("/usr/lib/postgresql")->path() / "bin";
  permissions(scratch.path(), std::filesystem::perms::all);
  const auto command = [&](const char* program, const Arguments& arguments) {
    // It refuses to run as root.
    const Arguments user = geteuid() == 0
                               ? Arguments{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
                               : Arguments{};
    return Command{.arguments = user + Arguments{programs / program} + arguments,
                   .folder = scratch.path(),
                   .environment = {{"PGHOST", scratch.path()},
                                   {"PGDATABASE", "postgres"},
                                   {"PGDATA", "data"},
                                   {"LC_ALL", "C"}},
                   .timeout = std::chrono::minutes(10)};
  };
  run_ok(command("initdb", {"--no-sync", "--auth=trust"}));
  Background server(command("postgres", {"-k", scratch.path(), "-h", "", "-F", "-c", "autovacuum=off"}));
  server.wait_until([&] { return run(command("pg_isready", {})).status == 0; });
  run_ok(command("pgbench", {"-i", "-q"}));
  // One backend that stays, and others that the first process forks for each transaction.
  Background client(command("pgbench", {"-n", "-T", "600", "-R", "500", "--builtin", "select-only"}));
  std::string backend;
  client.wait_until([&] {
    backend =
        run_ok(
            command("psql", {"-Atc", "select pid from pg_stat_activity where query like 'SELECT abalance%'"}))
            .out;
    return !backend.empty();
  });
  visit_under_load({server.pid(), std::stoi(backend)}, [&] {
    EXPECT_THAT(run_ok(command("pgbench", {"-n", "-C", "-t", "20"})).out, HasSubstr("processed: 20/20"));
  });
  EXPECT_EQ(client.stop(SIGKILL).err, "");
  const Outcome outcome = server.stop(SIGINT);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, Not(testing::ContainsRegex("ERROR|PANIC|terminated by signal")));
}

TEST_F(Services, a_jvm_goes_on) {
  Background server(
      {.arguments = {"java", source_path("tests/programs/attach/Service.java")}, .folder = scratch.path()});
  server.wait_for_output("ready");
  visit_under_load({server.pid()}, [] { usleep(10'000); });
  scratch.write("stop", "");
  const Outcome outcome = server.wait();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "ready\n");
}

using LinkedAllocator = Services;

TEST_F(LinkedAllocator, of_upstream_redis_is_counted_from_the_start_or_later) {
  if (!has_conda()) GTEST_SKIP() << conda_is_missing;
  const Arguments redis = Arguments{conda_environment({"redis-server"}) / "bin/redis-server"} + redis_flags();
  for (const bool is_launched : {true, false}) {
    Background server(is_launched ? launcher(Arguments{"--no-report"} + redis)
                                  : Command{redis, scratch.path()});
    server.wait_until([&] { return ask_redis({"ping"}) == "PONG\n"; });
    const int64_t older_bytes = is_launched ? 0 : number_after(ask_redis({"info"}), "used_memory:");
    const auto attached = is_launched ? nullptr : attach(server.pid());
    load_redis("set,lpush", 50'000);
    const std::string info = ask_redis({"info"});
    ASSERT_THAT(info, HasSubstr("mem_allocator:jemalloc"));
    EXPECT_EQ(ask_redis({"flushall", "sync"}), "OK\n");
    EXPECT_EQ(server.stop(SIGTERM).status, 0);
    if (attached) attached->wait();

    const Summary summary = summarize(scratch);
    expect_whole(summary);
    const int64_t own_peak_bytes = number_after(info, "used_memory_peak:") - older_bytes;
    RecordProperty(is_launched ? "launched" : "attached",
                   std::to_string(summary.total.peak_bytes) + " of " + std::to_string(own_peak_bytes));
    EXPECT_NEAR(summary.total.peak_bytes, own_peak_bytes, 0.15 * own_peak_bytes);
    EXPECT_LT(summary.total.live_bytes, own_peak_bytes / 5);
    EXPECT_EQ(summary.processes.at(0).allocator, "jemalloc");
    EXPECT_THAT(summary.row_names(), Not(Contains(testing::ContainsRegex("^(z|je_).*alloc"))));
  }
}

TEST_F(LinkedAllocator, of_a_rust_program_is_counted_exactly_and_rustc_shows_a_heap) {
  const std::string archive = jemalloc_behind("_rjem_");
  const Outcome built = run_ok(
      launcher({"--no-report", "rustc", "-O", "-g", source_path("tests/programs/attach/jemallocated.rs"),
                "-Clink-arg=" + archive, "-Clink-arg=-lm", "-Clink-arg=-lc"}));
  EXPECT_EQ(built.err, "");
  const Summary compiler = summarize(scratch, {"--process", "rustc", "--by", "size"});
  EXPECT_GT(compiler.total.peak_bytes, 5 * mebibyte);
  EXPECT_EQ(compiler.total.unmatched_frees, 0);

  run_ok(launcher({"--no-report", "./jemallocated"}));
  EXPECT_EQ(expect_markers(600).processes.at(0).allocator, "jemalloc");
  EXPECT_EQ(summarize(scratch).row("jemallocated::fill").allocations, 800);
}

}  // namespace
}  // namespace memlog::test
