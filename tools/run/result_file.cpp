#include "tools/run/result_file.hpp"

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {

Result<ResultFile> ResultFile::open(const std::string& path) {
  ResultFile result;
  result.path_ = path;
  result.file_ = callers_output_at(path);
  result.is_shared_ = static_cast<bool>(result.file_);
  if (result.is_shared_) return result;
  if (is_same_regular_file(path, STDIN_FILENO))
    return bad_input("--result names the job's input; name another file");
  result.file_ = RF_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND));
  return result;
}

Status ResultFile::save(const std::string& record) const {
  if (struct stat status{}; !is_shared_ && fstat(file_.get(), &status) == 0 &&
                            S_ISREG(status.st_mode) && status.st_nlink == 0 &&
                            !is_same_file(file_.get(), path_)) {
    return Fault{Stage::result, ESTALE,
                 "something removed " + quote(path_) +
                     " while the job ran; keep it where the job may not write"};
  }
  // The job may have added to a shared file through another descriptor.
  if (is_shared_) lseek(file_.get(), 0, SEEK_END);
  // A pipe or a device has nothing to cut.
  if (!is_shared_ && ftruncate(file_.get(), 0) != 0 && errno != EINVAL)
    return os_error(Stage::result, "write", path_);
  const Status written = write_all(file_.get(), record + '\n');
  return written ? written : os_error(Stage::result, "write", path_, written.error().code);
}

}  // namespace ringfence
