#include "app/cli/shell.h"

int main(int argc, char** argv) { return hexfit::cli::run_shell(argc, argv); }
