#include "shim/init/stream_files.hpp"

#include <algorithm>

#include "core/job/keys.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<Fd> open_named_pipe(const FoundFile& place, const Lookup& lookup, bool is_input) {
  if (lookup.untrusted_above(place.path)) {
    return Fault{Stage::streams, EPERM, "it is a named pipe that a job may have made; remove it"};
  }
  return open_at(AT_FDCWD, fd_path(descriptor_of(place)),
                 O_NONBLOCK | (is_input ? O_RDONLY : O_WRONLY));
}

/// Opens stdin's file through a read-only mount, so the job cannot change its mode or times either.
Fallible<Fd> open_input(const Host& host, const FoundFile& place) {
  if (place.is_directory()) return os_error(Stage::streams, "open", {}, EISDIR);
  Fd copy;
  if (host.has_namespaces()) {
    const InHostNamespace visit = RF_TRY(host.tree.visit());
    copy = RF_TRY(clone_tree(descriptor_of(place), "", {.execute = false, .devices = true}));
  }
  return open_at(AT_FDCWD, fd_path(copy ? copy.get() : descriptor_of(place)),
                 O_RDONLY | O_NONBLOCK);
}

bool is_protected(const Host& host, const Launch& launch, const FoundFile& place) {
  return place.type == FileType::file &&
         std::ranges::any_of(launch.protect, [&](const std::string& path) {
           const auto other = find_file({host.tree.files()}, path);
           return other && other->identity == place.identity;
         });
}

Fallible<Fd> open_file(const Host& host, const Launch& launch, const View& view,
                       const std::string& path, bool is_input, int input) {
  constexpr int kOutput = O_WRONLY | O_TRUNC | O_NONBLOCK;
  const HostFiles files = host.tree.files();
  Lookup lookup{files, view.untrusted, &host.write_history};
  lookup.is_for_writing = !is_input;
  const auto place = find_file(lookup, path);
  if (place && !user_may(descriptor_of(*place), is_input ? R_OK : W_OK))
    return os_error(Stage::streams, "open", {}, EACCES);
  if (place && place->type == FileType::pipe) return open_named_pipe(*place, lookup, is_input);
  if (place && is_input) return open_input(host, *place);
  if (place && is_protected(host, launch, *place)) {
    return Fault{Stage::streams, EPERM, "it is the results file; name another"};
  }
  if (place && place->type == FileType::file && place->identity == identity_of(input)) {
    return Fault{Stage::streams, EPERM,
                 "it is the job's stdin too, and would be emptied; name another"};
  }
  if (place) return open_at(AT_FDCWD, fd_path(descriptor_of(*place)), kOutput);
  if (is_input || place.error().code != ENOENT) return place.error();
  const FoundFile directory = RF_TRY(find_file(lookup, std::string(parent_path(path))));
  const std::string name(last_name(path));
  // Follow a dangling symlink and create its target, unless a job could have made the symlink.
  if (const auto target = read_link(descriptor_of(directory), name);
      target && lookup.check_link(join_path(directory.path, name))) {
    return open_file(host, launch, view, join_path(directory.path, *target), is_input, input);
  }
  if (!user_may(descriptor_of(directory), W_OK | X_OK))
    return os_error(Stage::streams, "open", {}, EACCES);
  return open_at(descriptor_of(directory), name, kOutput | O_CREAT | O_NOFOLLOW);
}

/// Whether a non-blocking open that failed could succeed later: a named pipe has no reader yet, or
/// another process holds a lease.
bool is_too_early(const Host& host, const std::string& path, const Fault& fault) {
  if (fault.stage != Stage::file) return false;
  if (fault.code != ENXIO) return fault.code == EWOULDBLOCK;
  const auto place = find_file({host.tree.files()}, path);
  return place && place->type == FileType::pipe;
}

Fault explain(std::string Job::*key, const std::string& path, const Fault& cause) {
  const bool is_bare = cause.stage == Stage::grant || cause.code == EPERM;
  std::string message = "cannot open " + std::string(key_name(key)) + ' ' + quote(path) + ": " +
                        (is_bare ? cause.message : errno_text(cause.code));
  const bool is_output = key == &Job::stdout_file || key == &Job::stderr_file;
  if (cause.code == ENOENT && is_output) message += "; create its directory first, or use --mkdir";
  return {cause.stage == Stage::mount ? Stage::mount : Stage::streams, cause.code,
          std::move(message)};
}

bool command_names(const Host& host, const Launch& launch, const View& view,
                   const FoundFile& file) {
  const std::string& start =
      view.start.empty() || view.start == kUngrantedCwd ? launch.job.cwd : view.start;
  const VariableLookup value_of = [&](std::string_view name) -> std::optional<std::string_view> {
    if (name == "PWD") return start;
    const auto value = variable_of(launch, name);
    return value || name != "HOME" ? value : launch.home;
  };
  std::set<std::string> words(launch.job.read.begin(), launch.job.read.end());
  // Prefer the resolved program, since argv[0] may be a bare name that was found through PATH.
  words.insert(view.program ? *view.program : launch.job.argv[0]);
  words.merge(possible_paths(std::span(launch.job.argv).subspan(1), value_of));
  const auto is_it = [&](const std::string& path) {
    const auto named = is_within(path, "/dev") || is_within(path, "/proc")
                           ? Fault{Stage::streams, ENOENT, "it means the job's own stream"}
                           : find_file({host.tree.files()}, path);
    return named && named->identity == file.identity;
  };
  return std::ranges::any_of(words, [&](const std::string& word) {
    const std::string path = join_path(start, word);
    return view.covering(normal_path(path)) == nullptr
               ? is_it(path)
               : std::ranges::any_of(view.host_paths_of(normal_path(path)), is_it);
  });
}

}  // namespace

Fallible<> check_stream_files_are_no_inputs(const Host& host, const Launch& launch,
                                            const View& view) {
  for (const std::size_t stream : {1U, 2U}) {
    const std::string& path = launch.job.*kStreamFiles.at(stream);
    if (path.empty()) continue;
    const auto file = find_file({host.tree.files()}, path);
    if (file && file->type == FileType::file && command_names(host, launch, view, *file)) {
      return explain(kStreamFiles.at(stream), path,
                     {Stage::streams, EPERM,
                      "the command or a read grant names it too, and it would be emptied first; "
                      "name another file"});
    }
  }
  return Ok{};
}

Fallible<Fd> open_stream_file(const Host& host, const Launch& launch, const View& view,
                              std::size_t stream, const std::string& path, int input,
                              StartWait& wait) {
  while (true) {
    auto file = open_file(host, launch, view, path, stream == 0, input);
    if (file) return file;
    if (!is_too_early(host, path, file.error()))
      return explain(kStreamFiles.at(stream), path, file.error());
    RF_CHECK(wait.pause());
  }
}

Fallible<Fd> open_expect_file(const Host& host, const Launch& launch, const View& view) {
  const std::string& path = launch.job.expect_file;
  if (path == "/dev/null") return open_at(AT_FDCWD, path, O_RDONLY);
  const auto refuse = [&](const char* why) {
    return explain(&Job::expect_file, path, {Stage::streams, EPERM, why});
  };
  if (host.config.jail == Jail::none)
    return refuse("with --jail none the job could read it too; use expect, or another jail");
  auto file = open_file(host, launch, view, path, true, -1);
  if (!file) return explain(&Job::expect_file, path, file.error());
  if (struct stat status{}; fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode))
    return refuse("it is not a regular file; save the text in one, or use expect");
  for (const std::string& output : {launch.job.stdout_file, launch.job.stderr_file}) {
    if (output.empty()) continue;
    if (const auto other = find_file({host.tree.files()}, output);
        other && other->identity == identity_of(file->get()))
      return refuse("the job's own output would replace it; send that to another file");
  }
  const std::string start = current_text(file->get());
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
    return refuse("it is in UTF-16; save it as UTF-8");
  return file;
}

Fallible<> await_writer(int pipe, StartWait& wait) {
  const Pipe copy = RF_TRY(make_pipe());
  // `tee` consumes nothing, and returns 0 only if the pipe is empty and has no writer. `poll`
  // detects a writer that has come and gone.
  while (tee(pipe, copy.write.get(), 1, SPLICE_F_NONBLOCK) == 0 &&
         !wait_for(pipe, POLLIN, Duration::zero())) {
    RF_CHECK(wait.pause());
  }
  return Ok{};
}

}  // namespace ringfence
