// memlog: runs a command under the tracer, then has memlog-report report on it.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "cli/destination.h"
#include "cli/options.h"
#include "launcher/attach/patcher.h"
#include "launcher/failure.h"
#include "launcher/installation.h"
#include "launcher/keep/keeper.h"
#include "launcher/options.h"
#include "launcher/preload_list.h"
#include "launcher/run_logs.h"
#include "launcher/running_process.h"
#include "launcher/supervisor.h"
#include "launcher/watch/watcher.h"

namespace memlog::launcher {
namespace {

// memlog-report's verdicts, as wait statuses.
constexpr int over_budget = W_EXITCODE(1, 0);
constexpr int not_judged = W_EXITCODE(2, 0);

std::string log_file(const Options& options) {
  if (const auto flag = options.settings.find("MEMLOG_FILE"); flag != options.settings.end())
    return flag->second;
  const char* variable = std::getenv("MEMLOG_FILE");
  return variable != nullptr && *variable != '\0' ? variable : "memory.log";
}

/// The report's command, less the logs. What would make it fail is refused now, not after an hour's run.
struct PlannedReport {
  explicit PlannedReport(const Options& options) {
    invocation.arguments.insert(invocation.arguments.end(), options.report_flags.begin(),
                                options.report_flags.end());
    invocation.arguments.emplace_back("--");
    const std::string log = log_file(options);
    std::vector<const char*> argv;
    for (const std::string& argument : invocation.arguments) argv.push_back(argument.c_str());
    argv.push_back(log.c_str());
    const cli::Options parsed = cli::parse_options(static_cast<int>(argv.size()), argv.data());

    for (const std::filesystem::path& input : parsed.inputs()) {
      if (input == log || access(input.c_str(), R_OK) == 0) continue;
      throw Error(fmt::format("{}: {}", input.native(), std::strerror(errno)));
    }
    if (std::error_code error; parsed.output && !is_other(*parsed.output, error)) {
      const cli::Destination trial(parsed.output);
    }
    if (parsed.format->binary && !parsed.output) {
      throw Error(fmt::format("--format {} is binary: name a file with -o", parsed.format->name));
    }
    output = parsed.output;
    has_budget = parsed.has_budget();
    is_for_a_program = !parsed.output && parsed.format->name != "text";
    invocation.output_to_stderr = !parsed.output;
  }

  Invocation invocation{.path = find_reporter(), .arguments = {"memlog-report", "--strict"}};
  cli::OutputPath output;
  bool has_budget = false;
  bool is_for_a_program = false;  ///< Such as JSON on stderr, which remarks of ours would spoil.
};

void tell_where(const RunLogs::Found& logs) {
  if (logs.to_read.size() == 1) {
    say(fmt::format("the log is {}; memlog-report answers further questions from it", logs.first));
  } else {
    say(fmt::format("the logs are {} and {} more like it; memlog-report answers further questions from them",
                    logs.first, logs.to_read.size() - 1));
  }
}

/// Returns the report's wait status.
int report_on(const RunLogs::Found& logs, PlannedReport& report, Supervisor& supervisor) {
  std::vector<std::string>& arguments = report.invocation.arguments;
  arguments.insert(arguments.end(), logs.to_read.begin(), logs.to_read.end());
  int status = not_judged;
  try {
    status = supervisor.run(report.invocation).wait_status;
    if (WIFSIGNALED(status)) say(fmt::format("the report was cut short: {}", strsignal(WTERMSIG(status))));
  } catch (const Failure& failure) {
    say(failure.what());
  }
  if ((status == 0 || status == over_budget) && report.output)
    say(fmt::format("the report is {}", report.output->native()));
  if (status != 0 || !report.is_for_a_program) tell_where(logs);
  return status;
}

/// Wait statuses.
struct Outcome {
  int command;
  int report = not_judged;
};

Ended run_watched(Invocation command, const RunLogs& logs, Supervisor& supervisor, uint64_t keep_bytes) {
  Patcher patcher;
  patcher.offer_in(command.variables);
  const pid_t pid = supervisor.start(command);
  patcher.start();
  Watcher watcher(logs, pid);
  Keeper keeper([&] { return logs.find_first(pid).value_or(RunLogs::First{}).path; }, keep_bytes);
  const Ended ended = supervisor.wait_for(pid);
  watcher.finish(ended);
  keeper.finish();
  return ended;
}

Outcome trace(const Options& options, std::optional<PlannedReport>& report, std::span<char*> argv) {
  require_supported_system();
  const Program program = find_program(options.command.front());
  Invocation command{.path = program.path, .arguments = options.command, .needs_shell = program.needs_shell};
  if (!program.obstacle.empty()) {
    // Not even preloaded: the tracer would stop a musl program from starting.
    say(program.obstacle);
    say("running it untraced; there will be no report");
    set_aside_earlier_log(log_file(options));
    return {Supervisor(argv).run(command).wait_status};
  }

  const RunLogs logs(log_file(options));
  if (options.keep_bytes != 0) Keeper::check(logs);
  command.variables = options.settings;
  command.variables["MEMLOG_FILE"] = logs.setting();
  command.variables["LD_PRELOAD"] = preload_list(find_tracer(), options.allocator, program);
  Supervisor supervisor(argv);
  const Ended ended = run_watched(command, logs, supervisor, options.keep_bytes);

  const std::optional<RunLogs::Found> found = logs.find(ended.pid);
  if (!found) {
    say(fmt::format(
        "no report: {} holds no log of this run. The command may have failed to start, or its log "
        "was removed or replaced.",
        log_file(options)));
    set_aside_earlier_log(log_file(options), logs.started_ns());
  } else if (report) {
    return {ended.wait_status, report_on(*found, *report, supervisor)};
  } else if (found->is_diverted) {
    tell_where(*found);
  }
  return {ended.wait_status};
}

Outcome trace_pid(const Options& options, std::optional<PlannedReport>& report, std::span<char*> argv) {
  const std::optional<RunLogs::Found> found = trace_running_process(options, log_file(options));
  if (!found) return {0};
  if (!report) {
    if (found->is_diverted) tell_where(*found);
    return {0};
  }
  Supervisor supervisor(argv);
  return {0, report_on(*found, *report, supervisor)};
}

/// Returns the wait status to end with: a failing command's, or else the budgets' verdict.
int launch(const Options& options, std::span<char*> argv) {
  std::optional<PlannedReport> report;
  if (options.report) report.emplace(options);
  try {
    const Outcome outcome = (options.pid != 0 ? trace_pid : trace)(options, report, argv);
    if (outcome.command != 0 || !report || !report->has_budget) return outcome.command;
    if (outcome.report == 0 || outcome.report == over_budget) return outcome.report;
    say("the budget was not judged");
    return not_judged;
  } catch (const Failure& failure) {
    if (failure.status != Status::wrong_usage && options.pid == 0) set_aside_earlier_log(log_file(options));
    throw;
  }
}

int run(std::span<char*> argv) {
  const Options options = parse_options(argv);
  if (options.answer.empty()) end_like(launch(options, argv));
  cli::Destination destination(std::nullopt);
  destination.stream() << options.answer;
  destination.commit();
  return 0;
}

}  // namespace
}  // namespace memlog::launcher

int main(int argc, char** argv) {
  using memlog::launcher::Status;
  try {
    return memlog::launcher::run({argv, static_cast<size_t>(argc)});
  } catch (const memlog::launcher::Failure& failure) {
    memlog::launcher::say(failure.what());
    return static_cast<int>(failure.status);
  } catch (const memlog::Error& error) {
    memlog::launcher::say(error.what());
    return static_cast<int>(Status::wrong_usage);
  } catch (const std::exception& error) {
    memlog::launcher::say(error.what());
    return static_cast<int>(Status::cannot_trace);
  }
}
