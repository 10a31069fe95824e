#include "qualcomm/compiler/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "base/interrupt.h"
#include "base/progress.h"

namespace hexfit {
namespace {

std::optional<pid_t> start(const ChildJob& job) {
  std::vector<std::string> words = job.command;
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, job.log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  return error == 0 ? std::optional(child) : std::nullopt;
}

}  // namespace

std::optional<int> run_child(const ChildJob& job) {
  const std::optional<pid_t> child = start(job);
  if (!child) return 127;
  const auto started = std::chrono::steady_clock::now();
  const ProgressLine progress;
  int status = 0;
  bool stopped = false;
  while (::waitpid(*child, &status, WNOHANG) == 0) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    stopped = seconds > job.seconds || interrupted();
    if (stopped) ::kill(*child, SIGKILL);
    progress.show(job.activity + ": " + std::to_string(static_cast<int>(seconds)) + " s");
    ::usleep(50'000);
  }
  throw_if_interrupted();
  if (stopped) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace hexfit
