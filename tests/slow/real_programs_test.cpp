// Programs that were not written for these tests, judged by Valgrind, libgcc and their own figures.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

/// The number that follows `label`, which may have commas between its thousands.
int64_t number_after(const std::string& text, const std::string& label) {
  const size_t found = text.find(label);
  if (found == std::string::npos) throw std::runtime_error("no \"" + label + "\" in:\n" + text);
  std::string rest = text.substr(found + label.size(), 30);
  std::erase(rest, ',');
  return std::stoll(rest);
}

class RealProgram : public TracerTest {
 protected:
  /// A copy of one of the benchmark's workloads, with one figure made smaller.
  std::string shortened(const std::string& name, const std::string& from, const std::string& to) {
    std::string text = read_file(source_path("tests/bench/workloads") / name);
    return scratch.write(name, text.replace(text.find(from), from.size(), to));
  }

  Arguments python() { return {"/usr/bin/python3", "-S", shortened("documents.py", "40000", "300")}; }
  Arguments sqlite() { return {"sqlite3", ":memory:", ".read " + shortened("orders.sql", "400000", "4000")}; }
  Arguments jq() { return {"jq", "-n", "-f", shortened("groups.jq", "120000", "1200")}; }
  Arguments containers() {
    return {compile(shortened("containers.cpp", "round < 100", "round < 2"), {"-O2"})};
  }
  Arguments pipeline() { return {compile(shortened("pipeline.cpp", "12000", "200"), {"-O2", "-pthread"})}; }
  Arguments compiler() {
    return {"/usr/bin/g++", "-O1", "-c",
            scratch.write("unit.cpp", "#include <map>\nstd::map<int, int> m{{1, 2}};\n")};
  }

  void expect_agreement_with_valgrind(const Arguments& command, const Environment& environment = {}) {
    const Outcome judged =
        run_ok({.arguments = Arguments{"valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no",
                                       "--undef-value-errors=no", "--leak-check=no", "--read-inline-info=no",
                                       "--vgdb=no"} +
                             command,
                .folder = scratch.path(),
                .environment = environment});
    EXPECT_EQ(trace(command, environment).out, judged.out);
    const Summary summary = summarize(scratch);
    expect_whole(summary);
    for (const auto& [ours, label] : {std::pair{summary.total.allocations, "total heap usage: "},
                                      {summary.total.frees, " allocs, "},
                                      {summary.total.allocated_bytes, " frees, "}}) {
      const int64_t theirs = number_after(judged.err, label);
      EXPECT_LE(std::abs(ours - theirs), theirs / 200) << ours << " against " << theirs << " after" << label;
    }
  }

  /// Returns the bytes that Memcheck calls definitely or indirectly lost.
  int64_t expect_valgrinds_lost_bytes(const Arguments& command, Environment environment = {}) {
    SCOPED_TRACE(command.front());
    const Outcome judged =
        run_ok({.arguments = Arguments{"valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no",
                                       "--undef-value-errors=no", "--leak-check=summary",
                                       "--read-inline-info=no", "--vgdb=no"} +
                             command,
                .folder = scratch.path(),
                .environment = environment});
    const int64_t theirs =
        number_after(judged.err, "definitely lost: ") + number_after(judged.err, "indirectly lost: ");
    environment["MEMLOG_SNAPSHOT"] = "exit";
    trace(command, environment);
    const int64_t ours = report_json(scratch, {"--view", "leaks"})["total"].at("unreachable_bytes");
    EXPECT_LE(std::abs(ours - theirs), theirs / 50) << ours << " against " << theirs;
    return theirs;
  }

  /// The checking build aborts when a stack differs from _Unwind_Backtrace's.
  void expect_stacks_equal_libgccs(const Arguments& command, Environment environment = {}) {
    environment["LD_PRELOAD"] = build_path("libmemlog-check.so");
    const std::string said = run_ok(traced(scratch, command, environment)).err;
    const std::string label = "memlog: checked ";
    int64_t checked = 0;
    for (size_t at = said.find(label); at != std::string::npos; at = said.find(label, at + 1)) {
      checked += number_after(said.substr(at), label);
    }
    const int64_t allocations = summarize(scratch).total.allocations;
    EXPECT_GT(allocations, 0);
    // A few allocations come after the count is printed.
    EXPECT_GE(checked, allocations - allocations / 100);
  }

  Summary expect_output(const Arguments& command, const std::string& output) {
    EXPECT_EQ(trace(command).out, output);
    Summary summary = summarize(scratch);
    expect_whole(summary);
    return summary;
  }

  const Environment python_settings{{"PYTHONMALLOC", "malloc"}, {"PYTHONHASHSEED", "0"}};
};

TEST_F(RealProgram, sqlite_agrees_with_valgrind) { expect_agreement_with_valgrind(sqlite()); }
TEST_F(RealProgram, jq_agrees_with_valgrind) { expect_agreement_with_valgrind(jq()); }
TEST_F(RealProgram, python_agrees_with_valgrind) {
  expect_agreement_with_valgrind(python(), python_settings);
}

TEST_F(RealProgram, eight_programs_lose_what_valgrind_says_they_lose) {
  scratch.write("words", "pear\napple\nfig\n");
  scratch.write("unit.s", ".text\n.globl f\nf: ret\n");
  int programs_that_lose = 0;
  for (const Arguments& command : {Arguments{"perl", "-e", "my %h = map { $_ => 1 } 1..1000"},
                                   {"sort", "words"},
                                   {"as", "unit.s", "-o", "unit.o"},
                                   {"ld", "-r", "unit.o", "-o", "linked.o"},
                                   {"bash", "-c", "for i in 1 2 3; do a[$i]=$i; done"},
                                   {"git", "hash-object", "words"},
                                   {"tar", "cf", "words.tar", "words"},
                                   {"find", ".", "-name", "w*"}}) {
    programs_that_lose += expect_valgrinds_lost_bytes(command) != 0 ? 1 : 0;
  }
  EXPECT_GE(programs_that_lose, 2);
}

TEST_F(RealProgram, python_has_libgccs_stacks) { expect_stacks_equal_libgccs(python(), python_settings); }
TEST_F(RealProgram, sqlite_has_libgccs_stacks) { expect_stacks_equal_libgccs(sqlite()); }
TEST_F(RealProgram, jq_has_libgccs_stacks) { expect_stacks_equal_libgccs(jq()); }
TEST_F(RealProgram, containers_has_libgccs_stacks) { expect_stacks_equal_libgccs(containers()); }
TEST_F(RealProgram, pipeline_has_libgccs_stacks) { expect_stacks_equal_libgccs(pipeline()); }
TEST_F(RealProgram, the_compiler_has_libgccs_stacks) { expect_stacks_equal_libgccs(compiler()); }

TEST_F(RealProgram, unusual_frames_have_libgccs_stacks) {
  for (const Path source :
       {"unusual_frames.c", "alternate_signal_stack.c", "coroutines.c", "deep_recursion.c"}) {
    SCOPED_TRACE(source);
    expect_stacks_equal_libgccs({compile("counted" / source)});
  }
}

TEST_F(RealProgram, logs_take_at_most_five_bytes_an_event) {
  for (const Arguments& command :
       {containers(), pipeline(),
        Arguments{"sqlite3", ":memory:", ".read " + shortened("orders.sql", "400000", "20000")}}) {
    trace(command);
    const Figures total = by_size().total;
    // The last chunk of each thread is mostly unused, which only a run this short notices.
    const std::string log = read_file(scratch / "memory.log");
    int64_t used_bytes = 0;
    for (size_t at = 0; at < log.size(); at += 4096)
      used_bytes += log.find_first_not_of('\0', at) < at + 4096 ? 4096 : 0;
    EXPECT_LE(used_bytes, 5 * (total.allocations + total.frees)) << command[0];
  }
}

TEST_F(RealProgram, the_compilers_memory_is_found_in_its_mappings) {
  const Summary summary = expect_output(compiler(), "");
  EXPECT_EQ(count_runs(summary, "/cc1plus"), 1);
  EXPECT_GT(summary.peak_mapped_bytes, summary.total.peak_bytes);
  EXPECT_THAT(summarize(scratch, {"--view", "mapped", "--top", "5"}).row_names(), Not(Contains("?")));
}

TEST_F(RealProgram, node_runs_with_workers_and_children) {
  const std::string script = R"(
      const kept = Buffer.alloc(30e6, 1);
      const {Worker} = require('worker_threads');
      new Worker('let n = 0; for (let i = 0; i < 3e6; i++) n += `${i}`.length', {eval: true}).on('exit', () =>
          console.log(kept.length, require('child_process').execSync('echo child').toString().trim())))";
  EXPECT_GT(expect_output({"node", "-e", script}, "30000000 child\n").total.peak_bytes, 30'000'000);
}

TEST_F(RealProgram, java_runs_compiled_code_and_collects_garbage) {
  scratch.write("Main.java", R"(
      class Main {
        public static void main(String[] arguments) {
          var kept = java.nio.ByteBuffer.allocateDirect(30_000_000);
          long total = 0;
          for (int i = 0; i < 20_000; i++) total += java.nio.ByteBuffer.allocateDirect(100).capacity();
          System.gc();
          System.out.println(total + kept.capacity());
        }
      })");
  const Summary summary = expect_output({"java", "-XX:-UsePerfData", "-Xmx128m", "Main.java"}, "32000000\n");
  EXPECT_GT(summary.total.peak_bytes, 30'000'000);
}

TEST_F(RealProgram, rustc_builds_a_program_that_is_counted_exactly) {
  scratch.write("main.rs",
                "fn main() { for _ in 0..100 { let v = vec![1u8; 7777]; assert!(v[9] == 1); } }\n");
  // Some builds of rustc have their own malloc, which the tracer reports on stderr.
  run_ok(traced(scratch, {"rustc", "main.rs"}));
  EXPECT_EQ(summarize(scratch).total.unmatched_frees, 0);
  trace({scratch / "main"});
  expect_markers(100);
}

TEST_F(RealProgram, git_commits_packs_and_clones) {
  const std::string script =
      "export HOME=$PWD GIT_CONFIG_NOSYSTEM=1; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE;"
      "git init -q -b main one && cd one && seq 5000 > file && git add file &&"
      "git -c user.name=a -c user.email=a@example.org commit -qm first && git gc -q &&"
      "git clone -q file://$PWD ../two && tail -1 ../two/file";
  EXPECT_GT(count_runs(expect_output({"bash", "-c", script}, "5000\n"), "git"), 8);
}

TEST_F(RealProgram, perl_forks_and_retitles_itself) {
  const std::string script =
      R"($0 = "x" x 3000; my %h = map { $_ => 1 } 1 .. 20000; fork or exit; wait; print `echo ok`)";
  EXPECT_GT(expect_output({"perl", "-e", script}, "ok\n").total.allocations, 20'000);
}

using Server = TracerTest;

TEST_F(Server, redis_stays_on_jemalloc_and_its_peak_is_ours) {
  const std::string socket = scratch / "redis.sock";
  Background server(traced(scratch, {"redis-server", "--port", "0", "--unixsocket", socket, "--save", ""}));
  const auto ask = [&](const Arguments& request) {
    return run({.arguments = Arguments{"redis-cli", "-s", socket} + request}).out;
  };
  server.wait_until([&] { return ask({"ping"}) == "PONG\n"; });
  // Redis counts rounded sizes, and we count those requested. They are close for values of this size.
  run_ok({.arguments = {"redis-benchmark", "-s", socket, "-t", "set,lpush", "-n", "50000", "-r", "1000000",
                        "-d", "200", "-P", "50", "-c", "4", "-q"}});
  EXPECT_THAT(ask({"bgsave"}), HasSubstr("started"));
  server.wait_until([&] { return number_after(ask({"info"}), "rdb_bgsave_in_progress:") == 0; });
  const std::string info = ask({"info"});
  EXPECT_THAT(info, HasSubstr("rdb_last_bgsave_status:ok"));
  const Outcome outcome = server.stop(SIGTERM);
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");

  const Summary summary = summarize(scratch);
  expect_whole(summary);
  const int64_t own_peak_bytes = number_after(info, "used_memory_peak:");
  EXPECT_NEAR(summary.total.peak_bytes, own_peak_bytes, 0.15 * own_peak_bytes);
  EXPECT_GT(number_after(info, "allocator_allocated:"), own_peak_bytes / 2) << "jemalloc holds the data";
  EXPECT_THAT(summary.row_names(), Not(Contains(::testing::ContainsRegex("^z.*alloc"))));
  EXPECT_EQ(summary.processes.front().allocator, "jemalloc");
  const ProcessSummary& saver = summary.processes.back();
  EXPECT_EQ(saver.parent, server.pid());
  const Figures saving = summarize(scratch, {"--process", std::to_string(saver.pid)}).total;
  EXPECT_GT(saving.allocations, 0);
  EXPECT_LT(saving.peak_bytes, own_peak_bytes / 10) << "a child's heap starts empty";
}

TEST_F(Server, nginx_workers_are_traced_after_they_drop_privileges) {
  constexpr int requests = 2000;
  const std::string socket = scratch / "nginx.sock";
  scratch.write("nginx.conf", R"(
      daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
      events {}
      http {
        access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp; request_pool_size 7776;
        server { listen unix:)" + socket +
                                  R"(; return 200 "+"; }
      })");
  Background server(traced(scratch, {"nginx", "-e", "stderr", "-p", scratch.path(), "-c", "nginx.conf"}));
  server.wait_until([&] { return exists(scratch / "nginx.pid"); });
  const Outcome answers = run_ok({.arguments = {"curl", "-qsS", "--noproxy", "*", "--unix-socket", socket,
                                                "http://localhost/[1-" + std::to_string(requests) + "]"}});
  EXPECT_EQ(std::ranges::count(answers.out, '+'), requests);
  const Outcome outcome = server.stop(SIGQUIT);
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");

  const Summary summary = by_size();
  expect_whole(summary);
  EXPECT_EQ(std::ranges::count(summary.processes, server.pid(), &ProcessSummary::parent), 2);
  EXPECT_EQ(summary.row("7776").allocations, requests) << "one pool for each request";
  EXPECT_EQ(summary.row("7776").frees, requests);
}

}  // namespace
}  // namespace memlog::test
