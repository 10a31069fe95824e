// One line of progress on standard error, if that is a terminal. It is wiped at the end.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

namespace hexfit {

struct ProgressLine {
  bool shown = ::isatty(STDERR_FILENO) != 0;

  ~ProgressLine() { show("\x1b[K"); }
  void show(const std::string& text) const {
    if (shown) (void)std::fputs(("\r" + text).c_str(), stderr);
  }
};

}  // namespace hexfit
