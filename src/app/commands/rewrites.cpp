#include "app/commands/command.h"
#include "app/report/optimize_report.h"

namespace hexfit {

Command rewrites_command() {
  return {.name = "rewrites",
          .summary = "What can optimize do to a model, and on what evidence?",
          .examples = {"rewrites"},
          .run = [](const Call&) { return Reply{rewrites_text(), rewrites_json()}; }};
}

}  // namespace hexfit
