#include "app/commands/command.h"

namespace hexfit {

Command advise_command();
Command diff_command();
Command explain_command();
Command sweep_command();
Command calibrate_command();
Command check_command();
Command export_command();
Command forecast_command();
Command compare_command();
Command inspect_command();
Command operators_command();
Command optimize_command();
Command plan_command();
Command rewrites_command();
Command run_command();
Command split_command();
Command targets_command();

const std::vector<Command>& commands() {
  static const std::vector<Command> kCommands{
      plan_command(),
      optimize_command(),
      inspect_command(),
      explain_command(),
      advise_command(),
      sweep_command(),
      diff_command(),
      split_command(),
      export_command(),
      check_command(),
      run_command(),
      compare_command(),
      targets_command(),
      operators_command(),
      rewrites_command(),
      forecast_command(),
      calibrate_command(),
      // It keeps MiniMalloc's flags, so the command line hands it its words unparsed.
      {.name = "pack", .summary = "Give offsets to any buffers with known lifetimes"},
  };
  return kCommands;
}

}  // namespace hexfit
