// Temporary: linked last, so that the command line links before these stages exist.
#include "base/error.h"
#include "import/import.h"

namespace hexfit {
[[gnu::weak]] Model import_model(const std::string&, const ImportOptions&) { throw Bug("no importer yet"); }
[[gnu::weak]] Model import_bytes(const std::shared_ptr<const std::string>&, const std::string&, const ImportOptions&) {
  throw Bug("no importer yet");
}
namespace cli {
[[gnu::weak]] int run_pack(int, char**, bool) { throw Bug("no packer yet"); }
}  // namespace cli
}  // namespace hexfit
