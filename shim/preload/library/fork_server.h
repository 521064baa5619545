// The library that turns an interpreter into a template. It is loaded through LD_PRELOAD, and takes
// the place of `main`. It is in C, since a second C++ runtime could clash with an extension's.
//
// fork_server.c knows nothing of Python. A runtime supplies the three functions below.
#pragma once

#include <stdbool.h>

#include "shim/preload/protocol.h"

/// Starts the interpreter, imports what `words` name, and prepares to fork. If it cannot, it tells
/// init why and returns false.
bool runtime_load(int argc, char** argv, char** words);
/// Makes a new fork the job's interpreter. It must run none of the job's code.
bool runtime_begin(char** command, char** variables, char** words);
/// Runs the job, and exits.
_Noreturn void runtime_run(void);

void tell_init(enum TemplateSays what, const char* text);
