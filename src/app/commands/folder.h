// What the two commands that write ONNX files into a folder, export and split, have in common.
#pragma once

#include <string>
#include <vector>

#include "app/commands/command.h"
#include "onnx/write/static_model.h"

namespace hexfit {

[[nodiscard]] Option folder_option();

/// Writes all of the files into the call's folder, or none, and returns their paths. Makes the folder if it is missing.
/// Adds to `notes` if weights of `model` are absent.
[[nodiscard]] std::vector<std::string> write_folder(const Call& call, const StaticModel& model,
                                                    std::vector<OutputFile> files, std::vector<std::string>& notes);

}  // namespace hexfit
