// Where hexfit chooses a file's name, it replaces only its own earlier output. That is known by its contents, so that
// nothing marks a file, and the outputs of earlier releases count too. Each function throws BadInput for another's
// file.
#pragma once

#include <filesystem>

namespace hexfit {

/// For a file of `export` or `split`.
void require_own_in_folder(const std::filesystem::path& path);

/// Weights are replaced only together with the model that refers to them.
void require_own_weights(const std::filesystem::path& weights, const std::filesystem::path& model);

/// Declares as outputs the old files that --dump-mps would replace, also in a sweep's folders.
void declare_dumps(const std::filesystem::path& folder);

}  // namespace hexfit
