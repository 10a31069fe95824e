// A Python script that the binary holds, run on a job by a Python that has the packages for it.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "onnx/import/import.h"

namespace hexfit {

/// A temporary folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

struct Script {
  std::string file;      ///< In python/hexfit.
  std::string activity;  ///< For the progress line.
  std::string option;    ///< That asks for it. This and the next two are for the error if no Python can run it.
  std::string packages;
  std::string how_to_install;
};

/// Runs the script on the job's JSON, and gives the JSON of its result, which has an `error` if it crashed or ran out
/// of time. What it prints goes to "log" in the folder. If `python` is empty, $HEXFIT_PYTHON and each python3 on the
/// PATH are tried. Throws BadInput if none has the packages.
[[nodiscard]] std::string run_script(const Script& script, const std::string& job, const ScratchFolder& scratch,
                                     const std::string& python, double seconds);

/// A path at which a child can read the model: its own, or that of NAME.onnx, which is then written into the folder.
[[nodiscard]] std::string file_for_child(const ModelSource& source, const ScratchFolder& scratch,
                                         const std::string& name);

}  // namespace hexfit
