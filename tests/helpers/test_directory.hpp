#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/os/os.hpp"

namespace ringfence {

/// A directory of the test's own, for as long as it lives.
class TestDirectory {
 public:
  TestDirectory()
      : path_(std::filesystem::canonical(std::filesystem::temp_directory_path()) /
              "rf-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  TestDirectory(const TestDirectory&) = delete;
  TestDirectory& operator=(const TestDirectory&) = delete;
  ~TestDirectory() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(*this / name).parent_path());
    std::ofstream(*this / name) << text;
    return *this / name;
  }
  std::string read(const std::string& name) const { return *read_file(AT_FDCWD, *this / name); }
  std::size_t size() const { return list_directory(AT_FDCWD, path_)->size(); }

 private:
  std::string path_;
};

}  // namespace ringfence
