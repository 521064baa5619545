// tools/layer is `ringfence layer`. It reads a list of paths (file_list.hpp), fills a new version
// of the layer in a hidden directory beside the old one (layer_tree.hpp), and exchanges the two.
// Jobs that still use the old version keep it whole: a later run deletes it once they have ended.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "core/os/built_layer.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/staging_directory.hpp"
#include "core/support/lookup.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/io/console.hpp"
#include "tools/layer/layer_tree.hpp"

namespace ringfence {
namespace {

/// The name of a layer's new version in its staging directory, and then of the old version.
constexpr const char* kVersion = "layer";

void remove_unless_in_use(int parent, const std::string& name) {
  const auto version = open_at(parent, join_path(name, kVersion), O_RDONLY | O_DIRECTORY);
  if (version ? !is_in_use(version->get()) : version.error().code == ENOENT)
    remove_tree(parent, name);
}

/// Resolves the layer's path, and makes the directories above it.
Result<std::string> place_of_layer(int root, const std::string& named) {
  if (const auto real = real_path(named)) return *real;
  const auto refuse = [&](const char* why) {
    return bad_input("cannot build " + quote(named) + why);
  };
  if (named.find(":/") != std::string::npos) return refuse("; name the directory without :TO");
  if (named.starts_with('~')) return refuse(": ~ is not expanded here; leave it unquoted");
  const std::string path = tidy_path(join_path(RF_TRY(real_path(".")), named));
  if (last_name(path) == "..") return refuse("; end it in a name");
  const HostFiles files(root);
  const auto parent =
      find_file({.files = files, .create_directories = true, .follows_proc_links = true},
                std::string(parent_path(path)));
  if (!parent) return within("cannot make the directory for " + quote(named), parent.error());
  return join_path(parent->path, last_name(path));
}

Status check_holds_no_source(const std::string& layer, const FileList& files) {
  for (const auto& [path, file] : files) {
    if (S_ISDIR(file.status.st_mode) && is_within(RF_TRY(real_path(from_root(path))), layer)) {
      return bad_input(
          "the layer would replace " + quote(from_root(path)) +
          ", from which it is built; build it elsewhere, or leave that out of the list");
    }
  }
  return Ok{};
}

class LayerCommand final : public Command {
 public:
  Usage usage() override {
    return {
        {"ringfence layer [options] DIR < LIST"},
        "Builds DIR from the relative paths on stdin, for use with --layer DIR:TO. It replaces\n"
        "an older version in one step, and copies only the files that have changed.",
        {{"Options",
          {switch_flag("null", '0', "the paths are separated by NULs, not line ends", has_nuls_),
           switch_flag("link", 0,
                       "make hard links instead of copies; use it only for files that never change",
                       links_),
           switch_flag("replace-dirs", 0, "replace DIR even if this command did not build it",
                       replaces_any_)}}},
        "git ls-files -z | ringfence layer -0 ../layers/sources\n"
        "ringfence run --layer ../layers/sources:/src --cwd /src -- ls"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (arguments.operands.size() != 1 || arguments.operands[0].empty())
      return bad_input(
          "layer takes one directory, as in: find src ! -type d | ringfence layer DIR");
    if (isatty(STDIN_FILENO) != 0)
      return bad_input("layer reads its paths from stdin; pipe them in, or redirect a file");
    LineReader lines = RF_TRY(LineReader::open("-", {.delimiter = has_nuls_ ? '\0' : '\n'}));
    FileList files = RF_TRY(read_file_list(lines));
    root_ = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
    path_ = RF_TRY(place_of_layer(root_.get(), arguments.operands[0]));
    RF_CHECK(check_holds_no_source(path_, files));

    Status built = build(files);
    // EEXIST means that another run has just made the layer.
    if (!built && built.error().code == EEXIST) built = build(files);
    StagingDirectory::sweep(root_.get(), place(), layer_versions_name(), remove_unless_in_use);
    RF_CHECK(built);
    return Ending{};
  }

 private:
  std::string place() const { return std::string(parent_path(path_)); }

  /// The present version, or an empty `Fd` if there is none.
  Result<Fd> open_old() const {
    auto old = open_at(AT_FDCWD, path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!old && old.error().code == ENOENT) return Fd();
    if (!old) return within("cannot replace the layer", old.error());
    mark_in_use(old->get());
    if (!is_same_file(old->get(), path_)) return open_old();
    if (replaces_any_ || is_top_of_layer(old->get()) ||
        RF_TRY(list_open_directory(old->get())).empty())
      return std::move(*old);
    return bad_input(quote(path_) +
                     " holds files, and this command did not build it; name another directory, or "
                     "add --replace-dirs to delete all that it holds");
  }

  Status build(FileList& files) const {
    const Transfer transfer = links_ ? Transfer::link : Transfer::copy;
    Fd old = RF_TRY(open_old());
    // A layer that its owner has closed to others stays closed.
    if (struct stat status{}; old && fstat(old.get(), &status) == 0)
      files.at("/").status.st_mode &= status.st_mode | S_IRWXU;
    const PathSet unchanged = old ? find_unchanged(old.get(), files, transfer) : PathSet();
    if (unchanged.size() == files.size()) return Ok{};

    const StagingDirectory staging = RF_TRY(
        StagingDirectory::take(root_.get(), place(), layer_versions_name(), remove_unless_in_use));
    RF_CHECK(checked(mkdirat(staging.fd(), kVersion, S_IRWXU), Stage::file, "write in", place()));
    const Fd fresh = RF_TRY(open_at(staging.fd(), kVersion, O_RDONLY | O_DIRECTORY));
    RF_CHECK(fill_layer(fresh.get(), files, transfer, old.get(), unchanged));
    return put_in_place(staging.fd(), static_cast<bool>(std::exchange(old, {})));
  }

  Status put_in_place(int staging, bool has_old) const {
    const auto rename = [&](unsigned flags) {
      return renameat2(staging, kVersion, AT_FDCWD, path_.c_str(), flags) == 0;
    };
    // A plain rename replaces nothing but an empty directory.
    if (rename(has_old ? RENAME_EXCHANGE : 0)) return Ok{};
    Fault error = os_error(Stage::file, "replace", path_, errno == ENOTEMPTY ? EEXIST : errno);
    if (error.code == EINVAL)
      error.message += "; its file system cannot exchange two directories, so use a new name";
    return error;
  }

  bool has_nuls_ = false;
  bool links_ = false;
  bool replaces_any_ = false;
  Fd root_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> make_layer() { return std::make_unique<LayerCommand>(); }

}  // namespace ringfence
