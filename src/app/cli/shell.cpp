#include "app/cli/shell.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "app/cli/pack_command.h"
#include "app/commands/failure.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/interrupt.h"

namespace hexfit::cli {
namespace {

volatile std::sig_atomic_t received = SIGINT;

/// Ctrl-C has an exit code. Any other signal ends the process as it would have without a handler.
void end_as_signalled() {
  if (received == SIGINT) return;
  std::signal(received, SIG_DFL);
  std::raise(received);
}

void exit_interrupted(int /*signal*/) {
  end_as_signalled();
  ::_exit(static_cast<int>(Status::kInterrupted));
}

/// Asks the work to stop and clean up, and gives it a second to do so. A second Ctrl-C does not wait.
void on_interrupt(int signal) {
  if (interrupted() && signal == SIGINT) exit_interrupted(signal);
  if (interrupted()) return;
  received = signal;
  set_interrupted(true);
  std::signal(SIGALRM, exit_interrupted);
  ::alarm(1);
}

void handle_signals() {
  struct sigaction action{};  // Without SA_RESTART, so that a read of an idle pipe returns.
  action.sa_handler = on_interrupt;
  ::sigaction(SIGINT, &action, nullptr);
  for (const int signal : {SIGTERM, SIGHUP}) {
    if (std::signal(signal, SIG_IGN) != SIG_IGN) ::sigaction(signal, &action, nullptr);  // As under nohup.
  }
  std::signal(SIGPIPE, SIG_IGN);  // These two then show as failed writes.
  std::signal(SIGXFSZ, SIG_IGN);
}

/// Runs the command and prints its answer, if it has one.
Result answer_words(const std::vector<std::string>& words, bool as_minimalloc) {
  try {
    if (as_minimalloc || (!words.empty() && words[0] == "pack")) {
      run_pack(std::vector<std::string_view>(words.begin() + (as_minimalloc ? 0 : 1), words.end()), as_minimalloc);
      return {};
    }
    Result result = invoke(words);
    print(result.json_asked ? result.json : result.text);
    return result;
  } catch (const std::exception&) {
    return failed_result();
  }
}

}  // namespace

void print(std::string_view text) {
  if (write_all(STDOUT_FILENO, text) || errno == EPIPE) return;
  throw BadInput(std::string("cannot write to standard output: ") + std::strerror(errno));
}

void log(std::string_view line) { std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data()); }

int run_shell(int argc, char** argv) {
  handle_signals();
  const std::string_view path = argc > 0 ? argv[0] : "";
  const bool as_minimalloc = path.substr(path.rfind('/') + 1) == "minimalloc";
  const Result result = answer_words({argv + (argc > 0 ? 1 : 0), argv + argc}, as_minimalloc);
  end_as_signalled();
  const bool failed = result.status != Status::kIncomplete && result.status != Status::kInterrupted;
  if (!result.error.empty()) log((failed ? "error: " : "hexfit: ") + result.error);
  if (as_minimalloc && failed && result.status != Status::kAnswered) return 1;
  return static_cast<int>(result.status);
}

}  // namespace hexfit::cli
