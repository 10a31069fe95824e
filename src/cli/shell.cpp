#include "cli/shell.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/interrupt.h"
#include "cli/pack_command.h"
#include "hexfit/hexfit.h"

namespace hexfit::cli {
namespace {

void exit_interrupted(int /*signal*/) { ::_exit(static_cast<int>(Status::kInterrupted)); }

/// Asks the work to stop and clean up, and gives it a second to do so.
void on_interrupt(int signal) {
  if (interrupted()) exit_interrupted(signal);
  set_interrupted(true);
  std::signal(SIGALRM, exit_interrupted);
  ::alarm(1);
}

void handle_signals() {
  struct sigaction action{};  // Without SA_RESTART, so that a read of an idle pipe returns.
  action.sa_handler = on_interrupt;
  ::sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // These two then show as failed writes.
  std::signal(SIGXFSZ, SIG_IGN);
}

int show(const Result& result) {
  const std::string& answer = result.json_asked ? result.json : result.text;
  const bool written =
      std::fwrite(answer.data(), 1, answer.size(), stdout) == answer.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) {  // A reader such as `head` may leave early.
    std::fprintf(stderr, "error: cannot write to standard output: %s\n", std::strerror(errno));
    return static_cast<int>(Status::kBadInput);
  }
  if (!result.error.empty()) {
    const bool failed = result.status != Status::kIncomplete && result.status != Status::kInterrupted;
    std::fprintf(stderr, "%s: %s\n", failed ? "error" : "hexfit", result.error.c_str());
  }
  return static_cast<int>(result.status);
}

}  // namespace

int run_shell(int argc, char** argv) {
  handle_signals();
  const std::string_view path = argc > 0 ? argv[0] : "";
  if (path.substr(path.rfind('/') + 1) == "minimalloc") return run_pack(argc, argv, true);
  if (argc > 1 && std::string_view(argv[1]) == "pack") return run_pack(argc - 1, argv + 1, false);
  return show(invoke({argv + (argc > 0 ? 1 : 0), argv + argc}));
}

}  // namespace hexfit::cli
