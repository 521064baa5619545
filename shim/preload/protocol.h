// What init and a template say to each other. The template's side is in C, in library/.
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdint.h>

enum {
  /// The template's end of its socket to init.
  kTemplateLink = 3,
  /// The most that a request may take. It is below the size at which exec refuses one argument.
  kMostRequestBytes = 128 << 10,
  kMostRequestFds = 24,
  /// The keeper sends this before SIGCONT, so that a SIGCONT from anyone else starts nothing.
  kForkSignal = SIGUSR1,
};

/// Sets up one process: first the one that imports, and then each job. The steps of its seccomp
/// filter follow, and then C strings: its directory, command, variables and words for the runtime.
/// The descriptors are its three streams, its cgroups, and then its user namespace and its Landlock
/// ruleset if it has them.
struct ForkRequest {
  cpu_set_t cpus;  ///< Empty for any.
  uint32_t cgroups;
  uint32_t user_namespaces;  ///< 0 or 1.
  uint32_t filter_steps;
  uint32_t command_words;
  uint32_t variables;
  uint32_t runtime_words;
};

/// The first byte of each packet to init. Text follows. Init answers with a byte, or ends the
/// process.
enum TemplateSays {
  kSaysImporting = 'i',       ///< The importing process's id. Its seccomp listener is passed.
  kSaysVariable = 'v',        ///< The import uses the variable with this name.
  kSaysAllVariables = 'a',    ///< The import lists the environment.
  kSaysSearchedFor = 's',     ///< A module that a job's own directory could supply.
  kSaysMissing = 'm',         ///< One that was not found, so that even a bare directory would do.
  kSaysNeedsDirectory = 'd',  ///< A module to preload can only be in the job's own directory.
  kSaysImportFailed = 'f',    ///< Why.
  kSaysCannotFork = 'c',      ///< Why.
  kSaysReady = 'r',           ///< The process's id.
};
