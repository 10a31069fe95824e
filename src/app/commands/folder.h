// What the two commands that write ONNX files into a folder, export and split, have in common.
#pragma once

#include <string>
#include <vector>

#include "app/commands/command.h"
#include "onnx/write/onnx_writer.h"

namespace hexfit {

[[nodiscard]] Option folder_option();

/// Writes into the call's folder, over no file that the call names. Adds to `notes` if weights are absent.
[[nodiscard]] Written write_folder(const Call& call, const StaticModel& model, const std::vector<PartToWrite>& parts,
                                   const std::vector<TextToWrite>& texts, std::vector<std::string>& notes);

}  // namespace hexfit
